//! Posts the engine's notifications to a webhook, signed as Standard Webhooks describes. The body's
//! `text` is all that a Slack-style endpoint reads.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use holdback::engine::console::{Command, Notification, Reply};
use http::Request;
use http::header::CONTENT_TYPE;
use ring::hmac;
use serde_json::json;

use super::fields::{budget_link, hold_link};
use super::settings::Alerts;
use super::{Console, words};
use crate::{client, host};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const ANSWER_WITHIN: Duration = Duration::from_secs(15);

pub async fn keep_sending(console: &Console) {
    let Some(alerts) = &console.settings.alerts else {
        return;
    };
    loop {
        if let Err(error) = send_next(console, alerts).await {
            tracing::warn!(
                error = format!("{error:#}"),
                "an alert was not sent, and will be tried again"
            );
        }
        tokio::time::sleep(LOOK_EVERY.min(alerts.every.to_std())).await;
    }
}

async fn send_next(console: &Console, alerts: &Alerts) -> Result<()> {
    let rules = alerts.rules();
    let Some(Reply::Notification(Some(next))) =
        console.keep(Command::NextNotification(rules)).await?
    else {
        return Ok(());
    };
    let (body, seconds) = (body(console, &next), host::now() / 1000);
    let signature = hmac::sign(
        &alerts.key()?,
        format!("{}.{seconds}.{body}", next.id).as_bytes(),
    );
    let request = Request::post(alerts.url.expose())
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", &next.id)
        .header("webhook-timestamp", seconds)
        .header(
            "webhook-signature",
            format!("v1,{}", BASE64.encode(signature)),
        )
        .body(body.into())?;
    let status = client::within(ANSWER_WITHIN, client::send(request))
        .await?
        .status();
    ensure!(status.is_success(), "the webhook answered {status}");
    console
        .keep(Command::Notified { id: next.id, rules })
        .await?;
    Ok(())
}

fn body(console: &Console, notification: &Notification) -> String {
    let (mut lines, mut holds, mut budgets) = (Vec::new(), Vec::new(), Vec::new());
    for hold in &notification.holds {
        let url = console.address(&hold_link(&hold.id));
        let at_risk = words::money(hold.at_risk, &hold.currency);
        let needs = Vec::from_iter(hold.needs.iter().map(|it| words::need(*it))).join(". ");
        lines.push(format!(
            "<{url}|{needs}>: {at_risk} with {}",
            quoted(&hold.supplier)
        ));
        holds.push(json!({
            "id": hold.id, "needs": hold.needs, "supplier": hold.supplier,
            "at_risk": hold.at_risk, "currency": hold.currency, "url": url,
        }));
    }
    if let more @ 1.. = notification.more_holds {
        lines.push(format!(
            "<{}|{more} more need a person>",
            console.address("/")
        ));
    }
    for budget in &notification.budgets {
        let url = console.address(&budget_link(&budget.name));
        let [used, limit] =
            [budget.used, budget.limit].map(|it| words::money(it, &budget.currency));
        let name = quoted(&budget.name);
        lines.push(format!(
            "<{url}|A budget is near its limit>: {name} has used {used} of {limit}"
        ));
        budgets.push(json!({
            "name": budget.name, "period": budget.period, "used": budget.used,
            "limit": budget.limit, "currency": budget.currency, "url": url,
        }));
    }
    let body = json!({
        "type": "holdback.attention", "text": lines.join("\n"),
        "holds": holds, "more_holds": notification.more_holds, "budgets": budgets,
    });
    body.to_string()
}

/// A supplier chooses its own name, which must not become a link, or `<!channel>`.
fn quoted(name: &str) -> String {
    let name = name
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("`{}`", name.replace(['`', '\n'], " "))
}
