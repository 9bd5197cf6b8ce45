//! Reads a card's security requirements, in every shape that SDKs write.
//!
//! A requirement that cannot be understood is an error, never "no requirement".

use super::fields::Fields;
use super::options::check_operation;
use super::requirements::{Alternative, List, Requirements, SchemeKind, Skill};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits;

pub(super) const KEYS: [&str; 3] = ["security", "securityRequirements", "security_requirements"];

/// `tables` are the extension's scopes for each operation.
pub(super) fn read(card: &Fields, tables: &[Json]) -> Result<Requirements> {
    let mut requirements = Requirements::default();
    for table in tables {
        add_operations(*table, &mut requirements)?;
    }
    requirements.lists = lists(card).map_err(|fault| unreadable("the card", fault))?;
    for (key, entry) in card.all(&["skills"]).into_iter().flat_map(entries) {
        requirements.skills.push(skill(key, entry)?);
    }
    let schemes = card.all(&["securitySchemes", "security_schemes"]);
    for (name, scheme) in schemes.into_iter().flat_map(entries) {
        if let Some(kind) = scheme_kind(&Fields::of(Some(scheme))) {
            requirements.schemes.insert(name, kind);
        }
    }
    Ok(requirements)
}

/// Why a requirement cannot be understood.
type Fault = &'static str;

fn unreadable(owner: &str, fault: Fault) -> Error {
    Error::invalid(format!(
        "cannot understand the security requirements of {owner}: {fault}"
    ))
}

/// An object's members, or an array's items with no names.
fn entries(json: Json<'_>) -> Vec<(String, Json<'_>)> {
    let mut entries = Vec::new();
    json.each_member(&mut |name, value| entries.push((name.to_owned(), value)));
    json.each_item(&mut |item| entries.push((String::new(), item)));
    entries
}

fn add_operations(table: Json, requirements: &mut Requirements) -> Result<()> {
    let unreadable = |fault| unreadable("the extension", fault);
    if !table.is_object() {
        return Err(unreadable("`scopes` must map operations to scopes"));
    }
    for (operation, listed) in entries(table) {
        check_operation("the card's extension", &operation)?;
        let row = requirements.operations.entry(operation).or_default();
        row.extend(scopes(listed).map_err(unreadable)?);
    }
    Ok(())
}

/// Real cards have skills with only a name, skills that are bare strings, and skills by key.
fn skill(key: String, entry: Json) -> Result<Skill> {
    let fields = Fields::of(Some(entry));
    let id = (fields.text(&["id"]).or(fields.text(&["name"]))).or(entry.str());
    let id = id.map_or(key, String::from);
    let lists = lists(&fields)
        .map_err(|fault| unreadable(&format!("skill \"{}\"", limits::excerpt(&id)), fault))?;
    Ok(Skill { id, lists })
}

fn lists(owner: &Fields) -> Result<Vec<List>, Fault> {
    let list = |list: Json| {
        if !list.is_array() {
            return Err("expected a list of alternatives");
        }
        let entries = entries(list).into_iter();
        entries.map(|(_, entry)| alternative(entry)).collect()
    };
    owner.all(&KEYS).into_iter().map(list).collect()
}

fn alternative(entry: Json) -> Result<Alternative, Fault> {
    const SHAPE: Fault = "an alternative must be an object of schemes, or a list of their names";
    if !entry.is_array() && !entry.is_object() {
        return Err(SHAPE);
    }
    let mut alternative = Alternative::default();
    for (key, value) in entries(entry) {
        if entry.is_array() {
            alternative.schemes.push(value.str().ok_or(SHAPE)?.into());
        } else if key == "schemes" && (value.is_object() || value.is_null()) {
            for (name, listed) in entries(value) {
                add_scheme(&mut alternative, name, listed)?;
            }
        } else {
            add_scheme(&mut alternative, key, value)?;
        }
    }
    Ok(alternative)
}

fn add_scheme(alternative: &mut Alternative, name: String, listed: Json) -> Result<(), Fault> {
    match scopes(listed)? {
        none if none.is_empty() => alternative.schemes.push(name),
        scopes => alternative.scopes.extend(scopes),
    }
    Ok(())
}

/// Reads `[scope]` or `{"list": [scope]}`.
fn scopes(listed: Json) -> Result<Vec<String>, Fault> {
    const SHAPE: Fault = "scopes must be a list of strings";
    let lists = match listed.is_object() {
        true => entries(listed),
        false => vec![("list".to_owned(), listed)],
    };
    let mut scopes = Vec::new();
    for (key, list) in lists {
        if key != "list" || !(list.is_array() || list.is_null()) {
            return Err(SHAPE);
        }
        for (_, item) in entries(list) {
            let item = item.str().ok_or(SHAPE)?;
            if item.trim().is_empty() || item.contains(char::is_control) {
                return Err("a scope is blank or has a control character");
            }
            // No scope can hold a space, so "read write" is two.
            scopes.extend(item.split_whitespace().map(str::to_owned));
        }
    }
    Ok(scopes)
}

/// Protocol 0.3 names a scheme's `type`, as OpenAPI does. 1.0 wraps it in a member for each type.
fn scheme_kind(scheme: &Fields) -> Option<SchemeKind> {
    let is = |owner: &Fields, name, value| {
        (owner.text(&[name])).is_some_and(|text| text.eq_ignore_ascii_case(value))
    };
    let wraps = |names: &[&str]| scheme.get(names).is_some();
    let http = Fields::of(scheme.get(&["httpAuthSecurityScheme", "http_auth_security_scheme"]));
    if is(scheme, "scheme", "bearer") || is(&http, "scheme", "bearer") {
        Some(SchemeKind::Bearer)
    } else if is(scheme, "type", "apiKey")
        || wraps(&["apiKeySecurityScheme", "api_key_security_scheme"])
    {
        Some(SchemeKind::ApiKey)
    } else if is(scheme, "type", "mutualTLS")
        || wraps(&["mtlsSecurityScheme", "mtls_security_scheme"])
    {
        Some(SchemeKind::MutualTls)
    } else {
        None
    }
}
