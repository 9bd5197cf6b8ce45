//! The shop: a provider's books, and what it does with each request that reaches it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::auditor::{Sight, Truth};
use super::host::{Phase, Process};
use super::network::Stray;
use super::setting::{Find, Flaw, Setting, Undo, Way};
use super::world::World;
use crate::clock::HOUR;
use crate::provider::{Charge, Payment, Provider, Refund};

#[derive(Clone, Default, Hash)]
pub struct Shop {
    pub books: Provider,
    /// Each refund that it has begun: of which charge, and under which key.
    refunds: Vec<(usize, String)>,
    /// An A2A agent's, by life.
    tasks: BTreeMap<usize, Task>,
    /// The charges whose answer has been delivered, where a flaw depends on that.
    pub delivered: Vec<usize>,
}

#[derive(Clone, Debug, Hash)]
pub struct Request {
    pub life: usize,
    pub ask: Ask,
    /// From then it is not begun, and at that time it is cut.
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, Hash)]
pub enum Ask {
    Order {
        key: String,
    },
    Find {
        key: String,
    },
    Fence {
        key: String,
    },
    Undo {
        charge: usize,
        key: String,
    },
    Verify {
        charge: usize,
    },
    /// A message to the agent, whose task will order.
    Message {
        key: String,
    },
    GetTask,
    CancelTask,
    ListTasks,
}

/// What the shop answers, in no protocol's spelling.
#[derive(Clone, Debug, Hash)]
pub enum Said {
    Order(Order),
    Orders(Vec<Order>),
    Truth(bool),
    Task(Task),
    NoTasks,
    /// A definite refusal.
    Declined,
    /// A handler's error, before or after it ordered.
    Error,
    /// A proxy's 502.
    BadGateway,
    NotStarted,
    Silence,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Order {
    pub id: usize,
    pub is_paid: bool,
}

#[derive(Clone, Copy, Debug, Hash)]
pub enum Task {
    Working,
    Completed(Order),
    Failed,
    Canceled,
}

impl Ask {
    /// The key, if this may come to an order.
    pub fn order_key(&self) -> Option<&str> {
        match self {
            Self::Order { key } | Self::Message { key } => Some(key),
            _ => None,
        }
    }
}

impl Shop {
    pub fn truth(
        &self,
        life: usize,
        setting: &Setting,
        processes: &[Arc<Process>],
        strays: &[Stray],
    ) -> Truth {
        let awaited = processes.iter().filter_map(|it| match &it.phase {
            Phase::Asking(request) => Some(request),
            _ => None,
        });
        let mut on_the_way = awaited.chain(strays.iter().map(|it| &it.request));
        let would_land = |key: &str| {
            let is_repeat = setting.key_lasts.is_some() && self.books.under(key).next().is_some();
            !is_repeat && !self.books.fenced.contains(key)
        };
        let charges = || self.books.of(life);
        let is_ours = |(charge, _): &&(usize, _)| self.books.charges[*charge].deal == life;
        Truth {
            cost: charges().map(Charge::cost).sum(),
            landed_at: charges().map(|it| it.made_at).min(),
            went_through: charges().any(|it| it.payment == Payment::Made),
            stands: charges().any(Charge::stands),
            can_land: on_the_way
                .any(|it| it.life == life && it.ask.order_key().is_some_and(would_land)),
            refunds: self.refunds.iter().filter(is_ours).count(),
        }
    }

    fn shown(&self, id: usize) -> Order {
        let is_paid = self.books.charges[id].payment == Payment::Made;
        Order { id, is_paid }
    }
}

impl World {
    pub fn serve(&mut self, request: &Request) -> Said {
        let life = request.life;
        let said = match &request.ask {
            Ask::Order { key } => self.take_order(life, key),
            Ask::Find { key } => Said::Orders(self.list(key)),
            Ask::Fence { key } => {
                self.reach("fenced");
                if !self.has(Flaw::FenceDoesNothing) {
                    self.shop.books.fenced.insert(key.clone());
                }
                Said::Truth(true)
            }
            Ask::Undo { charge, key } => {
                self.refund(*charge, key);
                if self.has(Flaw::RefundsAnotherOrderToo) {
                    self.refund(0, key);
                }
                Said::Truth(true)
            }
            Ask::Verify { charge } => {
                let charge = &self.shop.books.charges[*charge];
                let seems_undone = self.has(Flaw::ReadBackLies) && charge.refund != Refund::None;
                Said::Truth(!charge.stands() || seems_undone)
            }
            Ask::Message { key } => {
                self.shop.tasks.insert(life, Task::Working);
                let (ask, limit) = (Ask::Order { key: key.clone() }, None);
                self.strand(Request { life, ask, limit }, None);
                Said::Task(Task::Working)
            }
            Ask::GetTask => Said::Task(self.shop.tasks[&life]),
            Ask::CancelTask => {
                self.end_task(life, Task::Canceled);
                Said::Task(self.shop.tasks[&life])
            }
            Ask::ListTasks => Said::NoTasks,
        };
        self.log(format_args!("    the shop says {said:?}"));
        said
    }

    /// Its handler fails, having ordered or not. That owes an undo.
    pub fn fail(&mut self, request: &Request, has_ordered: bool) -> Said {
        self.show(request.life, Sight::UndoAskedFor);
        self.end_task(request.life, Task::Failed);
        if has_ordered {
            self.serve(request);
        }
        Said::Error
    }

    pub fn decline(&mut self, request: &Request) -> Said {
        if self.has(Flaw::RefusesAfterOrdering) {
            self.serve(request);
        }
        self.refusal(request.life)
    }

    /// A pending payment goes through or fails, and a pending refund is made.
    pub fn settle(&mut self, charge: usize, succeeds: bool) {
        let charge = &mut self.shop.books.charges[charge];
        match charge.refund {
            Refund::Pending => charge.refund = Refund::Made,
            _ if succeeds => charge.payment = Payment::Made,
            _ => {
                charge.payment = Payment::Failed;
                self.reach("payment_failed");
            }
        }
    }

    pub fn pending_charges(&self) -> impl Iterator<Item = usize> {
        let charges = &self.shop.books.charges;
        (0..charges.len()).filter(|id| match charges[*id].refund {
            Refund::None => charges[*id].payment == Payment::Pending,
            refund => refund == Refund::Pending,
        })
    }

    fn take_order(&mut self, life: usize, key: &str) -> Said {
        let first = self.shop.books.under(key).next();
        if let Some(id) = first.filter(|_| self.setting.key_lasts.is_some()) {
            self.reach("key_repeated");
            return Said::Order(self.shop.shown(id));
        }
        if self.shop.books.fenced.contains(key) {
            self.reach("refused_by_the_fence");
            self.end_task(life, Task::Failed);
            return self.refusal(life);
        }
        if let Some(Task::Canceled) = self.shop.tasks.get(&life) {
            self.reach("landed_after_a_cancel");
        }
        self.shop.books.charges.push(Charge {
            deal: life,
            key: key.to_owned(),
            made_at: self.now,
            price: self.setting.price,
            fee: self.setting.fee,
            payment: match self.setting.pays_slowly {
                true => Payment::Pending,
                false => Payment::Made,
            },
            refund: Refund::None,
        });
        let order = self.shop.shown(self.shop.books.charges.len() - 1);
        self.end_task(life, Task::Completed(order));
        Said::Order(order)
    }

    fn refusal(&mut self, life: usize) -> Said {
        let is_tool = matches!(self.setting.way, Way::Tool | Way::GatewayTool);
        if is_tool && !self.setting.reads_refusals {
            self.show(life, Sight::UndoAskedFor);
            return Said::Error;
        }
        Said::Declined
    }

    fn list(&self, key: &str) -> Vec<Order> {
        let books = &self.shop.books;
        let lag = match self.has(Flaw::FindLagsMoreThanStated) {
            true => self.setting.lag + HOUR,
            false => self.setting.lag,
        };
        let is_listed = |id: &usize| match self.setting.find {
            _ if self.now < books.charges[*id].made_at + lag => false,
            _ if self.has(Flaw::FindMissesLostOrders) && !self.shop.delivered.contains(id) => false,
            Find::TheKeysOrders => books.charges[*id].key == key,
            Find::Nothing => false,
            Find::Everything => true,
        };
        let listed = (0..books.charges.len()).filter(is_listed);
        listed.map(|id| self.shop.shown(id)).collect()
    }

    fn refund(&mut self, id: usize, key: &str) {
        let refund = (id, key.to_owned());
        let is_repeat = self.shop.refunds.contains(&refund);
        let knows_keys =
            self.setting.undo == Undo::Repeatable && !self.has(Flaw::RefundIgnoresItsKey);
        match is_repeat && knows_keys {
            true => self.reach("undo_repeated"),
            false => self.shop.refunds.push(refund),
        }
        let charge = &mut self.shop.books.charges[id];
        charge.begin_refund();
        if charge.refund == Refund::Pending && !self.setting.refunds_slowly {
            charge.refund = Refund::Made;
        }
        let life = charge.deal;
        self.show(life, Sight::UndoArrived);
    }

    /// What a task had set going may still land, for as long as the lease allows.
    fn end_task(&mut self, life: usize, ending: Task) {
        let Some(task @ Task::Working) = self.shop.tasks.get_mut(&life) else {
            return;
        };
        *task = ending;
        if !self.has(Flaw::AgentOrdersLongAfterACancel) {
            let gone_at = self.setting.longest_stray().map(|it| self.now + it);
            let strays = self.strays.iter_mut();
            for stray in strays.filter(|it| it.request.life == life) {
                stray.gone_at = stray.gone_at.or(gone_at);
            }
        }
    }
}
