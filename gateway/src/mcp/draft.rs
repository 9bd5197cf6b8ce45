//! A first configuration for a server, guessed from its tools. Nothing that a server says of a tool
//! shows whether it spends money, so every guess says what it rests on.

use std::fmt::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::link::Link;
use super::object::Object;
use super::own::Connection;
use super::{ANNOUNCE_WITHIN, client};
use crate::json::{fold, quote};
use crate::upstream::Upstream;

const READS: [&str; 8] = [
    "get", "list", "search", "find", "read", "retrieve", "describe", "show",
];
const UNDOES: [&str; 3] = ["cancel", "void", "refund"];
/// The names of arguments, folded, with the likeliest first.
const AMOUNTS: [&str; 7] = [
    "total",
    "totalamount",
    "amount",
    "amountcents",
    "price",
    "cost",
    "unitprice",
];
const COUNTS: [&str; 5] = ["quantity", "qty", "count", "units", "seats"];
const KEYS: [&str; 6] = [
    "idempotencykey",
    "clienttoken",
    "reference",
    "clientreference",
    "clientref",
    "requestid",
];

struct Tool {
    name: String,
    is_read_only: Option<bool>,
    schema: Object,
}

/// Lists the tools, and gives what follows the upstream's own keys in its section: `pass`, and
/// recipes that count against `budget`.
pub async fn draft(upstream: Arc<Upstream>, budget: &str) -> Result<String> {
    let connection = Connection::new(Link::new(upstream.clone()));
    let listed = client::within(ANNOUNCE_WITHIN, connection.list_tools()).await;
    connection.close().await;
    let listed = listed.context("cannot list the server's tools")?;
    let tools: Vec<_> = listed.iter().filter_map(Tool::read).collect();

    let mut out = "\n# These spend nothing, it seems. Check each one.\npass = [\n".to_owned();
    let (passed, rest): (Vec<_>, Vec<_>) = tools.iter().partition(|it| it.why_free().is_some());
    for tool in passed {
        let why = tool.why_free().unwrap_or_default();
        writeln!(out, "  {},  # {why}", string(&tool.name))?;
    }
    let (priced, unknown): (Vec<_>, Vec<_>) =
        (rest.into_iter()).partition(|it| it.argument(&AMOUNTS).is_some());
    if !unknown.is_empty() {
        out.push_str("  # These would be refused. Pass those that spend nothing, and give the rest a recipe.\n");
    }
    for tool in unknown {
        writeln!(out, "  # {},", quote(&tool.name))?;
    }
    out.push_str("]\n");
    for (index, tool) in priced.into_iter().enumerate() {
        // Holds keep a recipe's name, in which not every tool's name is allowed.
        let is_fit = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let name = Some(format!("{}-{}", upstream.name, tool.name));
        let name = name.filter(|it| it.len() <= 64 && it.chars().all(is_fit));
        let name = name.unwrap_or_else(|| format!("recipe-{}", index + 1));
        writeln!(
            out,
            "\n[[upstreams.{}.recipes]]\nname = {}",
            upstream.name,
            string(&name)
        )?;
        writeln!(
            out,
            "tool = {}\nbudget = {}",
            string(&tool.name),
            string(budget)
        )?;
        tool.write_recipe(&tools, &mut out)?;
    }
    Ok(out)
}

impl Tool {
    fn read(listed: &Object) -> Option<Self> {
        Some(Self {
            name: listed.read(&["name"])?,
            is_read_only: listed.read(&["annotations", "readOnlyHint"]),
            schema: listed
                .read(&["inputSchema", "properties"])
                .unwrap_or_default(),
        })
    }

    fn why_free(&self) -> Option<&'static str> {
        match self.is_read_only {
            // In `pass` a star would stand for other tools too.
            _ if self.name.contains('*') => None,
            Some(true) => Some("The server says that it only reads."),
            None if self.begins_with(&READS) => Some("By its name."),
            _ => None,
        }
    }

    /// `get_order` and `getOrder` begin with "get", and `getaway` does not.
    fn begins_with(&self, verbs: &[&str]) -> bool {
        let mut rests = verbs.iter().filter_map(|verb| self.name.strip_prefix(verb));
        rests.any(|rest| !rest.starts_with(char::is_lowercase))
    }

    /// The first of these that it takes, as it spells it, if an expression can name it.
    fn argument(&self, wanted: &[&str]) -> Option<&str> {
        let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let spelling = |wanted| {
            self.schema
                .names()
                .filter(is_plain)
                .find(|it| fold(it) == wanted)
        };
        wanted.iter().copied().find_map(spelling)
    }

    fn write_recipe(&self, tools: &[Self], out: &mut String) -> fmt::Result {
        let amount = self.argument(&AMOUNTS).unwrap_or_default();
        let (function, unit) = match self.schema.read::<String>(&[amount, "type"]).as_deref() {
            Some("integer") => ("minor", "cents"),
            _ => ("money", "whole units"),
        };
        let currency = self
            .argument(&["currency"])
            .map_or("'USD'".to_owned(), |it| format!("args.{it}"));
        let mut hold = format!("{function}(args.{amount}, {currency})");
        if fold(amount) == "unitprice" {
            // With no such argument the hold fails, and a call is refused rather than held for one.
            hold = format!(
                "times({hold}, args.{})",
                self.argument(&COUNTS).unwrap_or("quantity")
            );
        }
        writeln!(
            out,
            "hold = \"{hold}\"  # A guess: the whole cost, in {unit}."
        )?;
        match self.argument(&KEYS) {
            Some(key) => writeln!(
                out,
                "key = \"{key}\"  # A guess. The gateway puts its own key here."
            )?,
            None => writeln!(
                out,
                "# key = \"reference\"  # An argument by which an order can be found."
            )?,
        }
        let named = |verbs: &[&str], otherwise| {
            let found = tools
                .iter()
                .find(|it| it.begins_with(verbs) && it.name != self.name);
            quote(found.map_or(otherwise, |it| &it.name))
        };
        let find = named(&["find", "search", "list"], "find_orders");
        let (undo, verify) = (
            named(&UNDOES, "cancel_order"),
            named(&["get", "retrieve"], "get_order"),
        );
        writeln!(
            out,
            "# Without the steps below, an unknown outcome or an error waits for a person.\n\
             # Fit them to the server, and test them in a sandbox with `holdback-gateway try`.\n\
             # done = \"order.status == 'placed'\"\n\
             # lease = \"2m\"  # The longest that an order can take to show in `find`.\n\
             # find = {{ tool = {find}, args = \"{{'reference': key}}\", orders = \"result.orders\" }}\n\
             # undo = [{{ tool = {undo}, args = \"{{'id': order.id}}\" }}]\n\
             # verify = {{ tool = {verify}, args = \"{{'id': order.id}}\", undone = \"result.status == 'cancelled'\" }}"
        )
    }
}

fn string(text: &str) -> toml::Value {
    text.into()
}
