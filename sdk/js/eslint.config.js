import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["**/dist", "**/generated", "**/test/*.ts"] },
  js.configs.recommended,
  { files: ["**/*.{js,mjs}"], languageOptions: { globals: globals.node } },
  { files: ["**/console/assets/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/src/**/*.ts"],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: {
      parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname },
    },
    // `async` with no `await` turns a synchronous driver's throw into a rejection.
    rules: { "@typescript-eslint/require-await": "off" },
  },
);
