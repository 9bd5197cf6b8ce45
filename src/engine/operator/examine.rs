//! What must be true of one stored state, and of the rows that go with it.

use serde::{Deserialize, Serialize};

use super::effects::StoredKey;
use super::show::signed_in;
use super::totals::TOTALS;
use crate::audit::Trail;
use crate::engine::books::tags;
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{
    AuditLine, BarredSupplier, BusinessKey, Delegation, JOURNAL_BY_DELEGATION, JournalEntry,
    LedgerAuditLine, LedgerIdentity, LedgerRow,
};
use crate::engine::store::{Record, cell};
use crate::engine::supplier::ledgers;
use crate::error::Error;
use crate::json;

/// A state of an earlier format would be written differently today, a worker moves `due_at` when it
/// claims a state, and a migration guessed at `urgent`.
const NOT_COPIES: [&str; 3] = ["state", "due_at", "urgent"];
/// Only a state knows these, so a migration left them empty, or guessed.
const UNKNOWN_TO_FORMAT_1: [&str; 3] = ["closed_at", "attention_at", "at_risk"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Examined {
    pub audit_records: u64,
    pub signatures: u64,
    pub problems: Vec<String>,
}

impl From<Error> for Examined {
    fn from(error: Error) -> Self {
        Self {
            problems: vec![error.to_string()],
            ..Self::default()
        }
    }
}

pub(super) fn delegation(cx: &mut Context, row: &Delegation) -> Flow<Examined> {
    let gate = delegation::decode(&row.id, &row.state)?;
    let sound = delegation::row_of(&gate, &gate.view(), row.version, row.updated_at, row.due_at)?;
    let entries = (cx.store).all::<JournalEntry>(Some(&JOURNAL_BY_DELEGATION), &[(&row.id).into()]);
    let lines = cx.store.all::<AuditLine>(None, &[(&row.id).into()]);
    let barred = (cx.store).get::<BarredSupplier>(&[(&sound.supplier).into()]);
    let claim = (sound.business_key.as_ref())
        .map(|key| (cx.store).get::<BusinessKey>(&[(&sound.delegator).into(), key.into()]));
    let (lines, barred, claim) = (lines?, barred?, claim.transpose()?);

    let mut examined = Examined::default();
    let unknown = match row.updated_at {
        0 => &UNKNOWN_TO_FORMAT_1[..],
        _ => &[],
    };
    examined.columns(row.clone(), sound, unknown);
    examined.journal(row, &entries?);
    examined.trail(&gate.trail, lines.into_iter().map(|it| it.line).collect());
    // The same call would order a second time.
    examined.unless(claim != Some(None), "its business key is not claimed");
    examined.unless(
        row.due_at.is_some() || gate.next_action_at().is_none(),
        "it has work to do, and no wake-up: run `holdback retry`",
    );
    examined.unless(
        barred.is_none() || gate.settlement.is_some() || gate.trust.identity_revoked,
        "it has not been told that its supplier is revoked: repeat `holdback revoke-identity`",
    );
    Ok(examined)
}

pub(super) fn ledger(cx: &mut Context, row: &LedgerRow) -> Flow<Examined> {
    let ledger = ledgers::decode(row)?;
    let key = [(&row.delegator).into(), (&row.id).into()];
    let lines = cx.store.all::<LedgerAuditLine>(None, &key);
    let stored = cx.store.all::<StoredKey>(None, &key);
    let identity = cx.store.get::<LedgerIdentity>(&[1_u64.into()]);
    let (lines, stored, identity) = (lines?, stored?, identity?);

    let mut examined = Examined::default();
    examined.unless(identity.is_some(), "the store has no ledger id");
    examined.columns(
        row.clone(),
        ledgers::row_of(&ledger, row.version, row.updated_at, row.due_at)?,
        &[],
    );
    examined.trail(&ledger.trail, lines.into_iter().map(|it| it.line).collect());
    for key in ledger.effect_views().into_iter().map(|effect| effect.key) {
        if stored.iter().all(|it| it.effect_key != key) {
            examined.problems.push(format!(
                "the arguments of the effect {key} are missing, so it cannot be undone"
            ));
        }
    }
    Ok(examined)
}

impl Examined {
    fn unless(&mut self, holds: bool, problem: &str) {
        self.problems.extend((!holds).then(|| problem.to_owned()));
    }

    /// `sound` is the row that the state itself would be saved in.
    fn columns<T: Record>(&mut self, stored: T, sound: T, unknown: &[&str]) {
        let stored = stored.into_row();
        for (name, value) in sound.into_row().0 {
            let found = cell(&stored, &name);
            if *found != value && NOT_COPIES.iter().chain(unknown).all(|it| *it != name) {
                let (found, value) = (json::write(found), json::write(&value));
                (self.problems).push(format!(
                    "its column {name} is {found}, and its state says {value}"
                ));
            }
        }
    }

    fn journal(&mut self, row: &Delegation, entries: &[JournalEntry]) {
        if entries.is_empty() {
            return self.unless(false, "it has no entry in the journal");
        }
        let mut sums = [0_i64; 3];
        for entry in entries {
            for (sum, by) in sums.iter_mut().zip(entry.totals()) {
                *sum = sum.saturating_add(by);
            }
        }
        let mut totals = TOTALS.into_iter().zip(row.totals()).zip(sums);
        if let Some(((total, own), booked)) = totals.find(|((_, own), booked)| own != booked) {
            self.problems.push(format!(
                "its {total} is {own} minor units, and its journal entries add up to {booked}"
            ));
        }
        let tags = tags::of_entry(&row.tags);
        self.unless(
            entries.iter().all(|it| it.tags == tags),
            "its journal entries are booked to other budgets or labels than its own",
        );
    }

    fn trail(&mut self, trail: &Trail, lines: Vec<String>) {
        match trail.verify(&lines.join("\n")) {
            Ok(count) => {
                self.audit_records = count.into();
                self.signatures = lines.iter().filter_map(|line| signed_in(line)).count() as u64;
            }
            Err(error) => self.problems.push(error.to_string()),
        }
    }
}
