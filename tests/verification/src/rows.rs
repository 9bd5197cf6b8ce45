//! The stores as an outsider reads them, after every commit: for the auditor, and to know which
//! moves are possible.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::auditor::{self, Money, Sight, Totals};
use crate::clock::MINUTE;
use crate::host::Side;
use crate::store::Store;
use crate::world::{World, deal_named_in};

pub const LEDGER_IDENTITY: &str = "ledger_identity/0000000000000001/";

/// A delegation's row in the buyer's store. Once it has a return, `obligation` and `reason` are the
/// return's.
#[derive(Debug, Deserialize)]
pub struct Hold {
    pub state: String,
    pub opened_at: u64,
    pub task: String,
    pub task_id: Option<String>,
    pub obligation: String,
    pub reason: Option<String>,
    pub disputed: u8,
    pub due_at: Option<u64>,
    pub updated_at: u64,
    held: u64,
    spent: u64,
    written_off: u64,
    released: u64,
    charged: i64,
    written_off_since: i64,
    unsettled: u8,
    #[serde(skip)]
    is_returned: bool,
    #[serde(skip)]
    owes_undo: OnceLock<bool>,
    #[serde(skip)]
    pub facts: OnceLock<u64>,
}

/// A delegation's row in the supplier's store.
#[derive(Debug, Deserialize)]
pub struct LedgerRow {
    pub state: String,
    pub fenced: u8,
    pub finished: u8,
    pub attention: u8,
    pub due_at: Option<u64>,
    pub updated_at: u64,
    #[serde(skip)]
    pub facts: OnceLock<u64>,
}

/// A budget, or an entry of the journal.
#[derive(Deserialize)]
struct Figures {
    delegation: Option<String>,
    limit_amount: Option<i64>,
    held: i64,
    spent: i64,
    written_off: i64,
}

impl Hold {
    pub fn is_open(&self) -> bool {
        self.reason.is_none()
    }

    pub fn task_is_final(&self) -> bool {
        matches!(
            &*self.task,
            "completed" | "failed" | "canceled" | "rejected"
        )
    }

    pub fn owes_undo(&self) -> bool {
        *(self.owes_undo).get_or_init(|| self.detail().contains(r#""undo":"#))
    }

    fn detail(&self) -> String {
        let view = holdback::gate::inspect(&self.state, 0);
        view.expect("a saved state is sound").detail
    }

    fn read(row: &str) -> Self {
        let mut hold: Self = parse(row);
        // Decoding a state is slow, and only one that is paid for and has moved since can have one.
        let has_moved = hold.unsettled == 1 || hold.totals() != hold.books().totals();
        if hold.reason.as_deref() == Some("completed") && has_moved {
            let detail: serde_json::Value = parse(&hold.detail());
            if let Some(obligation) = detail["return"]["obligation"].as_str() {
                hold.reason = detail["return"]["reason"].as_str().map(String::from);
                (hold.obligation, hold.is_returned) = (obligation.to_owned(), true);
            }
        }
        hold
    }

    fn totals(&self) -> Totals {
        let [held, spent, written_off] =
            [self.held, self.spent, self.written_off].map(u64::cast_signed);
        [
            held,
            spent + self.charged,
            written_off + self.written_off_since,
        ]
    }

    /// Those of its latest obligation.
    pub fn books(&self) -> Money {
        if self.is_returned {
            let [_, kept, written_off] = self.totals().map(i64::cast_unsigned);
            let held = if self.is_open() { kept } else { 0 };
            return Money {
                held,
                spent: kept - held,
                written_off,
                released: self.spent.saturating_sub(kept + written_off),
            };
        }
        Money {
            held: self.held,
            spent: self.spent,
            written_off: self.written_off,
            released: self.released,
        }
    }
}

impl Figures {
    fn totals(&self) -> Totals {
        [self.held, self.spent, self.written_off]
    }
}

pub fn parse<T: DeserializeOwned>(value: &str) -> T {
    serde_json::from_str(value).unwrap_or_else(|cause| panic!("{cause}: {value}"))
}

/// One of the engine's inputs, from its JSON.
pub fn decode<T: DeserializeOwned>(value: serde_json::Value) -> T {
    parse(&value.to_string())
}

impl Store {
    pub fn table<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        let (start, end) = (format!("{name}/"), format!("{name}/~"));
        let entries = self.scan(&start, &end);
        entries.map(|(_, value)| parse(value)).collect()
    }
}

impl World {
    pub(crate) fn read_changes<'k>(&mut self, keys: impl Iterator<Item = &'k str>) {
        let mut money_moved = false;
        for key in keys {
            match key.split_once('/').map(|it| it.0) {
                Some("delegations") => money_moved |= self.read_hold(key),
                Some("ledgers") => self.read_ledger(key),
                Some("budgets" | "journal") => money_moved = true,
                Some("barred_suppliers") => self.show_all(Sight::SupplierDistrusted),
                _ => {}
            }
        }
        if money_moved {
            self.audit_money();
        }
    }

    /// Puts a store back to what it was at an earlier time.
    pub(crate) fn put_back(&mut self, side: Side, earlier: Store) {
        if side == Side::Supplier {
            self.deals.iter_mut().for_each(|deal| deal.ledger = None);
        }
        self.host(side).store = earlier.clone();
        self.read_changes(earlier.entries().map(|(key, _)| key));
    }

    /// Whether its figures have changed.
    fn read_hold(&mut self, key: &str) -> bool {
        let deal = deal_named_in(key).expect("a row has its id in its key");
        let hold = Arc::new(Hold::read(
            self.buyer.store.get(key).expect("no hold is deleted"),
        ));
        if hold.is_returned
            && self.deals[deal]
                .hold
                .as_ref()
                .is_some_and(|it| !it.is_returned)
        {
            self.show(deal, Sight::ReturnOpened);
        }
        match hold.reason.as_deref() {
            Some("completed") => self.reach("paid"),
            Some("compensated") if hold.is_returned => self.reach("return_credited"),
            Some(reason) => self.reach(reason),
            None => {}
        }
        if self.deals[deal].hold.is_none() {
            match hold.detail().contains(r#""cooperative":true"#) {
                true => self.deals[deal].is_cooperative = true,
                false => self.show(deal, Sight::OpenedWithoutTheExtension),
            }
        }
        let books = hold.books();
        let updated_at = hold.updated_at;
        let before = self.deals[deal].hold.replace(hold);
        if before
            .as_ref()
            .is_some_and(|it| it.updated_at > updated_at + MINUTE)
        {
            self.reach("clock_set_back");
        }
        before.is_none_or(|before| before.books() != books)
    }

    fn read_ledger(&mut self, key: &str) {
        // Only a flawed server admits work that is no delegation's.
        let Some(deal) = deal_named_in(key) else {
            return;
        };
        let row: Option<Arc<LedgerRow>> = self.supplier.store.get(key).map(parse);
        match &row {
            Some(row) if row.fenced == 1 => self.show(deal, Sight::FenceRaised),
            Some(_) => {}
            None => self.show(deal, Sight::FactsChanged),
        }
        self.deals[deal].ledger = row;
    }

    fn audit_money(&mut self) {
        let journal: Vec<Figures> = self.buyer.store.table("journal");
        let mut delegations = Vec::new();
        for deal in 0..self.deals.len() {
            let Some(hold) = self.deals[deal].hold.clone() else {
                continue;
            };
            let id = Some(&*self.deals[deal].id);
            let entries = journal.iter().filter(|it| it.delegation.as_deref() == id);
            let journal = auditor::sum(entries.map(Figures::totals));
            let books = hold.books();
            self.show(deal, Sight::Saved { books, journal });
            delegations.push(hold.totals());
        }
        for budget in self.buyer.store.table::<Figures>("budgets") {
            self.judge(auditor::check_budget(
                budget.limit_amount.expect("a budget has a limit"),
                budget.totals(),
                auditor::sum(delegations.iter().copied()),
                auditor::sum(journal.iter().map(Figures::totals)),
            ));
        }
    }
}
