//! What the types alone cannot check of a configuration. Secrets and paths are resolved on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use http::{HeaderName, HeaderValue};

use super::load::File;
use super::{Budget, Config, Located, Protocol, Secret, Upstream, read_text};
use crate::host::Location;
use crate::urls;

/// Paths that the gateway serves itself.
const RESERVED: [&str; 2] = ["healthz", "metrics"];
/// A shorter token could be guessed.
const SHORTEST_TOKEN: usize = 16;

pub(super) fn check(config: &mut Config, file: &mut File) {
    let directory = &config.directory.clone();
    if resolve(&mut config.store, directory, file)
        && let Err(why) = Location::parse(config.store.expose(), directory)
    {
        file.fault(config.store.at, why.to_string());
    }
    if config.delegator.trim().is_empty() {
        file.fault(config.delegator.at, "the delegator is empty");
    }
    if config.callers.is_empty() && !config.listen.ip().is_loopback() {
        file.fault(
            config.listen.at,
            "anyone who reaches this address could spend: listen on loopback, or give [callers] tokens",
        );
    }
    let limits = &config.limits;
    if !(1..=holdback::limits::MESSAGE).contains(&limits.body.bytes) {
        file.fault(limits.at, "`body` must be between 1B and 16MiB");
    }
    if !(1..=1_000_000).contains(&limits.connections) || limits.read_timeout.millis == 0 {
        let message = "`connections` must be between 1 and a million, and `read_timeout` above 0";
        file.fault(limits.at, message);
    }
    config.oversight_signing_key = directory.join(&config.oversight_signing_key);
    public_keys(&mut config.oversight, directory, file);
    check_callers(config, file);
    for budget in config.budgets.values_mut() {
        public_keys(&mut budget.approval_keys, directory, file);
    }
    for (name, budget) in &config.budgets {
        check_budget(config, name, budget, file);
    }
    for (name, upstream) in &mut config.upstreams {
        known("budget", &upstream.budget, &config.budgets, file);
        check_upstream(name, upstream, directory, file);
    }
    if let Some(console) = &mut config.console
        && let Err(why) = console.check(directory)
    {
        file.fault(console.at, format!("{why:#}"));
    }
}

fn check_callers(config: &mut Config, file: &mut File) {
    let mut tokens = BTreeSet::new();
    for (name, caller) in &mut config.callers {
        if !is_name(name) {
            let message = "a caller's name may have only letters, digits, - and _";
            file.fault(caller.at, message);
        }
        if credential(&mut caller.token, &config.directory, file) {
            let token = caller.token.expose();
            if token.len() < SHORTEST_TOKEN {
                let message = format!("a token needs at least {SHORTEST_TOKEN} characters");
                file.fault(caller.token.at, message);
            } else if !tokens.insert(token.to_owned()) {
                file.fault(caller.token.at, "another caller has the same token");
            }
        }
        known("budget", &caller.budget, &config.budgets, file);
        if let Some(Located { value, at }) = &caller.upstreams {
            for name in value
                .iter()
                .filter(|it| !config.upstreams.contains_key(*it))
            {
                file.fault(*at, format!("there is no upstream {name:?}"));
            }
        }
    }
}

fn check_budget(config: &Config, name: &str, budget: &Located<Budget>, file: &mut File) {
    known("budget", &budget.parent, &config.budgets, file);
    known("upstream", &budget.upstream, &config.upstreams, file);
    let ancestors = config.ancestors(budget);
    if ancestors.take(config.budgets.len()).any(|it| it == name) {
        file.fault(
            budget.at,
            format!("the budget {name:?} is its own ancestor"),
        );
    }
}

fn check_upstream(name: &str, upstream: &mut Located<Upstream>, directory: &Path, file: &mut File) {
    let Located { value: it, at } = upstream;
    let mut require = |holds: bool, message: &str| {
        if !holds {
            file.fault(*at, format!("the upstream {name:?}: {message}"));
        }
    };
    require(
        is_name(name) && !RESERVED.contains(&name),
        "its name may have only letters, digits, - and _, and cannot be healthz or metrics",
    );
    let urls = [&it.mcp, &it.a2a, &it.http].into_iter().flatten().count();
    require(
        urls + usize::from(it.command.is_some()) <= 1,
        "give only one of `mcp`, `command`, `a2a` and `http`",
    );
    require(
        it.http.as_ref().is_none_or(|url| url.query().is_none()),
        "`http` is a base URL, and has no query",
    );
    require(urls == 0 || it.env.is_empty(), "`env` is for a `command`");
    let authorizes = (it.headers.keys()).any(|name| name.eq_ignore_ascii_case("authorization"));
    let ways = [it.token.is_some(), it.oauth.is_some(), authorizes];
    require(
        ways.into_iter().filter(|it| *it).count() <= 1,
        "give only one of `token`, `oauth` and an Authorization header",
    );
    require(
        urls > 0 || (ways == [false; 3] && it.headers.is_empty()),
        "a command takes its credentials in `env`",
    );
    require(
        it.protocol() == Protocol::A2a
            || (it.control_token.is_none() && it.require.is_empty() && it.keys.is_none()),
        "`control_token`, `require` and `keys` are for `a2a`",
    );

    let is_private = |url: &url::Url| url.scheme() == "https" || urls::is_loopback(url);
    require(
        it.oauth.as_ref().is_none_or(|it| is_private(&it.token_url)),
        "`token_url` is sent the client's secret, so it has to be https, or on loopback",
    );

    let secret = it.oauth.as_mut().map(|oauth| &mut oauth.client_secret);
    let tokens = [it.token.as_mut(), it.control_token.as_mut(), secret];
    for token in tokens.into_iter().flatten() {
        credential(token, directory, file);
    }
    for value in it.env.values_mut() {
        resolve(value, directory, file);
    }
    for (name, value) in &mut it.headers {
        resolve(value, directory, file);
        if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value.expose()).is_err() {
            file.fault(value.at, format!("{name:?} cannot be sent as a header"));
        }
    }
    public_keys(&mut it.keys, directory, file);
}

/// A hold remembers only its upstream's URL. If two upstreams had one URL and two accounts, its task
/// could be polled or cancelled under the wrong account.
pub(super) fn check_addresses(config: &Config, file: &mut File) {
    let mut seen = BTreeMap::new();
    for (name, it) in config.upstreams.iter().filter(|(_, it)| it.holds_tasks()) {
        let secrets = it.token.iter().chain(it.headers.values());
        let client = it.oauth.iter().map(|oauth| oauth.client_id.as_str());
        let account: Vec<_> = secrets.map(|it| it.expose()).chain(client).collect();
        let Some(url) = it.url() else { continue };
        let (first, its_account) = seen.entry(url).or_insert((name, account.clone()));
        if *its_account != account {
            let message = format!(
                "the upstreams {first:?} and {name:?} guard one URL with different credentials: \
                 run a gateway for each, with its own delegator"
            );
            file.fault(it.at, message);
        }
    }
}

impl Config {
    /// The names of a budget's parent, of that one's, and so on.
    pub fn ancestors<'a>(&'a self, budget: &'a Budget) -> impl Iterator<Item = &'a str> {
        let parent = |budget: &'a Budget| budget.parent.as_ref().map(|it| it.as_str());
        std::iter::successors(parent(budget), move |name| parent(self.budgets.get(*name)?))
    }
}

pub fn is_name(name: &str) -> bool {
    let is_fit = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    (1..=64).contains(&name.len()) && name.chars().all(is_fit)
}

pub(super) fn known<T>(
    what: &str,
    name: &Option<Located<String>>,
    among: &BTreeMap<String, T>,
    file: &mut File,
) {
    if let Some(name) = name.as_ref().filter(|it| !among.contains_key(&it.value)) {
        file.fault(name.at, format!("there is no {what} {:?}", name.value));
    }
}

fn resolve(secret: &mut Located<Secret>, directory: &Path, file: &mut File) -> bool {
    let outcome = secret.resolve(directory);
    outcome.map_err(|why| file.fault(secret.at, why)).is_ok()
}

/// A secret that goes in a header. A configuration is shared and committed, so it holds none.
fn credential(secret: &mut Located<Secret>, directory: &Path, file: &mut File) -> bool {
    if matches!(secret.value, Secret::Text(_)) {
        let message =
            "keep secrets out of this file: write { env = \"NAME\" } or { file = \"PATH\" }";
        file.fault(secret.at, message);
        return false;
    }
    let is_read = resolve(secret, directory, file);
    if is_read && secret.expose().contains(char::is_control) {
        file.fault(secret.at, "the secret has more than one line");
    }
    is_read
}

fn public_keys(path: &mut Option<Located<PathBuf>>, directory: &Path, file: &mut File) {
    let Some(path) = path else { return };
    path.value = directory.join(&path.value);
    let keys = read_text(path)
        .and_then(|text| holdback::evidence::public_keys(&text).map_err(|it| it.to_string()));
    if let Err(why) = keys {
        file.fault(path.at, why);
    }
}
