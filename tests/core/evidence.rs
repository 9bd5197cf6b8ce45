use holdback::evidence;
use p256::ecdsa::signature::Signer as _;
use serde_json::json;

use crate::support::gate::Buyer;
use crate::support::keys::{
    NEXT_KEY, OVERSIGHT_KEY, SUPPLIER_KEY, Signer, encode, p256_key, receipt, receipt_claims,
    ruling,
};
use crate::support::{BUYER, assert_fails, merge, parse};

const TYP: &str = "holdback-receipt+jwt";

fn buyer() -> Buyer {
    Buyer::canceled(json!({ "supplier_keys": { "keys": [SUPPLIER_KEY.jwk(), NEXT_KEY.jwk()] } }))
}

#[test]
fn every_form_that_jose_allows_is_taken() {
    let claims = receipt_claims(json!({}));
    for jws in [
        SUPPLIER_KEY.sign(json!({ "typ": TYP, "alg": "Ed25519" }), &claims),
        SUPPLIER_KEY.sign(
            json!({ "typ": "application/Holdback-Receipt+JWT" }),
            &claims,
        ),
        NEXT_KEY.receipt(json!({})),
        receipt(json!({ "aud": ["https://auditor.example", BUYER, 7] })),
        receipt(json!({ "iat": 1.5, "exp": 0, "effects": null })),
        format!("\u{feff}{}\r\n", receipt(json!({}))),
    ] {
        let mut buyer = buyer();
        buyer.present(&jws).unwrap();
        assert_eq!(buyer.status(), "canceled closed compensated");
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let claims = receipt_claims(json!({}));
    let undone = json!({ "status": "undone" });
    let cases = [
        ("hello".to_owned(), "not a compact JWS"),
        ("a.b".to_owned(), "not a compact JWS"),
        ("*.b.c".to_owned(), "base64url"),
        (format!("{}.b.c", encode([0xff])), "not UTF-8"),
        (SUPPLIER_KEY.sign(json!({}), &claims), "no typ"),
        (
            SUPPLIER_KEY.sign(json!({ "typ": TYP, "kid": null }), &claims),
            "no kid",
        ),
        (
            SUPPLIER_KEY.sign(json!({ "typ": TYP, "alg": "ES256" }), &claims),
            "EdDSA signature",
        ),
        (
            NEXT_KEY.sign(json!({ "typ": TYP, "alg": "EdDSA" }), &claims),
            "ES256 signature",
        ),
        (
            Signer::Es256("supplier-2", 9).receipt(json!({})),
            "ES256 signature",
        ),
        (
            SUPPLIER_KEY.sign(json!({ "typ": TYP }), &json!([])),
            "not an object",
        ),
        (receipt(json!({ "seq": null })), "seq"),
        (receipt(json!({ "iat": null })), "iat"),
        (receipt(json!({ "seq": 1_u64 << 53 })), "its seq"),
        (receipt(json!({ "fee": -1 })), "-1"),
        (
            receipt(json!({ "aud": ["https://auditor.example"] })),
            "not addressed",
        ),
        (
            receipt(json!({ "outcome": "no_compensation_required" })),
            "an undone effect",
        ),
        (
            receipt(json!({ "effects": [undone, { "status": "irreversible" }] })),
            "irreversible",
        ),
        (
            receipt(json!({ "effects": [{ "status": "pending" }] })),
            "pending",
        ),
        (
            receipt(json!({ "effects": vec![undone; 1001] })),
            "1000 effects",
        ),
        (ruling("write_off", json!({ "iss": "" })), "author"),
        (
            ruling("write_off", json!({ "aud": "https://other.example" })),
            "not addressed",
        ),
    ];
    for (jws, words) in cases {
        assert_fails(buyer().present(&jws), "evidence_refused", words);
    }
}

#[test]
fn a_ruling_inside_a_peers_message_is_no_receipt() {
    let mut buyer = Buyer::canceled(json!({ "supplier_keys": OVERSIGHT_KEY.jwks() }));
    buyer.result(
        "compensate",
        crate::support::a2a::message(json!({ "receipt": ruling("undone", json!({})) })),
    );
    assert!(
        buyer
            .view()
            .last_error
            .unwrap()
            .ends_with("it is not a receipt")
    );
}

#[test]
fn a_key_set_keeps_its_signing_keys_and_nothing_private() {
    let set = json!({ "keys": [
        { "kty": "RSA", "n": "AQAB", "e": "AQAB" },
        merge(OVERSIGHT_KEY.jwk(), json!({ "use": "enc" })),
        merge(SUPPLIER_KEY.jwk(), json!({ "d": "secret", "use": "sig" })),
        SUPPLIER_KEY.jwk(),
        NEXT_KEY.jwk(),
    ]});
    let public = parse(&evidence::public_keys(&set.to_string()).unwrap());
    assert_eq!(
        public,
        json!({ "keys": [SUPPLIER_KEY.jwk(), NEXT_KEY.jwk()] })
    );
}

#[test]
fn a_key_with_no_kid_is_named_by_its_thumbprint() {
    // RFC 8037, appendix A.3.
    let jwk =
        r#"{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}"#;
    let public = parse(&evidence::public_keys(jwk).unwrap());
    assert_eq!(
        public["keys"][0]["kid"],
        "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
    );
}

#[test]
fn keys_that_could_not_be_trusted_are_refused() {
    let mut identity = [0; 32];
    identity[0] = 1;
    let cases = [
        (json!({ "keys": [{ "kty": "RSA" }] }), "no Ed25519 or P-256"),
        (json!({ "keys": "none" }), "no Ed25519 or P-256"),
        (
            merge(SUPPLIER_KEY.jwk(), json!({ "x": "AQAB" })),
            "not a sound point",
        ),
        (
            merge(SUPPLIER_KEY.jwk(), json!({ "x": encode(identity) })),
            "not a sound point",
        ),
        (
            merge(NEXT_KEY.jwk(), json!({ "y": encode([7; 32]) })),
            "not a sound point",
        ),
        (
            json!({ "keys": [SUPPLIER_KEY.jwk(), Signer::Ed25519("supplier-1", 9).jwk()] }),
            "two keys",
        ),
    ];
    for (keys, words) in cases {
        assert_fails(
            evidence::public_keys(&keys.to_string()),
            "invalid_input",
            words,
        );
    }
}

#[test]
fn seal_checks_the_signature_and_takes_der_from_a_kms() {
    let jws = NEXT_KEY.receipt(json!({}));
    let (input, raw) = jws.rsplit_once('.').unwrap();
    let signature: p256::ecdsa::Signature = p256_key(2).sign(input.as_bytes());
    let key = NEXT_KEY.jwk().to_string();
    assert_eq!(evidence::seal(input, raw, &key).unwrap(), jws);
    assert_eq!(
        evidence::seal(input, &encode(signature.to_der()), &key).unwrap(),
        jws
    );
    assert_fails(
        evidence::seal(input, &SUPPLIER_KEY.signature(input), &key),
        "invalid_input",
        "does not fit",
    );
    assert_fails(
        evidence::seal(input, raw, r#"{"keys": []}"#),
        "invalid_input",
        "exactly one",
    );
}

#[test]
fn evidence_can_be_checked_apart_from_any_delegation() {
    let keys = json!({ "keys": [SUPPLIER_KEY.jwk(), OVERSIGHT_KEY.jwk()] }).to_string();
    let expected =
        json!({ "type": "receipt", "kid": "supplier-1", "claims": receipt_claims(json!({})) });
    assert_eq!(
        parse(&evidence::verify(&receipt(json!({})), &keys).unwrap()),
        expected
    );
    assert_eq!(
        parse(&evidence::verify(&ruling("keep", json!({})), &keys).unwrap())["type"],
        "ruling"
    );
    assert_fails(
        evidence::verify(&NEXT_KEY.receipt(json!({})), &keys),
        "evidence_refused",
        "no key",
    );
    assert_fails(
        evidence::verify(&ruling("keep", json!({ "reason": "" })), &keys),
        "evidence_refused",
        "reason",
    );
}

#[test]
fn any_change_to_an_audit_trail_is_found() {
    let mut buyer = buyer();
    buyer.present(&receipt(json!({}))).unwrap();
    let verify = |lines: &[String]| holdback::verify_trail(&buyer.step.state, &lines.join("\n"));
    let lines = buyer.trail.lines();
    for index in 0..lines.len() {
        let mut edited = lines.clone();
        edited[index] = edited[index].replace("\"at\":1", "\"at\":2");
        assert_fails(verify(&edited), "corrupt_state", "changed");
        edited.remove(index);
        assert_fails(
            verify(&edited),
            "corrupt_state",
            if index + 1 == lines.len() {
                "are stored"
            } else {
                "missing"
            },
        );
    }
    let forged: Vec<_> = lines
        .iter()
        .map(|line| line.replace("\"kid\":\"supplier-1\"", "\"kid\":\"x\""))
        .collect();
    assert_fails(
        verify(&forged),
        "corrupt_state",
        "audit record 8: the evidence was refused",
    );
}
