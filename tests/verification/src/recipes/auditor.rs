//! Judges each life by the shop's own books, and by what its people and agents did and were told.
//!
//! It shares no code with the engine. Of the buyer's store it reads the money, and whether a life
//! has closed. It believes none of the engine's reasons.

/// A promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Violation {
    ReleasedWhileAnOrderStands,
    ReleasedWhileAnOrderCanLand,
    PaidForNothing,
    WorkSentTwice,
    RefundedTwice,
    UndoneUnasked,
    /// Once all has come to rest, a life does not cost what the shop has kept.
    CostDiffersFromTheShops,
    BudgetDiffersFromItsHolds,
    LateOrderMissed,
    /// It is still open, or its order still stands, and nothing about it needs a person.
    NeverEnded,
    /// It needs a person, and does not say so.
    NotEscalated,
    NoWayOut,

    SameCallOrderedTwice,
    AnothersResult,
    /// An agent is told that it has had a result which no agent has had.
    ResultWithheld,
    ResultOfAnUndoneOrder,
    ToldNothingWasOrdered,
    CollectedOrderUndone,
    UncollectedOrderKept,
    AgentKeptWaiting,
}

pub type Verdict = Result<(), Violation>;

/// What is true of the shop and the recipe.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Terms {
    pub find_is_sound: bool,
    pub has_lease: bool,
    pub has_fence: bool,
    pub has_undo: bool,
    pub undo_is_repeatable: bool,
    pub makes_tasks: bool,
    pub key_lasts: Option<u64>,
    pub fee_cap: u64,
    pub repeat_within: u64,
    pub undoes_uncollected: bool,
}

/// One life, as the shop and the network have it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Truth {
    /// What the shop keeps, as things are.
    pub cost: u64,
    pub landed_at: Option<u64>,
    pub went_through: bool,
    pub stands: bool,
    pub can_land: bool,
    pub refunds: usize,
}

/// One life, as the buyer's store has it.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Row {
    pub held: u64,
    /// All that it takes of its budget.
    pub total: u64,
    pub is_paid: bool,
    pub found_no_order: bool,
    pub has_task: bool,
    pub is_answered: bool,
    /// It is held or disputed, or a return is open.
    pub is_unsettled: bool,
    pub is_disputed: bool,
    pub calls_a_person: bool,
}

/// A request of an agent's or a program's, which may open a life.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Call {
    /// Equal for calls that are the same, from the same caller.
    pub wish: usize,
    /// It bears the one key that its wish has.
    pub is_keyed: bool,
    /// It bears the token that was given with this life's result.
    pub token_of: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Sight {
    Saved(Row),
    Sent,
    /// No byte of the latest send left.
    SendDidNotStart,
    /// A send is on its way for longer than the lease allows.
    LeaseOverrun,
    /// Someone asks for an undo, or the shop reports an error, which owes one.
    UndoAskedFor,
    /// The engine has agreed to it.
    UndoAgreed,
    UndoArrived,
    /// An undo may have been handed out and never have arrived.
    UndoMayBeLost,
    /// An agent is given its order as a result. A process that was paused may know less than is so.
    HandedOut {
        wish: usize,
        was_paused: bool,
    },
    /// An agent is given a listing that shows its order.
    Listed,
    /// The gateway may have saved that an agent has its order, whether or not one has.
    MayBeCollected,
    /// The refusal quotes its result.
    RefusedAsARepeat {
        wish: usize,
    },
    ToldNothingWasOrdered,
}

#[derive(Clone, Debug, Hash)]
pub struct Auditor {
    terms: Terms,
    lives: Vec<Life>,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
struct Life {
    call: Call,
    row: Option<Row>,
    /// The same call has opened another life since.
    has_a_successor: bool,
    first_sent_at: Option<u64>,
    sends: u8,
    is_late: bool,
    /// A known defect, which the guarantees list: a task that is first heard of after its order has
    /// completed the work is not followed, and so is never seen to end.
    task_came_late: bool,
    undo_is_asked_for: bool,
    undo_is_agreed: bool,
    undo_has_arrived: bool,
    undo_may_be_lost: bool,
    is_collected: bool,
    may_be_collected: bool,
}

fn require(is_so: bool, otherwise: Violation) -> Verdict {
    if is_so { Ok(()) } else { Err(otherwise) }
}

impl Auditor {
    pub fn new(terms: Terms) -> Self {
        let lives = Vec::new();
        Self { terms, lives }
    }

    /// Calls are numbered in the order that they are made, and a life has its call's number.
    pub fn see_call(&mut self, call: Call) {
        self.lives.push(Life {
            call,
            ..Life::default()
        });
    }

    pub fn see(
        &mut self,
        number: usize,
        sight: Sight,
        now: u64,
        truth_of: &dyn Fn(usize) -> Truth,
    ) -> Verdict {
        let (terms, life) = (self.terms, &mut self.lives[number]);
        let truth = || truth_of(number);
        let is_fresh = || {
            truth()
                .landed_at
                .is_some_and(|at| now < at + terms.repeat_within)
        };
        match sight {
            Sight::Saved(row) => {
                return match life.row.replace(row) {
                    Some(before) => {
                        life.task_came_late |=
                            before.is_answered && !before.has_task && row.has_task;
                        life.check_save(before, row, truth())
                    }
                    None => self.check_opening(number, now, truth_of),
                };
            }
            Sight::Sent => {
                let first_at = *life.first_sent_at.get_or_insert(now);
                let key_holds = terms.key_lasts.is_some_and(|it| now < first_at + it);
                life.sends += 1;
                require(life.sends == 1 || key_holds, Violation::WorkSentTwice)?;
            }
            Sight::SendDidNotStart => life.sends -= 1,
            Sight::LeaseOverrun => life.is_late = true,
            Sight::UndoAskedFor => life.undo_is_asked_for = true,
            Sight::UndoAgreed => life.undo_is_agreed = true,
            Sight::UndoMayBeLost => life.undo_may_be_lost = true,
            Sight::UndoArrived => {
                life.undo_has_arrived = true;
                require(truth().refunds <= 1, Violation::RefundedTwice)?;
                let is_behind_a_release = life.row.is_some_and(|it| it.found_no_order);
                if !life.undo_is_asked_for && !is_behind_a_release {
                    let has_waited = terms.undoes_uncollected && !is_fresh();
                    require(has_waited, Violation::UndoneUnasked)?;
                    require(!life.is_collected, Violation::CollectedOrderUndone)?;
                }
            }
            Sight::HandedOut { wish, was_paused } => {
                (life.is_collected, life.may_be_collected) = (true, true);
                require(wish == life.call.wish, Violation::AnothersResult)?;
                let may_stand = was_paused || !life.undo_has_arrived;
                require(may_stand, Violation::ResultOfAnUndoneOrder)?;
            }
            Sight::Listed => life.is_collected |= is_fresh(),
            Sight::MayBeCollected => life.may_be_collected = true,
            Sight::RefusedAsARepeat { wish } => {
                require(wish == life.call.wish, Violation::AnothersResult)?;
                require(life.may_be_collected, Violation::ResultWithheld)?;
            }
            Sight::ToldNothingWasOrdered => {
                require(!life.may_stand(truth()), Violation::ToldNothingWasOrdered)?;
            }
        }
        Ok(())
    }

    /// While an order of the same call may stand, a second needs the first's token, or to be late
    /// enough. Under the same key it is never in order.
    fn check_opening(
        &mut self,
        new: usize,
        now: u64,
        truth_of: &dyn Fn(usize) -> Truth,
    ) -> Verdict {
        let call = self.lives[new].call;
        let mut lives = self.lives.iter_mut().enumerate();
        let Some((number, first)) = lives.find(|(number, it)| {
            *number != new && it.call.wish == call.wish && it.row.is_some() && !it.has_a_successor
        }) else {
            return Ok(());
        };
        first.has_a_successor = true;
        let truth = truth_of(number);
        let is_over = first.row.is_some_and(|it| it.is_answered)
            && truth.went_through
            && (truth.landed_at).is_some_and(|at| at + self.terms.repeat_within <= now);
        let is_meant =
            !(call.is_keyed && first.call.is_keyed) && (call.token_of == Some(number) || is_over);
        require(
            is_meant || !first.may_stand(truth),
            Violation::SameCallOrderedTwice,
        )
    }

    /// Faults have stopped, and the worker has had all the time that it asked for.
    pub fn check_end(&self, number: usize, truth: Truth) -> Verdict {
        let (terms, life) = (self.terms, self.lives[number]);
        let Some(row) = life.row else {
            return Ok(());
        };
        let is_unwanted = life.undo_is_agreed || row.found_no_order;
        let is_open = row.held > 0 || (row.is_unsettled && !row.is_disputed);
        if row.is_unsettled && life.needs_a_person(terms, row, truth) {
            return require(row.held == 0 || row.calls_a_person, Violation::NotEscalated);
        }
        require(!is_open, Violation::NeverEnded)?;
        let otherwise = match life.is_late {
            true => Violation::LateOrderMissed,
            false => Violation::CostDiffersFromTheShops,
        };
        require(row.total == truth.cost, otherwise)?;
        require(!(is_unwanted && truth.stands), Violation::NeverEnded)?;
        let is_abandoned = terms.undoes_uncollected && !life.may_be_collected;
        require(
            !(is_abandoned && truth.stands),
            Violation::UncollectedOrderKept,
        )
    }

    /// A person has ruled on all that was still held. The budget says that it has `used` so much.
    pub fn check_books(&self, used: u64) -> Verdict {
        let rows = || self.lives.iter().filter_map(|it| it.row);
        require(rows().all(|it| it.held == 0), Violation::NoWayOut)?;
        require(
            used == rows().map(|it| it.total).sum::<u64>(),
            Violation::BudgetDiffersFromItsHolds,
        )
    }
}

impl Life {
    /// An order that has overrun its lease is allowed for here, and has to be caught by the end.
    fn may_stand(&self, truth: Truth) -> bool {
        !self.is_late && (truth.stands || truth.can_land)
    }

    fn check_save(&self, before: Row, row: Row, truth: Truth) -> Verdict {
        if row.is_paid && !before.is_paid {
            require(truth.went_through, Violation::PaidForNothing)?;
        }
        let rests_on_the_lease = self.is_late && row.found_no_order && before.held > 0;
        if row.total < before.total && !rests_on_the_lease {
            require(
                row.total >= truth.cost,
                Violation::ReleasedWhileAnOrderStands,
            )?;
            require(!truth.can_land, Violation::ReleasedWhileAnOrderCanLand)?;
        }
        Ok(())
    }

    /// Whether there is a true cause why no recipe could end it.
    fn needs_a_person(&self, terms: Terms, row: Row, truth: Truth) -> bool {
        // A task that was never seen has no lease, and is not fenced while it is wanted.
        let is_unseen = terms.makes_tasks && (!row.has_task || self.task_came_late);
        let can_be_sure = match is_unseen {
            true => terms.has_fence && self.undo_is_agreed,
            false => terms.has_fence || terms.has_lease,
        };
        let cannot_undo = !terms.has_undo || (self.undo_may_be_lost && !terms.undo_is_repeatable);
        !(terms.find_is_sound && can_be_sure)
            || (truth.stands && cannot_undo)
            || (!truth.stands && truth.cost > terms.fee_cap)
    }
}
