//! Every order of every move, for one delegation, within a configuration's bounds.
//!
//! An hour passes before each move, which outlasts every backoff. So whatever the gate has reason
//! to do, it may do next, and any faster timing is one of the orders tried. Leases are far longer,
//! and end only by a move of their own.
//!
//! That is also why the buyer need start only one job at a time, when its worker wakes: any other
//! is lost as in a crash, and is due again at the next move.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use holdback::engine::buyer::Updates;
use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::auditor::Violation;
use crate::clock::{HOUR, START};
use crate::executor::Poise;
use crate::fingerprint::hash_of;
use crate::host::{Origin, Side};
use crate::moves::{Kind, Mishap, Move};
use crate::setting::{Downstream, Flaw, Plan, Setting, Time};
use crate::world::{MILESTONES, World};

pub(crate) const LEASE_SLOT: u64 = 100_000 * HOUR;

#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: &'static str,
    pub plan: Plan,
    pub cooperative: bool,
    pub downstream: Downstream,
    /// Each of these may happen once. Ordinary moves and the ends of leases are not bounded.
    pub events: Vec<Kind>,
    /// At most `most_faults` of these may happen, in any mix. As many effects may be retried.
    pub faults: Vec<Kind>,
    /// Faults too, which may strike the first commit of any move. A race is not counted as one.
    pub mishaps: Vec<Mishap>,
    pub most_faults: u8,
    /// How many answers the buyer waits for at once. Late and repeated messages come on top.
    pub most_awaited: usize,
    /// Milestones that some run must reach, or the search has missed its point.
    pub reaches: Vec<&'static str>,
    pub flaw: Option<Flaw>,
}

#[derive(Debug)]
pub struct Report<V = Violation> {
    pub states: usize,
    pub transitions: usize,
    pub depth: usize,
    /// What `reaches` names and no run reached.
    pub missed: Vec<&'static str>,
    /// The first violation found, and a shortest way to it.
    pub failure: Option<(V, String)>,
}

#[derive(Clone, Hash)]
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
    reached: AtomicU64,
    /// Worlds from which a drain is known to end well.
    drained: Mutex<HashSet<u64>>,
    /// Holds that are known to have a way out. Nothing but the buyer's store bears on that.
    have_a_way_out: Mutex<HashSet<u64>>,
    /// How many requests the buyer's worker would start, by the hold and the jobs that are running.
    requests_due: Mutex<HashMap<u64, usize>>,
}

fn era(world: &World) -> u64 {
    (world.clock.now - START) / LEASE_SLOT
}

impl Search {
    fn new(bounds: &Configuration) -> Self {
        Self {
            bounds: bounds.clone(),
            reached: AtomicU64::new(0),
            drained: Mutex::default(),
            have_a_way_out: Mutex::default(),
            requests_due: Mutex::default(),
        }
    }

    fn start(&self, keep_transcript: bool) -> State {
        let setting = Setting {
            cooperative: self.bounds.cooperative,
            updates: Updates::Poll,
            budget_covers: 1,
            downstream: self.bounds.downstream,
            time: Time::InSlots { slot: LEASE_SLOT },
            flaw: self.bounds.flaw,
        };
        let mut world = World::new(setting, keep_transcript);
        world.plan(self.bounds.plan.clone());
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

    fn is_allowed(&self, state: &State, kind: Kind) -> bool {
        let deal = &state.world.deals[0];
        let awaited = deal.network.iter().filter(|it| it.is_awaited()).count();
        // Each attempt takes a slot. With no bound, one could be retried after every lease for ever.
        let attempts = deal.last_lease_ends_at.saturating_sub(START) / LEASE_SLOT;
        let most_attempts = deal.plan.effects().count() + usize::from(self.bounds.most_faults);
        let is_retry = deal.executor.is_some_and(|it| it.poise == Poise::Stumbled);
        match (kind, self.event_bit(kind)) {
            (_, Some(bit)) => state.happened & bit == 0,
            _ if self.bounds.faults.contains(&kind) => state.faults < self.bounds.most_faults,
            (Kind::WakeBuyer | Kind::Answer, _) => awaited < self.bounds.most_awaited,
            (Kind::Execute, _) if is_retry => attempts < most_attempts as u64,
            (Kind::EndLease, _) => true,
            _ => Kind::ORDINARY.contains(&kind),
        }
    }

    /// The moves that are `next` with a mishap.
    fn with_mishaps(&self, state: &State, next: Move) -> impl Iterator<Item = Move> {
        let faults = state.faults + u8::from(self.bounds.faults.contains(&next.kind));
        let mishaps = self.bounds.mishaps.iter().filter(move |it| match it {
            _ if !next.kind.may_commit() => false,
            Mishap::Race { rival, .. } => *rival != next.kind && self.is_allowed(state, *rival),
            _ => faults < self.bounds.most_faults,
        });
        mishaps.map(move |mishap| Move {
            mishap: Some((*mishap, 0)),
            ..next
        })
    }

    /// None if the move has a mishap, and that did not strike.
    fn after(&self, state: &State, next: Move) -> Option<State> {
        let mut state = state.clone();
        make(&mut state.world, next);
        let rival = match next.mishap {
            Some(_) if !state.world.striking.has_struck => return None,
            Some((Mishap::Race { rival, .. }, _)) => Some(rival),
            other => {
                state.faults += u8::from(other.is_some());
                None
            }
        };
        for kind in [Some(next.kind), rival].into_iter().flatten() {
            match self.event_bit(kind) {
                Some(bit) => state.happened |= bit,
                None => state.faults += u8::from(self.bounds.faults.contains(&kind)),
            }
        }
        state.world.clock.now += HOUR;
        state.era = era(&state.world);
        self.reached.fetch_or(state.world.reached, Relaxed);
        Some(state)
    }

    fn requests_due(&self, world: &World) -> usize {
        let deal = &world.deals[0];
        let mut known = self.requests_due.lock().expect("no worker panics");
        let key = hash_of(&(&deal.hold, Vec::from_iter(deal.waiting())));
        let count = || make(&mut world.clone(), Kind::WakeBuyer.at(usize::MAX));
        *known.entry(key).or_insert_with(count)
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

    fn has_a_way_out(&self, state: &State) -> bool {
        let World { buyer, deals, .. } = &state.world;
        let mut known = self.have_a_way_out.lock().expect("no operator panics");
        if !known.insert(hash_of(&(&buyer.store, &deals[0].hold))) {
            return true;
        }
        let mut world = state.world.clone();
        world.take_the_way_out(0);
        world.violation().is_none()
    }

    fn follow(&self, moves: &[Move]) -> World {
        let after = |state, next: &Move| self.after(&state, *next).expect("a path replays");
        moves.iter().fold(self.start(true), after).world
    }

    fn replay(&self, moves: &[Move]) -> (Violation, String) {
        let world = self.follow(moves);
        let [mut drained, mut ruled] = [world.clone(), world.clone()];
        ruled.take_the_way_out(0);
        drained.log(format_args!("Faults stop here."));
        drained.drain(0, |_| false);
        let failure = |it: &World| Some((it.violation()?, it.transcript()));
        ([world, ruled, drained].iter().find_map(failure)).expect("a failure replays")
    }
}

/// Of the requests that the buyer's worker has reason to make, only the one at `index` is started.
/// Gives how many there were.
fn make(world: &mut World, next: Move) -> usize {
    let mut requests = 0;
    world.make_starting(0, next, &mut |job: &Origin| {
        if job.side == Side::Supplier || job.deal.is_none() || job.is_job("advance") {
            // No clock is wrong here, so the one job that is about no delegation would find nothing.
            return job.deal.is_some();
        }
        requests += 1;
        next.kind == Kind::WakeBuyer && requests - 1 == next.index
    });
    requests
}

impl Model for Search {
    type State = State;
    type Action = Move;

    fn init_states(&self) -> Vec<State> {
        vec![self.start(false)]
    }

    fn actions(&self, state: &State, moves: &mut Vec<Move>) {
        state.world.moves(0, moves);
        moves.retain(|it| self.is_allowed(state, it.kind));
        if moves.contains(&Kind::WakeBuyer.at(0)) {
            let requests = self.requests_due(&state.world);
            moves.extend((1..requests).map(|index| Kind::WakeBuyer.at(index)));
        }
        let mishaps = moves.iter().flat_map(|it| self.with_mishaps(state, *it));
        moves.extend(mishaps.collect::<Vec<_>>());
    }

    fn next_state(&self, state: &State, next: Move) -> Option<State> {
        self.after(state, next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(
            "the auditor is content now, once faults stop, and if an operator steps in",
            |search: &Self, state| search.drains(state) && search.has_a_way_out(state),
        )]
    }
}

/// Goes breadth first, and stops at the first failure.
pub(crate) fn explore<M>(model: M) -> impl Checker<M>
where
    M: Model + Send + Sync + 'static,
    M::State: Clone + PartialEq + Hash + Send + Sync,
    M::Action: Clone + PartialEq,
{
    let checker = model.checker().finish_when(HasDiscoveries::AnyFailures);
    checker.spawn_bfs().join()
}

/// Those that are `wanted`, and whose bit is not set in `reached`.
pub fn missed(wanted: &[&'static str], milestones: &[&str], reached: u64) -> Vec<&'static str> {
    let is_missed = |name: &&str| {
        let bit = milestones.iter().position(|known| known == name);
        bit.is_none_or(|bit| reached & (1 << bit) == 0)
    };
    wanted.iter().copied().filter(is_missed).collect()
}

pub fn search(bounds: &Configuration) -> Report {
    let checker = explore(Search::new(bounds));
    let search = checker.model();
    let path = checker.discoveries().into_values().next();
    Report {
        states: checker.unique_state_count(),
        transitions: checker.state_count(),
        depth: checker.max_depth(),
        missed: missed(&bounds.reaches, &MILESTONES, search.reached.load(Relaxed)),
        failure: path.map(|path| search.replay(&path.into_actions())),
    }
}

/// Tests the merging of states, on random walks: two that the search takes as one, however they
/// were reached, must lead to the same states. Gives how many pairs were compared, or the two
/// transcripts of a pair that differs.
pub fn check_merging(bounds: &Configuration, walks: u64) -> Result<usize, String> {
    let search = Search::new(bounds);
    compare_merged(&search, walks, |path| search.follow(path).transcript())
}

pub(crate) fn compare_merged<M: Model<State: Clone + Hash, Action: Clone + PartialEq>>(
    search: &M,
    walks: u64,
    transcript: impl Fn(&[M::Action]) -> String,
) -> Result<usize, String> {
    const LONGEST_WALK: usize = 60;
    let start = search.init_states().remove(0);
    let mut first_visits: HashMap<u64, (BTreeSet<u64>, Vec<M::Action>)> = HashMap::new();
    let mut compared = 0;
    for seed in 0..walks {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut state, mut path) = (start.clone(), Vec::new());
        for _ in 0..LONGEST_WALK {
            let hash = hash_of(&state);
            let steps = search.next_steps(&state);
            let successors: BTreeSet<_> = steps.iter().map(|(_, next)| hash_of(next)).collect();
            let (expected, first_path) = first_visits
                .entry(hash)
                .or_insert_with(|| (successors.clone(), path.clone()));
            compared += usize::from(*first_path != path);
            if *expected != successors {
                let [one, other] = [&*first_path, &path].map(|it| transcript(it));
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
