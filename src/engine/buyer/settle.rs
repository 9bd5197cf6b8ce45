//! The commands that record one fact about one delegation.

use serde::{Deserialize, Serialize};

use super::delegation::{self, Event};
use super::{Reply, Stage};
use crate::clock::{MINUTE, Millis};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::{Action, Answer};
use crate::error::{Error, Kind};
use crate::{evidence, gate, money, wit};

/// A signer may be a key service, or a person's hardware token.
const SIGNING: Millis = 2 * MINUTE;

pub(super) fn record(cx: &mut Context, id: &str, event: Event) -> Flow {
    let saved = delegation::apply(cx, id, event)?;
    Ok(Then::reply(Reply::from(&saved.gate)))
}

/// Work that was paid for before its caller stopped stays as it is.
pub(super) fn abandon(cx: &mut Context, id: &str) -> Flow {
    record(cx, id, &|transition| match transition.gate() {
        gate if gate.settlement.is_some() || gate.undo.is_some() => Ok(()),
        _ => transition.revoke(Some("its caller stopped")),
    })
}

pub(super) fn amount_of(cx: &mut Context, id: &str, amount: Option<&str>) -> Flow<Option<u64>> {
    let currency = delegation::load(cx, id)?.row.currency;
    Ok(amount
        .map(|it| money::parse_in(it, &currency))
        .transpose()?)
}

pub(super) fn accept(cx: &mut Context, id: &str, amount: Option<&str>) -> Flow {
    let amount = amount_of(cx, id, amount)?;
    record(cx, id, &|transition| transition.accept(amount))
}

/// A ruling that is being signed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ruling {
    id: String,
    input: String,
    key: String,
}

pub(super) fn rule(cx: &mut Context, id: String, ruling: &wit::gate::Ruling, key: String) -> Flow {
    let state = delegation::load(cx, &id)?.row.state;
    let input = gate::draft_ruling(&state, ruling, &key, cx.now)?;
    let sign = Action::Sign {
        input: input.clone(),
        timeout: SIGNING,
    };
    Ok(Then::act(sign, Stage::Ruling(Ruling { id, input, key })))
}

impl Ruling {
    pub(super) fn present(self, cx: &mut Context, answer: Answer) -> Flow {
        let jws = match answer {
            Answer::Signed { signature } => evidence::seal(&self.input, &signature, &self.key)?,
            Answer::Failed { why, .. } => {
                return Err(
                    Error::from(Kind::CallbackFailed(format!("the signer failed: {why}"))).into(),
                );
            }
            other => return Err(other.unexpected().into()),
        };
        record(cx, &self.id, &|transition| transition.present(&jws))
    }
}
