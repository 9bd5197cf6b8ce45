//! Every order of every move, for one wish, within a configuration's bounds.
//!
//! Time passes a minute at a time, by a move of its own. A send's limit, the lease and the wait for
//! collection are whole minutes, so each ends before and after every other move.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stateright::{Checker, Model, Property};

use super::auditor::Violation;
use super::configurations::Configuration;
use super::moves::{Kind, Move};
use super::world::{MILESTONES, World};
use crate::clock::MINUTE;
use crate::fingerprint::hash_of;
use crate::search::{Report, compare_merged, explore};

#[derive(Clone, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "equality is the hash's")]
struct State {
    world: World,
    /// What has yet to happen, of the configuration's `events`.
    events: Vec<u8>,
    minutes: u8,
    faults: u8,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        hash_of(self) == hash_of(other)
    }
}

struct Search {
    bounds: Configuration,
    reached: AtomicU64,
    /// Worlds from which a drain is known to end well.
    drained: Mutex<HashSet<u64>>,
}

impl Search {
    fn new(bounds: &Configuration) -> Self {
        Self {
            bounds: bounds.clone(),
            reached: AtomicU64::new(0),
            drained: Mutex::default(),
        }
    }

    fn start(&self, keeps_transcript: bool) -> State {
        let mut world = World::new(self.bounds.setting, keeps_transcript);
        world.prove();
        world.reached = 0;
        let events = self.bounds.events.iter().chain([&Kind::Order]);
        State {
            world,
            events: events.map(|it| *it as u8).collect(),
            minutes: self.bounds.minutes,
            faults: self.bounds.most_faults,
        }
    }

    fn is_allowed(&self, state: &State, kind: Kind) -> bool {
        match kind {
            Kind::GoOn | Kind::WakeWorker | Kind::Land | Kind::Settle => true,
            // Before the order, time changes nothing.
            Kind::Pass => state.minutes > 0 && state.world.lives.len() > 1,
            _ if self.bounds.faults.contains(&kind) => state.faults > 0,
            _ => state.events.contains(&(kind as u8)),
        }
    }

    fn drains(&self, state: &State) -> bool {
        let mut known = self.drained.lock().expect("no drain panics");
        let (mut world, mut passed) = (state.world.clone(), Vec::new());
        world.drain(|world| {
            passed.push(hash_of(&(world, passed.len())));
            passed.last().is_some_and(|it| known.contains(it))
        });
        self.reached.fetch_or(world.reached, Relaxed);
        if world.violation.is_none() {
            known.extend(passed);
        }
        world.violation.is_none()
    }

    fn follow(&self, moves: &[Move]) -> World {
        let after = |state, next: &Move| self.next_state(&state, *next).expect("a path replays");
        moves.iter().fold(self.start(true), after).world
    }

    fn replay(&self, moves: &[Move]) -> (Violation, String) {
        let mut world = self.follow(moves);
        world.drain(|_| false);
        (world.violation.zip(world.transcript)).expect("a failure replays")
    }
}

impl Model for Search {
    type State = State;
    type Action = Move;

    fn init_states(&self) -> Vec<State> {
        vec![self.start(false)]
    }

    fn actions(&self, state: &State, moves: &mut Vec<Move>) {
        moves.extend([Kind::Order.at(0), Kind::Pass.at(MINUTE as usize)]);
        state.world.moves(moves);
        moves.retain(|it| self.is_allowed(state, it.kind));
        (moves.iter_mut()).for_each(|it| it.is_keyed = self.bounds.is_keyed);
        for index in (0..moves.len()).filter(|_| state.faults > 0) {
            let next = moves[index];
            let mishaps = self
                .bounds
                .mishaps
                .iter()
                .filter(|_| next.kind.runs_the_engine());
            moves.extend(mishaps.map(|mishap| Move {
                mishap: Some((*mishap, 0)),
                ..next
            }));
        }
    }

    fn next_state(&self, state: &State, next: Move) -> Option<State> {
        let mut state = state.clone();
        if !state.world.make(next) {
            return None;
        }
        state.minutes -= u8::from(next.kind == Kind::Pass);
        state.faults -= u8::from(next.mishap.is_some() || self.bounds.faults.contains(&next.kind));
        if let Some(event) = state.events.iter().position(|it| *it == next.kind as u8) {
            state.events.remove(event);
        }
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(
            "the auditor is content now, and once faults stop",
            Self::drains,
        )]
    }
}

pub fn search(bounds: &Configuration) -> Report<Violation> {
    let checker = explore(Search::new(bounds));
    let search = checker.model();
    let path = checker.discoveries().into_values().next();
    Report {
        states: checker.unique_state_count(),
        transitions: checker.state_count(),
        depth: checker.max_depth(),
        missed: crate::search::missed(&bounds.reaches, &MILESTONES, search.reached.load(Relaxed)),
        failure: path.map(|path| search.replay(&path.into_actions())),
    }
}

/// As [`crate::search::check_merging`].
pub fn check_merging(bounds: &Configuration, walks: u64) -> Result<usize, String> {
    let search = Search::new(bounds);
    let transcript = |path: &[Move]| search.follow(path).transcript.unwrap_or_default();
    compare_merged(&search, walks, transcript)
}
