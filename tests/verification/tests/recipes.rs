//! A recipe and the gateway keep their promises; and where a shop, a recipe or a host is broken,
//! the same checks say so.

use holdback_verification::recipes::auditor::Violation::{self, *};
use holdback_verification::recipes::configurations::{self, Configuration};
use holdback_verification::recipes::search::{check_merging, search};
use holdback_verification::recipes::setting::Flaw::{self, *};
use holdback_verification::recipes::{MILESTONES, simulation};
use holdback_verification::search::missed;

const RUNS: u64 = 500;

/// `make search-recipes` takes all of the configurations.
const SEARCHED: [&str; 4] = ["late-order", "second-order", "listing", "uncollected"];

/// Each flaw, a configuration that exposes it, and what the auditor calls it.
#[rustfmt::skip]
const FLAWS: [(Flaw, &str, Violation); 18] = [
    (FindMissesLostOrders, "lease", ReleasedWhileAnOrderStands),
    (FindLagsMoreThanStated, "lease", ReleasedWhileAnOrderStands),
    (ReadBackLies, "slow-refund", ReleasedWhileAnOrderStands),
    (FenceDoesNothing, "fence", ReleasedWhileAnOrderStands),
    (RefundIgnoresItsKey, "slow-refund", RefundedTwice),
    (RefundsAnotherOrderToo, "lease", UndoneUnasked),
    (RefusesAfterOrdering, "mcp", ReleasedWhileAnOrderStands),
    (TakesPendingForDone, "pending", PaidForNothing),
    (AgentOrdersLongAfterACancel, "a2a", ReleasedWhileAnOrderStands),
    (CallsSilenceNotStarted, "lease", WorkSentTwice),
    (DropsUndos, "lease", NeverEnded),
    (SkipsClosedHolds, "late-order", LateOrderMissed),
    (HidesThatTheCallerLeft, "uncollected", UncollectedOrderKept),
    (RelaysListingsUnread, "listing", CollectedOrderUndone),
    (AnswersBeforeSaving, "uncollected", CollectedOrderUndone),
    (ForgetsWhoCalls, "two-callers", AnothersResult),
    (CallsSilenceNotOrdered, "joining", ToldNothingWasOrdered),
    (IgnoresConflicts, "second-order", SameCallOrderedTwice),
];

fn configuration(name: &str) -> Configuration {
    let mut all = configurations::all().into_iter();
    all.find(|it| it.name == name).unwrap()
}

#[test]
fn no_order_of_events_within_the_bounds_breaks_a_promise() {
    for name in SEARCHED {
        let report = search(&configuration(name));
        if let Some((_, transcript)) = report.failure {
            panic!("{name} fails:\n{transcript}");
        }
        assert_eq!(report.missed, [""; 0], "{name}");
    }
}

#[test]
fn states_that_the_search_merges_have_the_same_successors() {
    let compared = configurations::all().into_iter().map(|bounds| {
        check_merging(&bounds, 10).unwrap_or_else(|pair| panic!("{}: {pair}", bounds.name))
    });
    assert!(compared.sum::<usize>() > 100);
}

#[test]
fn the_search_finds_every_planted_flaw() {
    let found = FLAWS.map(|(flaw, name, _)| {
        let mut bounds = configuration(name);
        bounds.setting.flaw = Some(flaw);
        (flaw, search(&bounds).failure.map(|it| it.0))
    });
    assert_eq!(found, FLAWS.map(|it| (it.0, Some(it.2))));
}

#[test]
fn no_simulated_life_breaks_a_promise() {
    let mut reached = 0;
    for seed in 0..RUNS {
        let run = simulation::run(seed, None, false);
        assert_eq!(
            run.violation,
            None,
            "make simulate-lives SEED={seed} END={}",
            seed + 1
        );
        reached |= run.reached;
    }
    assert_eq!(missed(&MILESTONES, &MILESTONES, reached), [""; 0]);
}

#[test]
fn the_seeds_that_once_broke_a_promise_do_not() {
    // Two freed a hold early after a crash, and in the last a late refusal collected an order.
    for seed in [5302, 21950, 1_263_118] {
        assert_eq!(simulation::run(seed, None, false).violation, None, "{seed}");
    }
}

#[test]
fn the_simulation_finds_the_planted_flaws_and_the_seed_replays() {
    // A commit that is paused for longer than an order waits to be collected is too rare.
    let flaws = FLAWS.map(|it| it.0).into_iter();
    for flaw in flaws.filter(|it| *it != AnswersBeforeSaving) {
        let finds_it = |seed: &u64| {
            simulation::run(*seed, Some(flaw), false)
                .violation
                .is_some()
        };
        let seed = (0..10 * RUNS).find(finds_it);
        let seed = seed.unwrap_or_else(|| panic!("{flaw:?} passed"));
        let [first, again] = [(); 2].map(|()| simulation::run(seed, Some(flaw), true).transcript);
        assert_eq!(first, again);
        assert_eq!(simulation::run(seed, None, false).violation, None);
    }
}

#[test]
fn a_release_is_caught_before_the_order_has_landed() {
    let violation = |seed| simulation::run(seed, Some(FenceDoesNothing), false).violation;
    assert!((0..10 * RUNS).any(|seed| violation(seed) == Some(ReleasedWhileAnOrderCanLand)));
}

#[test]
fn the_auditor_uses_no_code_but_its_own() {
    let source = include_str!("../src/recipes/auditor.rs");
    for path in ["holdback::", "crate::", "super::"] {
        assert!(!source.contains(path), "{path}");
    }
}
