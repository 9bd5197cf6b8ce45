//! One run from one seed: several delegations on one supplier, with real times and backoffs.
//!
//! Each seed draws its own mix of faults, and leaves the rest out altogether. A run with every
//! fault at once seldom gets far enough to be interesting.

use fastrand::Rng;

use crate::auditor::Violation;
use crate::moves::{Kind, Move};
use crate::world::{
    Act, Downstream, Effect, FEE_CAP, Flaw, Leases, MOST_EFFECTS, Plan, Setting, Undo, World,
};

const SECOND: u64 = 1_000;
const REPLICAS: usize = 3;
const ORDINARY_WEIGHT: u32 = 100;

/// Each disturbance, the share of runs that have it (one in so many), and its greatest weight.
const DISTURBANCES: [(Kind, u32, u32); 25] = [
    (Kind::Revoke, 1, 25),
    (Kind::Accept, 1, 50),
    (Kind::RevokeIdentity, 16, 2),
    (Kind::Rule, 10, 6),
    (Kind::Lose, 2, 25),
    (Kind::TimeOut, 2, 40),
    (Kind::Repeat, 2, 30),
    (Kind::TurnAway, 6, 15),
    (Kind::ServeAndCrash, 3, 25),
    (Kind::Push, 4, 15),
    (Kind::Forge, 6, 10),
    (Kind::GiveUp, 2, 200),
    (Kind::Fail, 4, 15),
    (Kind::Refuse, 3, 50),
    (Kind::ReportUnheard, 3, 60),
    (Kind::EndLease, 2, 40),
    (Kind::WakeTwin, 2, 100),
    (Kind::FailJob, 3, 30),
    (Kind::ThirdPartyCancel, 4, 10),
    (Kind::Repair, 2, 50),
    (Kind::Crash, 3, 6),
    (Kind::Purge, 4, 40),
    (Kind::Backup, 2, 30),
    (Kind::Restore, 6, 3),
    (Kind::RotateKey, 4, 6),
];

#[derive(Debug)]
pub struct Run {
    pub delegations: usize,
    pub moves: usize,
    /// A bit for each of the `MILESTONES`.
    pub reached: u32,
    pub violation: Option<Violation>,
    pub transcript: String,
}

struct Simulation {
    random: Rng,
    world: World,
    weights: [u32; Kind::RotateKey as usize + 1],
    /// How far each replica's clock is out. A move is made by any one of them.
    skews: [i64; REPLICAS],
    clocks_jump: bool,
    offered: Vec<Move>,
}

pub fn run(seed: u64, flaw: Option<Flaw>, keep_transcript: bool) -> Run {
    let mut simulation = Simulation::new(seed, flaw, keep_transcript);
    let random = &mut simulation.random;
    let delegations = match random.u32(..100) {
        0 => random.usize(8..=24),
        1..25 => random.usize(2..=4),
        _ => 1,
    };
    let length = delegations * random.usize(10..90);
    let moves = (0..length)
        .map(|_| simulation.step(delegations))
        .filter(|moved| *moved)
        .count();

    let mut world = simulation.world;
    world.shared.log(format_args!("Faults stop here."));
    for deal in 0..world.deals.len() {
        world.drain(deal, |_| false);
    }
    Run {
        delegations: world.deals.len(),
        moves,
        reached: *world.shared.reached,
        violation: world.violation(),
        transcript: world.transcript(),
    }
}

impl Simulation {
    fn new(seed: u64, flaw: Option<Flaw>, keep_transcript: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut weights = [0; _];
        for kind in Kind::ORDINARY {
            // Some things are slow for a whole run, so that others overtake them.
            weights[kind as usize] = ORDINARY_WEIGHT / [1, 1, 1, 8][random.usize(..4)];
        }
        for (kind, one_in, greatest) in DISTURBANCES {
            if random.u32(..one_in) == 0 {
                weights[kind as usize] = random.u32(0..=greatest);
            }
        }
        let setting = Setting {
            downstream: [Downstream::BlocksKeys, Downstream::ForgetsKeys][random.usize(..2)],
            leases: Leases::Lasting(random.u64(SECOND / 2..60 * SECOND)),
            flaw,
        };
        let mut world = World::new(setting, keep_transcript);
        world.shared.log(format_args!("Seed {seed}: {setting:?}"));
        Self {
            world,
            weights,
            skews: [0; REPLICAS],
            clocks_jump: random.u32(..3) == 0,
            offered: Vec::new(),
            random,
        }
    }

    /// Whether a move was made.
    fn step(&mut self, delegations: usize) -> bool {
        if self.world.violation().is_some() {
            return false;
        }
        self.pass_time();
        let opened = self.world.deals.len();
        if opened == 0 || opened < delegations && self.random.u32(..12) == 0 {
            let plan = self.plan();
            self.world.open(plan);
            return true;
        }

        let deal = self.random.usize(..opened);
        self.offered.clear();
        self.world.deals[deal].moves(self.world.shared.clock(), &mut self.offered);
        // Doing nothing has a weight too, or an idle delegation would draw every rare fault.
        let total: u32 = self
            .offered
            .iter()
            .map(|it| self.weights[it.kind as usize])
            .sum();
        let mut draw = self.random.u32(..total + ORDINARY_WEIGHT / 4);
        for &(mut next) in &self.offered {
            let weight = self.weights[next.kind as usize];
            if draw < weight {
                if matches!(next.kind, Kind::Forge | Kind::Rule) {
                    next.index = self.random.u16(..).into();
                }
                self.world.make(deal, next);
                return true;
            }
            draw -= weight;
        }
        false
    }

    fn pass_time(&mut self) {
        let Self { random, skews, .. } = self;
        *self.world.shared.now += match random.u32(..100) {
            0 => random.u64(..600 * SECOND),
            1..8 => random.u64(..10 * SECOND),
            _ => random.u64(..SECOND / 2),
        };
        if self.clocks_jump && random.u32(..20) == 0 {
            let reach = [100, 10_000, 3_600_000, 172_800_000][random.usize(..4)];
            skews[random.usize(..REPLICAS)] = random.i64(-reach..reach);
        }
        *self.world.shared.skew = skews[random.usize(..REPLICAS)];
    }

    fn plan(&mut self) -> Plan {
        let random = &mut self.random;
        let mut script: Vec<_> = (0..[0, 1, 1, 1, 2, 2, MOST_EFFECTS][random.usize(..7)])
            .map(|_| {
                Act::Effect(Effect {
                    idempotent: random.bool(),
                    verifiable: random.bool(),
                    undo: match random.u32(..10) {
                        0 => Undo::Impossible,
                        1 | 2 => Undo::Fee(random.u64(1..FEE_CAP * 3 / 2)),
                        _ => Undo::Free,
                    },
                })
            })
            .collect();
        if random.u32(..3) == 0 {
            script.insert(random.usize(..=script.len()), Act::Ask);
        }
        Plan {
            script,
            manual: random.u32(..6) == 0,
            deadline_in: (random.u32(..6) == 0).then(|| random.u64(..60 * SECOND)),
        }
    }
}
