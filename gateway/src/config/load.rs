//! Reading a configuration, and the files that it includes. Every fault has its file and line.

use std::path::Path;

use anyhow::{anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::check_recipe::{Surroundings, check_calls};
use super::{Config, Located, Pass, Recipe, TextOr, Upstream, check, read_text};

/// The files in `gateway/recipes`.
const READY: &[(&str, &str)] = &[
    (
        "stripe-mcp-refunds",
        include_str!("../../recipes/stripe-mcp-refunds.toml"),
    ),
    (
        "stripe-payments",
        include_str!("../../recipes/stripe-payments.toml"),
    ),
    (
        "stripe-refunds",
        include_str!("../../recipes/stripe-refunds.toml"),
    ),
    (
        "ucp-checkout",
        include_str!("../../recipes/ucp-checkout.toml"),
    ),
];

/// What an included file may have.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Included {
    #[serde(default)]
    pass: Vec<Located<TextOr<Pass>>>,
    #[serde(default)]
    recipes: Vec<Recipe>,
}

/// One file, and what is wrong with it so far.
#[derive(Clone, Default)]
pub(super) struct File {
    name: String,
    text: String,
    faults: Vec<(usize, String)>,
}

impl File {
    fn new(name: String, text: String) -> Self {
        let faults = Vec::new();
        Self { name, text, faults }
    }

    pub fn fault(&mut self, at: usize, message: impl Into<String>) {
        self.faults.push((at, message.into()));
    }

    /// The library's own report would quote the line, which may hold a password.
    fn parse<T: DeserializeOwned>(&mut self) -> Option<T> {
        let fault = |error: toml::de::Error| {
            let at = error.span().map_or(0, |span| span.start);
            (at, with_advice(error.message().trim()))
        };
        let parsed = toml::from_str(&self.text).map_err(fault);
        parsed.map_err(|fault| self.faults.push(fault)).ok()
    }

    fn report(mut self) -> Vec<String> {
        self.faults.sort_by_key(|(at, _)| *at);
        let describe = |(at, message): &(usize, String)| format!("{}: {message}", self.place(*at));
        self.faults.iter().map(describe).collect()
    }

    fn place(&self, at: usize) -> String {
        let before = self.text.get(..at).unwrap_or_default();
        format!("{}:{}", self.name, before.matches('\n').count() + 1)
    }
}

impl Config {
    /// Fails with a line for each fault.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text = read_text(path).map_err(|why| anyhow!(why))?;
        Self::from_text(&text, path)
    }

    /// The file and the line of something that is [`Located`] in it.
    pub fn place(&self, at: usize) -> String {
        self.file.place(at)
    }

    /// As if `text` were the file at `path`.
    pub fn from_text(text: &str, path: &Path) -> anyhow::Result<Self> {
        let mut file = File::new(path.display().to_string(), text.to_owned());
        let Some(mut config) = file.parse::<Self>() else {
            bail!(file.report().join("\n"));
        };
        config.directory = std::path::absolute(path)?;
        config.directory.pop();
        config.file = file.clone();
        config.withhold_secrets();
        check::check(&mut config, &mut file);

        let mut faults = Vec::new();
        let mut around = Surroundings::of(&config);
        for (name, upstream) in &mut config.upstreams {
            upstream.mode = upstream.mode.or(Some(config.mode));
            let own = Included {
                pass: std::mem::take(&mut upstream.written_pass),
                recipes: std::mem::take(&mut upstream.recipes),
            };
            add(name, upstream, own, &mut around, &mut file);
            for include in upstream.include.clone() {
                match included(&include, &config.directory) {
                    Ok(mut other) => {
                        if let Some(calls) = other.parse() {
                            add(name, upstream, calls, &mut around, &mut other);
                        }
                        faults.extend(other.report());
                    }
                    Err(why) => file.fault(include.at, why),
                }
            }
        }
        check::check_addresses(&config, &mut file);
        match [file.report(), faults].concat() {
            faults if faults.is_empty() => Ok(config),
            faults => bail!(faults.join("\n")),
        }
    }
}

fn add(
    name: &str,
    upstream: &mut Upstream,
    calls: Included,
    around: &mut Surroundings,
    file: &mut File,
) {
    let Included { pass, mut recipes } = calls;
    let pass = check_calls((name, upstream), pass, &recipes, around, file);
    for recipe in &mut recipes {
        recipe.budget = recipe.budget.take().or(upstream.budget.clone());
    }
    upstream.pass.extend(pass);
    upstream.recipes.extend(recipes);
}

/// The library names the type that it wanted, and not how to write one.
fn with_advice(message: &str) -> String {
    let advice = match message.rsplit_once(", expected ") {
        Some((_, "a string")) => {
            r#": a duration, an amount or an expression goes in quotes, as in "10s" or "{'id': order.id}""#
        }
        Some((_, "a sequence")) => ": put it in [ ], even if there is only one",
        _ => "",
    };
    format!("{message}{advice}")
}

fn included(name: &str, directory: &Path) -> Result<File, String> {
    if name.ends_with(".toml") {
        let path = directory.join(name);
        return Ok(File::new(path.display().to_string(), read_text(&path)?));
    }
    match READY.iter().find(|(ready, _)| *ready == name) {
        Some((_, text)) => Ok(File::new(format!("{name}.toml"), (*text).to_owned())),
        None => Err(format!(
            "{name:?} is neither a .toml file nor one of the ready recipes: {}",
            Vec::from_iter(READY.iter().map(|(name, _)| *name)).join(", ")
        )),
    }
}
