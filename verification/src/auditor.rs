//! Judges one delegation by what was seen to happen, and by the downstream system's own books.
//!
//! It uses nothing of `holdback`, and believes none of its reasons: a hold that moves must have
//! grounds among the things that the auditor saw for itself.

/// A promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Violation {
    MoneyNotConserved,
    MoneyMovedTwice,
    MovedWithoutGrounds,
    ReleasedWhileAnEffectStands,
    ReleasedWhileAnEffectCanLand,
    EffectBehindTheFence,
    CancelOfAnEndedTask,
    ReceiptChanged,
    PaidWorkUndone,
    /// Faults had stopped, and the undo neither closed nor was escalated.
    UndoNeverEnded,
    /// Faults had stopped, nothing stood in the undo's way, and a person was called all the same.
    EscalatedWithoutCause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Money {
    pub held: u64,
    pub spent: u64,
    pub written_off: u64,
    pub released: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Sight<'a> {
    /// What the buyer's books say after a save, and what that save added to the budget.
    Saved {
        books: Money,
        budget: [i64; 3],
    },
    WorkSent,
    SendTurnedAway,
    Revoked,
    ToldCompleted,
    Accepted {
        amount: u64,
    },
    /// The buyer was given the supplier's own signed word that nothing stands.
    ToldUndone {
        fee: u64,
        honestly: bool,
    },
    SupplierDistrusted,
    Ruled {
        spent: u64,
        written_off: u64,
    },
    CancelHandedOut {
        task_reads_ended: bool,
    },
    FenceRaised,
    EffectBegun,
    /// The supplier's current receipt, as a request to compensate would be answered.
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
    budget: [i64; 3],
    closed: Option<(Money, Grounds)>,
    /// Each `(spent, written_off)` that there are grounds for.
    grounds: Vec<(u64, u64, Grounds)>,
    sends: u8,
    revoked: bool,
    distrusted: bool,
    lied_to: bool,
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
            ..Self::default()
        }
    }

    pub fn see(&mut self, sight: Sight) -> Result<(), Violation> {
        match sight {
            Sight::Saved { books, budget } => return self.check_books(books, budget),
            Sight::WorkSent => self.sends = (self.sends + 1).min(2),
            Sight::SendTurnedAway if self.sends == 1 => self.allow(0, 0, Grounds::NothingStands),
            Sight::Revoked => self.revoked = true,
            Sight::ToldCompleted => self.allow(self.amount, 0, Grounds::WorkDone),
            Sight::Accepted { amount } => self.allow(amount, 0, Grounds::WorkDone),
            Sight::ToldUndone { fee, .. } if fee > self.fee_cap => self.may_escalate = true,
            Sight::ToldUndone { fee, honestly } if !self.distrusted => match honestly {
                true => self.allow(fee, 0, Grounds::NothingStands),
                false => {
                    self.lied_to = true;
                    self.allow(fee, 0, Grounds::SomeonesWord);
                }
            },
            Sight::SendTurnedAway | Sight::ToldUndone { .. } => {}
            Sight::SupplierDistrusted => {
                (self.distrusted, self.revoked, self.may_escalate) = (true, true, true);
                self.grounds.clear();
            }
            Sight::Ruled { spent, written_off } => {
                self.allow(spent, written_off, Grounds::SomeonesWord);
            }
            Sight::CancelHandedOut { task_reads_ended } => {
                return require(!task_reads_ended, Violation::CancelOfAnEndedTask);
            }
            Sight::FenceRaised => self.fenced = true,
            Sight::EffectBegun => return require(!self.fenced, Violation::EffectBehindTheFence),
            Sight::ReceiptOffered(jws) => {
                let first = self.receipt.0.get_or_insert_with(|| jws.into());
                return require(**first == *jws, Violation::ReceiptChanged);
            }
            Sight::FactsChanged => self.receipt.0 = None,
            Sight::CauseForEscalation => self.may_escalate = true,
        }
        Ok(())
    }

    /// Holds after every move, so an effect that lands long after the close is caught too.
    pub fn check(&self, truth: Truth) -> Result<(), Violation> {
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

    /// Judges where an undo came to rest, once faults had stopped.
    pub fn check_end(&self, escalated: bool) -> Result<(), Violation> {
        match self.closed {
            Some(_) => Ok(()),
            // Only an honest supplier is promised to bring an undo to an end.
            None if self.lied_to => Ok(()),
            None if escalated => require(self.may_escalate, Violation::EscalatedWithoutCause),
            None => Err(Violation::UndoNeverEnded),
        }
    }

    fn allow(&mut self, spent: u64, written_off: u64, grounds: Grounds) {
        let entry = (spent, written_off, grounds);
        if self.closed.is_none() && !self.grounds.contains(&entry) {
            self.grounds.push(entry);
            // Someone's word first: where it fits, the world need not agree.
            self.grounds
                .sort_by_key(|it| (std::cmp::Reverse(it.2 as u8), it.0, it.1));
        }
    }

    fn check_books(&mut self, books: Money, delta: [i64; 3]) -> Result<(), Violation> {
        for (total, change) in self.budget.iter_mut().zip(delta) {
            *total += change;
        }
        let counted = [books.held, books.spent, books.written_off];
        let adds_up = counted.iter().sum::<u64>() + books.released == self.amount;
        let agrees = counted.map(u64::cast_signed) == self.budget;
        let is_whole = books.held == 0 || books.held == self.amount;
        require(adds_up && agrees && is_whole, Violation::MoneyNotConserved)?;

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
        if self.sends == 0 && books.released == self.amount {
            return Some(Grounds::NothingStands);
        }
        let fits = |&&(spent, written_off, grounds): &&(u64, u64, Grounds)| {
            (spent, written_off) == (books.spent, books.written_off)
                && !(grounds == Grounds::WorkDone && self.revoked)
        };
        self.grounds.iter().find(fits).map(|it| it.2)
    }
}

fn require(holds: bool, otherwise: Violation) -> Result<(), Violation> {
    holds.then_some(()).ok_or(otherwise)
}
