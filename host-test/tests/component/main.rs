//! One test program, so that the component is compiled once.

mod cost;
mod limits;
mod mirror;
mod released;
mod scenarios;

use holdback_host_test::host;

#[test]
fn the_only_import_is_randomness() {
    let component = host::component();
    let (ty, engine) = (component.component_type(), component.engine());
    let imports: Vec<&str> = ty.imports(engine).map(|(name, _)| name).collect();
    assert_eq!(imports, ["wasi:random/random@0.2.0"]);
}
