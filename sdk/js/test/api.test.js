import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import ts from "typescript";
import { repo } from "./support/world.js";

const read = (path) => readFileSync(repo(`sdk/js/${path}`), "utf8");

/** A line for each name that the package's types export, with the names of its members. */
function exported() {
  const entries = Object.entries(JSON.parse(read("package.json")).exports)
    .filter(([, { types }]) => types)
    .map(([entry, { types }]) => [entry.replace(".", "holdback"), repo(`sdk/js/${types}`)]);
  const options = { module: ts.ModuleKind.NodeNext, lib: ["lib.es5.d.ts"], types: [] };
  // Other packages' types are no part of this one's, and reading them is slow.
  const host = ts.createCompilerHost(options);
  host.fileExists = (path) => !path.includes("/node_modules/") && ts.sys.fileExists(path);
  const program = ts.createProgram(
    entries.map(([, path]) => path),
    options,
    host,
  );
  const checker = program.getTypeChecker();
  const isOurs = ({ name, declarations = [] }) =>
    !name.startsWith("#") &&
    declarations.some((at) => /\/dist\//.test(at.getSourceFile().fileName));

  const linesOf = (prefix, module) =>
    checker.getExportsOfModule(module).flatMap((alias) => {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      if (symbol.flags & ts.SymbolFlags.Module) return linesOf(`${prefix}${alias.name}.`, symbol);
      const members = [
        ...checker.getDeclaredTypeOfSymbol(symbol).getProperties(),
        ...(symbol.exports?.values() ?? []),
      ];
      const names = members.filter(isOurs).map(({ name }) => name);
      return [prefix + alias.name, ...names.sort()].join(" ");
    });
  return entries.flatMap(([entry, path]) =>
    linesOf(`${entry} `, checker.getSymbolAtLocation(program.getSourceFile(path))).sort(),
  );
}

// A name may be added to api.txt. Removing one breaks somebody's program.
test("the exported names are pinned", () => {
  assert.deepEqual(exported(), read("test/api.txt").trimEnd().split("\n"));
});
