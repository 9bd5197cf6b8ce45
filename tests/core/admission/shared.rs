//! Admission on the shared cases, and on cards and tokens that other people wrote.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use holdback::admission::{check, prepare};
use holdback::error::Result;
use holdback::wit::admission::{Decision, Grant};
use serde_json::{Value, json};

const NOW: u64 = 1_798_192_600_000;

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// Does what `holdback check` does with a case's arguments.
fn run(case: &Value) -> Result<Decision> {
    let mut grant = Grant::Token(match (&case["jwt"], &case["token"]) {
        (Value::Null, Value::String(text)) => text.clone(),
        (Value::Null, response) => response.to_string(),
        (claims, _) => format!(
            "eyJhIjoxfQ.{}.c2ln",
            URL_SAFE_NO_PAD.encode(claims.to_string())
        ),
    });
    let mut options = json!({});
    let mut args = case["args"].as_array().unwrap().iter();
    let mut next = || args.next().and_then(Value::as_str);
    while let Some(flag) = next() {
        match flag {
            "--scopes" => grant = Grant::Scopes(next().unwrap().into()),
            "--skill" => options["skill"] = json!(next()),
            "--holds" => options["holds"] = json!([next()]),
            "--strict" => options["strict"] = json!(true),
            "--require" => {
                let (operation, scopes) = next().unwrap().split_once('=').unwrap();
                options["require"][operation] = json!([scopes]);
            }
            _ => panic!("unknown flag {flag}"),
        }
    }
    let agent = prepare(&case["card"].to_string())?;
    check(&agent.prepared, &grant, &options.to_string(), NOW)
}

#[test]
fn every_case_gets_its_verdict() {
    let cases = read("host-test/admission-cases.json");
    assert!(cases.as_array().unwrap().len() >= 39);
    for case in cases.as_array().unwrap() {
        let got = match run(case) {
            Ok(decision) => json!({
                "exit": u8::from(decision.verdict == "refused"),
                "verdict": decision.verdict,
                "missing": decision.missing,
            }),
            Err(error) => json!({"exit": 2, "error": error.to_string()}),
        };
        for (key, expected) in case["expect"].as_object().unwrap() {
            assert_eq!(&got[key], expected, "{}: {got}", case["about"]);
        }
    }
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn every_public_card_gives_a_verdict_for_every_skill() {
    let shared = crate::support::shared();
    let (mut cards, mut scoped) = (0, 0);
    for entry in fs::read_dir(shared.join("public/cards")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().unwrap() != "json" {
            continue;
        }
        let agent = prepare(&fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let detail: Value = serde_json::from_str(&agent.detail).unwrap();
        let skills = detail["skills"].as_array().unwrap();
        for skill in skills.iter().chain([&Value::Null]) {
            let options = json!({"skill": skill}).to_string();
            let judge = |scopes| check(&agent.prepared, &Grant::Scopes(scopes), &options, NOW);
            let bare = judge(String::new()).unwrap();
            if detail["declares_scopes"] == false {
                assert_eq!(bare.verdict, "undeclared", "{path:?}");
            } else if !bare.missing.is_empty() {
                let mended = judge(bare.missing.join(" ")).unwrap();
                assert_eq!(mended.verdict, "covered", "{path:?}");
                scoped += 1;
            }
        }
        cards += 1;
    }
    assert!(cards >= 50 && scoped > 0, "{cards} cards, {scoped} scoped");
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn the_official_sdks_cards_are_enforced_and_reached_over_1_0() {
    let shared = crate::support::shared();
    for sdk in ["a2a-py", "a2a-js"] {
        for name in ["card.json", "card_noversion.json"] {
            let card = &read(shared.join("wire").join(sdk).join(name))["response"]["body"];
            let agent = prepare(&card.to_string()).unwrap();
            let grant = Grant::Scopes("write".into());
            let decision = check(&agent.prepared, &grant, r#"{"skill":"procure"}"#, NOW).unwrap();
            assert_eq!(decision.verdict, "refused");
            assert_eq!(decision.missing, ["read"]);

            let endpoint = card["supportedInterfaces"][0]["url"].as_str().unwrap();
            assert_eq!(
                serde_json::from_str::<Value>(&agent.terms.unwrap()).unwrap(),
                json!({"protocol": "a2a", "endpoint": endpoint, "binding": "JSONRPC",
                       "supplier": endpoint.strip_suffix("/rpc"), "cooperative": false})
            );
        }
    }
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn a_real_issuers_responses_are_read() {
    let shared = crate::support::shared();
    let agent = prepare(r#"{"security": [{"oauth": ["read"]}]}"#).unwrap();
    for (name, expected) in [
        ("jwt_token", "covered"),
        ("opaque_introspect", "covered"),
        ("downscoped", "refused"),
        ("opaque_introspect_after", "refused"),
        ("noscope", "invalid_input"),
        ("narrow_client", "invalid_input"),
    ] {
        let capture = read(shared.join(format!("wire/oauth/{name}.json")));
        let grant = Grant::Token(capture["response"]["body"].to_string());
        let got = check(&agent.prepared, &grant, "", NOW)
            .map_or_else(|error| error.code().to_owned(), |d| d.verdict);
        assert_eq!(got, expected, "{name}");
    }
}
