//! Judges one delegation by what was seen to happen, and by the downstream system's own books.
//!
//! It uses nothing of `holdback`, and believes none of its reasons: a hold that moves must have
//! grounds among the things that the auditor saw for itself.

/// A promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Violation {
    MoneyNotConserved,
    BudgetOverrun,
    MoneyMovedTwice,
    MovedWithoutGrounds,
    ReleasedWhileAnEffectStands,
    ReleasedWhileAnEffectCanLand,
    RuledWhileASendIsInFlight,
    CompletionNotDisputed,
    WorkSentTwice,
    UndoSentAsWorkAgain,
    EffectBehindTheFence,
    CancelOfAnEndedTask,
    ReceiptChanged,
    PaidWorkUndone,
    UndoPutOff,
    /// Faults had stopped, and the undo neither closed nor was escalated.
    UndoNeverEnded,
    /// Faults had stopped, nothing stood in the undo's way, and a person was called all the same.
    EscalatedWithoutCause,
    NoWayOut,
}

pub type Verdict = Result<(), Violation>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Money {
    pub held: u64,
    pub spent: u64,
    pub written_off: u64,
    pub released: u64,
}

/// What is held, spent and written off, or a change to each.
pub type Totals = [i64; 3];

#[derive(Clone, Copy, Debug)]
pub enum Sight<'a> {
    /// What the delegation's row says after a commit, and what its journal entries add up to.
    Saved {
        books: Money,
        journal: Totals,
    },
    /// The supplier has no ledger: it would not know a repeated send, and signs nothing.
    OpenedWithoutTheExtension,
    WorkSent,
    /// The buyer was told, truly, that one of its sends did not start.
    SendDidNotStart,
    Revoked,
    ReturnAskedFor,
    /// A return has been saved. From here on the books are the return's, which holds what was paid.
    ReturnOpened,
    /// An undo is owed: a revoke has just been saved, or faults have stopped.
    UndoOwed {
        is_begun_or_due: bool,
    },
    ToldCompleted,
    /// The buyer has saved the first news that the task completed, after a ruling that it was undone.
    CompletedAfterRuling {
        is_disputed: bool,
    },
    Accepted {
        amount: u64,
    },
    /// The buyer was given the supplier's own signed word that nothing stands.
    ToldUndone {
        fee: u64,
        honestly: bool,
    },
    SupplierDistrusted,
    /// Oversight is presenting a ruling with these figures, or with none has done so.
    Ruling(Option<(u64, u64)>),
    RuledUndoneOrKept {
        send_is_in_flight: bool,
    },
    CancelHandedOut {
        task_reads_ended: bool,
    },
    CompensateHandedOut,
    /// The supplier took a request to compensate for an order. Unless the buyer is sure to have saved
    /// that, it may not know.
    ToldUndoRanAsWork {
        is_saved: bool,
    },
    ShownCard {
        has_extension: bool,
    },
    /// A supplier that had lost its extension ran the work.
    LedgerBypassed,
    FenceRaised,
    EffectBegun,
    /// The supplier answers with this receipt.
    ReceiptOffered(&'a str),
    /// A commit was reported, an effect was repaired, or the store was purged or restored.
    FactsChanged,
    /// Something happened that only a person can sort out.
    CauseForEscalation,
}

/// The downstream system's own books, for one delegation.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub stands: bool,
    pub can_land: bool,
    /// An order that the executor was told had been placed is no longer there.
    pub confirmed_order_voided: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Grounds {
    NothingStands,
    WorkDone,
    /// A ruling or a signed lie, which the world need not bear out.
    SomeonesWord,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Auditor {
    amount: u64,
    fee_cap: u64,
    closed: Option<(Money, Grounds)>,
    /// Each amount that there are grounds to spend, releasing the rest.
    grounds: Vec<(u64, Grounds)>,
    /// What the ruling that is being presented spends and writes off.
    ruling: Option<(u64, u64)>,
    /// The sends that may have started, for all that the buyer was told.
    sends: u8,
    revoked: bool,
    may_return: bool,
    is_returned: bool,
    distrusted: bool,
    /// The supplier lied, or works without a ledger, so only a ruling may end an undo.
    is_unreliable: bool,
    has_ledger: bool,
    lacks_extension: bool,
    was_seen_rolled_back: bool,
    fenced: bool,
    receipt: Offered,
    may_escalate: bool,
}

/// Receipts carry times, so for merging states only the presence of one counts.
#[derive(Clone, Debug, Default)]
struct Offered(Option<std::sync::Arc<str>>);

impl std::hash::Hash for Offered {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.is_some().hash(hasher);
    }
}

impl Auditor {
    pub fn new(amount: u64, fee_cap: u64) -> Self {
        Self {
            amount,
            fee_cap,
            has_ledger: true,
            ..Self::default()
        }
    }

    pub fn see(&mut self, sight: Sight) -> Verdict {
        use Violation::*;
        match sight {
            Sight::Saved { books, journal } => self.check_books(books, journal)?,
            Sight::OpenedWithoutTheExtension => {
                (self.has_ledger, self.is_unreliable) = (false, true)
            }
            Sight::WorkSent => {
                require(self.has_ledger || self.sends == 0, WorkSentTwice)?;
                self.sends = self.sends.saturating_add(1);
            }
            Sight::SendDidNotStart => self.sends -= 1,
            Sight::Revoked => self.revoked = true,
            Sight::ReturnAskedFor => self.may_return = true,
            Sight::ReturnOpened => {
                let paid = self.closed.take().filter(|_| self.may_return);
                self.amount = paid.ok_or(MoneyMovedTwice)?.0.spent;
                (self.revoked, self.is_returned) = (true, true);
            }
            Sight::UndoOwed { is_begun_or_due } => {
                require(is_begun_or_due || !self.expects_a_close(), UndoPutOff)?;
            }
            Sight::ToldCompleted => self.allow(self.amount, Grounds::WorkDone),
            Sight::CompletedAfterRuling { is_disputed } => {
                require(is_disputed, CompletionNotDisputed)?;
            }
            Sight::Accepted { amount } => self.allow(amount, Grounds::WorkDone),
            Sight::ToldUndone { fee, .. } if fee > self.fee_cap => self.may_escalate = true,
            Sight::ToldUndone { .. } if self.distrusted => {}
            Sight::ToldUndone { fee, honestly } if honestly => {
                self.allow(fee, Grounds::NothingStands);
            }
            Sight::ToldUndone { fee, .. } => {
                self.is_unreliable = true;
                self.allow(fee, Grounds::SomeonesWord);
            }
            Sight::SupplierDistrusted => {
                (self.distrusted, self.revoked, self.may_escalate) = (true, true, true);
                self.grounds.clear();
            }
            Sight::Ruling(figures) => self.ruling = figures,
            Sight::RuledUndoneOrKept { send_is_in_flight } => {
                require(!send_is_in_flight, RuledWhileASendIsInFlight)?;
            }
            Sight::CancelHandedOut { task_reads_ended } => {
                require(!task_reads_ended, CancelOfAnEndedTask)?;
            }
            Sight::CompensateHandedOut => require(!self.lacks_extension, UndoSentAsWorkAgain)?,
            Sight::ToldUndoRanAsWork { is_saved } => {
                // After a first time, the card is no longer believed, and a person has to look.
                self.may_escalate |= std::mem::replace(&mut self.was_seen_rolled_back, true);
                self.lacks_extension |= is_saved;
            }
            Sight::ShownCard { has_extension } => {
                self.lacks_extension &= !has_extension;
                self.was_seen_rolled_back |= !has_extension;
            }
            Sight::LedgerBypassed => self.is_unreliable = true,
            Sight::FenceRaised => self.fenced = true,
            Sight::EffectBegun => require(!self.fenced, EffectBehindTheFence)?,
            Sight::ReceiptOffered(jws) => {
                let first = self.receipt.0.get_or_insert_with(|| jws.into());
                require(**first == *jws, ReceiptChanged)?;
            }
            Sight::FactsChanged => self.receipt.0 = None,
            Sight::CauseForEscalation => self.may_escalate = true,
        }
        Ok(())
    }

    /// Holds after every move, so an effect that lands long after the close is caught too.
    pub fn check(&self, truth: Truth) -> Verdict {
        match self.closed {
            Some((_, Grounds::NothingStands)) => {
                require(!truth.stands, Violation::ReleasedWhileAnEffectStands)?;
                require(!truth.can_land, Violation::ReleasedWhileAnEffectCanLand)
            }
            Some((_, Grounds::WorkDone)) => {
                require(!truth.confirmed_order_voided, Violation::PaidWorkUndone)
            }
            Some((_, Grounds::SomeonesWord)) | None => Ok(()),
        }
    }

    /// Whether an undo may come to rest here, once faults have stopped.
    pub fn check_end(&self, escalated: bool) -> Verdict {
        match self.closed {
            Some(_) => Ok(()),
            None if self.is_unreliable => Ok(()),
            None if escalated => require(self.may_escalate, Violation::EscalatedWithoutCause),
            None => Err(Violation::UndoNeverEnded),
        }
    }

    /// Judges what an operator was left with, who did all that the oversight key allows.
    pub fn check_way_out(&self) -> Verdict {
        require(self.closed.is_some(), Violation::NoWayOut)
    }

    fn expects_a_close(&self) -> bool {
        let is_in_doubt = self.is_unreliable || self.was_seen_rolled_back || self.may_escalate;
        self.closed.is_none() && !is_in_doubt
    }

    fn allow(&mut self, spent: u64, grounds: Grounds) {
        let entry = (spent, grounds);
        if self.closed.is_none() && !self.grounds.contains(&entry) {
            self.grounds.push(entry);
            // Someone's word first: where it fits, the world need not agree.
            self.grounds
                .sort_by_key(|it| (std::cmp::Reverse(it.1 as u8), it.0));
        }
    }

    fn check_books(&mut self, books: Money, journal: Totals) -> Verdict {
        let adds_up = books.held + books.spent + books.written_off + books.released == self.amount;
        let is_whole = books.held == 0 || books.held == self.amount;
        // What a return holds stays spent until it closes.
        let [held, spent, written_off] = books.totals();
        let agrees = match self.is_returned {
            true => journal == [0, held + spent, written_off],
            false => journal == [held, spent, written_off],
        };
        require(adds_up && is_whole && agrees, Violation::MoneyNotConserved)?;

        match self.closed {
            Some((closed, _)) => require(closed == books, Violation::MoneyMovedTwice),
            None if books.held > 0 => Ok(()),
            None => {
                let grounds = self.grounds_for(books);
                self.closed = Some((books, grounds.ok_or(Violation::MovedWithoutGrounds)?));
                self.grounds.clear();
                Ok(())
            }
        }
    }

    fn grounds_for(&self, books: Money) -> Option<Grounds> {
        let figures = (books.spent, books.written_off);
        if self.ruling == Some(figures) {
            return Some(Grounds::SomeonesWord);
        }
        if self.sends == 0 && books.released == self.amount {
            return Some(Grounds::NothingStands);
        }
        let fits = |&&(spent, grounds): &&(u64, Grounds)| {
            (spent, 0) == figures && !(grounds == Grounds::WorkDone && self.revoked)
        };
        self.grounds.iter().find(fits).map(|it| it.1)
    }
}

impl Money {
    pub fn totals(&self) -> Totals {
        [self.held, self.spent, self.written_off].map(u64::cast_signed)
    }
}

pub fn sum(parts: impl IntoIterator<Item = Totals>) -> Totals {
    let add = |sum: Totals, part: Totals| std::array::from_fn(|at| sum[at] + part[at]);
    parts.into_iter().fold(Totals::default(), add)
}

/// A budget's totals are the sum of its delegations', and of its journal, and are within its limit.
pub fn check_budget(limit: i64, totals: Totals, delegations: Totals, journal: Totals) -> Verdict {
    let agrees = totals == delegations && totals == journal;
    require(agrees, Violation::MoneyNotConserved)?;
    require(
        totals.iter().sum::<i64>() <= limit,
        Violation::BudgetOverrun,
    )
}

fn require(holds: bool, otherwise: Violation) -> Verdict {
    holds.then_some(()).ok_or(otherwise)
}
