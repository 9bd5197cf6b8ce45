//! The scope decision, and what a refusal says.

use holdback::admission::{admit, attenuate, check, may_interrupt, prepare};
use holdback::error::{Error, Kind, Result};
use holdback::wit::admission::{Decision, Grant};
use serde_json::{Value, json};

/// A list of requirements, with one alternative for each string of scopes.
fn any_of(alternatives: &[impl AsRef<str>]) -> Value {
    let entry = |scopes: &str| json!({"oauth": scopes.split_whitespace().collect::<Vec<_>>()});
    alternatives.iter().map(|way| entry(way.as_ref())).collect()
}

fn card(own: &[impl AsRef<str>], skill: &[impl AsRef<str>]) -> Value {
    json!({"security": any_of(own), "skills": [{"id": "work", "security": any_of(skill)}, {"id": "chat"}]})
}

fn with_table(mut card: Value, scopes: Value) -> Value {
    let extension = json!({"uri": "urn:holdback:compensation:v1", "params": {"scopes": scopes}});
    card["capabilities"] = json!({"extensions": [extension]});
    card
}

fn advisory(mut card: Value) -> Value {
    card["protocolVersion"] = json!("0.3.0");
    card
}

fn prepared(card: &Value) -> String {
    prepare(&card.to_string()).unwrap().prepared
}

type Query<T> = fn(&str, &Grant, &str, u64) -> Result<T>;

/// `grant` is scopes, or a token response.
fn ask<T>(query: Query<T>, card: &Value, grant: &str, options: Value) -> Result<T> {
    let grant = match grant.starts_with('{') {
        true => Grant::Token(grant.to_owned()),
        false => Grant::Scopes(grant.to_owned()),
    };
    query(&prepared(card), &grant, &options.to_string(), 5000)
}

fn detail(decision: &Decision) -> Value {
    serde_json::from_str(&decision.detail).unwrap()
}

fn divergence<T: std::fmt::Debug>(outcome: Result<T>) -> Value {
    let Err(Kind::CapabilityScopeDivergence { message, detail }) =
        outcome.as_ref().map_err(Error::kind)
    else {
        panic!("not a divergence: {outcome:?}");
    };
    let detail: Value = serde_json::from_str(detail).unwrap();
    assert_eq!(detail["message"], *message);
    detail
}

fn work() -> Value {
    json!({"skill": "work"})
}

#[test]
fn a_covered_token_has_nothing_to_be_told() {
    let decision = ask(admit, &card(&["a"], &["b"]), "b a", work()).unwrap();
    assert_eq!([decision.verdict, decision.detail], ["covered", "{}"]);
}

#[test]
fn a_scope_is_found_among_any_number_of_others() {
    for count in 1..40 {
        let held: Vec<String> = (0..count).rev().map(|n| format!("s{n}")).collect();
        let card = card(&[held.join(" ")], &["other"]);
        assert_eq!(
            ask(check, &card, &held.join(" "), work()).unwrap().missing,
            ["other"]
        );
    }
}

#[test]
fn covered_means_that_some_scope_was_checked() {
    let card = card(&["", "a"], &["b", ""]);
    for (held, verdict) in [("", "undeclared"), ("a", "covered"), ("b", "covered")] {
        let options = json!({"skill": "work", "holds": ["oauth"]});
        assert_eq!(ask(check, &card, held, options).unwrap().verdict, verdict);
    }
}

#[test]
fn a_refusal_names_the_hop_and_both_remedies() {
    let other = |url, scopes| {
        prepared(&json!({"url": url, "skills": [{"id": "work", "security": any_of(&[scopes])}]}))
    };
    let options = json!({
        "skill": "work",
        "hops": [{"name": "orchestrator", "scopes": ["read write"]}, {"name": "planner", "scopes": ["write"]}],
        "others": [
            other("https://strict.example", "read"),
            other("https://other.example/rpc", "write"),
            prepared(&json!({"name": "Has no such skill"})),
        ],
    });
    let card = card(&["write"], &["read"]);
    let mut expected = json!({
        "message": "skill \"work\" needs read, which \"planner\" dropped at hop 2. Nothing was sent. \
                    Mint a token with scope \"read write\", or use https://other.example.",
        "required": ["read", "write"],
        "held": ["extra", "write"],
        "dropped": [{"scope": "read", "hop": 2, "name": "planner"}],
        "mint": "read write",
        "others": ["https://other.example"],
    });
    let decision = ask(check, &card, "write extra", options.clone()).unwrap();
    assert_eq!(detail(&decision), expected);
    expected["missing"] = json!(["read"]);
    assert_eq!(
        divergence(ask(admit, &card, "write extra", options.clone())),
        expected
    );

    let dead = divergence(ask(
        admit,
        &card,
        r#"{"scope": "write", "exp": 1}"#,
        options,
    ));
    assert_eq!(dead["others"], json!([]));
    let message = dead["message"].as_str().unwrap();
    assert!(message.starts_with("the token has expired, and skill \"work\" needs read"));
}

#[test]
fn a_refusal_names_the_ways_in_that_need_no_scope() {
    let card = json!({
        "security": [{"oauth": ["read"]}, {"plain": []}, {"key": [], "tls": []}],
        "securitySchemes": {
            "plain": {"httpAuthSecurityScheme": {"scheme": "Bearer"}},
            "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        },
    });
    let ways = "The card also takes \"key\" (an API key) with \"tls\" or \"plain\" (a plain bearer \
                token), with no scope: if you have that, name it in `holds`.";
    let refusal = divergence(ask(admit, &card, "", json!({})));
    assert!(refusal["message"].as_str().unwrap().ends_with(ways));
    assert_eq!(refusal["other_ways"], json!([["key", "tls"], ["plain"]]));

    let opaque = r#"{"access_token": "opaque"}"#;
    let error = ask(admit, &card, opaque, json!({})).unwrap_err();
    assert!(error.to_string().ends_with(ways), "{error}");
    assert!(ask(admit, &card, opaque, json!({"holds": ["plain"]})).is_ok());
}

#[test]
fn each_scope_is_traced_to_its_last_holder() {
    let options = json!({"aliases": {"all": ["b"]}, "hops": [
        {"name": "one", "scopes": ["a", "all"]},
        {"name": "two\u{1b}", "scopes": []},
        {"name": "three", "scopes": ["a"]},
    ]});
    let refusal = divergence(ask(admit, &card(&["a b c"], &[""]), "", options));
    assert_eq!(
        refusal["dropped"],
        json!([{"scope": "a", "hop": 4, "name": "the caller"}, {"scope": "b", "hop": 2, "name": "two "}])
    );
    assert!(
        refusal["message"]
            .as_str()
            .unwrap()
            .contains(", and c, which no hop held.")
    );
}

#[test]
fn the_fewest_scopes_are_chosen_over_card_skill_and_table_together() {
    let card = card(&["x", "a b"], &["y z", "a b", "w v"]);
    assert_eq!(ask(check, &card, "", work()).unwrap().missing, ["a", "b"]);
    assert_eq!(ask(check, &card, "x y", work()).unwrap().missing, ["z"]);
    let card = with_table(card, json!({"get": ["v", "w"]}));
    let decision = ask(check, &card, "", work()).unwrap();
    assert_eq!(decision.missing, ["v", "w", "x"]);
    assert_eq!(detail(&decision)["mint"], "v w x");
}

#[test]
fn of_equally_good_alternatives_the_cards_first_is_chosen() {
    let decision = ask(check, &card(&["b", "a"], &[""]), "", work()).unwrap();
    assert_eq!(decision.missing, ["b"]);
}

#[test]
fn the_scope_to_mint_builds_on_what_is_held() {
    let decision = ask(check, &card(&["x y", "a b c", ""], &[""]), "a b", work()).unwrap();
    assert_eq!(decision.missing, ["c"]);
    assert_eq!(detail(&decision)["mint"], "a b c");
}

#[test]
fn the_search_agrees_with_trying_every_token() {
    let scopes = |bits: u32| {
        let names = ["a", "b", "c", "d", "e"].into_iter().enumerate();
        let chosen = names.filter(|(at, _)| bits >> at & 1 == 1);
        chosen.map(|(_, name)| name).collect::<Vec<_>>().join(" ")
    };
    let mut seed = 1_u32;
    let mut next = || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) % 31 + 1
    };
    for _ in 0..300 {
        let (own, skill) = ([next(), next(), next()], [next(), next(), next()]);
        let (table, held) = (next() & next(), next() & next());
        let passes = |token: u32| {
            let has = |bits: &u32| bits & !token == 0;
            has(&table) && own.iter().any(has) && skill.iter().any(has)
        };
        let fewest = (0..32_u32)
            .filter(|more| passes(held | more))
            .map(u32::count_ones)
            .min();

        let card = card(&own.map(scopes), &skill.map(scopes));
        let options = json!({"skill": "work", "require": {"get": [scopes(table)]}});
        let missing = ask(check, &card, &scopes(held), options.clone())
            .unwrap()
            .missing;
        assert_eq!(
            Some(missing.len() as u32),
            fewest,
            "{card} {options} {held}"
        );
        let mended = format!("{} {}", scopes(held), missing.join(" "));
        assert_eq!(
            ask(check, &card, &mended, options).unwrap().verdict,
            "covered"
        );
    }
}

#[test]
fn the_search_is_exact_for_hundreds_of_alternatives_and_sufficient_beyond() {
    // The best combination comes last. Each costs a step for every list and every scope in it.
    for (own, skill, width, fewest) in [
        (250, 200, 1, 1),
        (170, 170, 2, 2),
        (200, 200, 2, 4),
        (10_000, 10_000, 1, 2),
    ] {
        let way = |stem: String| (0..width).map(|n| format!("{stem}.{n} ")).collect();
        let ways = |side, count| -> Vec<String> {
            let stems = (1..count).map(|n| format!("{side}{n}"));
            stems.chain(["both".to_owned()]).map(way).collect()
        };
        let card = card(&ways("card", own), &ways("skill", skill));
        let missing = ask(check, &card, "", work()).unwrap().missing;
        assert_eq!(missing.len(), fewest);
        let mended = ask(check, &card, &missing.join(" "), work()).unwrap();
        assert_eq!(mended.verdict, "covered");
    }
}

#[test]
fn thousands_of_skills_make_a_short_message() {
    let skill =
        |n| json!({"id": format!("s{n}"), "security": any_of(&[format!("a{n}"), format!("b{n}")])});
    let card = json!({"skills": (0..5000).map(skill).collect::<Vec<_>>()});
    let refusal = divergence(ask(admit, &card, "", json!({})));
    assert_eq!(refusal["missing"].as_array().unwrap().len(), 5000);
    let message = refusal["message"].as_str().unwrap();
    assert!(
        message.len() < 1000 && message.contains("s19 and 4980 more"),
        "{message}"
    );
}

#[test]
fn an_unknown_skill_lists_the_known_ones() {
    for (card, known) in [
        (card(&[""], &[""]), "it has work, chat"),
        (json!({"name": "A"}), "it lists none"),
    ] {
        let error = ask(check, &card, "", json!({"skill": "wrok"})).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("the card has no skill \"wrok\"; {known}")
        );
    }
}

#[test]
fn with_no_skill_named_check_warns_and_admit_refuses() {
    let card = card(&["a"], &["b"]);
    let warning = json!(["no skill was named, and the token does not cover these: work"]);
    let decision = ask(check, &card, "a", json!({})).unwrap();
    assert_eq!(decision.verdict, "covered");
    assert_eq!(detail(&decision), json!({"warnings": warning}));

    let refusal = divergence(ask(admit, &card, "a", json!({})));
    assert_eq!(
        [&refusal["missing"], &refusal["warnings"]],
        [&json!(["b"]), &warning]
    );
    assert_eq!(
        ask(admit, &card, "a", json!({"any_skill": true})),
        Ok(decision.clone())
    );
    assert_eq!(
        ask(admit, &advisory(card.clone()), "a", json!({})),
        Ok(decision)
    );
    assert_eq!(
        ask(admit, &card, "a", json!({"skill": "chat"}))
            .unwrap()
            .detail,
        "{}"
    );
    assert_eq!(ask(admit, &card, "a b", json!({})).unwrap().detail, "{}");
}

#[test]
fn an_unreadable_token_cannot_cover_an_unnamed_skill() {
    let refusal = divergence(ask(admit, &card(&[""], &["b"]), "{}", json!({})));
    let message = refusal["message"].as_str().unwrap();
    assert!(
        message.contains("work needs b, and the token's scopes cannot be read"),
        "{message}"
    );
}

#[test]
fn an_advisory_card_admits_a_shortfall_but_not_a_dead_token() {
    let card = advisory(card(&["a"], &[""]));
    let decision = ask(admit, &card, "", json!({})).unwrap();
    assert_eq!(decision.verdict, "advisory");
    assert_eq!(
        detail(&decision)["message"],
        "the agent needs a, which the token lacks. The card declares only protocol 0.x, so this \
         is advisory. Mint a token with scope \"a\"."
    );
    divergence(ask(admit, &card, "", json!({"strict": true})));
    divergence(ask(admit, &card, r#"{"scope": "a", "exp": 1}"#, json!({})));
}

#[test]
fn subscribe_and_push_count_only_if_used() {
    let table = json!({"send": ["1"], "get": ["2"], "cancel": ["3"], "reply": ["4"],
                       "compensate": ["5"], "subscribe": ["6"], "push": ["7"]});
    let open = json!({"name": "A"});
    for (card, mut options) in [
        (with_table(open.clone(), table.clone()), json!({})),
        (open, json!({"require": table})),
    ] {
        assert_eq!(
            ask(check, &card, "", options.clone())
                .unwrap()
                .missing
                .concat(),
            "12345"
        );
        assert_eq!(
            ask(check, &card, "1 2 3 4 5", options.clone())
                .unwrap()
                .verdict,
            "covered"
        );
        options["uses"] = json!(["push"]);
        assert_eq!(
            ask(check, &card, "", options).unwrap().missing.concat(),
            "123457"
        );
    }
}

#[test]
fn requests_to_an_issuer_count_as_met_with_a_warning() {
    let card = card(&["a offline_access api://x/.default"], &[""]);
    let decision = ask(check, &card, "a", json!({})).unwrap();
    assert_eq!(decision.verdict, "covered");
    let warning = detail(&decision)["warnings"][0].to_string();
    assert!(
        warning.ends_with(": api://x/.default, offline_access\""),
        "{warning}"
    );
    assert!(
        !ask(check, &card, "a offline_access", json!({}))
            .unwrap()
            .detail
            .contains("offline")
    );
    assert_eq!(ask(check, &card, "", json!({})).unwrap().missing, ["a"]);
    assert_eq!(
        ask(attenuate, &card, "a offline_access", json!({})).unwrap(),
        ["a"]
    );
}

#[test]
fn an_alias_works_one_way_and_only_when_granted() {
    let options = json!({"aliases": {"admin": ["a", "b"]}});
    let card_ab = card(&["a b"], &[""]);
    assert_eq!(
        ask(attenuate, &card_ab, "admin x", options.clone()).unwrap(),
        ["admin"]
    );
    assert_eq!(
        ask(check, &card_ab, "x", options.clone()).unwrap().missing,
        ["a", "b"]
    );
    assert_eq!(
        ask(check, &card(&["admin"], &[""]), "a b", options)
            .unwrap()
            .missing,
        ["admin"]
    );
}

#[test]
fn attenuation_keeps_the_fewest_scopes_that_are_still_admitted() {
    let card = with_table(
        card(&["x", "a b", "unheld"], &["y z", "a b"]),
        json!({"cancel": ["c"]}),
    );
    let held = "a b c x y z other";
    for (options, expected) in [
        (work(), "a b c"),
        (json!({}), "a b c"),
        (json!({"skill": "chat"}), "c x"),
        (json!({"any_skill": true}), "c x"),
    ] {
        let kept = ask(attenuate, &card, held, options.clone())
            .unwrap()
            .join(" ");
        assert_eq!(kept, expected);
        assert_eq!(
            ask(admit, &card, &kept, options).unwrap().verdict,
            "covered"
        );
    }
    assert_eq!(
        divergence(ask(attenuate, &card, "a b", work()))["missing"],
        json!(["c"])
    );
    assert_eq!(
        ask(attenuate, &advisory(card), "a b other", work()).unwrap(),
        ["a", "b"]
    );
}

#[test]
fn a_task_may_be_interrupted_if_its_creator_can_read_and_reply() {
    let table = json!({"get": ["get"], "reply": ["reply"], "cancel": ["cancel"]});
    let card = advisory(with_table(card(&["a"], &["b"]), table));
    for (held, expected) in [
        ("a b get reply", true),
        ("b get reply", false),
        ("a get reply", false),
        ("a b reply", false),
        ("a b get", false),
        (r#"{"scope": "a b get reply", "exp": 1}"#, false),
    ] {
        assert_eq!(
            ask(may_interrupt, &card, held, work()),
            Ok(expected),
            "{held}"
        );
    }
    assert_eq!(
        ask(may_interrupt, &card, "a get reply", json!({})),
        Ok(true)
    );
}

#[test]
fn bad_options_are_errors() {
    let card = card(&["a"], &[""]);
    for (options, code) in [
        (json!({"skil": "work"}), "invalid_input"),
        (json!({"require": {"cancell": ["a"]}}), "invalid_input"),
        (json!({"uses": ["stream"]}), "invalid_input"),
        (json!({"others": ["{}"]}), "corrupt_state"),
        (
            json!({"hops": vec![json!({"name": "", "scopes": []}); 65]}),
            "too_large",
        ),
        (json!({"others": vec![""; 257]}), "too_large"),
    ] {
        assert_eq!(ask(check, &card, "", options).unwrap_err().code(), code);
    }
}
