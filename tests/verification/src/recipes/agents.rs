//! Agents behind the gateway, which know nothing of it: what they ask for, and what they are told.

use std::sync::Arc;

use holdback::engine::guard::{self, Ordered, Plane, Reason, Refusal, Reply, Route};
use holdback::engine::{self, Command, Step};

use super::auditor::{Call, Sight};
use super::host::{Process, Role};
use super::setting::{Flaw, RECIPE, Way};
use super::wire::{self, MCP_REVISION, SOLD_OUT};
use super::world::World;
use crate::setting::SUPPLIER;
use crate::world::deal_named_in;

/// One caller's wish for one item. Every call for it is the same call.
#[derive(Clone, Hash)]
pub struct Wish {
    caller: &'static str,
    item: usize,
    /// The latest token for a second order, and the life that it came with.
    pub token: Option<(usize, String)>,
    /// The latest charge that it was given as a result.
    pub charge: Option<usize>,
}

impl Wish {
    pub fn new(item: usize) -> Self {
        Self {
            caller: "ada",
            item,
            token: None,
            charge: None,
        }
    }
}

impl World {
    pub fn call(&mut self, call: Call) {
        let life = self.note_call(call);
        let Wish { item, token, .. } = self.wishes[call.wish].clone();
        let guarded = guard::Call {
            route: self.route(call.wish),
            plane: self.plane(),
            recipe: RECIPE.to_owned(),
            request: self.request_for(item),
            key: call.is_keyed.then(|| format!("key-{item}")),
            again: call.token_of.and(token).map(|it| it.1),
            is_round: false,
            request_state: None,
            terms: self.terms_of(life),
            unreadable: None,
            repeat_within: self.setting.repeat_within,
            undo_uncollected: self.setting.undoes_uncollected,
        };
        let command = guard::Command::Call(Box::new(guarded));
        self.start(Role::Call, Some(life), Command::Guard(command));
    }

    /// Another caller asks for the same item, unless one has.
    pub fn call_as_another(&mut self, wish: usize, is_keyed: bool) {
        let item = self.wishes[wish].item;
        let is_its = |it: &Wish| it.item == item && it.caller == "bo";
        let wish = self.wishes.iter().position(is_its).unwrap_or_else(|| {
            self.wishes.push(Wish {
                caller: "bo",
                ..Wish::new(item)
            });
            self.wishes.len() - 1
        });
        self.call(Call {
            wish,
            is_keyed,
            token_of: None,
        });
    }

    pub fn leave(&mut self, index: usize) {
        let process = Arc::make_mut(&mut self.processes[index]);
        process.caller_has_gone = true;
        (process.life).inspect(|life| self.lives[*life].is_troubled = true);
    }

    pub fn charges_for(&self, wish: usize) -> impl Iterator<Item = usize> {
        let charges = &self.shop.books.charges;
        (0..charges.len()).filter(move |id| self.lives[charges[*id].deal].call.wish == wish)
    }

    /// The agent lists its orders, with a call that no recipe guards.
    pub fn list_orders(&mut self, wish: usize) {
        let (mut answer, mut lives) = (String::new(), Vec::new());
        for id in self.charges_for(wish) {
            let charge = &self.shop.books.charges[id];
            answer += &format!("{} under {}\n", wire::reference(id), charge.key);
            lives.push(charge.deal);
        }
        for life in &lives {
            self.show(*life, Sight::MayBeCollected);
        }
        if self.has(Flaw::RelaysListingsUnread) {
            answer.clear();
        }
        let route = self.route(wish);
        let command = guard::Command::Collect { route, answer };
        self.start(Role::Listing(lives), None, Command::Guard(command));
    }

    /// The agent calls the shop's undo itself, for the order that it was last given.
    pub fn undo_by_agent(&mut self, wish: usize) {
        let charge = self.wishes[wish].charge.expect("it has an order");
        let life = self.shop.books.charges[charge].deal;
        self.lives[life].is_troubled = true;
        self.show(life, Sight::UndoAskedFor);
        let command = guard::Command::Undo(Box::new(guard::Undo {
            route: self.route(wish),
            plane: self.plane(),
            recipe: RECIPE.to_owned(),
            reference: wire::reference(charge),
            step: 0,
        }));
        self.start(Role::Undo(charge), Some(life), Command::Guard(command));
    }

    pub fn tell_agent(&mut self, process: &Process, reply: &Reply) {
        if !process.was_awaited {
            return;
        }
        self.log(format_args!("    {:?} is told {reply:?}", process.role));
        match (&process.role, process.life, reply) {
            (Role::Call, Some(life), _) => self.answer_call(life, process.was_paused, reply),
            (Role::Undo(_), Some(life), Reply::Answer { .. }) => {
                self.reach("undone_by_the_agent");
                self.show(life, Sight::UndoAgreed);
            }
            (Role::Undo(_), _, Reply::Refused(refusal)) if refusal.reason == Reason::Undone => {
                self.check_words(refusal);
            }
            (Role::Listing(lives), ..) => {
                for life in lives {
                    if !self.wishes.iter().any(|it| self.is_given(it, *life)) {
                        self.reach("collected_from_a_listing");
                    }
                    self.show(*life, Sight::Listed);
                }
            }
            _ => {}
        }
    }

    fn is_given(&self, wish: &Wish, life: usize) -> bool {
        (wish.charge).is_some_and(|it| self.shop.books.charges[it].deal == life)
    }

    fn answer_call(&mut self, life: usize, was_paused: bool, reply: &Reply) {
        let wish = self.lives[life].call.wish;
        if let Some(charge) = order_in(reply) {
            match reply {
                Reply::Answer {
                    is_replay: true, ..
                } => self.reach("replayed"),
                Reply::Order { .. } => self.reach("given_the_found_order"),
                _ => {}
            }
            self.wishes[wish].charge = Some(charge);
            let owner = self.shop.books.charges[charge].deal;
            self.show(owner, Sight::HandedOut { wish, was_paused });
        }
        let (Reply::Refused(refusal)
        | Reply::Answer {
            note: Some(refusal),
            ..
        }) = reply
        else {
            return;
        };
        match (refusal.reason, &refusal.token, about(refusal)) {
            (Reason::Repeat, Some(token), Some(first)) => {
                self.reach("refused_as_a_repeat");
                self.wishes[wish].token = Some((first, token.clone()));
                self.show(first, Sight::RefusedAsARepeat { wish });
            }
            (Reason::Unknown, ..) => self.reach("told_unknown"),
            (Reason::OverBudget, ..) => self.reach("over_budget"),
            _ => {}
        }
        if self.check_words(refusal) {
            self.show(life, Sight::ToldNothingWasOrdered);
        }
    }

    /// Gives whether the agent is told that nothing stands.
    fn check_words(&mut self, refusal: &Refusal) -> bool {
        let says_no = refusal.ordered == Ordered::No
            || (self.has(Flaw::CallsSilenceNotOrdered) && refusal.reason == Reason::Unknown);
        if let Some(life) = about(refusal).filter(|_| says_no) {
            self.show(life, Sight::ToldNothingWasOrdered);
        }
        says_no
    }

    /// A step of an agent's call was saved, and its reply was never written.
    pub fn note_lost_reply(&mut self, step: &Step) {
        let Some(engine::Reply::Guard(reply)) = &step.reply else {
            return;
        };
        if let Some(charge) = order_in(reply) {
            self.show(self.shop.books.charges[charge].deal, Sight::MayBeCollected);
        }
    }

    pub fn note_wait(&mut self, process: &Process) {
        match (&process.role, process.life) {
            (Role::Call, Some(life)) if self.lives[life].hold.is_none() => self.reach("joined"),
            (Role::Undo(_), _) => self.reach("agents_undo_joined"),
            _ => {}
        }
    }

    fn route(&self, wish: usize) -> Route {
        let caller = match self.has(Flaw::ForgetsWhoCalls) {
            true => "",
            false => self.wishes[wish].caller,
        };
        Route {
            caller: caller.to_owned(),
            upstream: "shop".to_owned(),
        }
    }

    fn plane(&self) -> Plane {
        match self.setting.way {
            Way::GatewayApi => Plane::Http {
                refusals: vec![SOLD_OUT],
            },
            _ => Plane::Mcp {
                endpoint: SUPPLIER.to_owned(),
                revision: MCP_REVISION.to_owned(),
                session: None,
                may_make_task: false,
            },
        }
    }
}

/// The charge that a reply gives as its result.
fn order_in(reply: &Reply) -> Option<usize> {
    match reply {
        Reply::Answer { response, .. } => wire::order_in(&response.body),
        Reply::Order { order, .. } => wire::order_in(order),
        _ => None,
    }
}

fn about(refusal: &Refusal) -> Option<usize> {
    deal_named_in(refusal.delegation.as_deref()?)
}
