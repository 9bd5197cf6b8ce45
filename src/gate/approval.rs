//! Raising a hold, and the approvals that a hold or a raise may need.
//!
//! Work that awaits approval has its money held, and is not sent. A raise that awaits approval holds
//! nothing yet, so one that is denied or lapses has nothing to give back.

use serde::{Deserialize, Serialize};

use super::balance::{Balance, Entry};
use super::event::Event;
use super::settlement::Reason;
use super::state::Gate;
use super::task::Phase;
use super::ticket::Source;
use super::transition::Transition;
use crate::clock::{HOUR, Millis};
use crate::error::{Error, Kind, Result};
use crate::evidence::decision::{self, Verdict};
use crate::evidence::{Decision, Jws, Key, KeySet};
use crate::{blob, limits};

/// How long an approval is waited for, and then how long it can be used.
pub(super) const APPROVAL_LASTS: Millis = 24 * HOUR;

/// The latest request for approval.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Approval {
    /// That of the audit record that asked. A decision names it, so that one on an earlier request
    /// cannot answer this one.
    pub number: u64,
    /// The whole hold, as it would then be.
    pub amount: u64,
    pub is_raise: bool,
    /// The digest of what is ordered.
    pub request: [u8; 32],
    /// The budgets that have yet to approve.
    pub budgets: Vec<String>,
    pub asked_by: Option<String>,
    pub asked_at: Millis,
    pub state: State,
    /// Who last decided, and when.
    pub by: Option<String>,
    pub decided_at: Millis,
}

blob::record!(Approval {
    2: number,
    4: amount,
    6: is_raise,
    8: request,
    10: budgets,
    12: asked_by,
    14: asked_at,
    16: state,
    18: by,
    20: decided_at
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Awaited,
    Approved,
    Denied,
    /// Its day ran out, or the delegation went another way first.
    Lapsed,
}

/// A budget that has to approve, and the keys that sign for it now. With none, the delegation's
/// oversight keys do.
pub(crate) type Approvers = (String, KeySet);

impl Gate {
    pub fn awaited_approval(&self) -> Option<&Approval> {
        self.approval
            .as_ref()
            .filter(|it| it.state == State::Awaited)
    }

    pub fn awaits_approval(&self) -> bool {
        self.awaited_approval().is_some()
    }

    /// Whether the work has been approved, and its first send has yet to be made.
    pub fn is_approved_and_unsent(&self) -> bool {
        self.was_approved() && self.task.phase == Phase::Unsent && self.settlement.is_none()
    }

    /// Whether the work had to be approved before it was sent, and was.
    pub fn was_approved(&self) -> bool {
        (self.approval.as_ref()).is_some_and(|it| !it.is_raise && it.state == State::Approved)
    }

    pub(super) fn approval_lapses_at(&self) -> Option<Millis> {
        let approval = self.approval.as_ref()?;
        match approval.state {
            State::Awaited => Some(approval.asked_at + APPROVAL_LASTS),
            _ if self.is_approved_and_unsent() => Some(approval.decided_at + APPROVAL_LASTS),
            _ => None,
        }
    }

    /// The error for a caller that needs the latest request to have been approved, unless it was.
    pub fn check_approved(&self) -> Result<()> {
        let Some(approval) = &self.approval else {
            return Ok(());
        };
        let amount = self.describe(approval.amount);
        let (what, outcome) = match approval.is_raise {
            true => ("the raise to", "The hold is as it was."),
            false => ("the hold of", "Nothing was sent."),
        };
        let by = approval.by.as_deref().unwrap_or_default();
        Err(match approval.state {
            State::Approved => return Ok(()),
            State::Awaited => Kind::ApprovalRequired(format!(
                "{what} {amount} awaits approval for the budget {:?}. {outcome}",
                approval.budgets.join("\", \"")
            ))
            .into(),
            State::Denied => Error::not_allowed(format!("{by} denied {what} {amount}. {outcome}")),
            State::Lapsed => Error::not_allowed(format!(
                "the approval of {what} {amount} has lapsed. {outcome}"
            )),
        })
    }

    /// The signing input of a decision on what awaits approval, for a key given as a JWK.
    pub fn draft_decision(
        &self,
        draft: &decision::Draft,
        key: &str,
        approvers: &[Approvers],
    ) -> Result<String> {
        let (approval, key) = (self.approval_to_decide()?, Key::parse(key)?);
        let may_sign = |(_, keys): &Approvers| self.or_oversight(keys).find(&key.kid) == Some(&key);
        if !approvers.iter().any(may_sign) {
            return Err(approval.not_its_key(&key.kid));
        }
        self.check_not_the_asker(draft.verdict, draft.by, &key.kid)?;
        decision::draft(draft, self.case(), approval.question(), &key, self.now)
    }

    fn approval_to_decide(&self) -> Result<&Approval> {
        self.awaited_approval().ok_or_else(|| {
            Error::not_allowed(match (self.check_approved(), &self.approval) {
                (Err(why), _) => format!("nothing awaits approval: {why}"),
                (_, Some(Approval { by: Some(by), .. })) => {
                    format!("nothing awaits approval: {by} has given it")
                }
                _ => "nothing awaits approval".to_owned(),
            })
        })
    }

    fn or_oversight<'a>(&'a self, keys: &'a KeySet) -> &'a KeySet {
        if keys.is_empty() {
            &self.trust.oversight
        } else {
            keys
        }
    }

    /// A signer chooses the name that it signs under, so its key's name is compared too.
    fn check_not_the_asker(&self, verdict: Verdict, by: &str, kid: &str) -> Result<()> {
        let asked_by = self.approval.as_ref().and_then(|it| it.asked_by.as_ref());
        let askers = [
            asked_by,
            self.terms.actor.as_ref(),
            Some(&self.terms.delegator),
        ];
        let plain = |name: &str| name.trim().to_lowercase();
        let signs = |asker: &&String| [by, kid].map(plain).contains(&plain(asker));
        match askers.into_iter().flatten().find(signs) {
            Some(asker) if verdict == Verdict::Approve => Err(Error::not_allowed(format!(
                "{asker} asked for this, and so cannot approve it"
            ))),
            _ => Ok(()),
        }
    }
}

impl Approval {
    fn question(&self) -> decision::Question {
        decision::Question {
            number: self.number,
            request: self.request,
            amount: self.amount,
        }
    }

    fn not_its_key(&self, kid: &str) -> Error {
        Error::refused(format!(
            "the key {:?} does not approve for the budget {:?}",
            limits::excerpt(kid),
            self.budgets.join("\", \"")
        ))
    }
}

impl Transition {
    /// Keeps new work from being sent until each of `approvers` has signed for `request`.
    pub fn await_approval(&mut self, approvers: &[Approvers], request: &str) -> Result<()> {
        self.check_wanted("ask for its approval")?;
        self.ask(self.gate.terms.amount, approvers, request)
    }

    /// Whether `total` is above the hold, or else the same. Any other raise is refused.
    pub fn check_raise(&self, total: u64) -> Result<bool> {
        let gate = &self.gate;
        self.check_wanted("raise its hold")?;
        if total < gate.terms.amount {
            return Err(Error::invalid(format!(
                "{} is less than the hold of {}, and a hold is never lowered: what is not spent is released when it closes",
                gate.describe(total),
                gate.describe(gate.terms.amount)
            )));
        }
        if total > gate.terms.amount && gate.approval.is_some() && gate.task.phase == Phase::Unsent
        {
            return Err(Error::not_allowed(
                "the work has to be approved and sent before its hold can be raised",
            ));
        }
        Ok(total > gate.terms.amount)
    }

    /// Raises the hold to `total`, or asks `approvers` to. That replaces any raise that is awaited.
    pub fn raise(&mut self, total: u64, approvers: &[Approvers], request: &str) -> Result<()> {
        if !self.check_raise(limits::integer("the hold", total)?)? {
            return Ok(());
        }
        if approvers.is_empty() {
            self.lapse_awaited();
            // This raise needs no approval, so an earlier one's denial must not be reported as its
            // own.
            self.gate.approval.take_if(|it| it.state != State::Approved);
            self.raise_to(total);
            return Ok(());
        }
        match self.gate.awaited_approval() {
            Some(awaited) if awaited.amount == total => Ok(()),
            _ => self.ask(total, approvers, request),
        }
    }

    fn ask(&mut self, amount: u64, approvers: &[Approvers], request: &str) -> Result<()> {
        let gate = &self.gate;
        if let Some((budget, _)) = approvers
            .iter()
            .find(|(_, keys)| gate.or_oversight(keys).is_empty())
        {
            return Err(Error::invalid(format!(
                "{} has to be approved for the budget {budget:?}, and nobody could: give the budget \
                 its approvers, or the gate an oversight key. Nothing more was held or sent.",
                gate.describe(amount)
            )));
        }
        let budgets: Vec<_> = approvers.iter().map(|(budget, _)| budget.clone()).collect();
        let approval = Approval {
            number: gate.trail.len().saturating_add(1) as u64,
            amount,
            is_raise: amount > gate.terms.amount,
            request: blob::digest(request),
            budgets: budgets.clone(),
            asked_by: self.by.clone().or(gate.terms.actor.clone()),
            asked_at: gate.now,
            state: State::Awaited,
            by: None,
            decided_at: 0,
        };
        let (number, stated) = (approval.number, self.stated());
        self.gate.approval = Some(approval);
        self.record(Event::ApprovalRequested {
            number,
            amount,
            budgets,
            stated,
        });
        Ok(())
    }

    fn raise_to(&mut self, amount: u64) {
        let gate = &mut self.gate;
        let was = std::mem::replace(&mut gate.terms.amount, amount);
        gate.books.raised += amount - was;
        self.book(Entry::Raise, Balance::holding(amount - was), None);
        let stated = self.stated();
        self.record(Event::Raised {
            was,
            amount,
            stated,
        });
    }

    /// Takes an approval or a denial. One signature counts for every budget whose key made it.
    pub fn decide(&mut self, jws: &Jws, approvers: &[Approvers]) -> Result<()> {
        let gate = &self.gate;
        let mut approval = gate.approval_to_decide()?.clone();
        let (mut signed, mut refusal) = (None, None);
        for (budget, keys) in approvers {
            let keys = gate.or_oversight(keys);
            if keys.find(&jws.kid).is_some() && approval.budgets.contains(budget) {
                match Decision::verify(jws, keys, gate.case(), approval.question()) {
                    Ok(decision) => {
                        approval.budgets.retain(|it| it != budget);
                        signed = Some(decision);
                    }
                    // Another budget may have another key of this name.
                    Err(error) => refusal = Some(error),
                }
            }
        }
        let decision = signed.ok_or_else(|| refusal.unwrap_or(approval.not_its_key(&jws.kid)))?;
        let (verdict, by) = (decision.verdict(), decision.by().to_owned());
        gate.check_not_the_asker(verdict, &by, &jws.kid)?;

        (approval.by, approval.decided_at) = (Some(by.clone()), gate.now);
        approval.state = match verdict {
            Verdict::Deny => State::Denied,
            Verdict::Approve if approval.budgets.is_empty() => State::Approved,
            Verdict::Approve => State::Awaited,
        };
        self.on_behalf_of(Some(&by), decision.reason())?;
        let (entry, event) = match verdict {
            Verdict::Approve => (Entry::Approval, Event::Approved(decision.into_record())),
            Verdict::Deny => (Entry::Denial, Event::Denied(decision.into_record())),
        };
        self.book_act(entry);
        self.record(event);
        let (state, is_raise, amount) = (approval.state, approval.is_raise, approval.amount);
        self.gate.approval = Some(approval);
        match (state, is_raise) {
            (State::Approved, true) => self.raise_to(amount),
            (State::Denied, false) => self.close_unsent(format!("denied by {by}")),
            _ => {}
        }
        Ok(())
    }

    /// Ends a request whose day has run out, or whose work is closed or being undone.
    pub(super) fn settle_approval(&mut self) {
        let gate = &self.gate;
        if gate.settlement.is_some() || gate.undo.is_some() {
            return self.lapse_awaited();
        }
        if gate.approval_lapses_at().is_some_and(|at| at <= gate.now) {
            let why = match gate.awaits_approval() {
                true => "nobody approved it within a day",
                false => "it was approved, and not sent within a day",
            };
            self.lapse();
            if self.gate.approval.as_ref().is_some_and(|it| !it.is_raise) {
                self.close_unsent(why.to_owned());
            }
        }
    }

    fn lapse_awaited(&mut self) {
        if self.gate.awaits_approval() {
            self.lapse();
        }
    }

    fn lapse(&mut self) {
        if let Some(approval) = &mut self.gate.approval {
            approval.state = State::Lapsed;
            let number = approval.number;
            self.record(Event::ApprovalLapsed { number });
        }
    }

    fn close_unsent(&mut self, why: String) {
        self.set_error(&Source::Approval, &why);
        self.close(self.gate.release_all(Reason::NeverStarted));
    }
}
