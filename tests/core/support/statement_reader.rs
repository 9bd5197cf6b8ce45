//! The reader of a supplier's statement. An input's first line is the user's options, and the rest
//! is the file. The store has one delegation, which cost 10.00 USD.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::recipe_readers::paid_row;
use super::{HOUR, START, merge, parse};

/// A statement is refused or compared. What it is said to bill is what any remedy would charge,
/// unless it has no row at all.
pub fn feed(data: &[u8]) {
    let Some(findings) = reconcile(&String::from_utf8_lossy(data)) else {
        return;
    };
    for finding in findings.as_array().unwrap() {
        let (billed, total) = (&finding["billed"], &finding["remedy"]["total"]);
        assert!(finding["error"].is_null(), "{finding}");
        assert!(
            finding["kind"] != "agrees" || *billed == finding["ours"],
            "{finding}"
        );
        assert!(
            total.is_null() || billed.is_null() || total == billed,
            "{finding}"
        );
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "{}\nDate,Reference,Amount,Currency\n2026-12-25,req-1,10.00,USD\n2026-12-26,x,(3.50),USD\n,Total,6.50,",
        "{\"from\": \"2026-12-01\", \"to\": \"2026-12-31\", \"currency\": \"USD\"}\nAcme\n\
         Date;Order;Debit;Credit\n25.12.2026;req-1;1.212,50;\n26.12.2026;req-1;;2,50",
        "{\"negate\": true, \"date_order\": \"mdy\"}\nCreated\tDescription\tId\tTotal\n\
         12/25/26 14:03\tChairs\treq-1\t-$12.00\nDec 26, 2026\tPayment\treq-1\t$12.00",
    ];
    for seed in seeds {
        assert!(
            reconcile(seed).is_some_and(|it| !it[0]["billed"].is_null()),
            "{seed}"
        );
    }
    seeds.map(Vec::from).into()
}

fn reconcile(text: &str) -> Option<Value> {
    let (options, file) = text.split_once('\n')?;
    let options: Value = serde_json::from_str(options).unwrap_or(json!({}));
    let split = |separator: &str| -> Vec<(u64, Vec<&str>)> {
        let lines = (1..).zip(file.lines());
        lines
            .map(|(number, line)| (number, line.split(separator).collect()))
            .collect()
    };
    let heads = BTreeMap::from([",", ";", "\t"].map(|it| (it, split(it))));
    let opened = ask(json!({ "open": { "heads": heads, "options": options } }))?;
    let rows = &heads[opened["separator"].as_str().unwrap()];
    let rows = &rows[opened["header"].as_u64().unwrap() as usize..];
    let surveyed = ask(json!({ "survey": { "statement": opened["statement"], "rows": rows } }))?;
    let matched = ask(json!({ "match": { "statement": surveyed["statement"], "rows": rows } }))?;
    let lines = Vec::from_iter(matched["lines"].as_array().unwrap().iter().map(|it| &it[1]));
    let orders = json!([{ "id": "earlier", "lines": lines }]);
    let compared =
        ask(json!({ "compare": { "statement": matched["statement"], "orders": orders } }));
    Some(compared.expect("what was matched can be compared")["findings"].take())
}

/// Gives the reply, unless the statement is refused.
fn ask(command: Value) -> Option<Value> {
    let input = json!({ "command": { "reconcile": command }, "now": START + HOUR, "rows": {} });
    let mut request = json!({ "config": { "store": { "kind": "sqlite" } }, "input": input });
    loop {
        let step = parse(&holdback::run_engine(request.to_string()));
        let Some(reads) = step["reads"].as_array() else {
            return step.get("reply").cloned();
        };
        for read in reads {
            request["input"]["rows"][read["id"].as_str().unwrap()] = query(&read["sql"]);
        }
    }
}

fn query(statement: &Value) -> Value {
    static ROW: LazyLock<Value> =
        LazyLock::new(|| merge(paid_row(), json!({ "name": "req-1", "standing": 1000 })));
    let sql = statement["sql"].as_str().unwrap();
    let asks_for = |name: &str| {
        statement["parameters"]
            .as_array()
            .unwrap()
            .contains(&name.into())
    };
    let is_found = (sql.contains("business_key IN") && asks_for("req-1"))
        || (sql.contains("WHERE id IN") && asks_for("earlier"));
    Vec::from_iter(is_found.then(|| ROW.clone())).into()
}
