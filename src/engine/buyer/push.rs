//! Push notifications. One could spend a hold by saying "completed", so each proves its sender.
//!
//! A delegation's token is its id and a MAC of that, so none is stored.

use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE, URL_SAFE_PAD_INDIFFERENT};
use serde::{Deserialize, Serialize};

use super::delegation::{self, Advancing};
use crate::clock::{MINUTE, Millis, SECOND};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::{Action, Answer, Reply};
use crate::error::{Error, Kind};
use crate::json::Json;
use crate::protocol::a2a;
use crate::{blob, limits};

/// The official servers do not agree on one. The last is 1.0's `authentication`.
const HEADERS: [&str; 3] = [
    "X-A2A-Notification-Token",
    "A2A-Notification-Token",
    "Authorization",
];
/// How long a notification that has overtaken the send's reply is kept for it.
const PATIENCE: Millis = MINUTE;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stage {
    id: String,
    body: String,
    /// Until the token has been checked.
    token: Option<String>,
    until: Millis,
}

/// The token of delegation `id`, given the answer to [`Action::Hmac`] on it.
pub(super) fn token_from(id: &str, answer: &Answer) -> Option<String> {
    let Answer::Signed { signature } = answer else {
        return None;
    };
    let mac = URL_SAFE_PAD_INDIFFERENT.decode(signature).ok()?;
    Some(format!("{}.{}", URL_SAFE.encode(id), hex::encode(mac)))
}

pub(super) fn receive(cx: &mut Context, headers: &[(String, String)], body: String) -> Flow {
    let has_webhook = (cx.config.gate.as_ref()).is_some_and(|it| it.webhook_url.is_some());
    let named = |name| {
        headers
            .iter()
            .filter(move |(it, _)| it.eq_ignore_ascii_case(name))
    };
    // After any scheme. A proxy may have added an `Authorization` of its own.
    let mut tokens = HEADERS
        .into_iter()
        .flat_map(named)
        .filter_map(|(_, it)| it.split_whitespace().next_back());
    let claim = tokens.find_map(|token| Some((claimed_by(token)?, token.to_owned())));
    let (id, token) = claim.filter(|_| has_webhook).ok_or_else(forged)?;
    let action = Action::Hmac { input: id.clone() };
    let (token, until) = (Some(token), cx.now + PATIENCE);
    Ok(Then::act(
        action,
        super::Stage::Push(Stage {
            id,
            body,
            token,
            until,
        }),
    ))
}

pub(super) fn resume(cx: &mut Context, mut stage: Stage, answer: Answer) -> Flow {
    if let Some(given) = stage.token.take() {
        // Comparing digests lets no timing tell how much of a token was right.
        let expected = token_from(&stage.id, &answer).map(blob::digest::<32>);
        if expected != Some(blob::digest(given)) {
            return Err(forged().into());
        }
        if let Err(error) = Json::parse("the notification", &stage.body, limits::MESSAGE) {
            let is_large = matches!(error.kind(), Kind::TooLarge { .. });
            stage.body = is_large
                .then(|| a2a::status_only(&stage.body))
                .flatten()
                .ok_or(error)?;
        }
    }
    cx.watch(delegation::topic(&stage.id));
    let loaded = match attempt(delegation::load(cx, &stage.id))? {
        // It has been purged, and an error would only make the supplier try again.
        Err(error) if matches!(error.kind(), Kind::NotFound(_)) => return Ok(Then::done()),
        loaded => loaded?,
    };
    if loaded.gate.task.id.is_some() {
        delegation::apply_to(cx, &loaded, Advancing::IfServed, &|it| {
            it.observe(&stage.body)
        })?;
    } else if loaded.gate.settlement.is_none() && cx.now < stage.until {
        // The supplier may be holding up the send's reply until this request is answered.
        cx.reply_early(Reply::Done {});
        let sleep = Action::Sleep {
            until: Some(stage.until),
            at_most: SECOND,
        };
        return Ok(Then::act(sleep, super::Stage::Push(stage)));
    }
    Ok(Then::done())
}

/// The delegation that a token claims to be for.
fn claimed_by(token: &str) -> Option<String> {
    let (id, mac) = token.split_once('.')?;
    hex::decode(mac).ok()?;
    String::from_utf8(URL_SAFE.decode(id).ok()?).ok()
}

fn forged() -> Error {
    Error::not_allowed("the notification's token is not one that this gate gave out")
}
