//! What is read from a token, in each form that it arrives in.

use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE, URL_SAFE_NO_PAD};
use holdback::admission::{check, prepare};
use holdback::error::Result;
use holdback::limits;
use holdback::wit::admission::{Decision, Grant};
use serde_json::{Value, json};

const NOW: u64 = 1_000_000;

fn jwt(claims: Value) -> String {
    let payload = URL_SAFE_NO_PAD.encode(claims.to_string());
    format!("eyJhbGciOiJFZERTQSJ9.{payload}.SECRET")
}

fn judge(required: &[&str], grant: Grant, options: Value) -> Result<Decision> {
    let card = prepare(&json!({"security": [{"o": required}]}).to_string())?;
    let outcome = check(&card.prepared, &grant, &options.to_string(), NOW);
    assert!(!format!("{outcome:?}").contains("SECRET"), "{outcome:?}");
    outcome
}

/// The verdict or the error's message, where `read` is required.
fn verdict(token: impl ToString, options: Value) -> String {
    judge(&["read"], Grant::Token(token.to_string()), options)
        .map_or_else(|error| error.to_string(), |decision| decision.verdict)
}

#[test]
fn a_token_reads_the_same_however_it_was_pasted() {
    let token = jwt(json!({"scope": "read"}));
    let (head, tail) = token.split_at(30);
    for text in [
        format!("\u{feff}{token}\r\n"),
        format!("Bearer {token}\n"),
        format!("bearer\t {token}"),
        format!("Authorization: Bearer {token}"),
        format!("authorization:DPoP {token}"),
        format!("\"{token}\""),
        format!("{head}\r\n  {tail}"),
        format!("eyJ9.{}.SECRET", URL_SAFE.encode(r#"{"scp":"read"}"#)),
        "\u{feff}{\r\n\"scope\": \"read\"}\r\n".to_owned(),
        "\u{feff}write read\r\n".to_owned(),
        "write\tread".to_owned(),
        "```json\n{\"scope\": \"read\"}\n```\n".to_owned(),
        "// staging\n{\"scope\": \"read\"}".to_owned(),
        format!("# staging\n{token}"),
    ] {
        assert_eq!(verdict(&text, json!({})), "covered", "{text:?}");
    }
}

#[test]
fn granted_scopes_are_scope_or_scp_else_roles() {
    for (claims, expected) in [
        (json!({"scope": ["write", "read"]}), "covered"),
        (json!({"scp": "write read"}), "covered"),
        (json!({"scope": "write", "scp": ["read"]}), "covered"),
        (json!({"scope": "read", "scp": "write"}), "covered"),
        (json!({"scope": null, "roles": ["read"]}), "covered"),
        (json!({"scp": "", "roles": ["read"]}), "refused"),
        (json!({"roles": ["never read"]}), "refused"),
    ] {
        assert_eq!(
            verdict(jwt(claims.clone()), json!({})),
            expected,
            "{claims}"
        );
    }
}

#[test]
fn big_providers_responses_are_read() {
    let token = jwt(json!({"scp": "read"}));
    for (provider, response) in [
        (
            "GitHub",
            json!({"access_token": "SECRET", "scope": "write,read"}),
        ),
        ("GitHub's header", json!({"scope": "read, write"})),
        (
            "Slack",
            json!({"authed_user": {"access_token": "SECRET", "scope": "a,read"}}),
        ),
        (
            "Azure's command",
            json!({"accessToken": token, "expiresOn": "2030-01-01 10:00:00.0"}),
        ),
        (
            "Cognito",
            json!({"AuthenticationResult": {"AccessToken": token}}),
        ),
        (
            "google-auth",
            json!({"token": "SECRET", "scopes": ["read"]}),
        ),
    ] {
        assert_eq!(verdict(response, json!({})), "covered", "{provider}");
    }
    let form = "access_token=SECRET&scope=write%2Cread&token_type=bearer";
    assert_eq!(verdict(form, json!({})), "covered");
}

#[test]
fn a_required_scope_with_a_comma_in_it_stays_whole() {
    let grant = || Grant::Token(json!({"scope": "repo:pull,push"}).to_string());
    let missing = |required| judge(required, grant(), json!({})).unwrap().missing;
    assert_eq!(missing(&["repo:pull,push", "push"]), ["push"]);
}

#[test]
fn googles_names_for_openid_scopes_meet_them_either_way() {
    let long = "https://www.googleapis.com/auth/userinfo.email";
    for (required, held, expected) in [
        ("email", long, "covered"),
        (long, "email", "covered"),
        ("profile", long, "refused"),
    ] {
        let decision = judge(&[required], Grant::Scopes(held.into()), json!({}));
        assert_eq!(decision.unwrap().verdict, expected, "{required} {held}");
    }
}

#[test]
fn a_refusal_points_at_another_spelling_of_the_scope() {
    for (held, hint) in [
        (
            "READ",
            "The token has READ: if that is the issuer's name for read",
        ),
        ("https://graph.example/Read", "say so in `aliases`"),
        ("write,read", "spaces, not commas"),
    ] {
        let decision = judge(&["read"], Grant::Scopes(held.into()), json!({})).unwrap();
        assert_eq!(decision.verdict, "refused");
        assert!(decision.detail.contains(hint), "{}", decision.detail);
    }
}

#[test]
fn unreadable_scopes_are_an_error_only_if_some_are_required() {
    for text in [
        "SECRET".to_owned(),
        "read".to_owned(),
        "Bearer SECRET".to_owned(),
        "Basic SECRET".to_owned(),
        "SECRET\nSECRET".to_owned(),
        "access_token: \"SECRET\"".to_owned(),
        "eyJ9.SECRET.SECRET".to_owned(),
        jwt(json!({"scope": "read"})) + ".SECRET.SECRET",
        jwt(json!({"permissions": ["read"]})),
        jwt(json!({"scope": 7, "roles": ["read"]})),
        json!({"active": true}).to_string(),
        json!({"access_token": "SECRET"}).to_string(),
    ] {
        assert!(verdict(&text, json!({})).contains("introspect"), "{text}");
        let open = judge(&[], Grant::Token(text), json!({})).unwrap();
        assert_eq!(open.verdict, "undeclared");
    }
}

#[test]
fn a_token_response_falls_back_on_its_jwt() {
    let token = jwt(json!({"scope": "read"}));
    assert_eq!(
        verdict(json!({"access_token": token}), json!({})),
        "covered"
    );
    let narrowed = json!({"access_token": token, "scope": "write"});
    assert_eq!(verdict(narrowed, json!({})), "refused");
    let old = json!({"access_token": jwt(json!({"exp": 1})), "scope": "read", "expires_in": 60});
    assert_eq!(verdict(old, json!({})), "refused");
}

#[test]
fn a_token_must_be_alive_and_last_until_the_horizon() {
    let horizon = json!({"horizon": NOW + 60_000});
    let refreshable = json!({"horizon": NOW + 60_000, "refreshable": true});
    let received = json!({"horizon": NOW + 60_000, "received_at": NOW - 1});
    let distant = json!({"horizon": 2_000_000_000_001_u64});
    let none = json!({});
    for (mut token, options, cause) in [
        (json!({"exp": 1000.5}), &none, None),
        (json!({"exp": "1001", "active": "true"}), &none, None),
        (json!({"exp": 1000}), &refreshable, Some("has expired")),
        (json!({"exp": -1}), &none, Some("has expired")),
        (json!({"expires_at": 1000}), &none, Some("has expired")),
        (json!({"expires_at": "2030-01-01"}), &none, None),
        (json!({"active": false}), &none, Some("not active")),
        (json!({}), &horizon, None),
        (json!({"exp": 1060}), &horizon, None),
        (json!({"exp": 1e30}), &horizon, None),
        (json!({"exp": 1059}), &horizon, Some("horizon")),
        (json!({"exp": 1059}), &refreshable, None),
        (json!({"expires_in": 60}), &horizon, None),
        (json!({"expires_in": 59}), &horizon, Some("horizon")),
        (
            json!({"expires_in": 59, "refresh_token": "SECRET"}),
            &horizon,
            Some("does not use a refresh_token"),
        ),
        (json!({"expires_in": 60}), &received, Some("horizon")),
        (json!({"ExpiresIn": 59}), &horizon, Some("horizon")),
        (json!({"expires_on": "1059"}), &horizon, Some("horizon")),
        (json!({"expires_at": 0}), &horizon, None),
        (
            json!({"expiry": "1970-01-01T00:17:39Z"}),
            &horizon,
            Some("horizon"),
        ),
        (json!({"expiry_date": 2e12}), &distant, Some("horizon")),
    ] {
        token["scope"] = json!("read");
        let decision = judge(&["read"], Grant::Token(token.to_string()), options.clone()).unwrap();
        assert_eq!(decision.verdict == "refused", cause.is_some(), "{token}");
        assert!(decision.detail.contains(cause.unwrap_or("{}")), "{token}");
        assert!(decision.missing.is_empty());
    }
}

#[test]
fn a_dead_token_is_refused_with_what_to_mint() {
    for (required, remedy) in [
        (&["read"][..], "token with scope \"read\""),
        (&[], "new token"),
    ] {
        let decision = judge(
            required,
            Grant::Token(r#"{"active":false}"#.into()),
            json!({}),
        );
        let detail: Value = serde_json::from_str(&decision.unwrap().detail).unwrap();
        let message = format!("the token is not active. Nothing was sent. Mint a {remedy}.");
        assert_eq!(detail["message"], message);
    }
}

#[test]
fn a_short_name_counts_only_for_its_own_app() {
    for (required, aud, expected) in [
        ("api://orders/read", json!("orders"), "covered"),
        ("api://orders/read", json!(["x", "api://orders"]), "covered"),
        ("api://orders/read", json!("api://orders-2"), "refused"),
        ("api://orders/read", Value::Null, "refused"),
        ("api://orders/write", json!("orders"), "refused"),
        ("https://orders/read", json!("https://orders"), "refused"),
    ] {
        let grant = Grant::Token(jwt(json!({"aud": aud, "scp": "read"})));
        let decision = judge(&[required], grant, json!({})).unwrap();
        assert_eq!(decision.verdict, expected, "{required} {aud}");
    }
}

#[test]
fn a_bad_token_is_named_but_never_quoted() {
    for (text, cause) in [
        (" \n", "is empty"),
        (r#"{"access_token": SECRET}"#, "not JSON"),
        ("token = {\"a\": \"SECRET\"}", "not JSON"),
        ("error=SECRET&scope=read", "error response"),
        (r#"{"error": "SECRET", "scope": "read"}"#, "error response"),
        (r#"{"scope": "read", "exp": "SECRET"}"#, "`exp`"),
        (&"SECRET".repeat(limits::TOKEN), "over the limit"),
    ] {
        let message = verdict(text, json!({}));
        assert!(message.contains(cause), "{message}");
    }
    for text in [
        jwt(json!({})),
        "Bearer SECRET".to_owned(),
        "access_token=SECRET".to_owned(),
    ] {
        let error = judge(&["read"], Grant::Scopes(text), json!({})).unwrap_err();
        assert_eq!(error.to_string(), "a token was given where scopes belong");
    }
}
