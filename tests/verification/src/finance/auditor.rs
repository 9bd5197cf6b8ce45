//! Judges a company's books by what each commit wrote, by what people meant, and by what the
//! provider kept.
//!
//! It uses none of the engine's code. It keeps the budgets' terms, the calendar and every sum for
//! itself, and believes no entry's own account of why money moved.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

/// The start of 2027 in UTC. A run stays within a year of it.
pub const NEW_YEAR: u64 = 1_798_761_600_000;

/// A promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    JournalRewritten,
    BudgetDiffersFromJournal,
    DelegationDiffersFromJournal,
    BookedToTheWrongAccounts,
    BudgetOverrun,
    AdmittedWhileFrozen,
    NotApproved,
    CreditWithoutEvidence,
    CostUnderstated,
    BudgetBlockedAClose,
    HoldLeaked,
    VerifyFindsFault,
}

pub type Verdict = Result<(), Violation>;
/// What is held, spent and written off, or a change to each.
type Totals = [i64; 3];
/// A budget, and one of its periods or, if that is empty, all time.
type Account = (String, String);

/// With an offset from UTC, in hours.
#[derive(Clone, Copy, Debug)]
pub enum Period {
    Day(i64),
    Month(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub limit: u64,
    pub parent: Option<&'static str>,
    pub period: Option<Period>,
    pub per_call: Option<u64>,
    pub approval_over: Option<u64>,
    pub is_the_providers: bool,
    pub is_frozen: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Create(Terms),
    /// The limit, and whether it is forced.
    Limit(u64, bool),
    Parent(&'static str),
    Period(Option<Period>),
    Freeze(bool),
}

/// What a person or an agent meant by a command.
#[derive(Debug)]
pub enum Intent {
    Change(&'static str, Change),
    Order {
        budgets: Vec<&'static str>,
        actor: &'static str,
    },
    Raise {
        order: String,
        total: u64,
    },
    /// Signed with an approver's key.
    Approve {
        order: String,
        by: &'static str,
    },
    Rule {
        order: String,
        is_undone: bool,
    },
    Correct {
        order: String,
        total: u64,
    },
}

pub struct Commit<'c> {
    /// Each key, and its new value unless it was deleted.
    pub written: Vec<(&'c str, Option<&'c str>)>,
    pub intent: Option<&'c Intent>,
    /// The true time at which its step was decided.
    pub decided_at: u64,
    /// The network has lost a request for a price, or its answer.
    pub has_lost_a_price: bool,
    /// What the provider has kept for each order.
    pub costs: BTreeMap<String, u64>,
}

/// The columns that matter of a budget, a period, a delegation or an entry.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    id: String,
    name: String,
    budget: Option<String>,
    period: Option<String>,
    delegation: Option<String>,
    event: String,
    tags: String,
    held: i64,
    spent: i64,
    charged: i64,
    written_off: i64,
    written_off_since: i64,
    at_risk: Option<u64>,
}

struct Order {
    actor: &'static str,
    accounts: BTreeSet<Account>,
    booked: Totals,
    opened_over_a_threshold: bool,
    is_approved: bool,
    /// The totals that it has been asked to rise to.
    raises: BTreeSet<i64>,
    /// A ruling or a correction has set its total, which the provider's books need not bear out.
    rests_on_a_word: bool,
    needs_a_person: bool,
}

#[derive(Default)]
pub struct Auditor {
    terms: BTreeMap<String, Terms>,
    orders: BTreeMap<String, Order>,
    entries: BTreeSet<String>,
    booked: BTreeMap<Account, Totals>,
    stored: BTreeMap<Account, Totals>,
    /// The events that it saw, and the rarer things that it noticed.
    pub noticed: BTreeSet<String>,
}

impl Auditor {
    pub fn see_commit(&mut self, commit: &Commit) -> Verdict {
        let mut delegations = Vec::new();
        let mut entries = Vec::new();
        for &(key, value) in &commit.written {
            let row = || serde_json::from_str::<Row>(value.unwrap_or("{}")).expect("it is a row");
            match key.split_once('/').map(|it| it.0) {
                Some("journal") => {
                    require(
                        self.entries.insert(key.to_owned()),
                        Violation::JournalRewritten,
                    )?;
                    entries.push(row());
                }
                Some("budgets") => self.store((row().name, String::new()), &row()),
                Some("periods") => {
                    self.store(row().budget.zip(row().period).unwrap_or_default(), &row())
                }
                Some("delegations") => delegations.push(row()),
                _ => {}
            }
        }
        if let Some(Intent::Change(name, change)) = commit.intent {
            self.change(name, *change)?;
        }
        for entry in &entries {
            self.noticed.insert(entry.event.clone());
        }
        for row in &delegations {
            let own = entries
                .iter()
                .filter(|it| it.delegation.as_ref() == Some(&row.id));
            self.see_delegation(row, &Vec::from_iter(own), commit)?;
        }
        let mut accounts = self.stored.keys().chain(self.booked.keys());
        let totals = |of: &BTreeMap<Account, Totals>, it| of.get(it).copied().unwrap_or_default();
        let agrees = accounts.all(|it| totals(&self.stored, it) == totals(&self.booked, it));
        require(agrees, Violation::BudgetDiffersFromJournal)
    }

    /// The provider has been sent this order.
    pub fn see_sent(&self, order: &str) -> Verdict {
        let order = &self.orders[order];
        require(
            order.is_approved || !order.opened_over_a_threshold,
            Violation::NotApproved,
        )
    }

    pub fn see_refusal(&self, code: &str, may_hold_more: bool) -> Verdict {
        let is_by_the_books =
            matches!(code, "budget_exceeded" if !may_hold_more) || code == "corrupt_state";
        require(!is_by_the_books, Violation::BudgetBlockedAClose)
    }

    /// Everything has been closed that an operator could close.
    pub fn see_the_end(&self) -> Verdict {
        require(
            self.stored.values().all(|[held, ..]| *held == 0),
            Violation::HoldLeaked,
        )
    }

    pub fn held(&self) -> Vec<String> {
        self.those(|order| order.booked[0] > 0)
    }

    pub fn paid(&self) -> Vec<String> {
        self.those(|order| order.booked[1] > 0)
    }

    pub fn needing_a_person(&self) -> Vec<String> {
        self.those(|order| order.needs_a_person)
    }

    fn those(&self, fits: fn(&Order) -> bool) -> Vec<String> {
        let orders = self.orders.iter().filter(|(_, order)| fits(order));
        orders.map(|(id, _)| id.clone()).collect()
    }

    pub fn orders(&self) -> usize {
        self.orders.len()
    }

    fn store(&mut self, account: Account, row: &Row) {
        self.stored.insert(account, row.totals());
    }

    fn change(&mut self, name: &str, change: Change) -> Verdict {
        if let Change::Create(terms) = change {
            self.terms.insert(name.to_owned(), terms);
        }
        let terms = self.terms.get_mut(name).expect("it was created");
        match change {
            Change::Create(_) => {}
            Change::Parent(parent) => terms.parent = Some(parent),
            Change::Period(period) => terms.period = period,
            Change::Freeze(is_frozen) => terms.is_frozen = is_frozen,
            Change::Limit(limit, is_forced) => {
                let was = std::mem::replace(&mut terms.limit, limit);
                let is_checked = limit < was && !is_forced && terms.period.is_none();
                let fits = self.used(&(name.to_owned(), String::new())) <= limit.cast_signed();
                return require(fits || !is_checked, Violation::BudgetOverrun);
            }
        }
        Ok(())
    }

    fn see_delegation(&mut self, row: &Row, entries: &[&Row], commit: &Commit) -> Verdict {
        let is_new = !self.orders.contains_key(&row.id);
        if let (true, Some(Intent::Order { budgets, actor })) = (is_new, commit.intent) {
            let accounts = self.accounts_for(budgets, commit.decided_at);
            let order = Order {
                actor,
                opened_over_a_threshold: self.needs_approval(&accounts, row.held),
                accounts,
                booked: [0; 3],
                is_approved: false,
                raises: BTreeSet::new(),
                rests_on_a_word: false,
                needs_a_person: false,
            };
            self.orders.insert(row.id.clone(), order);
        }
        let order = self.orders.get_mut(&row.id).expect("someone ordered it");
        let before = order.booked;
        order.needs_a_person = row.at_risk.is_some();
        for entry in entries {
            require(
                entry.accounts() == order.accounts,
                Violation::BookedToTheWrongAccounts,
            )?;
            add(&mut order.booked, entry.totals());
            for (name, period) in &order.accounts {
                for period in BTreeSet::from(["", period]) {
                    add(
                        self.booked
                            .entry((name.clone(), period.to_owned()))
                            .or_default(),
                        entry.totals(),
                    );
                }
            }
        }
        require(
            order.booked == row.totals(),
            Violation::DelegationDiffersFromJournal,
        )?;

        let approves = matches!(commit.intent, Some(Intent::Approve { order: id, by }) if *id == row.id && *by != order.actor);
        order.is_approved |= approves;
        if let Some(Intent::Raise { total, .. }) = commit.intent {
            order.raises.insert(total.cast_signed());
        }
        let (after, accounts) = (order.booked, order.accounts.clone());
        if after[0] > before[0] {
            let was_asked_for = order.raises.contains(&after[0]);
            let may_rise = was_asked_for && (approves || !self.needs_approval(&accounts, after[0]));
            require(is_new || may_rise, Violation::NotApproved)?;
            self.check_admitted(&accounts, after[0])?;
        } else if after != before {
            self.notice(&accounts, commit.decided_at);
            self.check_cost(&row.id, before, commit)?;
        }
        Ok(())
    }

    fn check_admitted(&self, accounts: &BTreeSet<Account>, hold: i64) -> Verdict {
        for account in accounts {
            let terms = self.terms[&account.0];
            let is_capped = terms.per_call.is_some_and(|cap| hold > cap.cast_signed());
            let fits = self.used(account) <= terms.limit.cast_signed();
            require(fits && !is_capped, Violation::BudgetOverrun)?;
            require(!terms.is_frozen, Violation::AdmittedWhileFrozen)?;
        }
        Ok(())
    }

    /// Judges a close, or whatever moved after one. Only a person's word, or the provider's own
    /// books, can make an order cost less.
    fn check_cost(&mut self, id: &str, before: Totals, commit: &Commit) -> Verdict {
        let order = self.orders.get_mut(id).expect("it is known");
        let [_, spent, written_off] = order.booked;
        let (total, was) = (spent + written_off, before.iter().sum::<i64>());
        let is_borne_out = total >= commit.costs.get(id).map_or(0, |it| it.cast_signed());
        let is_a_credit = before[0] == 0 && total < was;
        require(
            spent >= 0 && written_off >= 0,
            Violation::CreditWithoutEvidence,
        )?;
        match commit.intent {
            Some(Intent::Correct {
                order: named,
                total: stated,
            }) if named == id => {
                order.rests_on_a_word = true;
                require(
                    total == stated.cast_signed(),
                    Violation::CreditWithoutEvidence,
                )
            }
            Some(Intent::Rule {
                order: named,
                is_undone,
            }) if named == id => {
                order.rests_on_a_word = true;
                self.noticed
                    .extend(is_a_credit.then(|| "credit_by_ruling".to_owned()));
                require(
                    *is_undone || total >= was || is_borne_out,
                    Violation::CreditWithoutEvidence,
                )
            }
            _ => {
                // A correction may have left less than the fee that a refund keeps.
                let was_refunded = commit
                    .costs
                    .get(id)
                    .is_none_or(|cost| *cost <= GREATEST_FEE);
                match (is_a_credit, order.rests_on_a_word) {
                    (true, false) => require(is_borne_out, Violation::CreditWithoutEvidence),
                    (true, true) => require(was_refunded, Violation::CreditWithoutEvidence),
                    // A price that was lost on its way spends the whole hold, and calls a person.
                    (false, false)
                        if commit.has_lost_a_price && total == was && order.needs_a_person =>
                    {
                        Ok(())
                    }
                    (false, false) => require(is_borne_out, Violation::CostUnderstated),
                    (false, true) => Ok(()),
                }
            }
        }
    }

    fn notice(&mut self, accounts: &BTreeSet<Account>, now: u64) {
        for account in accounts {
            let (name, period) = account;
            let terms = self.terms[name];
            let is_earlier = terms
                .period
                .is_some_and(|it| !period.is_empty() && it.name_at(now) != *period);
            let has_moved = terms
                .parent
                .is_some_and(|it| accounts.iter().all(|(name, _)| name != it));
            let noticed = [
                (is_earlier, "booked_to_an_earlier_period"),
                (
                    self.used(account) > terms.limit.cast_signed(),
                    "booked_past_a_limit",
                ),
                (has_moved, "booked_to_a_former_parent"),
            ];
            (self.noticed).extend(noticed.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        }
    }

    fn accounts_for(&self, named: &[&str], now: u64) -> BTreeSet<Account> {
        let always = self
            .terms
            .iter()
            .filter(|(_, terms)| terms.is_the_providers);
        let mut names =
            Vec::from_iter(always.map(|(name, _)| &**name).chain(named.iter().copied()));
        let mut accounts = BTreeSet::new();
        while let Some(name) = names.pop() {
            let terms = self.terms[name];
            let period = terms.period.map(|it| it.name_at(now)).unwrap_or_default();
            if accounts.insert((name.to_owned(), period)) {
                names.extend(terms.parent);
            }
        }
        accounts
    }

    fn needs_approval(&self, accounts: &BTreeSet<Account>, hold: i64) -> bool {
        let mut thresholds = accounts
            .iter()
            .filter_map(|(name, _)| self.terms[name].approval_over);
        thresholds.any(|threshold| hold > threshold.cast_signed())
    }

    /// What counts against the limit: all time, unless the budget still has periods.
    fn used(&self, (name, period): &Account) -> i64 {
        let period = self.terms[name]
            .period
            .map(|_| period.clone())
            .unwrap_or_default();
        (self.booked.get(&(name.clone(), period))).map_or(0, |it| it.iter().sum())
    }
}

/// No price is this low, so a cost within it is what a refund left.
pub const GREATEST_FEE: u64 = 400;

impl Row {
    fn totals(&self) -> Totals {
        [
            self.held,
            self.spent + self.charged,
            self.written_off + self.written_off_since,
        ]
    }

    fn accounts(&self) -> BTreeSet<Account> {
        let tags = || self.tags.lines();
        let period_of = |name: &str| {
            tags().find_map(|it| {
                it.strip_prefix("period:")?
                    .strip_suffix(name)?
                    .strip_suffix(':')
            })
        };
        let names = tags().filter_map(|it| it.strip_prefix("budget:"));
        (names.map(|it| (it.to_owned(), period_of(it).unwrap_or_default().to_owned()))).collect()
    }
}

impl Period {
    pub fn text(self) -> String {
        match self {
            Self::Day(hours) => format!("day{hours:+03}:00"),
            Self::Month(hours) => format!("month{hours:+03}:00"),
        }
    }

    fn name_at(self, now: u64) -> String {
        const HOUR: i64 = 3_600_000;
        const MONTHS: [i64; 13] = [31, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let (Self::Day(hours) | Self::Month(hours)) = self;
        // Both count from 1 December 2026.
        let mut day =
            (now.cast_signed() - NEW_YEAR.cast_signed() + hours * HOUR).div_euclid(24 * HOUR) + 31;
        let mut month = 0;
        while day >= MONTHS[month] {
            (day, month) = (day - MONTHS[month], month + 1);
        }
        let name = if month == 0 {
            "2026-12".to_owned()
        } else {
            format!("2027-{month:02}")
        };
        match self {
            Self::Day(_) => format!("{name}-{:02}", day + 1),
            Self::Month(_) => name,
        }
    }
}

fn add(totals: &mut Totals, change: Totals) {
    *totals = std::array::from_fn(|at| totals[at] + change[at]);
}

fn require(holds: bool, otherwise: Violation) -> Verdict {
    holds.then_some(()).ok_or(otherwise)
}
