//! The loop that every host has. A command runs until it has to wait for the shop, or sleeps, or a
//! mishap stops it between two uses of the store.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use holdback::engine::store::{Batch, Writes};
use holdback::engine::{
    self, Action, Answer, Command, Credentials, HostState, Input, Notice, Step,
};

use super::auditor::Sight;
use super::setting::Flaw;
use super::shop::{Ask, Request, Said};
use super::wire::{self, Channel};
use super::world::World;
use crate::host::{going_on, is_read_here};
use crate::keys::OVERSIGHT;
use crate::rows::parse;
use crate::world::deal_named_in;

/// A command or a job, in mid-course.
#[derive(Clone)]
pub struct Process {
    pub role: Role,
    /// The life that it is about, or may open.
    pub life: Option<usize>,
    pub input: Input,
    pub phase: Phase,
    pub channel: Channel,
    /// What the shop last said to it, which `input` may still hold.
    pub heard: Option<Said>,
    pub caller_has_gone: bool,
    /// Its caller was still there when its latest step was decided.
    pub was_awaited: bool,
    pub was_paused: bool,
    pub facts: OnceLock<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// One whose reply only sets the world up, or is not looked at.
    Command,
    Revoke,
    /// An agent's guarded call.
    Call,
    /// An agent's own undo of this charge.
    Undo(usize),
    /// The relay of a listing that shows these lives' orders.
    Listing(Vec<usize>),
    Worker,
    Job(String),
}

#[derive(Clone)]
pub enum Phase {
    Deciding,
    /// The step, and when it was decided.
    Committing(Arc<Step>, u64),
    Asking(Request),
    Answered(Said),
    /// There is no use in waking it until something has been saved, or time has passed.
    Asleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    PausesAfterReads,
    PausesBeforeACommit,
    /// Every process dies, just after a commit.
    Dies,
    StoreFails,
    /// The commit lands, and the host takes it to have failed.
    CommitUnheard,
}

impl Process {
    fn new(role: Role, life: Option<usize>, input: Input) -> Self {
        Self {
            role,
            life,
            input,
            phase: Phase::Deciding,
            channel: Channel::Step,
            heard: None,
            caller_has_gone: false,
            was_awaited: true,
            was_paused: false,
            facts: OnceLock::new(),
        }
    }

    /// When the request that it is waiting on is cut.
    pub fn limit(&self) -> Option<u64> {
        match &self.phase {
            Phase::Asking(request) => request.limit,
            _ => None,
        }
    }

    fn makes_an_undo(&self) -> bool {
        matches!(&self.role, Role::Job(key) if is_undo(key)) || matches!(self.role, Role::Undo(_))
    }
}

fn is_undo(job: &str) -> bool {
    job.starts_with(r#"["undo""#)
}

pub fn batch_of(step: &Step) -> Option<&Batch> {
    step.writes.as_ref().map(|writes| match writes {
        Writes::Batch(batch) => batch,
        _ => panic!("the engine gives a key-value store SQL"),
    })
}

impl World {
    pub fn start(&mut self, role: Role, life: Option<usize>, command: Command) {
        let input = Input {
            command: Some(command),
            ..Input::default()
        };
        self.run(Process::new(role, life, input));
    }

    /// Takes a process on by one wait: its request arrives, or it hears the answer, or it goes on.
    pub fn go_on(&mut self, index: usize) {
        if let Phase::Asking(_) = self.processes[index].phase {
            return self.answer(index, Self::serve);
        }
        let mut process = Arc::unwrap_or_clone(self.processes.remove(index));
        if let (Phase::Answered(said), Some(life)) = (&process.phase, process.life) {
            if let (Said::Order(order), true) = (said, self.has(Flaw::FindMissesLostOrders)) {
                self.shop.delivered.push(order.id);
            }
            process.input.answer = Some(self.spell(life, said, &process.channel));
            process.heard = Some(said.clone());
        }
        self.run(process);
    }

    pub fn crash(&mut self) {
        self.reach("crash");
        let running = std::mem::take(&mut self.processes);
        let queued = std::mem::take(&mut self.queue);
        for process in running.iter().map(|it| &**it).chain(&queued) {
            self.abandon(process);
            self.note_death(process);
        }
    }

    /// A sleeper may wake at any time, and each has reason to now.
    pub fn stir(&mut self) {
        for process in &mut self.processes {
            if let Phase::Asleep = process.phase {
                Arc::make_mut(process).phase = Phase::Deciding;
            }
        }
    }

    fn run(&mut self, process: Process) {
        self.queue.push(process);
        while !self.queue.is_empty() {
            let process = self.queue.remove(0);
            if let Some(mut process) = self.pursue(process) {
                process.facts = OnceLock::new();
                let is_before =
                    |it: &Arc<Process>| (&it.role, it.life) < (&process.role, process.life);
                let place = self.processes.partition_point(is_before);
                self.processes.insert(place, Arc::new(process));
            }
        }
    }

    /// Gives the process back if it has to wait.
    fn pursue(&mut self, mut process: Process) -> Option<Process> {
        loop {
            let step = match std::mem::replace(&mut process.phase, Phase::Deciding) {
                Phase::Committing(step, _) => Arc::unwrap_or_clone(step),
                _ => match self.decide(&mut process) {
                    Some(step) => step,
                    None => return Some(process),
                },
            };
            process.input.rows.clear();
            if let Some(batch) = batch_of(&step) {
                if self.has(Flaw::AnswersBeforeSaving) {
                    self.take_reply(&process, &step);
                }
                let mishap = self.strike(&process, |it| it != Mishap::PausesAfterReads);
                if mishap == Some(Mishap::PausesBeforeACommit) {
                    process.phase = Phase::Committing(Arc::new(step), self.now);
                    process.was_paused = true;
                    return Some(process);
                }
                if mishap != Some(Mishap::StoreFails) && !self.commit(batch) {
                    self.reach("conflict");
                    continue;
                }
                if let Some(mishap) = mishap {
                    if mishap != Mishap::StoreFails {
                        self.note_unheard(&step);
                    }
                    match mishap {
                        Mishap::Dies => self.crash(),
                        _ if step.retry_store_after.is_some() => continue,
                        _ => {}
                    }
                    self.note_death(&process);
                    return None;
                }
            }
            if !self.follow(&mut process, step)? {
                return Some(process);
            }
        }
    }

    /// Nothing if the process is paused between two rounds of reads.
    fn decide(&mut self, process: &mut Process) -> Option<Step> {
        loop {
            let input = Input {
                now: self.now,
                host: HostState {
                    has_worker: true,
                    caller_has_gone: process.caller_has_gone
                        && !self.has(Flaw::HidesThatTheCallerLeft),
                    ..HostState::default()
                },
                ..process.input.clone()
            };
            // Rounds of reads are slower, and differ only if something comes between them.
            let step = match self.mishap {
                Some((Mishap::PausesAfterReads, _)) => engine::run(&self.buyer.config, input),
                _ => self.buyer.decide(input),
            };
            if step.reads.is_empty() {
                process.was_awaited = !process.caller_has_gone;
                return Some(step);
            }
            for read in step.reads {
                (process.input.rows).insert(read.id, self.buyer.fetch(&read.source));
            }
            if (self.strike(process, |it| it == Mishap::PausesAfterReads)).is_some() {
                process.was_paused = true;
                return None;
            }
        }
    }

    /// This move's mishap, if it is of a kind that `fits` here and its turn has come.
    fn strike(&mut self, process: &Process, fits: fn(Mishap) -> bool) -> Option<Mishap> {
        let (_, chances) = self.mishap.as_mut().filter(|it| fits(it.0))?;
        if *chances > 0 {
            *chances -= 1;
            return None;
        }
        let (mishap, _) = self.mishap.take()?;
        self.log(format_args!("    {:?}: {mishap:?}", process.role));
        (process.life).inspect(|life| self.lives[*life].is_troubled = true);
        Some(mishap)
    }

    fn commit(&mut self, batch: &Batch) -> bool {
        let unchecked = self.has(Flaw::IgnoresConflicts).then(|| Batch {
            expect: Vec::new(),
            set: batch.set.clone(),
        });
        let batch = unchecked.as_ref().unwrap_or(batch);
        // Nothing here reads the journal or the audit trail, which are most of what is written.
        let is_kept = |key: &str| {
            is_read_here(key) && !key.starts_with("records/") && !key.starts_with("journal/")
        };
        if !self.buyer.store.commit_only(batch, is_kept) {
            return false;
        }
        for entry in &batch.set {
            if let (Some(id), Some(row)) = (entry.key.strip_prefix("delegations/"), &entry.value) {
                self.note_save(deal_named_in(id).expect("it is an id"), parse(row));
            }
        }
        self.stir();
        true
    }

    /// Takes what a step says, once its writes have committed. Gives whether the process can go on
    /// at once, or nothing if it has ended.
    fn follow(&mut self, process: &mut Process, mut step: Step) -> Option<bool> {
        for notice in std::mem::take(&mut step.notices) {
            self.take_notice(notice);
        }
        self.take_reply(process, &step);
        let has_its_turn = step.reply.is_none() && step.error.is_none();
        for job in step.jobs {
            // No clock is wrong here, so the one job that is about no life would find nothing.
            let Some(life) = deal_named_in(&job.key) else {
                continue;
            };
            let is_closed = self.lives[life]
                .hold
                .as_ref()
                .is_some_and(|it| it.held == 0);
            let is_dropped = (self.has(Flaw::DropsUndos) && is_undo(&job.key))
                || (self.has(Flaw::SkipsClosedHolds) && is_closed && job.key.contains("search"));
            let role = Role::Job(job.key);
            let mut others = self.processes.iter().map(|it| &**it).chain(&self.queue);
            let has_twin =
                others.any(|it| it.role == role) || (has_its_turn && process.role == role);
            if !has_twin && !is_dropped {
                let input = going_on(job.next, None);
                self.queue.push(Process::new(role, Some(life), input));
            }
        }
        (process.input, process.heard) = (going_on(step.next?, None), None);
        match step.action {
            // The worker is woken by a move, and starts afresh.
            Some(Action::Sleep { .. }) if process.role == Role::Worker => return None,
            Some(action) => process.input.answer = self.perform(process, action),
            None => {}
        }
        Some(matches!(process.phase, Phase::Deciding))
    }

    fn take_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Record(record) => {
                self.log(format_args!("    saves {}", record.line));
                let has = |text| record.line.contains(text);
                match &*record.event {
                    "escalated" if has("find_unproven") => self.reach("find_unproven"),
                    "escalated" => self.reach("escalated"),
                    "revoke_requested" if has("collected") => self.reach("uncollected_and_undone"),
                    "flagged" if has("uncollected") => self.reach("uncollected_and_paid"),
                    _ => {}
                }
            }
            Notice::Remember { key, value } => self.buyer.memory.set(&key, value.as_deref()),
            Notice::Log { message, code, .. } if self.setting.flaw.is_none() => {
                assert_eq!(code, None, "{message}")
            }
            _ => {}
        }
    }

    /// Gives the answer if it is known already, and sets the phase if it has to be waited for.
    fn perform(&mut self, process: &mut Process, action: Action) -> Option<Answer> {
        let asked = match action {
            Action::Credentials(wanted) => Err(Answer::Credentials(Some(Credentials {
                source: wanted.sources[0],
                secrets: BTreeMap::new(),
                client: None,
                headers: Vec::new(),
            }))),
            Action::Sign { input, .. } => Err(OVERSIGHT.answer(&input)),
            Action::Sleep { .. } => {
                self.note_wait(process);
                process.phase = Phase::Asleep;
                Err(Answer::Woke { slept: 0 })
            }
            Action::Recipe(call) => {
                let limit = call.not_after;
                self.read_step(call).map(|ask| (ask, Channel::Step, limit))
            }
            Action::Http(http) => {
                wire::read_rpc(&http).map(|(ask, channel)| (ask, channel, http.not_after))
            }
            Action::Relay(relay) => {
                let key = relay.key;
                let ask = match process.role {
                    Role::Undo(charge) => Ask::Undo { charge, key },
                    _ => Ask::Order { key },
                };
                Ok((ask, self.relay_channel(), Some(relay.not_after)))
            }
            other => panic!("nothing here performs {}", serde_json::json!(other)),
        };
        let (ask, channel, limit) = match asked {
            Ok(asked) => asked,
            Err(answer) => return Some(answer),
        };
        let life = process.life.expect("a request is about a life");
        process.channel = channel;
        self.send(process, Request { life, ask, limit })
    }

    fn send(&mut self, process: &mut Process, request: Request) -> Option<Answer> {
        self.log(format_args!("    {:?} asks {request:?}", process.role));
        let own_key = self.lives[request.life]
            .hold
            .as_ref()
            .map(|it| &it.order_key);
        let said = match &request.ask {
            _ if request.limit.is_some_and(|it| it <= self.now) => Said::NotStarted,
            // The two searches that prove a `find` take no time, and meet no faults.
            Ask::Find { key } if own_key != Some(key) => self.serve(&request),
            ask => {
                if ask.order_key().is_some() {
                    self.show(request.life, Sight::Sent);
                }
                process.phase = Phase::Asking(request);
                return None;
            }
        };
        let answer = self.spell(request.life, &said, &process.channel);
        process.heard = Some(said);
        Some(answer)
    }

    /// A step was saved, and nothing that it called for will happen.
    fn note_unheard(&mut self, step: &Step) {
        for job in step.jobs.iter().filter(|it| is_undo(&it.key)) {
            let life = deal_named_in(&job.key).expect("an undo is of a life");
            self.show(life, Sight::UndoMayBeLost);
        }
        self.note_lost_reply(step);
    }

    fn note_death(&mut self, process: &Process) {
        if let Some(life) = process.life {
            self.lives[life].is_troubled = true;
            if process.makes_an_undo() {
                self.show(life, Sight::UndoMayBeLost);
            }
        }
    }
}
