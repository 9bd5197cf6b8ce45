//! The WIT only grows. A host that was built against a release links with this one only if every
//! type and function that it knew is unchanged, and nothing more is imported.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use wit_parser::{Resolve, Type, TypeDefKind};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// Spells a type out in full, so that it equals another only if their shapes do.
fn shape(wit: &Resolve, ty: Option<Type>) -> String {
    let Some(Type::Id(id)) = ty else {
        return format!("{ty:?}");
    };
    let named = |name: &str, ty| format!("{name}: {}", shape(wit, ty));
    let kind = &wit.types[id].kind;
    let inner = match kind {
        TypeDefKind::Type(alias) => return shape(wit, Some(*alias)),
        TypeDefKind::Record(it) => list(it.fields.iter().map(|f| named(&f.name, Some(f.ty)))),
        TypeDefKind::Variant(it) => list(it.cases.iter().map(|case| named(&case.name, case.ty))),
        TypeDefKind::Enum(it) => list(it.cases.iter().map(|case| case.name.clone())),
        TypeDefKind::Tuple(it) => list(it.types.iter().map(|ty| shape(wit, Some(*ty)))),
        TypeDefKind::Result(it) => list([it.ok, it.err].into_iter().map(|ty| shape(wit, ty))),
        TypeDefKind::Option(ty) | TypeDefKind::List(ty) => shape(wit, Some(*ty)),
        _ => panic!("say how to compare a {}", kind.as_str()),
    };
    format!("{}<{inner}>", kind.as_str())
}

/// A line for the imports, and one for each exported type and function.
fn promises(directory: &Path) -> BTreeSet<String> {
    let mut wit = Resolve::new();
    let (package, _) = wit.push_dir(directory).unwrap();
    let package = &wit.packages[package];
    let world = &wit.worlds[package.worlds["holdback"]];
    let imports = list(world.imports.keys().map(|key| wit.name_world_key(key)));
    let track = package.name.version.as_ref().map(|v| (v.major, v.minor));
    let mut lines = BTreeSet::from([format!("version {track:?} imports {imports}")]);
    for (name, id) in &package.interfaces {
        if !world
            .exports
            .contains_key(&wit_parser::WorldKey::Interface(*id))
        {
            continue;
        }
        let interface = &wit.interfaces[*id];
        for (item, id) in &interface.types {
            let shape = shape(&wit, Some(Type::Id(*id)));
            lines.insert(format!("{name}.{item} = {shape}"));
        }
        for (item, function) in &interface.functions {
            let parameters = function.params.iter();
            let given =
                list(parameters.map(|p| format!("{}: {}", p.name, shape(&wit, Some(p.ty)))));
            let result = shape(&wit, function.result);
            lines.insert(format!("{name}.{item}({given}) -> {result}"));
        }
    }
    lines
}

fn broken(released: &Path, current: &Path) -> Vec<String> {
    let kept = promises(current);
    promises(released).difference(&kept).cloned().collect()
}

#[test]
fn everything_that_was_released_is_unchanged() {
    let released = Path::new(ROOT).join("tests/releases/wit");
    let broken = broken(&released, &Path::new(ROOT).join("wit"));
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn only_a_new_function_passes_that_check() {
    let original =
        "package a:b@0.1.0; interface c { enum e { x } record r { e: e } f: func(r: r); }
        world holdback { export c; }";
    let write = |name: &str, text: &str| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("world.wit"), text).unwrap();
        directory
    };
    let passes = |old, new| {
        let changed = write("changed", &original.replace(old, new));
        broken(&write("original", original), &changed).is_empty()
    };
    assert!(passes("f: func", "g: func(); f: func"));
    assert!(!passes("f: func", "g: func"));
    assert!(!passes("{ x }", "{ x, y }"));
    assert!(!passes("{ e: e }", "{ e: e, more: option<u8> }"));
    assert!(!passes("export c;", "export c; import now: func() -> u64;"));
    assert!(!passes("export c;", ""));
    assert!(!passes("0.1.0", "0.2.0"));
}
