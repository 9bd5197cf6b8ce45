//! A provider's own books: what it has charged, refunded and fenced. It knows nothing of Holdback.

use std::collections::BTreeSet;

#[derive(Clone, Default, Hash)]
pub struct Provider {
    /// A charge's id is its place here.
    pub charges: Vec<Charge>,
    /// The keys that it refuses.
    pub fenced: BTreeSet<String>,
}

#[derive(Clone, Hash)]
pub struct Charge {
    /// Which delegation really made it, whatever key it was filed under.
    pub deal: usize,
    pub key: String,
    pub made_at: u64,
    pub price: u64,
    /// What a refund leaves.
    pub fee: u64,
    pub payment: Payment,
    pub refund: Refund,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Payment {
    Pending,
    Made,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refund {
    None,
    Pending,
    Made,
}

impl Provider {
    pub fn under(&self, key: &str) -> impl Iterator<Item = usize> {
        (0..self.charges.len()).filter(move |id| self.charges[*id].key == key)
    }

    pub fn of(&self, deal: usize) -> impl Iterator<Item = &Charge> {
        self.charges.iter().filter(move |it| it.deal == deal)
    }
}

impl Charge {
    pub fn stands(&self) -> bool {
        self.payment != Payment::Failed && self.refund != Refund::Made
    }

    /// What the provider keeps of it, as things are.
    pub fn cost(&self) -> u64 {
        match (self.payment, self.refund) {
            (Payment::Failed, _) => 0,
            (_, Refund::Made) => self.fee,
            _ => self.price,
        }
    }

    pub fn begin_refund(&mut self) {
        if self.stands() {
            self.refund = Refund::Pending;
        }
    }
}
