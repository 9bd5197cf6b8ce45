use holdback::ledger;
use holdback::wit::ledger::Home;
use serde_json::json;

use crate::support::parse;

#[test]
fn a_ledger_of_format_1_is_saved_in_the_new_format_with_nothing_lost() {
    let samples = include_str!("../../releases/format-1/ledgers.jsonl");
    for sample in samples.lines().map(parse) {
        let home = Home {
            ledger: sample["home"][0].as_str().unwrap().into(),
            purged_through: sample["home"][1].as_u64(),
        };
        let old = sample["state"].as_str().unwrap();
        let nothing_happened = holdback::wit::ledger::Outcome {
            ticket: "stop".into(),
            result: "not_yet".into(),
            options: String::new(),
        };
        let new = ledger::reply(old, &home, &nothing_happened, 0).unwrap();
        assert_ne!(new.state, old);

        let mut view = json!(ledger::inspect(&new.state, &home, 0).unwrap());
        view["detail"] = parse(view["detail"].as_str().unwrap());
        assert_eq!(view, sample["reads"]["view"]);
        let mut effects = json!(ledger::effects(&new.state, 0).unwrap());
        for effect in effects.as_array_mut().unwrap() {
            effect["detail"] = parse(effect["detail"].as_str().unwrap());
        }
        assert_eq!(effects, sample["reads"]["effects"]);
    }
}
