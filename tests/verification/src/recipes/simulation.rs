//! One run from one seed: a shop, a recipe, and a dozen calls or so on one store.
//!
//! Each seed draws its own mix of faults, and leaves the rest out. To be cheap, a run signs nothing
//! unless a person has to rule, and keeps no transcript unless it is asked to.

use fastrand::Rng;

use super::auditor::Violation;
use super::host::Mishap;
use super::moves::{Kind, Move};
use super::network::Stray;
use super::setting::{FEE_CAP, Find, Flaw, HOLD, Setting, Undo, Way};
use super::world::World;
use crate::clock::{HOUR, MINUTE, SECOND};

/// What happens in every run, and its weight.
const ORDINARY: [(Kind, u32); 3] = [
    (Kind::GoOn, 400),
    (Kind::WakeWorker, 200),
    (Kind::Settle, 80),
];

/// Each disturbance, the share of runs that have it (one in so many), and its greatest weight.
const DISTURBANCES: [(Kind, u32, u32); 19] = [
    (Kind::Crash, 4, 12),
    (Kind::TakeBack, 2, 16),
    (Kind::CallAgain, 1, 40),
    (Kind::CallWithTheToken, 2, 60),
    (Kind::CallAsAnother, 4, 10),
    (Kind::ListOrders, 3, 16),
    (Kind::UndoByAgent, 3, 16),
    (Kind::Leave, 2, 60),
    (Kind::Lose, 3, 30),
    (Kind::TimeOut, 2, 60),
    (Kind::TurnAway, 3, 60),
    (Kind::Decline, 3, 60),
    (Kind::FailBeforeOrdering, 4, 30),
    (Kind::FailAfterOrdering, 4, 40),
    (Kind::LoseAnswer, 2, 60),
    (Kind::SwapAnswer, 4, 30),
    (Kind::FailTask, 3, 16),
    (Kind::Overrun, 2, 200),
    (Kind::Bounce, 2, 40),
];

const MISHAPS: [Mishap; 7] = [
    Mishap::PausesAfterReads,
    Mishap::PausesAfterReads,
    Mishap::PausesBeforeACommit,
    Mishap::PausesBeforeACommit,
    Mishap::Dies,
    Mishap::StoreFails,
    Mishap::CommitUnheard,
];

#[derive(Debug, Default)]
pub struct Run {
    /// The delegations that opened and closed.
    pub lives: u64,
    /// Those of them that met a fault, or were taken back.
    pub troubled: u64,
    /// A bit for each of the `MILESTONES`.
    pub reached: u64,
    pub violation: Option<Violation>,
    pub transcript: String,
}

struct Simulation {
    random: Rng,
    world: World,
    weights: [u32; Kind::COUNT],
    /// How many moves of a hundred have a mishap, and how many calls bear the agent's own key.
    mishaps: u32,
    keyed: u32,
    /// A stray lands only at its last chance, or once its life has closed.
    lands_late: bool,
    offered: Vec<Move>,
}

pub fn run(seed: u64, flaw: Option<Flaw>, keeps_transcript: bool) -> Run {
    let mut random = Rng::with_seed(seed);
    let setting = Setting {
        flaw,
        ..setting(&mut random)
    };
    if flaw.is_some_and(|it| !it.can_show_in(&setting)) {
        return Run::default();
    }
    let mut weights = [0; Kind::COUNT];
    for (kind, weight) in ORDINARY {
        // Some things are slow for a whole run, so that others overtake them.
        weights[kind as usize] = weight / [1, 1, 1, 4][random.usize(..4)];
    }
    for (kind, one_in, greatest) in DISTURBANCES {
        if random.u32(..one_in) == 0 {
            weights[kind as usize] = random.u32(..=greatest);
        }
    }
    weights[Kind::Land as usize] = [40, 40, 10, 2][random.usize(..4)];
    weights[Kind::Order as usize] = random.u32(20..100);
    weights[Kind::Pass as usize] = random.u32(2..24);
    let mut simulation = Simulation {
        world: World::new(setting, keeps_transcript),
        weights,
        mishaps: [0, 0, 3, 12][random.usize(..4)],
        keyed: [0, 0, 50, 100][random.usize(..4)],
        lands_late: random.u32(..3) == 0,
        offered: Vec::new(),
        random,
    };
    simulation.live();

    let world = simulation.world;
    let closed = || world.holds().filter(|(_, hold)| hold.reason.is_some());
    Run {
        lives: closed().count() as u64,
        troubled: closed().filter(|it| world.lives[it.0].is_troubled).count() as u64,
        reached: world.reached,
        violation: world.violation,
        transcript: world.transcript.unwrap_or_default(),
    }
}

fn setting(random: &mut Rng) -> Setting {
    let way = match random.u32(..16) {
        0..3 => Way::Function,
        3..6 => Way::Tool,
        6..8 => Way::Agent,
        8..12 => Way::GatewayTool,
        _ => Way::GatewayApi,
    };
    let mut one_in = |count| random.u32(..count) == 0;
    let (is_agent, has_fence) = (way == Way::Agent, one_in(3));
    let names_its_order = !is_agent || one_in(2);
    let mut setting = Setting {
        find: match one_in(16) {
            true if one_in(2) => Find::Nothing,
            true => Find::Everything,
            false => Find::TheKeysOrders,
        },
        undo: match one_in(2) {
            true if one_in(16) => Undo::Missing,
            true => Undo::Once,
            false => Undo::Repeatable,
        },
        has_fence,
        key_lasts: (!is_agent && one_in(4)).then_some(MINUTE),
        pays_slowly: !is_agent && one_in(10),
        refunds_slowly: one_in(3),
        reads_refusals: one_in(3),
        names_its_order,
        price: if names_its_order && one_in(4) {
            HOLD * 4 / 5
        } else {
            HOLD
        },
        fee: match one_in(4) {
            true if one_in(8) => FEE_CAP + 1,
            true => FEE_CAP,
            false => 0,
        },
        undoes_uncollected: way.is_gateway() && one_in(2),
        ..Setting::plain(way)
    };
    let has_lease = !one_in(if has_fence { 2 } else { 16 });
    let (has_lag, is_tight) = (one_in(3), one_in(16));
    let lease = random.u64(SECOND..2 * MINUTE);
    setting.lease = has_lease.then_some(lease);
    setting.lag = if has_lag { random.u64(..lease) } else { 0 };
    setting.send_within = random.u64(SECOND..MINUTE);
    setting.repeat_within = random.u64(SECOND..2 * MINUTE);
    if is_tight {
        setting.budget_covers = random.u64(2..12);
    }
    setting
}

impl Simulation {
    fn live(&mut self) {
        if self.random.u32(..8) > 0 {
            self.world.prove();
        }
        let calls = self.random.usize(2..14);
        let mut last_moves = self.random.usize(..60);
        while self.world.violation.is_none() && last_moves > 0 {
            if self.world.lives.len() >= calls {
                self.weights[Kind::Order as usize] = 0;
                last_moves -= 1;
            }
            let next = self.draw();
            self.world.make(next);
        }
        self.world.drain(|_| false);
    }

    fn draw(&mut self) -> Move {
        self.offered.clear();
        self.offered.extend([Kind::Order.at(0), Kind::Pass.at(0)]);
        self.world.moves(&mut self.offered);
        let world = &self.world;
        let is_early = |stray: &Stray| {
            let hold = world.lives[stray.request.life].hold.as_ref();
            (self.lands_late || stray.is_late)
                && stray.gone_at != Some(world.now + 1)
                && hold.is_some_and(|it| it.held > 0)
        };
        (self.offered).retain(|it| it.kind != Kind::Land || !is_early(&world.strays[it.index]));
        let weight = |it: &Move| self.weights[it.kind as usize];
        let mut left = self
            .random
            .u32(..self.offered.iter().map(weight).sum::<u32>());
        let is_drawn = |it: &Move| left.checked_sub(weight(it)).map(|it| left = it).is_none();
        let mut next = (self.offered.iter().copied().find(is_drawn)).expect("time can always pass");
        next.is_keyed = self.random.u32(..100) < self.keyed;
        if next.kind == Kind::Pass {
            next.index = self.time() as usize;
        } else if self.random.u32(..100) < self.mishaps {
            let chances = [0, 0, 1, 2][self.random.usize(..4)];
            next.mishap = self.random.choice(MISHAPS).map(|it| (it, chances));
        }
        next
    }

    /// Often up to the very millisecond at which something is due, or the last at which a stray lands.
    fn time(&mut self) -> u64 {
        let Self { random, world, .. } = self;
        let last_chance = world.strays.iter().filter_map(|it| Some(it.gone_at? - 1));
        let edge = match random.u32(..32) {
            0 => return random.u64(..30 * HOUR),
            1..8 => return random.u64(..3 * MINUTE),
            8..14 => last_chance.min(),
            14..22 => world.due_at(),
            _ => None,
        };
        edge.map_or_else(
            || random.u64(..2 * SECOND),
            |at| at.saturating_sub(world.now),
        )
    }
}
