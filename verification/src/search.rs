//! Every order of every move, for one delegation, within a configuration's bounds.
//!
//! An hour passes before each move, which outlasts every backoff. So whatever the gate has reason
//! to do, it may do next, and any faster timing is one of the orders tried. Leases are far longer,
//! and end only by a move of their own.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::auditor::Violation;
use crate::executor::Poise;
use crate::moves::{Kind, Move};
use crate::world::{Downstream, Flaw, Leases, MILESTONES, Plan, START, Setting, World, hash_of};

const HOUR: u64 = 3_600_000;
const LEASE_SLOT: u64 = 100_000 * HOUR;

#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: &'static str,
    pub plan: Plan,
    pub downstream: Downstream,
    /// Each of these may happen once. Ordinary moves and the ends of leases are not bounded.
    pub events: Vec<Kind>,
    /// At most `most_faults` of these may happen, in any mix. As many effects may be retried.
    pub faults: Vec<Kind>,
    pub most_faults: u8,
    /// How many answers the buyer waits for at once. Late and repeated messages come on top.
    pub most_awaited: usize,
    /// Milestones that some run must reach, or the search has missed its point.
    pub reaches: Vec<&'static str>,
    pub flaw: Option<Flaw>,
}

#[derive(Debug)]
pub struct Report {
    pub states: usize,
    pub transitions: usize,
    pub depth: usize,
    /// What `reaches` names and no run reached.
    pub missed: Vec<&'static str>,
    /// The first violation found, and a shortest way to it.
    pub failure: Option<(Violation, String)>,
}

#[derive(Clone, Debug, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "equality is the hash's")]
struct State {
    world: World,
    /// How many leases have ended, which is all that matters of the time.
    era: u64,
    /// A bit for each of the configuration's `events` that has happened.
    happened: u32,
    faults: u8,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        hash_of(self) == hash_of(other)
    }
}

struct Search {
    bounds: Configuration,
    reached: AtomicU32,
    /// Worlds from which a drain is known to end well.
    drained: Mutex<HashSet<u64>>,
}

fn era(world: &World) -> u64 {
    (*world.shared.now - START) / LEASE_SLOT
}

impl Search {
    fn new(bounds: &Configuration) -> Self {
        Self {
            bounds: bounds.clone(),
            reached: AtomicU32::new(0),
            drained: Mutex::default(),
        }
    }

    fn start(&self, keep_transcript: bool) -> State {
        let setting = Setting {
            downstream: self.bounds.downstream,
            leases: Leases::InSlots(LEASE_SLOT),
            flaw: self.bounds.flaw,
        };
        let mut world = World::new(setting, keep_transcript);
        world.open(self.bounds.plan.clone());
        *world.shared.now += HOUR;
        State {
            world,
            era: 0,
            happened: 0,
            faults: 0,
        }
    }

    fn event_bit(&self, kind: Kind) -> Option<u32> {
        let position = self.bounds.events.iter().position(|it| *it == kind);
        position.map(|position| 1 << position)
    }

    fn after(&self, state: &State, next: Move) -> State {
        let mut state = state.clone();
        match self.event_bit(next.kind) {
            Some(bit) => state.happened |= bit,
            None => state.faults += u8::from(self.bounds.faults.contains(&next.kind)),
        }
        state.world.make(0, next);
        *state.world.shared.now += HOUR;
        state.era = era(&state.world);
        self.reached.fetch_or(*state.world.shared.reached, Relaxed);
        state
    }

    fn drains(&self, state: &State) -> bool {
        let mut known = self.drained.lock().expect("no drain panics");
        let (mut world, mut passed) = (state.world.clone(), Vec::new());
        world.drain(0, |world| {
            let hash = hash_of(&(world, era(world)));
            passed.push(hash);
            known.contains(&hash)
        });
        if world.violation().is_none() {
            known.extend(passed);
        }
        world.violation().is_none()
    }

    fn replay(&self, moves: Vec<Move>) -> (Violation, String) {
        let after = |state, next| self.after(&state, next);
        let mut world = moves.into_iter().fold(self.start(true), after).world;
        if world.violation().is_none() {
            world.shared.log(format_args!("Faults stop here."));
            world.drain(0, |_| false);
        }
        let violation = world.violation().expect("a failure replays");
        (violation, world.transcript())
    }
}

impl Model for Search {
    type State = State;
    type Action = Move;

    fn init_states(&self) -> Vec<State> {
        vec![self.start(false)]
    }

    fn actions(&self, state: &State, moves: &mut Vec<Move>) {
        let (deal, now) = (&state.world.deals[0], *state.world.shared.now);
        let awaited = deal.network.iter().filter(|it| !it.late).count();
        let has_room = awaited < self.bounds.most_awaited;
        // Each attempt takes a slot. With no bound, one could be retried after every lease for ever.
        let attempts = deal.last_lease_ends_at.saturating_sub(START) / LEASE_SLOT;
        let most_attempts = deal.plan.effects().count() + usize::from(self.bounds.most_faults);
        let is_retry = deal.executor.is_some_and(|it| it.poise == Poise::Stumbled);
        deal.moves(now, moves);
        if has_room && moves.contains(&Kind::WakeGate.at(0)) {
            moves.extend(deal.startable(now).map(|it| Kind::WakeGateForOne.at(it)));
        }
        moves.retain(|&Move { kind, .. }| match (kind, self.event_bit(kind)) {
            (_, Some(bit)) => state.happened & bit == 0,
            _ if self.bounds.faults.contains(&kind) => state.faults < self.bounds.most_faults,
            (Kind::WakeGate, _) => false,
            (Kind::Answer, _) => has_room,
            (Kind::Execute, _) if is_retry => attempts < most_attempts as u64,
            (Kind::WakeGateForOne | Kind::EndLease, _) => true,
            _ => Kind::ORDINARY.contains(&kind),
        });
    }

    fn next_state(&self, state: &State, next: Move) -> Option<State> {
        Some(self.after(state, next))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(
            "the auditor is content, now and once faults stop",
            Self::drains,
        )]
    }
}

pub fn search(bounds: &Configuration) -> Report {
    let checker = Search::new(bounds)
        .checker()
        .finish_when(HasDiscoveries::AnyFailures)
        .spawn_bfs()
        .join();
    let search = checker.model();
    let reached = search.reached.load(Relaxed);
    let is_missed = |name: &&str| {
        let bit = MILESTONES.iter().position(|known| known == name);
        bit.is_none_or(|bit| reached & (1 << bit) == 0)
    };
    let path = checker.discoveries().into_values().next();
    Report {
        states: checker.unique_state_count(),
        transitions: checker.state_count(),
        depth: checker.max_depth(),
        missed: bounds.reaches.iter().copied().filter(is_missed).collect(),
        failure: path.map(|path| search.replay(path.into_actions())),
    }
}

/// Tests the merging of states, on random walks: two that the search takes as one, however they
/// were reached, must lead to the same states. Gives how many pairs were compared, or the two
/// transcripts of a pair that differs.
pub fn check_merging(bounds: &Configuration, walks: u64) -> Result<usize, String> {
    const LONGEST_WALK: usize = 60;
    let search = Search::new(bounds);
    let mut first_visits: HashMap<u64, (BTreeSet<u64>, Vec<Move>)> = HashMap::new();
    let mut compared = 0;
    for seed in 0..walks {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut state, mut path) = (search.start(false), Vec::new());
        for _ in 0..LONGEST_WALK {
            let hash = hash_of(&state);
            let steps = search.next_steps(&state);
            let successors: BTreeSet<_> = steps.iter().map(|(_, next)| hash_of(next)).collect();
            let (expected, first_path) = first_visits
                .entry(hash)
                .or_insert_with(|| (successors.clone(), path.clone()));
            compared += usize::from(*first_path != path);
            if *expected != successors {
                let [one, other] = [&*first_path, &path].map(|path| {
                    let after = |state, next: &Move| search.after(&state, *next);
                    path.iter()
                        .fold(search.start(true), after)
                        .world
                        .transcript()
                });
                return Err(format!("{one}\n\nwas merged with\n\n{other}"));
            }
            let Some((made, next)) = random.choice(steps) else {
                break;
            };
            path.push(made);
            state = next;
        }
    }
    Ok(compared)
}
