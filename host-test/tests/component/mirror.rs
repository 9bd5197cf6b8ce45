//! The JSON export mirrors the typed functions. Here the mapping that `wit/json.wit` describes is
//! worked out again from the component's own types, and both routes must give the same answer.

use heck::{ToKebabCase, ToSnakeCase};
use holdback_host_test::host::Instance;
use holdback_host_test::scenario;
use serde_json::{Value, json};
use wasmtime::component::{Func, Type, Val};

const NOW: u64 = 1_798_192_000_000;

/// `function` is named as in the mirror.
fn export(instance: &mut Instance, function: &str) -> Func {
    let Instance { store, untyped, .. } = instance;
    let (interface, name) = function.split_once('.').unwrap();
    let interface = format!("holdback:core/{interface}@0.1.0");
    let interface = untyped.get_export_index(&mut *store, None, &interface);
    let index = untyped.get_export_index(&mut *store, interface.as_ref(), &name.to_kebab_case());
    untyped.get_func(store, index.unwrap()).unwrap()
}

fn parameters(function: &str) -> Vec<(String, Type)> {
    let mut instance = Instance::fresh().unwrap();
    let ty = export(&mut instance, function).ty(&instance.store);
    let named = ty.params().map(|(name, ty)| (name.to_snake_case(), ty));
    named.collect()
}

/// The typed value that `json` stands for. What it leaves out is empty or zero.
fn lower(json: &Value, ty: &Type) -> Val {
    let number = json.as_u64().unwrap_or_default();
    let boxed = |json, ty: &Type| Box::new(lower(json, ty));
    match ty {
        Type::Bool => Val::Bool(json == true),
        Type::U16 => Val::U16(number.try_into().unwrap()),
        Type::U32 => Val::U32(number.try_into().unwrap()),
        Type::U64 => Val::U64(number),
        Type::String => Val::String(json.as_str().unwrap_or_default().to_owned()),
        Type::Option(option) => Val::Option((!json.is_null()).then(|| boxed(json, &option.ty()))),
        Type::List(list) => {
            let items = json.as_array().into_iter().flatten();
            Val::List(items.map(|item| lower(item, &list.ty())).collect())
        }
        Type::Record(record) => Val::Record(
            (record.fields())
                .map(|f| (f.name.into(), lower(&json[f.name.to_snake_case()], &f.ty)))
                .collect(),
        ),
        Type::Variant(variant) => {
            let mut cases = variant.cases();
            let given = |name: &str| json.is_null() || json.get(name.to_snake_case()).is_some();
            let case = cases.find(|case| given(case.name)).unwrap();
            let payload = &json[case.name.to_snake_case()];
            Val::Variant(case.name.into(), case.ty.map(|ty| boxed(payload, &ty)))
        }
        _ => panic!("the mirror does not say how to write {ty:?}"),
    }
}

fn lift(value: &Val) -> Value {
    let inner = |value: &Option<Box<Val>>| value.as_deref().map_or(Value::Null, lift);
    match value {
        Val::Bool(flag) => json!(flag),
        Val::U16(number) => json!(number),
        Val::U32(number) => json!(number),
        Val::U64(number) => json!(number),
        Val::S64(number) => json!(number),
        Val::String(text) => json!(text),
        Val::Enum(name) => json!(name.to_snake_case()),
        Val::Option(value) => inner(value),
        Val::List(items) | Val::Tuple(items) => items.iter().map(lift).collect(),
        Val::Record(fields) => (fields.iter())
            .map(|(name, value)| (name.to_snake_case(), lift(value)))
            .collect(),
        Val::Variant(name, value) => json!({name.to_snake_case(): inner(value)}),
        Val::Result(Ok(value)) => json!({"ok": inner(value)}),
        Val::Result(Err(value)) => json!({"error": inner(value)}),
        _ => panic!("the mirror does not say how to write {value:?}"),
    }
}

fn mirror(request: &str) -> Value {
    let Instance { store, typed, .. } = &mut Instance::fresh().unwrap();
    let answer = typed.holdback_core_json().call_call(store, request);
    serde_json::from_str(&answer.unwrap()).unwrap()
}

/// Calls `function` by both routes, and gives their one answer.
fn both(function: &str, arguments: Value) -> Value {
    let (mut values, mut named) = (Vec::new(), json!({}));
    for (name, ty) in parameters(function) {
        let value = lower(&arguments[&name], &ty);
        named[name] = lift(&value);
        values.push(value);
    }
    let mut instance = Instance::fresh().unwrap();
    let mut results = [Val::Bool(false)];
    let typed = export(&mut instance, function);
    (typed.call(&mut instance.store, &values, &mut results)).unwrap();

    let answer = mirror(&json!([function, named]).to_string());
    assert_eq!(answer, lift(&results[0]), "{function}");
    answer
}

fn ok(function: &str, arguments: Value) -> Value {
    let mut answer = both(function, arguments);
    assert!(answer.get("ok").is_some(), "{function}: {answer}");
    answer["ok"].take()
}

#[test]
fn the_mirror_has_every_function_of_the_wit() {
    let mut wit = wit_parser::Resolve::new();
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../wit");
    let (package, _) = wit.push_dir(directory).unwrap();
    let mut functions = Vec::new();
    for (interface, id) in &wit.packages[package].interfaces {
        let names = wit.interfaces[*id].functions.keys();
        functions.extend(names.map(|name| format!("{interface}.{}", name.to_snake_case())));
    }
    assert!(functions.iter().any(|name| name == "gate.revoke_identity"));
    // These two interfaces speak JSON already.
    functions.retain(|name| !name.starts_with("json.") && !name.starts_with("engine."));
    for function in &functions {
        both(function, json!({}));
    }
}

#[test]
fn every_scenario_takes_the_same_steps_through_the_mirror() {
    for scenario in scenario::all().unwrap() {
        for played in scenario.play().unwrap() {
            let answer = both(played.function, played.arguments);
            if let Some(state) = answer["ok"].get("state") {
                assert_eq!(*state, played.state, "{}", scenario.name);
            }
        }
    }
}

#[test]
fn admission_and_money_answer_the_same() {
    let card = json!({"url": "https://a.example", "security": [{"oauth": ["read", "write"]}]});
    let agent = ok("admission.prepare", json!({"card": card.to_string()}));
    let asking = |grant| json!({"prepared": agent["prepared"], "grant": grant, "now": NOW});
    let wide = asking(json!({"token": "admin read write"}));
    assert_eq!(ok("admission.check", wide.clone())["verdict"], "covered");
    assert_eq!(ok("admission.may_interrupt", wide.clone()), true);
    assert_eq!(ok("admission.attenuate", wide), json!(["read", "write"]));
    let refusal = both("admission.admit", asking(json!({"scopes": "write"})));
    assert_eq!(refusal["error"]["code"], "capability_scope_divergence");

    let amount = ok("money.parse", json!({"text": "usd 1,250.5"}));
    assert_eq!(ok("money.format", json!({"amount": amount})), "1250.50 USD");
}

#[test]
fn a_ledger_takes_the_same_steps() {
    let mut arguments = json!({
        "home": {"ledger": ok("ledger.mint_id", json!({}))},
        "message": {"delegator": "https://buyer.example", "task_id": "t-81"},
        "intent": {"kind": "purchase_order", "arguments": "{}", "lease_ms": 30_000},
        "now": NOW,
    });
    for function in ["ledger.admit", "ledger.begin", "ledger.fence"] {
        arguments["state"] = ok(function, arguments.clone())["state"].take();
    }
    assert_eq!(ok("ledger.inspect", arguments.clone())["fenced"], true);
    assert_eq!(ok("ledger.effects", arguments)[0]["kind"], "purchase_order");
}

#[test]
fn a_bad_request_is_an_error_and_no_trap() {
    for request in [
        "",
        "{}",
        r#"["money.parse"]"#,
        r#"["money.guess", {}]"#,
        r#"["money.parse", {}]"#,
        r#"["money.parse", {"text": 1}]"#,
        r#"["gate.advance", {"state": "", "now": -1}]"#,
    ] {
        assert_eq!(
            mirror(request)["error"]["code"],
            "invalid_input",
            "{request}"
        );
    }
}
