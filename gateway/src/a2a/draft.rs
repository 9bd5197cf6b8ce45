//! A first configuration for an agent, from its card.

use std::fmt::Write;

use anyhow::Result;
use holdback::engine::guard::a2a::EXTENSION;

use super::link;
use crate::json::{Json, quote};
use crate::upstream::Upstream;

/// Reads the card, and gives what follows the upstream's own keys in its section: `pass`, and a
/// recipe that counts against `budget`.
pub async fn draft(upstream: &Upstream, budget: &str) -> Result<String> {
    let (_, card) = link::discover(upstream).await?;
    let list = |path| card.at(path).map_or(&[][..], Json::items);
    let is_ours = |it: &Json| it.get("uri").and_then(Json::as_str) == Some(EXTENSION);
    let string = |text: &str| toml::Value::from(text).to_string();
    let name = &upstream.name;

    let mut out = format!(
        "# Conditions on a message that spends nothing. Recipes are matched first.\n\
         # pass = [\"args.data.action == 'quote'\"]\n\
         \n\
         # A message names no skill, so this one recipe guards them all. To tell them apart, copy\n\
         # it, and give each copy a `when`.\n\
         [[upstreams.{name}.recipes]]\n\
         name = {}\n\
         budget = {}\n\
         hold = \"money(100, 'USD')\"  # A guess: put the most that one message may cost.\n",
        string(&format!("{name}-order")),
        string(budget),
    );
    let skills = list("skills").iter();
    let skills: Vec<_> = skills.filter_map(|it| it.get("id")?.as_str()).collect();
    match skills[..] {
        [] => {}
        [skill] => writeln!(out, "skill = {}", string(skill))?,
        _ => {
            out.push_str("# The skill whose scopes the token must have. With none, any will do.\n");
            for skill in skills {
                writeln!(out, "# skill = {}", quote(skill))?;
            }
        }
    }
    out.push_str(match list("capabilities.extensions").iter().any(is_ours) {
        true => {
            "# This agent signs receipts for what it undoes, so it needs no find, undo or verify.\n"
        }
        false => STOCK,
    });
    Ok(out)
}

const STOCK: &str = r#"# This agent signs no receipts. Without the steps below, a cancelled order waits for a person.
# key = "reference"  # The member of the message's metadata under which it files an order.
# lease = "2m"
# find = { upstream = "orders", request = "GET /orders", args = "{'reference': key}", orders = "result.orders" }
# undo = [{ upstream = "orders", request = "DELETE /orders/{order.id}" }]
# verify = { upstream = "orders", request = "GET /orders/{order.id}", undone = "result.status == 'cancelled'" }
"#;
