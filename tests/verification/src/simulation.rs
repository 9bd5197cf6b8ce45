//! One run from one seed: several delegations on one budget and one supplier, with real times and
//! backoffs.
//!
//! Each seed draws its own mix of faults, and leaves the rest out altogether. A run with every
//! fault at once seldom gets far enough to be interesting.

use fastrand::Rng;
use holdback::engine::buyer::Updates;

use crate::auditor::Violation;
use crate::clock::{HOUR, MINUTE, SECOND};
use crate::moves::{Kind, Mishap, Move};
use crate::setting::{
    Act, Downstream, Effect, FEE_CAP, Flaw, MOST_EFFECTS, Plan, Setting, Time, Undo,
};
use crate::world::World;

const REPLICAS: usize = 3;
const ORDINARY_WEIGHT: u32 = 100;

/// Each disturbance, the share of runs that have it (one in so many), and its greatest weight.
const DISTURBANCES: [(Kind, u32, u32); 32] = [
    (Kind::Reconnect, 2, 30),
    (Kind::Revoke, 1, 25),
    (Kind::Accept, 1, 50),
    (Kind::RevokeIdentity, 16, 2),
    (Kind::Rule, 6, 30),
    (Kind::ExpireToken, 4, 6),
    (Kind::CrashBuyer, 4, 6),
    (Kind::Lose, 2, 25),
    (Kind::TimeOut, 2, 40),
    (Kind::Repeat, 2, 30),
    (Kind::TurnAway, 6, 15),
    (Kind::PutOff, 4, 60),
    (Kind::SwapAnswer, 6, 30),
    (Kind::Push, 2, 30),
    (Kind::Forge, 6, 10),
    (Kind::GiveUp, 2, 200),
    (Kind::Fail, 4, 15),
    (Kind::Refuse, 3, 50),
    (Kind::Raise, 3, 50),
    (Kind::EndLease, 2, 40),
    (Kind::WakeTwin, 2, 100),
    (Kind::FailJob, 3, 30),
    (Kind::ThirdPartyCancel, 4, 30),
    (Kind::Repair, 2, 50),
    (Kind::CrashSupplier, 3, 6),
    (Kind::Purge, 3, 100),
    (Kind::Backup, 2, 30),
    (Kind::Restore, 6, 3),
    (Kind::RollBack, 8, 8),
    (Kind::RollForward, 2, 8),
    (Kind::RotateKey, 4, 6),
    (Kind::TakeBack, 2, 200),
];

/// What may come between a step's reads and its commit.
const RIVALS: [Kind; 10] = [
    Kind::Delegate,
    Kind::WakeBuyer,
    Kind::Revoke,
    Kind::RevokeIdentity,
    Kind::Deliver,
    Kind::Execute,
    Kind::Report,
    Kind::WakeSupplier,
    Kind::Work,
    Kind::Purge,
];

#[derive(Debug)]
pub struct Run {
    pub delegations: usize,
    pub moves: usize,
    /// A bit for each of the `MILESTONES`.
    pub reached: u64,
    pub violation: Option<Violation>,
    pub transcript: String,
}

struct Simulation {
    random: Rng,
    world: World,
    weights: [u32; Kind::COUNT],
    /// For how many more moves all goes well, so that faults also begin late in the work.
    calm: usize,
    /// In how many moves of a hundred a commit fails, and in how many it has a rival.
    failures: u32,
    races: u32,
    /// How far each replica's clock is out. A move is made by any one of them.
    skews: [i64; REPLICAS],
    clocks_jump: bool,
    offered: Vec<Move>,
}

pub fn run(seed: u64, flaw: Option<Flaw>, keep_transcript: bool) -> Run {
    let mut simulation = Simulation::new(seed, flaw, keep_transcript);
    let length = simulation.world.deals.len() * simulation.random.usize(10..90);
    let moves = (0..length).filter(|_| simulation.step()).count();

    let mut world = simulation.world;
    let deals = 0..world.deals.len();
    let mut abandoned = world.clone();
    for deal in deals.clone() {
        abandoned.take_the_way_out(deal);
    }
    if world.violation().is_none() && abandoned.violation().is_some() {
        world = abandoned;
    }
    if world.violation().is_none() {
        world.log(format_args!("Faults stop here."));
        deals.for_each(|deal| world.drain(deal, |_| false));
    }
    Run {
        delegations: world.deals.iter().filter(|it| it.hold.is_some()).count(),
        moves,
        reached: world.reached,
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
            weights[kind as usize] = ORDINARY_WEIGHT / [1, 1, 1, 1, 4, 16][random.usize(..6)];
        }
        for (kind, one_in, greatest) in DISTURBANCES {
            if random.u32(..one_in) == 0 {
                weights[kind as usize] = random.u32(0..=greatest);
            }
        }
        if random.u32(..4) == 0 {
            weights[Kind::Revoke as usize] = 0;
        }
        let cooperative = random.u32(..6) > 0;
        if !cooperative {
            // Nothing else ends an undo.
            weights[Kind::Rule as usize] = ORDINARY_WEIGHT;
        }
        let delegations = match random.u32(..100) {
            0 => random.u64(8..=24),
            1..25 => random.u64(2..=4),
            _ => 1,
        };
        let setting = Setting {
            cooperative,
            updates: [Updates::Poll, Updates::Push, Updates::Stream][random.usize(..3)],
            budget_covers: random.u64(delegations.div_ceil(2)..=delegations),
            downstream: [Downstream::BlocksKeys, Downstream::ForgetsKeys][random.usize(..2)],
            time: Time::Real {
                lease: random.u64(SECOND / 2..MINUTE),
            },
            flaw,
        };
        let mut world = World::new(setting, keep_transcript);
        world.log(format_args!("Seed {seed}: {setting:?}"));
        for _ in 0..delegations {
            world.plan(plan(&mut random));
        }
        Self {
            world,
            weights,
            calm: [0, random.usize(..16)][random.usize(..2)] * delegations as usize,
            failures: [0, 0, 5, 20][random.usize(..4)],
            races: [0, 0, 20, 60][random.usize(..4)],
            skews: [0; REPLICAS],
            clocks_jump: random.u32(..3) == 0,
            offered: Vec::new(),
            random,
        }
    }

    /// Whether a move was made.
    fn step(&mut self) -> bool {
        if self.world.violation().is_some() {
            return false;
        }
        self.pass_time();
        let deal = self.random.usize(..self.world.deals.len());
        // Doing nothing has a weight too, or an idle delegation would draw every rare fault.
        let Some(mut next) = self.draw(deal, |_| true, ORDINARY_WEIGHT / 4) else {
            return false;
        };
        self.calm = self.calm.saturating_sub(1);
        next.form = self.random.u16(..);
        if next.kind.may_commit() {
            let commits = self.random.u8(..4) / 3;
            next.mishap = self.mishap(deal).map(|mishap| (mishap, commits));
        }
        self.world.make(deal, next);
        true
    }

    /// One of the delegation's moves by their weights, or with the weight `idle` none.
    fn draw(&mut self, deal: usize, is_fit: impl Fn(Kind) -> bool, idle: u32) -> Option<Move> {
        self.offered.clear();
        self.world.moves(deal, &mut self.offered);
        self.offered.retain(|it| is_fit(it.kind));
        let is_calm = self.calm > 0;
        (self.offered).retain(|it| !is_calm || Kind::ORDINARY.contains(&it.kind));
        let weight = |it: &Move| self.weights[it.kind as usize];
        let total: u32 = self.offered.iter().map(weight).sum();
        let mut left = self.random.u32(..total + idle);
        let is_drawn = |it: &Move| left.checked_sub(weight(it)).map(|it| left = it).is_none();
        self.offered.iter().copied().find(is_drawn)
    }

    fn mishap(&mut self, deal: usize) -> Option<Mishap> {
        if self.random.u32(..100) < self.failures {
            return (self.random).choice([Mishap::Dies, Mishap::StoreFails, Mishap::CommitUnheard]);
        }
        if self.random.u32(..100) >= self.races {
            return None;
        }
        let deal = [deal, self.random.usize(..self.world.deals.len())][self.random.usize(..2)];
        let rival = self.draw(deal, |kind| RIVALS.contains(&kind), 1)?.kind;
        Some(Mishap::Race { deal, rival })
    }

    fn pass_time(&mut self) {
        let Self { random, skews, .. } = self;
        self.world.clock.now += match random.u32(..100) {
            0 => random.u64(..10 * MINUTE),
            1..8 => random.u64(..10 * SECOND),
            _ => random.u64(..SECOND / 2),
        };
        if self.clocks_jump && random.u32(..20) == 0 {
            let reach = [100, 10 * SECOND, HOUR, 48 * HOUR][random.usize(..4)].cast_signed();
            skews[random.usize(..REPLICAS)] = random.i64(-reach..reach);
        }
        self.world.clock.skew = skews[random.usize(..REPLICAS)];
    }
}

fn plan(random: &mut Rng) -> Plan {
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
        deadline_in: (random.u32(..6) == 0).then(|| random.u64(..MINUTE)),
        send_within: random.bool().then(|| random.u64(SECOND..10 * SECOND)),
    }
}
