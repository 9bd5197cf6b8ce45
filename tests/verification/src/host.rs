//! The loop that every host has: call the engine, fetch, commit, take note, perform, and go on.
//!
//! A command runs until it needs something that takes time, such as a response. It is then left
//! with whatever it waits for, and a later move resumes it.

use std::sync::{Arc, OnceLock};

use holdback::engine::store::{Batch, Read, Source, Writes};
use holdback::engine::{
    self, Action, Answer, Command, Config, HostState, Input, Job, Next, Notice, Reply, Step,
};

use crate::moves::Mishap;
use crate::setting::Flaw;
use crate::store::Store;
use crate::world::{World, deal_named_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Buyer,
    Supplier,
}

#[derive(Clone)]
pub struct Host {
    pub config: Arc<Config>,
    pub store: Store,
    /// What the engine asked it to remember.
    pub memory: Store,
}

/// On whose behalf a command runs.
#[derive(Clone, Debug, Hash)]
pub struct Origin {
    pub side: Side,
    /// None for a command that is about no one delegation, such as the worker.
    pub deal: Option<usize>,
    /// A job's key, until its turn has ended.
    pub job: Option<Arc<str>>,
}

/// A command in mid-course.
#[derive(Clone)]
pub struct Waiting {
    pub origin: Origin,
    pub next: Arc<(Next, OnceLock<u64>)>,
}

/// Why a command gave no reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// With the engine's code for the error.
    Refused(String),
    StoreFailed,
    /// Its process died, and so did its caller.
    Died,
    /// It has not replied yet, or was dropped while it slept.
    Unfinished,
}

pub type Outcome<T = Reply> = Result<T, Failure>;

/// The jobs that were given in this move, and have not started.
pub type Queue = Vec<(Origin, Next)>;

impl Origin {
    /// A job's kind is the first word of its key.
    pub fn is_job(&self, kind: &str) -> bool {
        let key = self.job.as_deref().unwrap_or_default();
        (key.trim_start_matches(|c: char| !c.is_ascii_alphabetic())).starts_with(kind)
    }
}

impl Failure {
    pub fn is(&self, code: &str) -> bool {
        matches!(self, Self::Refused(given) if given == code)
    }
}

impl Host {
    /// A step, with nothing between its reads. One that watches a topic still asks for them in rounds.
    pub fn decide(&self, mut input: Input) -> Step {
        loop {
            let at_once = |read: &Read| Some(self.fetch(&read.source));
            let step = engine::run_reading(&self.config, input.clone(), &at_once);
            if step.reads.is_empty() {
                return step;
            }
            for read in step.reads {
                input.rows.insert(read.id, self.fetch(&read.source));
            }
        }
    }

    pub fn fetch(&self, source: &Source) -> Vec<engine::store::Row> {
        match source {
            Source::Recall(key) => self.memory.fetch(&Source::Get(key.clone())),
            other => self.store.fetch(other),
        }
    }
}

impl World {
    pub(crate) fn run(&mut self, side: Side, deal: Option<usize>, command: Command) -> Outcome {
        let origin = Origin {
            side,
            deal,
            job: None,
        };
        let input = Input {
            command: Some(command),
            ..Input::default()
        };
        self.pursue(origin, input)
    }

    pub(crate) fn resume(&mut self, waiting: Waiting, answer: Answer) -> Outcome {
        let (next, _) = Arc::unwrap_or_clone(waiting.next);
        self.pursue(waiting.origin, going_on(next, Some(answer)))
    }

    /// Starts the jobs that have been given, and those that they give in turn, if they are `wanted`.
    pub(crate) fn start_jobs(&mut self, wanted: &mut dyn FnMut(&Origin) -> bool) {
        while !self.queue.is_empty() {
            let (origin, next) = self.queue.remove(0);
            if wanted(&origin) {
                drop(self.pursue(origin, going_on(next, None)));
            }
        }
    }

    fn pursue(&mut self, mut origin: Origin, mut input: Input) -> Outcome {
        let mut outcome = None;
        loop {
            let step = match self.decide_and_commit(origin.side, &input) {
                Ok(step) => step,
                Err(failure) => return outcome.unwrap_or(Err(failure)),
            };
            for notice in step.notices {
                self.take_notice(origin.side, notice);
            }
            let refusal = step.error.map(|error| {
                self.log(format_args!("    the engine refuses: {}", error.message));
                Failure::Refused(error.code)
            });
            outcome = outcome.or(refusal.map(Err)).or(step.reply.map(Ok));
            if outcome.is_some() {
                origin.job = None;
            }
            for job in step.jobs {
                self.enqueue(&origin, job);
            }

            let Some(next) = step.next else { break };
            let answer = match step.action {
                Some(action) => match self.perform(&origin, action, &next) {
                    Some(answer) => Some(answer),
                    None => break,
                },
                None => None,
            };
            input = going_on(next, answer);
        }
        outcome.unwrap_or(Err(Failure::Unfinished))
    }

    fn decide_and_commit(&mut self, side: Side, input: &Input) -> Outcome<Step> {
        loop {
            let (step, outlasts_the_store) = self.decide(side, input);
            let Some(Writes::Batch(batch)) = &step.writes else {
                return Ok(step);
            };
            let mishap = self.mishap_at_commit();
            if let Some(Mishap::Race { deal, rival }) = mishap {
                self.make_rival_move(deal, rival);
            }
            if mishap != Some(Mishap::StoreFails) && !self.commit(side, batch) {
                self.reach("conflict");
                continue;
            }
            match mishap {
                Some(Mishap::Dies) => return Err(Failure::Died),
                Some(Mishap::StoreFails | Mishap::CommitUnheard) if outlasts_the_store => {}
                Some(Mishap::StoreFails | Mishap::CommitUnheard) => {
                    return Err(Failure::StoreFailed);
                }
                Some(Mishap::Race { .. }) | None => return Ok(step),
            }
        }
    }

    /// Also says whether the step is to be started over if the store fails.
    fn decide(&mut self, side: Side, input: &Input) -> (Step, bool) {
        let now = self.read_clock(side);
        let host = self.host(side);
        let step = host.decide(Input {
            now,
            host: HostState {
                has_worker: true,
                ..HostState::default()
            },
            ..input.clone()
        });
        let outlasts_the_store = step.retry_store_after.is_some();
        (step, outlasts_the_store)
    }

    fn commit(&mut self, side: Side, batch: &Batch) -> bool {
        let spoiled = self.spoil(batch);
        let batch = spoiled.as_ref().unwrap_or(batch);
        if self.has(Flaw::ForgetsACloseInACrash) && closes_a_hold(batch) {
            self.before_the_close = Some(self.buyer.store.clone());
        }
        let has_committed = self.host(side).store.commit_only(batch, is_read_here);
        if has_committed {
            self.read_changes(batch.set.iter().map(|entry| &*entry.key));
        }
        has_committed
    }

    /// What a flawed store makes of a batch.
    fn spoil(&self, batch: &Batch) -> Option<Batch> {
        let flaw = self.setting.flaw?;
        let mut batch = batch.clone();
        let lost = match flaw {
            Flaw::LosesPartOfABatch if closes_a_hold(&batch) => "budgets/",
            Flaw::PurgeLeavesNoMark if !self.deals.is_empty() => "ledger_identity/",
            Flaw::IgnoresConflicts => {
                batch.expect.clear();
                return Some(batch);
            }
            _ => return None,
        };
        batch.set.retain(|it| !it.key.starts_with(lost));
        Some(batch)
    }

    fn take_notice(&mut self, side: Side, notice: Notice) {
        match notice {
            Notice::Record(record) => {
                self.reach(&record.event);
                self.log(format_args!("    {side:?} saves {}", record.event));
            }
            Notice::Remember { key, value } => self.host(side).memory.set(&key, value.as_deref()),
            Notice::Connected { .. } => self.tokens.connection = Some(self.tokens.given),
            Notice::Sent { id, .. } => self.keep_token(&id, Some(self.tokens.given)),
            Notice::Finished { id } => self.keep_token(&id, None),
            Notice::Log { message, .. } => self.log(format_args!("    {side:?} logs: {message}")),
            // A command may wake at any time, so no order of events is lost without them.
            Notice::Signal { .. } => {}
        }
    }

    fn enqueue(&mut self, parent: &Origin, job: Job) {
        let (side, deal) = (parent.side, deal_named_in(&job.key));
        let is_twin = |it: &Origin| it.side == side && it.job.as_deref() == Some(&job.key);
        let queued = self.queue.iter().map(|(origin, _)| origin);
        let running = deal.into_iter().flat_map(|deal| self.deals[deal].waiting());
        let has_twin = (queued.chain(running).chain([parent])).any(is_twin);
        let is_dropped = self.has(Flaw::DropsTheJobsOfCommands) && parent.deal.is_some();
        if has_twin || is_dropped {
            return;
        }
        let origin = Origin {
            side,
            deal,
            job: Some(job.key.into()),
        };
        self.note_job(&origin);
        self.queue.push((origin, job.next));
    }

    /// Gives the answer if it comes at once. Otherwise the command is left waiting, or is dropped.
    fn perform(&mut self, origin: &Origin, action: Action, next: &Next) -> Option<Answer> {
        let waiting = || Waiting {
            origin: origin.clone(),
            next: Arc::new((next.clone(), OnceLock::new())),
        };
        match (action, origin.side, origin.deal) {
            (Action::Credentials(wanted), _, deal) => return Some(self.credentials(deal, &wanted)),
            (Action::Hmac { input }, ..) => return Some(crate::keys::mac(&input)),
            (Action::Sign { input, .. }, Side::Buyer, _) => {
                return Some(crate::keys::OVERSIGHT.answer(&input));
            }
            (Action::Http(_), _, None) => return Some(self.show_card()),
            (Action::Http(http), _, Some(deal)) => return self.send(deal, &http, waiting()),
            (Action::Receive { .. }, _, Some(deal)) => self.listen(deal, waiting()),
            (Action::Sign { input, .. }, _, Some(deal)) => self.ask_signer(deal, input, waiting()),
            (Action::Handler(handler), _, Some(deal)) => self.call(deal, &handler, waiting()),
            (Action::Sleep { .. }, Side::Buyer, Some(deal)) => {
                self.deals[deal].sleepers.push(waiting());
            }
            (Action::Sleep { .. }, Side::Supplier, Some(deal)) => return self.wait_for_undo(deal),
            // The worker is woken by a move, and starts afresh.
            (Action::Sleep { .. }, _, None) => {}
            (action, ..) => panic!("nothing here performs {}", serde_json::json!(action)),
        }
        None
    }
}

/// Nobody here pages through a list, and a search copies a store at almost every move.
pub fn is_read_here(key: &str) -> bool {
    const LISTINGS: [&str; 6] = [
        "journal_",
        "delegation_tags",
        "delegations_a",
        "delegations_disputed",
        "delegations_supplier",
        "delegations_unsettled",
    ];
    !LISTINGS.iter().any(|it| key.starts_with(it))
}

fn closes_a_hold(batch: &Batch) -> bool {
    let has = |table| batch.set.iter().any(|it| it.key.starts_with(table));
    has("delegations/") && has("journal/") && !has("requests/")
}

pub fn going_on(next: Next, answer: Option<Answer>) -> Input {
    Input {
        next: Some(next),
        answer,
        ..Input::default()
    }
}
