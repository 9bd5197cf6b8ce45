//! What is read from an agent card.

use holdback::admission::{check, prepare};
use holdback::limits;
use holdback::wit::admission::Grant;
use serde_json::{Value, json};

const URL: &str = "https://a.example/rpc";

fn terms(card: Value) -> Value {
    let terms = prepare(&card.to_string()).unwrap().terms;
    terms.map_or(Value::Null, |terms| serde_json::from_str(&terms).unwrap())
}

fn detail(card: Value) -> Value {
    serde_json::from_str(&prepare(&card.to_string()).unwrap().detail).unwrap()
}

fn missing(card: Value, options: Value) -> Vec<String> {
    let prepared = prepare(&card.to_string()).unwrap().prepared;
    let grant = Grant::Scopes(String::new());
    let decision = check(&prepared, &grant, &options.to_string(), 0);
    decision.unwrap().missing
}

fn with_extension(params: Value) -> Value {
    json!({"url": URL, "capabilities": {"extensions": [
        {"uri": "urn:other", "params": {"issuer": "other", "scopes": 1}},
        {"uri": "urn:holdback:compensation:v1", "params": params},
    ]}})
}

#[test]
fn every_key_is_read_with_every_shape() {
    for key in ["security", "securityRequirements", "security_requirements"] {
        for entry in [
            json!({"o": ["a", "b"]}),
            json!({"o": ["a b"]}),
            json!({"o": ["a"], "p": {"list": ["b"]}, "key": []}),
            json!({"schemes": {"o": ["a", "b"]}}),
            json!({"schemes": {"o": {"list": ["a", "b"]}, "key": {}, "tls": null}}),
            json!({"schemes": ["a", "b"]}),
        ] {
            assert_eq!(missing(json!({key: [entry]}), json!({})), ["a", "b"]);
            let card = json!({"skills": [{"id": "s", key: [entry]}]});
            assert_eq!(missing(card, json!({"skill": "s"})), ["a", "b"]);
        }
    }
}

#[test]
fn an_alternative_without_scopes_needs_all_of_its_schemes() {
    for entry in [
        json!(["my key%", "tls"]),
        json!({"my key%": [], "tls": null}),
        json!({"schemes": {"my key%": {}, "tls": {"list": []}}}),
    ] {
        let card = json!({"security": [{"o": ["a"]}, entry]});
        assert_eq!(missing(card.clone(), json!({"holds": ["tls"]})), ["a"]);
        assert!(missing(card, json!({"holds": ["tls", "my key%"]})).is_empty());
    }
    for anonymous in [json!({"schemes": {}}), json!({"schemes": null})] {
        let card = json!({"security": [{"o": ["a"]}, anonymous]});
        assert!(missing(card, json!({})).is_empty());
    }
}

#[test]
fn a_repeated_key_or_skill_cannot_hide_a_requirement() {
    let card = r#"{"security": [{"o": ["a"]}], "security": [],
        "skills": [{"id": "s"}, {"id": "s", "security": [{"o": ["b"]}]}]}"#;
    let prepared = prepare(card).unwrap().prepared;
    let decision = check(&prepared, &Grant::Scopes("".into()), r#"{"skill":"s"}"#, 0);
    assert_eq!(decision.unwrap().missing, ["a", "b"]);
}

#[test]
fn a_requirement_that_cannot_be_understood_is_an_error() {
    for list in [
        json!("ask us"),
        json!({"o": ["a"]}),
        json!(["o"]),
        json!([null]),
        json!([[1]]),
        json!([{"o": "a"}, {}]),
        json!([{"o": [1]}]),
        json!([{"o": [" "]}]),
        json!([{"o": ["a\u{1b}"]}]),
        json!([{"schemes": {"o": {"scopes": ["a"]}}}]),
        json!([{"schemes": {"o": {"list": "a"}}}]),
    ] {
        for (card, owner) in [
            (json!({"security": list}), "of the card"),
            (json!({"skills": [{"id": "s", "security": list}]}), "\"s\""),
        ] {
            let error = prepare(&card.to_string()).unwrap_err();
            assert_eq!(error.code(), "invalid_input");
            assert!(error.to_string().contains(owner), "{list}: {error}");
        }
    }
    for table in [json!([]), json!({"get": "a"}), json!({"cancell": ["a"]})] {
        assert!(prepare(&with_extension(json!({"scopes": table})).to_string()).is_err());
    }
}

#[test]
fn other_fields_may_hold_anything() {
    let card = r#"{"name": 1e999, "url": [], "capabilities": "all", "skills": 7,
        "supportedInterfaces": [1, null], "securitySchemes": "\ud800"}"#;
    assert_eq!(prepare(card).unwrap().terms, None);
}

#[test]
fn what_is_not_a_card_is_refused() {
    for text in ["", "<html>", "[]", "{}", r#"{"detail": "Not Found"}"#] {
        assert_eq!(prepare(text).unwrap_err().code(), "invalid_input", "{text}");
    }
    let long = json!({"name": "x".repeat(limits::CARD)}).to_string();
    let deep = format!(r#"{{"name": {}{}}}"#, "[".repeat(128), "]".repeat(128));
    for text in [long, deep] {
        assert_eq!(prepare(&text).unwrap_err().code(), "too_large");
    }
}

#[test]
fn a_card_reads_the_same_however_it_was_saved() {
    let card = "{\n\"security\": [{\"o\": [\"a\"]}]\n}";
    let saved = format!("\u{feff}{}\r\n", card.replace('\n', "\r\n"));
    assert_eq!(prepare(&saved).unwrap(), prepare(card).unwrap());
}

#[test]
fn the_largest_card_can_be_checked() {
    let id = " x".repeat(limits::CARD / 2 - 40).replace('x', "%");
    let card = json!({"skills": [{"id": id, "security": [{"o": ["a"]}]}]});
    assert_eq!(missing(card, json!({"skill": id})), ["a"]);
    let card = json!({"security": [{"o": ["a"]}], "skills": vec![7; limits::CARD / 2 - 40]});
    assert_eq!(missing(card, json!({})), ["a"]);
}

#[test]
fn any_damage_to_a_prepared_card_is_an_error() {
    let card = json!({"security": [{"o": ["a"]}], "skills": ["s"]});
    let prepared = prepare(&card.to_string()).unwrap().prepared;
    for at in 0..prepared.len() {
        let mut damaged = vec![prepared.chars().take(at).collect(), prepared.clone()];
        damaged[1].remove(at);
        for bit in 0..7 {
            let mut bytes = prepared.clone().into_bytes();
            bytes[at] ^= 1 << bit;
            damaged.push(String::from_utf8(bytes).unwrap());
        }
        for text in damaged {
            let error = check(&text, &Grant::Scopes("a".into()), "", 0).unwrap_err();
            assert_eq!(error.code(), "corrupt_state", "{text:?}");
        }
    }
}

#[test]
fn a_prepared_card_that_a_release_made_stays_readable() {
    let stored = "card1 a26253315512dd96 @A%20b ~ !cancel +d !get +e \
                  [ | +a | ?my%20key #chat #%C3%A9%201 [ | +b +c";
    let mut card = with_extension(json!({"scopes": {"cancel": ["d"], "get": ["e"]}}));
    card["protocolVersion"] = json!("0.3");
    card["security"] = json!([{"o": ["a"]}, ["my key"]]);
    card["skills"] = json!(["chat", {"id": "é 1", "security": [{"o": ["b", "c"]}]}]);
    let fresh = prepare(&card.to_string()).unwrap().prepared;

    let grant = Grant::Scopes(String::new());
    for (options, missing) in [
        (json!({"skill": "é 1"}), "abcde"),
        (json!({"skill": "chat", "holds": ["my key"]}), "de"),
    ] {
        let judge = |prepared| check(prepared, &grant, &options.to_string(), 0).unwrap();
        assert_eq!(judge(stored).missing.concat(), missing);
        assert_eq!(judge(stored), judge(&fresh));
    }
    let damaged = check(&stored.replace("+d", "+x"), &grant, "", 0);
    assert_eq!(damaged.unwrap_err().code(), "corrupt_state");
}

#[test]
fn only_a_card_that_declares_nothing_but_0_x_is_advisory() {
    for (mut card, advisory) in [
        (json!({}), false),
        (json!({"protocolVersion": ""}), false),
        (json!({"protocolVersion": "1.0"}), false),
        (json!({"protocolVersion": "latest"}), false),
        (json!({"protocolVersion": 0.3}), true),
        (json!({"protocol_version": "v0.2.6"}), true),
        (json!({"protocolVersions": ["0.2", "", "0.3"]}), true),
        (json!({"protocol_versions": ["1.0", "0.3"]}), false),
        (
            json!({"supportedInterfaces": [{"protocolVersion": "0.3"}]}),
            true,
        ),
        (
            json!({"protocolVersion": "0.3", "supportedInterfaces": [{}]}),
            true,
        ),
        (
            json!({"protocolVersion": "0.3", "supported_interfaces": [{"protocol_version": "1.0"}]}),
            false,
        ),
    ] {
        card["name"] = json!("A");
        assert_eq!(detail(card.clone())["advisory"], advisory, "{card}");
    }
}

#[test]
fn the_first_usable_1_0_interface_is_preferred() {
    let card = json!({"url": "https://old.example", "protocolVersion": "0.3", "supportedInterfaces": [
        {"url": "https://a.example/03", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
        {"url": "https://a.example/grpc", "protocolBinding": "GRPC", "protocolVersion": "1.0"},
        {"url": "https://A.example:443/R?x", "protocolBinding": "http+json", "protocolVersion": "1.0", "tenant": "t"},
        {"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
    ]});
    assert_eq!(
        terms(card),
        json!({"protocol": "a2a", "endpoint": "https://A.example:443/R?x", "binding": "HTTP+JSON",
               "tenant": "t", "supplier": "https://a.example", "cooperative": false})
    );
}

#[test]
fn older_cards_are_reached_too() {
    let rest = json!([{"url": URL, "transport": "TRANSPORT_PROTOCOL_REST"}]);
    let grpc = json!([{"url": URL, "protocolBinding": "GRPC", "protocolVersion": "1.0"}]);
    for (card, protocol, binding) in [
        (json!({"url": URL}), "a2a-0.3", "JSONRPC"),
        (
            json!({"url": URL, "protocolVersion": "1.0"}),
            "a2a",
            "JSONRPC",
        ),
        (
            json!({"url": URL, "preferred_transport": "REST"}),
            "a2a-0.3",
            "HTTP+JSON",
        ),
        (
            json!({"url": URL, "additionalInterfaces": rest}),
            "a2a-0.3",
            "JSONRPC",
        ),
        (
            json!({"url": URL, "supportedInterfaces": grpc}),
            "a2a-0.3",
            "JSONRPC",
        ),
        (
            json!({"url": "x:1", "additional_interfaces": rest}),
            "a2a-0.3",
            "HTTP+JSON",
        ),
        (json!({"supportedInterfaces": rest}), "a2a", "HTTP+JSON"),
        (
            json!({"supportedInterfaces": rest, "protocolVersion": "0.3"}),
            "a2a-0.3",
            "HTTP+JSON",
        ),
    ] {
        let terms = terms(card.clone());
        assert_eq!(
            [&terms["protocol"], &terms["binding"]],
            [protocol, binding],
            "{card}"
        );
    }
}

#[test]
fn an_interface_with_no_version_is_spoken_to_as_the_official_client_does() {
    let bare = json!({"url": URL, "protocolBinding": "JSONRPC"});
    let old = json!({"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "0.3"});
    for (interfaces, protocol) in [(json!([bare]), "a2a"), (json!([bare, old]), "a2a-0.3")] {
        // The official server adds the last three, whether or not it speaks 0.3.
        let card = json!({"supportedInterfaces": interfaces,
                          "url": URL, "protocolVersion": "0.3", "preferredTransport": "JSONRPC"});
        assert_eq!(terms(card)["protocol"], protocol, "{interfaces}");
    }
}

#[test]
fn a_card_that_cannot_be_called_says_why() {
    for (card, cause) in [
        (json!({"url": "/rpc"}), "\"/rpc\" is relative"),
        (json!({"url": "a.example/rpc"}), "does not begin with http"),
        (json!({"url": "http://:8080/"}), "has no host"),
        (json!({"url": "http://:::8080/"}), "has no host"),
        (json!({"url": "http://a:0/"}), "has a port that nobody"),
        (json!({"url": "http://a:None/"}), "has a port that nobody"),
        (json!({"url": "https://${HOST}/"}), "has a placeholder"),
        (json!({"url": "https://u:SECRET@a"}), "has credentials"),
        (json!({"url": "a:1", "transport": "GRPC"}), "only GRPC"),
        (json!({"name": "A"}), "gives no URL"),
    ] {
        let unusable = detail(card.clone())["unusable"].to_string();
        assert_eq!(terms(card), Value::Null);
        assert!(unusable.replace('\\', "").contains(cause), "{unusable}");
        assert!(!unusable.contains("SECRET"));
    }
}

#[test]
fn the_detail_lists_the_required_extensions_that_holdback_does_not_speak() {
    let ours = "urn:holdback:compensation:v1";
    let whole = json!({"issuer": "urn:acme", "keys": {"keys": []}, "ledger": "l-1"});
    for (params, expected) in [
        (whole, json!(["urn:x"])),
        (json!({}), json!([ours, "urn:x"])),
    ] {
        let card = json!({"capabilities": {"extensions": [
            {"uri": "urn:x", "required": true},
            {"uri": "urn:optional", "required": false},
            {"uri": ours, "required": true, "params": params},
        ]}});
        assert_eq!(detail(card)["required_extensions"], expected);
    }
}

#[test]
fn the_supplier_is_the_origin_of_a_usable_url() {
    let longest = format!("http://a/{}", "x".repeat(limits::TEXT - 9));
    for (url, supplier) in [
        ("http://a:80#x", json!("http://a")),
        ("http://[::1]:8080?x", json!("http://[::1]:8080")),
        (&longest, json!("http://a")),
        (&format!("{longest}x"), Value::Null),
        ("ftp://a", Value::Null),
        ("https:///path", Value::Null),
        ("https://user:secret@a", Value::Null),
        ("https://a/b c", Value::Null),
        ("https://a/\u{1b}", Value::Null),
        ("http://a:{{PORT}}/", Value::Null),
    ] {
        assert_eq!(terms(json!({"url": url}))["supplier"], supplier, "{url}");
    }
}

#[test]
fn a_supplier_is_cooperative_with_an_issuer_keys_and_a_ledger() {
    let params = json!({"issuer": "urn:acme", "keys": {"keys": []}, "ledger": "l-1"});
    assert_eq!(
        terms(with_extension(params.clone())),
        json!({"protocol": "a2a-0.3", "endpoint": URL, "binding": "JSONRPC", "supplier": "urn:acme",
               "cooperative": true, "ledger": "l-1", "supplier_keys": {"keys": []}})
    );
    for field in ["issuer", "keys", "ledger"] {
        let mut params = params.clone();
        params[field] = json!(" ");
        assert_eq!(terms(with_extension(params))["cooperative"], false);
    }
}

#[test]
fn the_detail_describes_the_agent() {
    let mut card = with_extension(json!({"scopes": {"get": ["b", "a"], "push": []}}));
    card["name"] = json!("Acme");
    card["capabilities"]["push_notifications"] = json!(true);
    card["skills"] = json!([{"id": "é 1", "name": "x"}, {"name": "named"}, "bare", 7]);
    assert_eq!(
        detail(card),
        json!({"name": "Acme", "skills": ["é 1", "named", "bare"], "streaming": false, "push": true,
               "advisory": false, "declares_scopes": true,
               "operation_scopes": {"get": ["a", "b"], "push": []}})
    );
    let keyed = detail(json!({"skills": {"s": {"security": [{"o": ["a"]}]}}}));
    assert_eq!(keyed["skills"], json!(["s"]));
    assert_eq!(keyed["declares_scopes"], true);
    let open = detail(json!({"security": [["key"]], "capabilities": {"streaming": true}}));
    assert_eq!(
        [&open["declares_scopes"], &open["streaming"]],
        [false, true]
    );
}

#[test]
fn a_table_declares_scopes_only_if_it_lists_one() {
    for (scopes, declares) in [(json!(["a"]), true), (json!([]), false)] {
        let card = with_extension(json!({"scopes": {"get": scopes}}));
        assert_eq!(detail(card)["declares_scopes"], declares);
    }
}
