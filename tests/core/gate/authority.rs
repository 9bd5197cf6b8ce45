use holdback::gate;
use holdback::wit::gate::Authority;
use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD, terms};
use crate::support::keys::receipt;
use crate::support::{HOUR, MINUTE, SECOND, START, assert_fails, merge};

const WINDOW: u64 = 20 * SECOND;

pub fn with_authority(changes: Value) -> Value {
    let standard = json!({
        "revocation_endpoint": "https://issuer.example/revoke",
        "second_credential": true,
        "surfaces": [
            { "name": "issuer", "introspection_endpoint": "https://issuer.example/introspect", "cache_window": WINDOW },
            { "name": "api", "probe_url": "https://api.example/me" },
        ],
    });
    json!({ "authority": merge(standard, changes), "cooperative": false })
}

/// The task has ended and the revocation has had `status`, so only the probes are left.
fn revoked(changes: Value, status: u16, body: Value) -> Buyer {
    let mut buyer = Buyer::working(with_authority(changes));
    assert_eq!(buyer.view().authority, Authority::Granted);
    buyer.see("CANCELED");
    assert_eq!(buyer.due(), ["revoke_token"]);
    assert!(buyer.due().is_empty());
    buyer.reply("revoke_token", status, body);
    buyer
}

#[test]
fn authority_is_denied_once_every_surface_has_refused_and_its_window_has_passed() {
    let mut buyer = revoked(json!({}), 200, json!(null));
    assert_eq!(buyer.step.wake_at, Some(START));
    assert_eq!(buyer.due(), ["probe:issuer", "probe:api"]);
    buyer.reply("probe:issuer", 200, json!({ "active": false }));
    buyer.reply("probe:api", 200, json!({}));
    assert!((187..=250).contains(&buyer.sleep()));
    assert_eq!(buyer.due(), ["probe:api"]);
    buyer.reply("probe:api", 401, json!({}));
    buyer.reply("probe:issuer", 200, json!({ "active": false }));
    assert_eq!(
        (buyer.view().authority, buyer.view().last_error),
        (Authority::Revoking, None)
    );

    buyer.sleep();
    assert_eq!(buyer.now, START + WINDOW);
    assert!(buyer.due().is_empty());
    buyer.due();
    assert_eq!(
        (buyer.view().authority, buyer.view().held),
        (Authority::Denied, HOLD)
    );
    assert_eq!(
        buyer.trail.details("authority_denied"),
        [json!({ "from": START + WINDOW })]
    );
    assert_eq!(buyer.step.wake_at, Some(START + 5 * MINUTE));
}

#[test]
fn authority_is_untracked_unless_the_terms_describe_it() {
    let buyer = Buyer::canceled(json!({}));
    assert_eq!(buyer.view().authority, Authority::Untracked);
}

#[test]
fn the_requests_leave_the_token_to_the_host() {
    let mut buyer = revoked(json!({}), 503, json!({}));
    buyer.wait(SECOND).due();
    let requests: Vec<_> = buyer
        .step
        .actions
        .iter()
        .map(|action| action.request.clone().unwrap())
        .collect();
    let summary: Vec<_> = requests
        .iter()
        .map(|it| (&*it.method, &*it.url, &*it.credential, it.body.as_deref()))
        .collect();
    let form = Some("token_type_hint=access_token");
    let expected = [
        ("POST", "https://issuer.example/revoke", "client", form),
        ("POST", "https://issuer.example/introspect", "client", form),
        ("GET", "https://api.example/me", "work", None),
    ];
    assert_eq!(summary, expected);
    assert_eq!(buyer.view().last_error.unwrap(), "revoke_token: HTTP 503");
}

#[test]
fn an_answer_that_is_not_about_the_token_denies_nothing() {
    let mut buyer = revoked(json!({}), 200, json!(null));
    buyer.reply("probe:issuer", 401, json!({ "active": false }));
    buyer.reply("probe:issuer", 200, json!({ "active": "false" }));
    buyer.reply("probe:issuer", 200, json!({ "active": true }));
    buyer.reply("probe:issuer", 400, json!({}));
    buyer.reply("probe:api", 403, json!({}));
    buyer.silence("probe:api");
    assert_eq!(buyer.view().last_error.unwrap(), "probe:api: no answer");
    assert_eq!(buyer.wait(HOUR).due(), ["probe:issuer", "probe:api"]);
    assert!(buyer.due().is_empty());
    buyer.call(gate::retry).unwrap();
    assert_eq!(buyer.due(), ["probe:issuer", "probe:api"]);
    assert_fails(
        buyer.outcome("probe:other", None, "", None),
        "invalid_input",
        "surfaces",
    );
    assert_fails(
        buyer.outcome("poke:api", None, "", None),
        "invalid_input",
        "takes a reply",
    );
}

#[test]
fn the_only_credential_is_revoked_last() {
    let mut buyer = Buyer::canceled(with_authority(json!({ "second_credential": false })));
    assert!(buyer.due().is_empty());
    assert_eq!(buyer.view().authority, Authority::Granted);
    assert_fails(
        buyer.outcome("revoke_token", None, "", None),
        "not_allowed",
        "no token",
    );
    buyer.present(&receipt(json!({}))).unwrap();
    assert_eq!(buyer.step.wake_at, Some(START));
    assert_eq!(buyer.due(), ["revoke_token"]);

    let mut paid = Buyer::working(with_authority(json!({})));
    paid.see("COMPLETED");
    assert_eq!(
        (paid.view().authority, paid.step.wake_at),
        (Authority::Granted, None)
    );
}

#[test]
fn a_token_that_cannot_be_revoked_is_watched_until_it_expires() {
    let unsupported = json!({ "error": "unsupported_token_type" });
    let mut buyer = revoked(
        json!({ "expires_at": START + 100 }),
        400,
        unsupported.clone(),
    );
    assert_eq!(buyer.due(), ["probe:issuer", "probe:api"]);
    buyer.reply("probe:issuer", 400, unsupported.clone());
    assert_eq!(buyer.sleep(), 100);
    assert_eq!(buyer.due(), ["probe:api"]);
    assert!(buyer.sleep() > 0);
    buyer.reply("probe:api", 401, json!({}));
    buyer.reply("probe:issuer", 500, json!({}));
    assert_eq!(buyer.wait(MINUTE).due(), ["probe:issuer"]);
    buyer.reply("probe:issuer", 400, unsupported);
    buyer.reply("probe:issuer", 500, json!({}));
    // It was never seen to refuse, so it is not said to.
    assert!(buyer.wait(HOUR).due().is_empty());
    assert_eq!(buyer.view().authority, Authority::Revoking);
}

#[test]
fn a_revocation_is_repeated_until_it_is_answered_or_moot() {
    let mut buyer = revoked(json!({}), 400, json!({ "error": "invalid_client" }));
    assert!(buyer.wait(HOUR).due().contains(&"revoke_token".to_owned()));
    let mut moot = buyer.clone();
    moot.reply("probe:issuer", 200, json!({ "active": false }));
    moot.reply("probe:api", 401, json!({}));
    assert!(moot.wait(HOUR).due().is_empty());

    buyer.reply("revoke_token", 200, json!(null));
    assert_eq!(buyer.view().last_error, None);
    buyer.silence("revoke_token");
    assert_eq!(buyer.wait(HOUR).due(), ["probe:issuer", "probe:api"]);
}

#[test]
fn an_authority_that_could_never_be_seen_denied_is_refused() {
    let probe = json!({ "name": "api", "probe_url": "https://api.example" });
    for (surfaces, words) in [
        (json!([]), "needs a surface"),
        (json!([probe, probe]), "two surfaces"),
        (json!([{ "name": "api" }]), "either"),
    ] {
        let terms = terms(with_authority(json!({ "surfaces": surfaces })));
        assert_fails(gate::open(&terms, START), "invalid_input", words);
    }
}
