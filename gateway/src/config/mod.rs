//! The configuration file. `docs/gateway-config.md` says what each key means.
//!
//! A [`Config`] that has loaded is whole: its secrets are read, its paths start from the file's
//! directory, and everything that it names exists.

mod check;
mod check_recipe;
mod load;
mod recipe;
mod route;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::Deserialize;

pub use check::is_name;
pub use recipe::{Cel, Pass, Recipe, Step, Uncollected};
pub use route::Route;
pub use values::{Address, Duration, Located, Secret, Size, TextOr, read_text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// A SQLite file's path, or a PostgreSQL URL.
    pub store: Located<Secret>,
    pub delegator: Located<String>,
    #[serde(default = "default_listen")]
    pub listen: Located<SocketAddr>,
    /// Where agents reach the gateway, if that is not where it listens.
    pub public_url: Option<Address>,
    #[serde(default)]
    pub mode: Mode,
    /// The private key's file, which the first start makes.
    #[serde(default = "default_signing_key")]
    pub oversight_signing_key: PathBuf,
    /// A file of public keys whose rulings count. With it, the gateway makes no key.
    pub oversight: Option<Located<PathBuf>>,
    #[serde(default)]
    pub limits: Located<Limits>,
    /// The decimal places of each unit of the store's own.
    #[serde(default)]
    pub units: BTreeMap<String, Located<usize>>,
    #[serde(default)]
    pub budgets: BTreeMap<String, Located<Budget>>,
    /// Refuses a call that would count against no budget. By default, if there are `budgets`.
    pub require_budget: Option<bool>,
    #[serde(default)]
    pub callers: BTreeMap<String, Located<Caller>>,
    #[serde(default)]
    pub upstreams: BTreeMap<String, Located<Upstream>>,
    pub console: Option<Located<crate::console::Settings>>,
    /// The directory that the file is in.
    #[serde(skip)]
    pub directory: PathBuf,
    #[serde(skip)]
    file: load::File,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// Nothing is refused, changed, joined or undone.
    Observe,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Of a request.
    pub body: Size,
    pub connections: usize,
    /// For a request's head to arrive, and then its body.
    pub read_timeout: Duration,
    /// For calls in flight to end, at shutdown.
    pub shutdown_timeout: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub limit: Located<String>,
    pub period: Option<String>,
    pub parent: Option<Located<String>>,
    pub per_call: Option<Located<String>>,
    /// Every call to this upstream counts against it.
    pub upstream: Option<Located<String>>,
    /// Every hold for this supplier counts against it, whichever program takes it.
    pub supplier: Option<Located<String>>,
    pub approval_over: Option<Located<String>>,
    /// A file of public keys. By default, the oversight keys approve.
    pub approval_keys: Option<Located<PathBuf>>,
    /// Sets the limit even if more than that is used.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    pub token: Located<Secret>,
    /// Those that it may use. By default, all.
    pub upstreams: Option<Located<Vec<String>>>,
    /// Its calls count against this one too.
    pub budget: Option<Located<String>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    pub mcp: Option<Address>,
    /// An MCP server to start. It is empty, or absent, if `stdio` is to be given the command.
    pub command: Option<Vec<String>>,
    /// `stdio` serves it. This is the command after `--`, which may be empty.
    #[serde(skip)]
    pub stdio: Option<Vec<String>>,
    /// Variables for the command, which also inherits the gateway's environment, less `withheld`.
    #[serde(default)]
    pub env: BTreeMap<String, Located<Secret>>,
    /// The variables from which the configuration reads a secret for something else.
    #[serde(skip)]
    pub withheld: BTreeSet<String>,
    pub a2a: Option<Address>,
    pub http: Option<Address>,
    /// How the gateway writes the bodies of its own HTTP steps.
    #[serde(default)]
    pub encoding: Encoding,
    /// If the upstream states none, loading puts the top-level `mode` here.
    pub mode: Option<Mode>,

    pub token: Option<Located<Secret>>,
    /// A2A: the token for reading and cancelling.
    pub control_token: Option<Located<Secret>>,
    #[serde(default)]
    pub headers: BTreeMap<String, Located<Secret>>,
    pub oauth: Option<Located<OAuth>>,
    /// A2A: the scopes that each operation needs, where the card does not say.
    #[serde(default)]
    pub require: BTreeMap<String, Vec<String>>,
    /// A2A: a file of the public keys whose receipts count.
    pub keys: Option<Located<PathBuf>>,

    /// For recipes that name none.
    pub budget: Option<Located<String>>,
    /// Ready recipes by name, or files of recipes. Loading adds them to `recipes` and `pass`.
    #[serde(default)]
    pub include: Vec<Located<String>>,
    #[serde(default, rename = "pass")]
    pub written_pass: Vec<Located<TextOr<Pass>>>,
    #[serde(skip)]
    pub pass: Vec<Pass>,
    #[serde(default)]
    pub recipes: Vec<Recipe>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Json,
    Form,
}

/// The client credentials grant.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    pub token_url: Address,
    pub client_id: String,
    pub client_secret: Located<Secret>,
    pub scope: Option<String>,
    pub resource: Option<String>,
    pub audience: Option<String>,
    /// Sends the secret in the body, for an issuer that does not take HTTP Basic.
    #[serde(default)]
    pub secret_in_body: bool,
}

/// What an upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Mcp,
    A2a,
    Http,
}

impl Config {
    /// Fills in each upstream's `withheld`. Reading a secret forgets its variable, so this is first.
    fn withhold_secrets(&mut self) {
        fn variables<'a>(secrets: impl Iterator<Item = &'a Secret>) -> BTreeSet<String> {
            (secrets.filter_map(Secret::variable).map(String::from)).collect()
        }
        let callers = self.callers.values().map(|it| &*it.token);
        let upstreams = self.upstreams.values().flat_map(|it| it.secrets());
        let console = self.console.iter().flat_map(|it| it.secrets());
        let all = callers.chain(upstreams).chain(console);
        let all = variables(all.chain([&*self.store]));
        for upstream in self.upstreams.values_mut() {
            let mut withheld = &all - &variables(upstream.secrets());
            withheld.retain(|it| !upstream.env.contains_key(it));
            upstream.withheld = withheld;
        }
    }
}

impl Upstream {
    fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let tokens = self.token.iter().chain(&self.control_token);
        let client = self.oauth.iter().map(|it| &it.client_secret);
        let named = self.headers.values().chain(self.env.values());
        tokens.chain(client).chain(named).map(|it| &it.value)
    }

    pub fn protocol(&self) -> Protocol {
        match (&self.a2a, &self.http) {
            (Some(_), _) => Protocol::A2a,
            (_, Some(_)) => Protocol::Http,
            _ => Protocol::Mcp,
        }
    }

    /// A command has none.
    pub fn url(&self) -> Option<&url::Url> {
        let address = [&self.mcp, &self.a2a, &self.http].into_iter().flatten();
        address.map(|it| &it.0).next()
    }

    /// Whether the engine may have tasks of its own to ask it about.
    pub fn holds_tasks(&self) -> bool {
        self.protocol() != Protocol::Http && !self.recipes.is_empty() && !self.observes()
    }

    pub fn observes(&self) -> bool {
        self.mode == Some(Mode::Observe)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body: Size { bytes: 4 << 20 },
            connections: 1024,
            read_timeout: Duration::seconds(30),
            shutdown_timeout: Duration::seconds(25),
        }
    }
}

fn default_listen() -> Located<SocketAddr> {
    SocketAddr::from(([127, 0, 0, 1], 7300)).into()
}

fn default_signing_key() -> PathBuf {
    "oversight.jwk".into()
}
