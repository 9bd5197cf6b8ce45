//! Requests on their way. One that its sender has given up on is a *stray*, and may still land.

use std::sync::Arc;

use super::auditor::Sight;
use super::host::{Phase, Process};
use super::shop::{Ask, Request, Said};
use super::world::World;
use crate::clock::HOUR;

/// How long a stray lasts that overruns the lease: well within the day for which it is looked for.
const OVERRUN: u64 = 23 * HOUR;

#[derive(Clone, Hash)]
pub struct Stray {
    pub request: Request,
    /// If it has not landed before then, it never will.
    pub gone_at: Option<u64>,
    pub is_late: bool,
}

impl World {
    /// Decides the fate of the request that a process is waiting on.
    pub fn answer(&mut self, index: usize, fate: impl FnOnce(&mut Self, &Request) -> Said) {
        let mut process = Arc::unwrap_or_clone(self.processes.remove(index));
        let Phase::Asking(request) = &process.phase else {
            panic!("it has asked nothing");
        };
        process.phase = Phase::Answered(fate(self, request));
        self.processes.insert(index, Arc::new(process));
    }

    pub fn swap_answer(&mut self, index: usize, said: Said) {
        Arc::make_mut(&mut self.processes[index]).phase = Phase::Answered(said);
    }

    pub fn lose(&mut self, request: &Request) -> Said {
        self.lives[request.life].is_troubled = true;
        if let Ask::Undo { .. } = request.ask {
            self.show(request.life, Sight::UndoMayBeLost);
        }
        Said::Silence
    }

    /// Its sender stops waiting `at` that time, and the request goes on without it.
    pub fn give_up(&mut self, request: &Request, at: u64) -> Said {
        if let Ask::Order { .. } | Ask::Message { .. } | Ask::Undo { .. } | Ask::Fence { .. } =
            request.ask
        {
            let gone_at = self.setting.longest_stray().map(|it| at + it);
            self.strand(request.clone(), gone_at);
        }
        self.lose(request)
    }

    pub fn turn_away(&mut self, request: &Request) -> Said {
        if request.ask.order_key().is_some() {
            self.show(request.life, Sight::SendDidNotStart);
        }
        Said::NotStarted
    }

    pub fn strand(&mut self, request: Request, gone_at: Option<u64>) {
        self.strays.push(Stray {
            request,
            gone_at,
            is_late: false,
        });
    }

    pub fn land(&mut self, index: usize) {
        let Stray { request, .. } = self.strays.remove(index);
        if let (Said::Order(_), Some(_)) = (self.serve(&request), request.limit) {
            self.reach("landed_after_its_sender_gave_up");
        }
    }

    pub fn overrun(&mut self, index: usize) {
        let stray = &mut self.strays[index];
        (stray.gone_at, stray.is_late) = (Some(self.now + OVERRUN), true);
        let life = stray.request.life;
        self.show(life, Sight::LeaseOverrun);
    }

    pub fn pass(&mut self, time: u64) {
        self.now += time;
        for index in 0..self.processes.len() {
            if let Some(limit) = self.processes[index].limit().filter(|it| *it <= self.now) {
                self.answer(index, |world, request| world.give_up(request, limit));
            }
        }
        let now = self.now;
        (self.strays).retain(|it| it.gone_at.is_none_or(|at| now < at));
        self.stir();
    }

    /// The engine cannot know when a dead process's request left, so it goes on to its time limit.
    pub fn abandon(&mut self, process: &Process) {
        if let Phase::Asking(request) = &process.phase {
            self.give_up(request, request.limit.unwrap_or(self.now));
        }
    }
}
