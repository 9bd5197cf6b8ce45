//! `/healthz` and `/metrics`.

use std::time::Duration;

use axum::body::Body;
use holdback::engine::store::Opening;
use holdback::engine::{Command, buyer, operator};
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{error, json};
use crate::gateway::Gateway;
use crate::host::{self, Given};
use crate::json::Json;

const STORE_WITHIN: Duration = Duration::from_secs(5);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

/// Whether a guarded call could be held now. Anyone may ask, so it says no more.
pub async fn health(gateway: &Gateway) -> Response<Body> {
    let look = gateway.host.run(Command::OpenStore(Opening {
        create: false,
        migrate: false,
        read_only: false,
    }));
    match tokio::time::timeout(STORE_WITHIN, look).await {
        Ok(Ok(_)) => json(StatusCode::OK, &Json::object([("status", "ok".into())])),
        _ => error(StatusCode::SERVICE_UNAVAILABLE, "The store is down."),
    }
}

/// The counters are this process's, and the gauges the store's.
pub async fn metrics(gateway: &Gateway) -> Response<Body> {
    let mut stored = Registry::with_prefix("holdback");
    let read = tokio::time::timeout(STORE_WITHIN, read_gauges(gateway, &mut stored)).await;
    let is_up: Gauge = Gauge::default();
    is_up.set(matches!(read, Ok(Ok(()))).into());
    stored.register("store_up", "Whether the store answered", is_up);
    let mut text = String::new();
    let written = encode_registry(&mut text, &crate::metrics::get().registry)
        .and_then(|()| encode(&mut text, &stored));
    if written.is_err() {
        return error(StatusCode::INTERNAL_SERVER_ERROR, "Cannot write metrics.");
    }
    let mut response = Response::new(Body::from(text));
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(OPEN_METRICS));
    response
}

async fn read_gauges(gateway: &Gateway, registry: &mut Registry) -> Result<(), host::Error> {
    let mut gauges = |name, help| {
        let gauges = Gauges::default();
        registry.register(name, help, gauges.clone());
        // The library writes a label's value as it is.
        move |labels: &[(&'static str, &str)], value: u64| {
            let escape = |it: &str| it.replace('\\', r"\\").replace('"', "\\\"");
            let labels = labels.iter().map(|(name, it)| (*name, escape(it)));
            (gauges.get_or_create(&labels.collect())).set(value.cast_signed());
        }
    };
    let host = &gateway.host;
    let exposure = host.buyer(buyer::Command::Exposure {}, Given::default());
    if let buyer::Reply::Exposure {
        held,
        oldest_unconfirmed_age,
    } = exposure.await?
    {
        let set = gauges("held_minor_units", "Money that is held");
        for (currency, amount) in &held {
            set(&[("currency", currency)], *amount);
        }
        let help = "Age of the oldest unconfirmed or escalated hold";
        gauges("oldest_unconfirmed_seconds", help)(&[], oldest_unconfirmed_age / 1000);
    }
    let budgets = host.operate(operator::Command::Budgets { name: None }, Given::default());
    if let operator::Reply::Budgets { budgets } = budgets.await? {
        let set = gauges("budget_minor_units", "A budget, in its current period");
        for it in &budgets {
            for (part, amount) in [
                ("limit", it.limit),
                ("held", it.held),
                ("spent", it.spent),
                ("written_off", it.written_off),
                ("available", it.available),
            ] {
                let (budget, currency) = (("budget", &*it.name), ("currency", &*it.currency));
                set(&[budget, currency, ("part", part)], amount);
            }
        }
    }
    Ok(())
}
