//! The receipt: drafted when nothing is left to wait for, signed by the host, and then repeated
//! byte for byte until the facts change.

use serde::{Deserialize, Serialize};

use super::effect::{Effect, Standing};
use super::event::Event;
use super::state::Ledger;
use super::transition::Transition;
use super::undo::{FIRST_WAIT, sum_of_fees};
use crate::blob;
use crate::clock::{Millis, SECOND};
use crate::error::Result;
use crate::evidence::receipt::{self, Outcome, Status};
use crate::evidence::{self, Jws, Key, Type};
use crate::retry::{LONGEST_WAIT, Retry};

/// Step Functions passes on at most 256 KiB. This leaves room for the signature, and for what wraps it.
const SIGNING_INPUT_BYTES: usize = 240 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Statement {
    Drafted(Draft),
    Signed(Signed),
}

/// What the claims depend on, besides the effects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Draft {
    pub issuer: String,
    pub key: Key,
    pub task: Option<String>,
    pub at: Millis,
    pub retry: Retry,
}

blob::record!(Draft {
    2: issuer,
    4: key,
    6: task,
    8: at,
    10: retry
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signed {
    pub seq: u64,
    pub outcome: Outcome,
    pub jws: String,
}

blob::record!(Signed {
    2: seq,
    4: outcome,
    6: jws
});

#[derive(Serialize)]
struct Claims<'a> {
    iss: &'a str,
    aud: &'a str,
    sub: &'a str,
    iat: u64,
    seq: u64,
    outcome: Outcome,
    #[serde(flatten)]
    history: Option<History<'a>>,
    effects: Vec<receipt::Effect>,
}

/// What only the store that the work was addressed to can say.
#[derive(Serialize)]
struct History<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fee: Option<u64>,
    fenced_at: Option<Millis>,
    quiet_at: Option<Millis>,
}

impl Statement {
    pub(super) fn retry(&mut self) -> Option<&mut Retry> {
        match self {
            Self::Drafted(draft) => Some(&mut draft.retry),
            Self::Signed(_) => None,
        }
    }
}

impl Ledger {
    pub(super) fn receipt(&self) -> Option<&Signed> {
        match &self.statement {
            Some(Statement::Signed(signed)) => Some(signed),
            _ => None,
        }
    }

    pub(super) fn sign_due_at(&self) -> Option<Millis> {
        if self.fenced_at.is_none() || self.next_pending().is_some() {
            return None;
        }
        match &self.statement {
            None => Some(0),
            Some(Statement::Drafted(draft)) => Some(draft.retry.next_at),
            Some(Statement::Signed(_)) => None,
        }
    }

    /// `unknown` ranks lowest, so that the right store's receipt always overrides it.
    fn next_receipt(&self) -> (u64, Outcome, Vec<receipt::Effect>) {
        if self.history_lost {
            return (0, Outcome::Unknown, Vec::new());
        }
        let effects: Vec<_> = self.effects.iter().map(Effect::stated).collect();
        (
            self.last_seq.saturating_add(1),
            Outcome::of(&effects),
            effects,
        )
    }

    fn signing_input(&self, draft: &Draft) -> Result<String> {
        let (seq, outcome, effects) = self.next_receipt();
        let quiet_at = self.effects.iter().map(Effect::quiet_at);
        let fee = sum_of_fees(self.effects.iter().map(Effect::fee))?;
        let history = History {
            task: draft.task.as_deref(),
            fee: Some(fee).filter(|fee| *fee > 0),
            fenced_at: self.fenced_at,
            quiet_at: quiet_at.fold(self.fenced_at, Option::max),
        };
        let mut claims = Claims {
            iss: &draft.issuer,
            aud: &self.delegator,
            sub: &self.id,
            iat: draft.at / SECOND,
            seq,
            outcome,
            history: (!self.history_lost).then_some(history),
            effects,
        };
        let whole = evidence::signing_input(Type::Receipt, &draft.key, &claims);
        if whole.len() <= SIGNING_INPUT_BYTES {
            return Ok(whole);
        }
        // The times are optional, and the audit trail has them. Without them the most effects fit.
        claims.effects = self.effects.iter().map(Effect::stated_briefly).collect();
        Ok(evidence::signing_input(Type::Receipt, &draft.key, &claims))
    }
}

impl Effect {
    fn stated_briefly(&self) -> receipt::Effect {
        receipt::Effect {
            key: self.key.to_string(),
            kind: self.kind.clone(),
            status: match self.standing() {
                Standing::Absent => Status::Absent,
                Standing::Undone => Status::Undone,
                // Nothing else is left when a receipt is drafted, and it would not be undone.
                _ => Status::Irreversible,
            },
            begun_at: None,
            committed_at: None,
            compensation_started_at: None,
            compensated_at: None,
            verified_at: None,
        }
    }

    fn stated(&self) -> receipt::Effect {
        receipt::Effect {
            begun_at: Some(self.begun_at),
            committed_at: self.commit.map(|commit| commit.at),
            compensation_started_at: self.undo.map(|undo| undo.started_at),
            compensated_at: self.undo.and_then(|undo| undo.compensated_at),
            verified_at: self.undo.and_then(|undo| undo.verified_at),
            ..self.stated_briefly()
        }
    }
}

impl Transition {
    /// Gives what to sign, if a receipt is due.
    pub(super) fn hand_out_sign(&mut self, issuer: &str, key: &Key) -> Result<Option<String>> {
        let ledger = &mut self.ledger;
        if ledger.sign_due_at().is_none_or(|at| at > ledger.now) {
            return Ok(None);
        }
        // A retry asks for the same claims, so that a slow signer's first answer still fits.
        let (task, at, mut retry) = match ledger.statement.take() {
            Some(Statement::Drafted(draft)) => (draft.task, draft.at, draft.retry),
            _ => (ledger.task.clone(), ledger.now, Retry::default()),
        };
        retry.hand_out(&ledger.id, ledger.now, FIRST_WAIT, LONGEST_WAIT);
        let draft = Draft {
            issuer: issuer.to_owned(),
            key: key.clone(),
            task,
            at,
            retry,
        };
        let input = ledger.signing_input(&draft)?;
        ledger.statement = Some(Statement::Drafted(draft));
        Ok(Some(input))
    }

    /// Takes a signed receipt. One over anything but the current draft comes too late, and is dropped.
    pub fn take_signed(&mut self, jws: &str) -> Result<()> {
        let jws = Jws::parse(jws)?;
        let ledger = &mut self.ledger;
        let keys = match &ledger.statement {
            Some(Statement::Drafted(draft)) if jws.input == ledger.signing_input(draft)? => {
                draft.key.clone().into()
            }
            _ => return Ok(()),
        };
        let signed = jws.verify(&keys)?;
        let (seq, outcome, _) = ledger.next_receipt();
        ledger.last_seq = ledger.last_seq.max(seq);
        ledger.last_error = None;
        ledger.statement = Some(Statement::Signed(Signed {
            seq,
            outcome,
            jws: signed.text.to_owned(),
        }));
        self.record(&Event::ReceiptIssued {
            proof: signed.proof(),
            seq,
            outcome,
        });
        Ok(())
    }

    /// The facts changed. Until the next receipt, the answer is "pending" again.
    pub(super) fn withdraw_statement(&mut self) {
        if let Some(Statement::Signed(Signed { seq, .. })) = self.ledger.statement.take() {
            self.record(&Event::ReceiptWithdrawn { seq });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Begun, Due, Finding, Intent, Message, Report, StoreIdentity};
    use crate::limits;

    /// Not through a host, which would decode the whole ledger two thousand times.
    #[test]
    fn the_largest_receipt_fits_the_output_of_a_state_machine() -> Result<()> {
        // Each of these takes two bytes in JSON.
        let (name, now) = ("\"".repeat(limits::NAME), 1_798_192_000_000);
        let store = StoreIdentity {
            id: "l-1".to_owned(),
            purged_through: None,
        };
        let message = Message::read(&name, None, Some(&name))?;
        let mut transition = Transition::receive(None, &store, &message, now)?;
        transition.admit(&message)?;
        for number in 0..limits::EFFECTS {
            let Begun::Attempt(attempt) = transition.begin(&Intent {
                kind: &"k".repeat(64),
                name: Some(&number.to_string()),
                arguments: "",
                lease: SECOND,
                idempotent: false,
                verifiable: false,
            })?
            else {
                panic!("each name is new");
            };
            transition.report(attempt, Report::Committed)?;
        }
        transition.cancel();

        let x = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo";
        let key = Key::parse(&format!(r#"{{"kty":"OKP","crv":"Ed25519","x":"{x}"}}"#))?;
        loop {
            match transition.advance(&name, &key)?.expect("something is due") {
                Due::Reversal { reversal, .. } => {
                    transition.take_finding(reversal, &Finding::Irreversible { fee: None })?;
                }
                Due::Signature { input } => {
                    assert!(input.len() <= SIGNING_INPUT_BYTES, "{}", input.len());
                    return Ok(());
                }
            }
        }
    }
}
