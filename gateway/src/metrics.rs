//! What the gateway counts, and the line that it logs for each. No label or field is an argument.

use std::sync::LazyLock;
use std::time::Duration;

use holdback::engine::guard::{Refusal, Reply, Route};
use holdback::wit::types::AuditRecord;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::json::Json;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub registry: Registry,
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    calls: Family<Labels, Counter>,
    events: Family<Labels, Counter>,
    conflicts: Counter,
    turned_away: Counter,
}

pub fn get() -> &'static Metrics {
    static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);
    &METRICS
}

impl Metrics {
    fn new() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("holdback"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 10))
            }),
            calls: Family::default(),
            events: Family::default(),
            conflicts: Counter::default(),
            turned_away: Counter::default(),
        };
        let registry = &mut it.registry;
        registry.register("requests", "Requests answered", it.requests.clone());
        let help = "Time until a response began";
        registry.register("request_seconds", help, it.seconds.clone());
        registry.register("calls", "Guarded and refused calls", it.calls.clone());
        registry.register("events", "Audit records saved", it.events.clone());
        let help = "Steps that lost a race, and were taken again";
        registry.register("store_conflicts", help, it.conflicts.clone());
        let help = "Connections over the limit";
        registry.register("connections_refused", help, it.turned_away.clone());
        it
    }

    pub fn request(&self, upstream: &str, status: u16, took: Duration) {
        let mut labels = vec![("upstream", upstream.to_owned())];
        (self.seconds.get_or_create(&labels)).observe(took.as_secs_f64());
        labels.push(("status", status.to_string()));
        self.requests.get_or_create(&labels).inc();
    }

    pub fn reply(&self, route: &Route, reply: &Reply) {
        let (outcome, delegation) = match reply {
            Reply::Refused(refusal) => return self.refusal(route, refusal),
            Reply::Answer {
                delegation,
                is_replay,
                ..
            } => (if *is_replay { "replayed" } else { "sent" }, delegation),
            Reply::Order { delegation, .. } | Reply::Task { delegation, .. } => {
                ("found", delegation)
            }
            _ => return,
        };
        self.call(route, outcome, Some(delegation));
    }

    /// Its words may quote a result, so only its reason is logged.
    pub fn refusal(&self, route: &Route, refusal: &Refusal) {
        let reason = refusal.reason.to_string();
        self.call(route, &reason, refusal.delegation.as_deref());
    }

    fn call(&self, Route { caller, upstream }: &Route, outcome: &str, delegation: Option<&str>) {
        tracing::info!(upstream, caller, outcome, delegation, "call");
        let labels = vec![("upstream", upstream.clone()), ("outcome", outcome.into())];
        self.calls.get_or_create(&labels).inc();
    }

    pub fn record(&self, AuditRecord { event, line, .. }: &AuditRecord) {
        if tracing::enabled!(tracing::Level::DEBUG) {
            let line = Json::or_text(line);
            let delegation = line.get("id").and_then(Json::as_str);
            tracing::debug!(delegation, event, "saved");
        }
        (self.events.get_or_create(&vec![("event", event.clone())])).inc();
    }

    pub fn conflict(&self) {
        self.conflicts.inc();
    }

    pub fn turned_away(&self) {
        self.turned_away.inc();
    }
}
