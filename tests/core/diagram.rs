//! The state diagram in docs/concepts.md has exactly the moves that the gate makes.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs;

use holdback::error::Result;
use holdback::gate;
use holdback::wit::gate::{Outcome, Step};
use serde_json::{Value, json};

use crate::support::gate::terms;
use crate::support::keys::{receipt, ruling};
use crate::support::{HOUR, MINUTE, START, a2a, parse};

type Event = Box<dyn Fn(&str) -> Result<Step>>;

/// Each happens at the state's own time, since a clock that steps back stands still.
fn events() -> Vec<Event> {
    let reply = |ticket: &str, status, body: Value| -> Event {
        let outcome = Outcome {
            ticket: ticket.into(),
            status,
            body: body.to_string(),
            challenge: None,
        };
        Box::new(move |state| gate::reply(state, &outcome, START))
    };
    let present =
        |jws: String| -> Event { Box::new(move |state| gate::present(state, &jws, START)) };
    let wait_until = |at| -> Event { Box::new(move |state| gate::advance(state, START + at)) };
    let mut events: Vec<Event> = vec![
        Box::new(|state| gate::submit(state, START)),
        Box::new(|state| gate::revoke(state, "", START)),
        Box::new(|state| gate::revoke_identity(state, "", START)),
        Box::new(|state| gate::accept(state, None, START)),
        wait_until(10 * MINUTE),
        wait_until(48 * HOUR),
        reply("cancel", None, json!("")),
        reply("poll", Some(403), json!({ "error": "insufficient_scope" })),
        reply("poll", Some(200), a2a::error(-32001)),
        present(receipt(json!({ "outcome": "partial" }))),
        present(receipt(json!({ "seq": 2 }))),
        present(ruling("write_off", json!({}))),
    ];
    events.extend(
        ["WORKING", "COMPLETED", "CANCELED"]
            .map(|state| reply("send", Some(200), a2a::task(state))),
    );
    events
}

fn moves_in_the_code() -> BTreeSet<String> {
    let events = events();
    let obligation = |step: &Step| json!(step.view.obligation).as_str().unwrap().to_owned();
    let starts = [json!({ "deadline": START + HOUR }), json!({})];
    let mut queue: VecDeque<_> = starts
        .map(|changes| gate::open(&terms(changes), START).unwrap())
        .into();
    let (mut seen, mut moves) = (HashSet::new(), BTreeSet::new());
    while let Some(from) = queue.pop_front() {
        for to in events.iter().filter_map(|event| event(&from.state).ok()) {
            if from.view.obligation != to.view.obligation {
                moves.insert(format!("{} --> {}", obligation(&from), obligation(&to)));
            }
            let escalation = parse(&to.view.detail)["escalation"].to_string();
            if seen.insert((
                to.view.task,
                to.view.obligation,
                escalation,
                to.view.detail.contains("undo"),
            )) {
                queue.push_back(to);
            }
        }
    }
    moves
}

#[test]
fn the_diagram_is_the_code() {
    let page =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/concepts.md")).unwrap();
    let arrows = page
        .lines()
        .filter(|line| line.starts_with("    ") && line.contains(" --> "));
    let drawn: BTreeSet<_> = arrows
        .map(|line| line.split(':').next().unwrap().trim().to_owned())
        .collect();
    assert_eq!(drawn, moves_in_the_code());
}
