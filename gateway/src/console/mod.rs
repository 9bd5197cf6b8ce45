//! The web console, for the person who has to decide. Every page is drawn here from the engine's
//! replies, and every action is one of its commands.
//!
//! It has a listener of its own, so that nothing which an upstream serves shares its origin.

mod access;
mod action;
mod alerts;
mod fields;
mod frame;
mod hold;
mod pages;
mod settings;
mod spreadsheet;
mod words;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::routing::{get, post};
use holdback::engine::{self, Command, Reply};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::frame::Problem;
pub use self::settings::Settings;
use crate::config::{Config, Limits};
use crate::gateway::Gateway;
use crate::host::{Host, Location};
use crate::key::SigningKey;
use crate::server;

struct Console {
    host: Host,
    settings: Settings,
    /// Where people reach it.
    url: Url,
    oversight_key: Option<Arc<SigningKey>>,
    approval_key: Option<Arc<SigningKey>>,
    histories: pages::plot::Histories,
}

#[derive(clap::Args)]
pub struct Args {
    /// A configuration file, for its store, its key and its [console] table
    config: Option<PathBuf>,
    /// A SQLite file, or a postgresql:// URL
    #[arg(long, value_name = "PATH-OR-URL", required_unless_present = "config")]
    store: Option<String>,
    /// The private oversight key. Without one, nothing can be signed
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Where to listen [default: 127.0.0.1:7301]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Print a sign-in link for a console that is already running, and exit
    #[arg(long)]
    link: bool,
}

/// Serves the console alone. What its actions make due is left to the store's own workers.
pub async fn run(args: Args) -> Result<()> {
    let config = args.config.as_deref().map(Config::load).transpose()?;
    let location = match (&args.store, &config) {
        (None, Some(config)) => config.location()?,
        (store, _) => Location::parse(store.as_deref().unwrap_or_default(), Path::new("."))?,
    };
    let configured_key = (config.as_ref()).map(|it| it.oversight_signing_key.clone());
    let key = args.key.or(configured_key.filter(|path| path.exists()));
    let key = key.as_deref().map(SigningKey::load).transpose()?;
    let mut settings =
        (config.and_then(|it| it.console)).map_or_else(Settings::default, |it| it.value);
    settings.listen = args.listen.unwrap_or(settings.listen);
    settings.check_address()?;

    let host = Host::operator(&location).await?;
    if args.link {
        ensure!(
            settings.oidc.is_none(),
            "this console signs people in with OpenID Connect"
        );
        let address = settings.listen;
        return access::link::print(&Console::new(host, settings, address, None)?).await;
    }
    let (stopping, interrupted) = (CancellationToken::new(), crate::commands::interrupted()?);
    let serving = open(host.clone(), settings, key.map(Arc::new), stopping.clone()).await?;
    tokio::join!(serving, async {
        interrupted.await;
        stopping.cancel();
    });
    host.stop().await;
    Ok(())
}

/// Serves it beside the proxy, until that stops. It has a host of its own, since the gateway's sees
/// only its own delegator's holds, and an SDK may share the store.
pub async fn start(gateway: &Gateway, settings: &Settings) -> Result<()> {
    let host = Host::operator(&gateway.config.location()?).await?;
    let key = gateway.key.clone();
    gateway.spawn(open(host, settings.clone(), key, gateway.stopping.clone()).await?);
    Ok(())
}

/// Binds and says how to sign in. What it gives serves until `stopping`.
async fn open(
    host: Host,
    settings: Settings,
    key: Option<Arc<SigningKey>>,
    stopping: CancellationToken,
) -> Result<impl Future<Output = ()>> {
    let socket = (TcpListener::bind(settings.listen).await)
        .with_context(|| format!("the console cannot listen on {}", settings.listen))?;
    let console = Arc::new(Console::new(host, settings, socket.local_addr()?, key)?);
    match console.settings.oidc {
        Some(_) => println!("The console is at {}", console.url),
        None => access::link::print(&console).await?,
    }
    Ok(async move {
        let service = TowerToHyperService::new(routes(Arc::clone(&console)));
        tokio::join!(
            server::accept(socket, service, Limits::default(), stopping.clone()),
            stopping.run_until_cancelled(alerts::keep_sending(&console)),
        );
    })
}

/// A page takes an [`access::Visit`], which is its only way to the store.
fn routes(console: Arc<Console>) -> Router {
    use access::{link, oidc};
    use pages::{act, budgets, hold, holds, inbox, journal, observed};
    Router::new()
        .route("/", get(inbox::page))
        .route("/holds", get(holds::page))
        .route("/holds.csv", get(holds::csv))
        .route("/hold", get(hold::page))
        .route("/review", get(act::review))
        .route("/act", post(act::carry_out))
        .route("/budgets", get(budgets::tree))
        .route("/budget", get(budgets::one).post(budgets::change))
        .route("/journal", get(journal::page))
        .route("/journal.csv", get(journal::csv))
        .route("/journal.jsonl", get(journal::json_lines))
        .route("/observed", get(observed::page))
        .route("/welcome", get(link::welcome).post(link::redeem))
        .route("/sign-in", get(oidc::begin))
        .route("/signed-in", get(oidc::finish))
        .route("/sign-out", post(access::sign_out))
        .route("/console.css", get(frame::style))
        .route("/console.js", get(frame::script))
        .fallback(async || Problem::no_such_page())
        .method_not_allowed_fallback(async || Problem::no_such_page())
        .layer(axum::middleware::map_response(frame::harden))
        .with_state(console)
}

impl Console {
    fn new(
        host: Host,
        settings: Settings,
        address: SocketAddr,
        oversight_key: Option<Arc<SigningKey>>,
    ) -> Result<Self> {
        let approval_key = settings
            .approval_signing_key
            .as_deref()
            .map(SigningKey::load);
        Ok(Self {
            host,
            url: match &settings.public_url {
                Some(url) => url.0.clone(),
                None => Url::parse(&format!("http://{address}"))?,
            },
            settings,
            approval_key: approval_key
                .transpose()?
                .map(Arc::new)
                .or(oversight_key.clone()),
            oversight_key,
            histories: pages::plot::Histories::default(),
        })
    }

    /// A page's whole address, from its `path` and query.
    fn address(&self, path: &str) -> String {
        self.url.origin().ascii_serialization() + path
    }

    async fn keep(
        &self,
        command: engine::console::Command,
    ) -> Result<Option<engine::console::Reply>, crate::host::Error> {
        Ok(match self.host.run(Command::Console(command)).await? {
            Reply::Console(reply) => Some(reply),
            _ => None,
        })
    }
}
