//! Reads an agent card of any version, in every spelling that SDKs write.
//!
//! A requirement that cannot be understood is an error. Any other field may hold anything.

use std::borrow::Cow;

use super::fields::Fields;
use super::interface::{self, Interface};
use super::options::check_operation;
use super::prepared::{Card, Writer, tag};
use super::sorted;
use crate::error::{Error, Result};
use crate::extension::URI;
use crate::json::{Json, Object};
use crate::limits;
use crate::wit::admission::Agent;

const REQUIREMENT_KEYS: [&str; 3] = ["security", "securityRequirements", "security_requirements"];
const OTHER_CARD_KEYS: [&str; 6] = [
    "name",
    "url",
    "skills",
    "capabilities",
    "supportedInterfaces",
    "supported_interfaces",
];

/// Reads a card once, for [`check`](super::check) and its kin.
pub fn prepare(card: &str) -> Result<Agent> {
    let card = parse(card)?;
    let name = card.text(&["name"]);
    let capabilities = Fields::of(card.get(&["capabilities"]));
    let declared = Declared::read(&capabilities);
    let offer = interface::read(&card);
    let supplier = (declared.issuer.as_deref())
        .or(offer.best.as_ref().map(|best| best.origin.as_str()))
        .or(name.as_deref())
        .unwrap_or("an unnamed agent");

    let mut out = Writer::default();
    out.name(tag::LABEL, &limits::excerpt(supplier));
    if offer.only_legacy {
        out.mark(tag::ADVISORY);
    }
    for table in &declared.tables {
        write_operations(*table, &mut out)?;
    }
    write_lists(&card, &mut out).map_err(|fault| unreadable("the card", fault))?;
    for skills in card.all(&["skills"]) {
        each(skills, &mut |key, skill| write_skill(key, skill, &mut out))?;
    }

    let prepared = out.finish();
    Ok(Agent {
        terms: (offer.best.as_ref()).map(|best| terms(best, supplier, &declared)),
        detail: detail(&Card::decode(&prepared)?, name.as_deref(), &capabilities),
        prepared,
    })
}

/// The extension's issuer and its JWKS, if the card gives both.
pub(crate) fn declared_keys(card: &str) -> Result<Option<(String, String)>> {
    let declared = Declared::read(&Fields::of(parse(card)?.get(&["capabilities"])));
    let keys = declared.keys.map(|keys| keys.text().to_owned());
    Ok(declared.issuer.map(Cow::into_owned).zip(keys))
}

fn parse(card: &str) -> Result<Fields<'_>> {
    let card = Fields::of(Some(Json::parse("the card", card, limits::CARD)?));
    // A server's JSON error page must not pass for an agent that requires nothing.
    if card.get(&OTHER_CARD_KEYS).is_none() && card.get(&REQUIREMENT_KEYS).is_none() {
        return Err(Error::invalid(
            "this is not an agent card: expected a JSON object with a name, a URL or skills",
        ));
    }
    Ok(card)
}

/// What the card's extension says.
#[derive(Default)]
struct Declared<'a> {
    issuer: Option<Cow<'a, str>>,
    keys: Option<Json<'a>>,
    ledger: Option<Cow<'a, str>>,
    /// The scopes of each operation. If the extension is declared twice, both tables count.
    tables: Vec<Json<'a>>,
}

impl<'a> Declared<'a> {
    fn read(capabilities: &Fields<'a>) -> Self {
        let mut declared = Self::default();
        capabilities.each_in(&["extensions"], &mut |extension| {
            if extension.text(&["uri"]).as_deref() == Some(URI) {
                let params = Fields::of(extension.get(&["params"]));
                declared.issuer = params.text(&["issuer"]);
                declared.keys = params.get(&["keys"]).filter(|keys| keys.is_object());
                declared.ledger = params.text(&["ledger"]);
                declared.tables.extend(params.all(&["scopes"]));
            }
        });
        declared
    }
}

fn terms(interface: &Interface, supplier: &str, declared: &Declared) -> String {
    let terms = Object::new()
        .with("protocol", if interface.legacy { "a2a-0.3" } else { "a2a" })
        .with("endpoint", &*interface.url)
        .with("binding", interface.binding)
        .with("tenant", interface.tenant.as_deref())
        .with("supplier", supplier);
    match (&declared.issuer, declared.keys, declared.ledger.as_deref()) {
        (Some(_), Some(keys), Some(ledger)) => terms
            .with("cooperative", true)
            .with("ledger", ledger)
            .with_json("supplier_keys", keys.text()),
        _ => terms.with("cooperative", false),
    }
    .finish()
}

fn detail(card: &Card, name: Option<&str>, capabilities: &Fields) -> String {
    let can = |names: &[&str]| capabilities.get(names).is_some_and(Json::is_true);
    let mut declares_scopes = (card.lists.iter().chain(card.skill_lists()).flatten())
        .any(|alternative| !alternative.scopes.is_empty());
    let mut table = Object::new();
    for operation in sorted(card.operations.iter().map(|(name, _)| *name).collect()) {
        let rows = (card.operations.iter()).filter(|(name, _)| *name == operation);
        let scopes = sorted(rows.flat_map(|(_, scopes)| scopes).copied().collect());
        declares_scopes |= !scopes.is_empty();
        table = table.with(operation, scopes.as_slice());
    }
    Object::new()
        .with("name", name.unwrap_or_default())
        .with("skills", card.skill_ids().as_slice())
        .with("streaming", can(&["streaming"]))
        .with("push", can(&["pushNotifications", "push_notifications"]))
        .with("advisory", card.advisory)
        .with("declares_scopes", declares_scopes)
        .nest("operation_scopes", table)
        .finish()
}

/// Why a requirement cannot be understood.
type Fault = &'static str;

fn unreadable(owner: &str, fault: Fault) -> Error {
    Error::invalid(format!(
        "cannot understand the security requirements of {owner}: {fault}"
    ))
}

/// Visits an object's members or an array's items, until one fails.
fn each<'a, E>(
    json: Json<'a>,
    visit: &mut dyn FnMut(&str, Json<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let mut outcome = Ok(());
    let mut step = |key: &str, value| {
        if outcome.is_ok() {
            outcome = visit(key, value);
        }
    };
    json.each_member(&mut step);
    json.each_item(&mut |item| step("", item));
    outcome
}

fn write_operations(table: Json, out: &mut Writer) -> Result<()> {
    let unreadable = |fault| unreadable("the extension", fault);
    if !table.is_object() {
        return Err(unreadable("`scopes` must map operations to scopes"));
    }
    each(table, &mut |operation, scopes| {
        check_operation("the card's extension", operation)?;
        out.word(tag::OPERATION, operation);
        write_scopes(scopes, out).map(drop).map_err(unreadable)
    })
}

/// Real cards have skills with only a name, and skills that are bare strings.
fn write_skill(key: &str, skill: Json, out: &mut Writer) -> Result<()> {
    let fields = Fields::of(Some(skill));
    let id = (fields.text(&["id"]).or(fields.text(&["name"]))).or(skill.str());
    let id = id.as_deref().unwrap_or(key);
    out.name(tag::SKILL, id);
    write_lists(&fields, out)
        .map_err(|fault| unreadable(&format!("skill \"{}\"", limits::excerpt(id)), fault))
}

fn write_lists(owner: &Fields, out: &mut Writer) -> Result<(), Fault> {
    for list in owner.all(&REQUIREMENT_KEYS) {
        if !list.is_array() {
            return Err("expected a list of alternatives");
        }
        out.mark(tag::LIST);
        each(list, &mut |_, entry| write_alternative(entry, out))?;
    }
    Ok(())
}

fn write_alternative(entry: Json, out: &mut Writer) -> Result<(), Fault> {
    const SHAPE: Fault = "an alternative must be an object of schemes, or a list of their names";
    out.mark(tag::ALTERNATIVE);
    if entry.is_array() {
        return each(entry, &mut |_, scheme| {
            out.name(tag::SCHEME, &scheme.str().ok_or(SHAPE)?);
            Ok(())
        });
    }
    if !entry.is_object() {
        return Err(SHAPE);
    }
    each(entry, &mut |key, value| {
        if key == "schemes" && (value.is_object() || value.is_null()) {
            each(value, &mut |name, scopes| write_scheme(name, scopes, out))
        } else {
            write_scheme(key, value, out)
        }
    })
}

fn write_scheme(name: &str, scopes: Json, out: &mut Writer) -> Result<(), Fault> {
    if !write_scopes(scopes, out)? {
        out.name(tag::SCHEME, name);
    }
    Ok(())
}

/// Reads `[scope]` or `{"list": [scope]}`, and says whether there was any.
fn write_scopes(scopes: Json, out: &mut Writer) -> Result<bool, Fault> {
    const SHAPE: Fault = "scopes must be a list of strings";
    let mut any = false;
    let mut write_list = |list: Json| {
        if !list.is_array() && !list.is_null() {
            return Err(SHAPE);
        }
        each(list, &mut |_, item| {
            let item = item.str().ok_or(SHAPE)?;
            if item.trim().is_empty() || item.contains(char::is_control) {
                return Err("a scope is blank or has a control character");
            }
            // No scope can hold a space, so "read write" is two.
            for scope in item.split_whitespace() {
                out.word(tag::SCOPE, scope);
            }
            any = true;
            Ok(())
        })
    };
    if scopes.is_object() {
        each(scopes, &mut |key, list| match key {
            "list" => write_list(list),
            _ => Err(SHAPE),
        })?;
    } else {
        write_list(scopes)?;
    }
    Ok(any)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_declared_only_with_an_issuer() {
        let declared = |params| {
            let extension = format!(r#"{{"uri": "{URI}", "params": {params}}}"#);
            declared_keys(&format!(
                r#"{{"capabilities": {{"extensions": [{extension}]}}}}"#
            ))
        };
        assert_eq!(
            declared(r#"{"issuer": "urn:acme", "keys": {"keys": []}}"#),
            Ok(Some(("urn:acme".into(), r#"{"keys": []}"#.into())))
        );
        assert_eq!(declared(r#"{"keys": {"keys": []}}"#), Ok(None));
        assert!(declared_keys("<html>").is_err());
    }
}
