//! The receipt: drafted when nothing is left to wait for, signed by the host, and then repeated
//! byte for byte until the facts change.

use serde::{Deserialize, Serialize};

use super::effect::{Effect, Standing};
use super::state::Ledger;
use super::ticket::Ticket;
use super::turn::Turn;
use super::undo::FIRST_WAIT;
use crate::clock::{Millis, SECOND};
use crate::error::Result;
use crate::evidence::receipt::{self, Outcome, Status};
use crate::evidence::{self, Jws, Key, Type};
use crate::json::Object;
use crate::limits;
use crate::retry::{LONGEST_WAIT, Retry};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Statement {
    Drafted(Draft),
    Signed(Signed),
}

/// What the claims depend on, besides the effects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Draft {
    issuer: String,
    key: Key,
    task: Option<String>,
    pub at: Millis,
    pub retry: Retry,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signed {
    pub seq: u64,
    pub outcome: Outcome,
    pub jws: String,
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
        if self.astray {
            return (0, Outcome::Unknown, Vec::new());
        }
        let effects: Vec<_> = self.effects.iter().map(Effect::as_stated).collect();
        (
            self.last_seq.saturating_add(1),
            Outcome::of(&effects),
            effects,
        )
    }

    fn signing_input(&self, draft: &Draft) -> String {
        let (seq, outcome, effects) = self.next_receipt();
        let mut claims = Object::new()
            .with("iss", &draft.issuer)
            .with("aud", &self.delegator)
            .with("sub", &self.id)
            .with("iat", draft.at / SECOND)
            .with("seq", seq)
            .with("outcome", outcome);
        if !self.astray {
            let fees = self
                .effects
                .iter()
                .filter_map(|effect| Some(effect.undo?.fee));
            let fee = fees.fold(0, u64::saturating_add).min(limits::INTEGER);
            let quiet_at = self
                .effects
                .iter()
                .map(Effect::quiet_at)
                .fold(self.fenced_at, Option::max);
            claims = claims
                .with("task", &draft.task)
                .with("fee", Some(fee).filter(|fee| *fee > 0))
                .with("fenced_at", self.fenced_at)
                .with("quiet_at", quiet_at);
        }
        evidence::signing_input(Type::Receipt, &draft.key, &claims.with("effects", effects))
    }
}

impl Effect {
    fn as_stated(&self) -> receipt::Effect {
        receipt::Effect {
            key: self.key.to_string(),
            kind: self.kind.clone(),
            status: match self.standing() {
                Standing::Absent => Status::Absent,
                Standing::Undone => Status::Undone,
                // Nothing else is left when a receipt is drafted, and it would not be undone.
                _ => Status::Irreversible,
            },
            begun_at: Some(self.begun_at),
            committed_at: self.commit.map(|commit| commit.at),
            compensation_started_at: self.undo.map(|undo| undo.started_at),
            compensated_at: self.undo.and_then(|undo| undo.compensated_at),
            verified_at: self.undo.and_then(|undo| undo.verified_at),
        }
    }
}

impl Turn {
    pub(super) fn hand_out_sign(&mut self, issuer: &str, key: Key) {
        let ledger = &mut self.ledger;
        if ledger.sign_due_at().is_none_or(|at| at > ledger.now) {
            return;
        }
        // A retry asks for the same claims, so that a slow signer's first answer still fits.
        let (task, at, mut retry) = match ledger.statement.take() {
            Some(Statement::Drafted(draft)) => (draft.task, draft.at, draft.retry),
            _ => (ledger.task.clone(), ledger.now, Retry::default()),
        };
        retry.hand_out(&ledger.id, ledger.now, FIRST_WAIT, LONGEST_WAIT);
        let issuer = issuer.to_owned();
        let draft = Draft {
            issuer,
            key,
            task,
            at,
            retry,
        };
        let input = ledger.signing_input(&draft);
        ledger.statement = Some(Statement::Drafted(draft));
        self.hand_out(Ticket::Sign, Object::new().with("input", input));
    }

    /// A signature over anything but the current draft comes too late, and is dropped.
    pub(super) fn take_signed(&mut self, jws: &str) -> Result<()> {
        let jws = Jws::parse(jws)?;
        let ledger = &mut self.ledger;
        let keys = match &ledger.statement {
            Some(Statement::Drafted(draft)) if jws.input == ledger.signing_input(draft) => {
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
        self.record(
            "receipt_issued",
            Object::new()
                .with("jws", signed.text)
                .with("jwk", signed.key.jwk())
                .with("seq", seq)
                .with("outcome", outcome),
        );
        Ok(())
    }

    /// The facts changed. Until the next receipt, the answer is "pending" again.
    pub(super) fn withdraw_statement(&mut self) {
        if let Some(Statement::Signed(signed)) = self.ledger.statement.take() {
            self.record("receipt_withdrawn", Object::new().with("seq", signed.seq));
        }
    }
}
