//! What befalls the supplier's processes and its store, and what its operator does about it.

use std::sync::Arc;

use holdback::engine::{self, operator::Command};
use serde::Deserialize;

use crate::a2a::Task;
use crate::auditor::Sight;
use crate::downstream::effect_number;
use crate::host::{Outcome, Side};
use crate::keys::SUPPLIER_KEYS;
use crate::rows::{LEDGER_IDENTITY, LedgerRow, parse};
use crate::setting::Flaw;
use crate::store::Store;
use crate::world::World;

/// Until one is taken, it is of the store as it was first set up.
#[derive(Clone, Debug, Default, Hash)]
pub struct Backup {
    store: Store,
    /// Each delegation's tasks, and its row, which `store` leaves out of its hash.
    deals: Vec<(Vec<Task>, Option<Arc<LedgerRow>>)>,
}

#[derive(Deserialize)]
struct Identity {
    ledger: String,
    purged_through: Option<u64>,
}

impl World {
    fn operate(&mut self, command: Command) -> Outcome {
        self.run(Side::Supplier, None, engine::Command::Operator(command))
    }

    pub(crate) fn set_up_supplier(&mut self) {
        self.open_store(Side::Supplier);
        if self.has_extension {
            self.show_card();
            self.replace_random_id();
        }
        self.backup.store = self.supplier.store.clone();
    }

    fn identity(&self) -> (&str, Identity) {
        let row = self.supplier.store.get(LEDGER_IDENTITY);
        let row = row.expect("the store has an id");
        (row, parse(row))
    }

    /// The engine has just minted the store's id. A seed would not replay with that.
    fn replace_random_id(&mut self) {
        self.ledger_ids += 1;
        let (row, Identity { ledger, .. }) = self.identity();
        let row = row.replace(&ledger, &format!("ledger-{}", self.ledger_ids));
        self.supplier.store.set(LEDGER_IDENTITY, Some(&row));
    }

    fn give_new_id(&mut self) {
        let renamed = self.operate(Command::NewLedgerId { confirmed: true });
        renamed.expect("a store can be given a new id");
        self.replace_random_id();
    }

    /// Whether the store has no record of the work, and may have purged one.
    pub(crate) fn may_have_purged(&self, deal: usize) -> bool {
        let deal = &self.deals[deal];
        deal.ledger.is_none() && self.identity().1.purged_through >= Some(deal.hold().opened_at)
    }

    /// Every process dies. What they had sent downstream goes on, with nobody to report it.
    fn crash_supplier(&mut self) {
        self.supplier.memory = Store::default();
        for deal in &mut self.deals {
            deal.executor = None;
            deal.callbacks.clear();
            for attempt in &mut deal.attempts {
                (attempt.waiting, attempt.is_awaited) = (None, false);
            }
        }
    }

    pub(crate) fn restart_supplier(&mut self) {
        self.crash_supplier();
        if self.has(Flaw::RestartMintsLedgerId) && self.has_extension {
            self.give_new_id();
        }
    }

    pub(crate) fn deploy(&mut self, has_extension: bool) {
        self.crash_supplier();
        self.has_extension = has_extension;
    }

    pub(crate) fn rotate_key(&mut self) {
        self.signer = (self.signer + 1).min(SUPPLIER_KEYS.len() - 1);
        self.supplier.config = Arc::new(crate::server::config(self.signer));
    }

    pub(crate) fn purge(&mut self) {
        drop(self.operate(Command::Purge {
            older_than: 0,
            dry_run: false,
            page_size: None,
        }));
    }

    pub(crate) fn back_up(&mut self) {
        let deals = self.deals.iter();
        self.backup = Backup {
            store: self.supplier.store.clone(),
            deals: (deals.map(|it| (it.tasks.clone(), it.ledger.clone()))).collect(),
        };
    }

    pub(crate) fn restore(&mut self, with_tasks: bool) {
        self.crash_supplier();
        self.put_back(Side::Supplier, self.backup.store.clone());
        let mut backed_up = std::mem::take(&mut self.backup.deals).into_iter();
        for deal in self.deals.iter_mut().filter(|_| with_tasks) {
            deal.tasks = backed_up.next().map(|it| it.0).unwrap_or_default();
        }
        self.show_all(Sight::FactsChanged);
        self.show_all(Sight::CauseForEscalation);
        if !self.has(Flaw::RestoreKeepsLedgerId) {
            self.give_new_id();
        }
        self.back_up();
    }

    /// A person undoes by hand an effect that the ledger found irreversible.
    pub(crate) fn repair(&mut self, deal: usize) {
        let row = self.deals[deal].ledger.as_ref().expect("it has a ledger");
        let effects = holdback::ledger::effects(&row.state, 0).expect("a saved state is sound");
        let Some(effect) = effects.into_iter().find(|it| it.status == "irreversible") else {
            return;
        };
        self.deals[deal].orders[effect_number(&effect.kind)].void();
        self.change_facts(deal, |world| {
            let repaired = world.operate(Command::Repair {
                key: effect.key,
                reason: "by hand".to_owned(),
                fee: None,
            });
            repaired.expect("an irreversible effect can be repaired");
        });
    }
}
