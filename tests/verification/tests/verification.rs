//! The promises hold; and where a host, a store or a supplier is broken, the same checks say so.

use holdback_verification::auditor::Violation::{self, *};
use holdback_verification::auditor::check_budget;
use holdback_verification::moves::{Kind, Mishap};
use holdback_verification::search::{check_merging, search};
use holdback_verification::setting::Flaw::{self, *};
use holdback_verification::world::MILESTONES;
use holdback_verification::{configurations, simulation};

const RUNS: u64 = 2_000;

/// `make search` takes all of the configurations, which is seven times the work.
const SEARCHED: [&str; 6] = [
    "races",
    "third-party-cancel",
    "purge",
    "lease-overrun",
    "no-extension",
    "slow-send",
];

/// Each flaw, a configuration that exposes it, and what the auditor calls it.
#[rustfmt::skip]
const FLAWS: [(Flaw, &str, Violation); 23] = [
    (CallsSilenceNotStarted, "network", MovedWithoutGrounds),
    (IgnoresTheSendLimit, "no-extension", RuledWhileASendIsInFlight),
    (DropsTheJobsOfCommands, "network", UndoPutOff),
    (RestartsOldCancels, "network", CancelOfAnEndedTask),
    (NeverSendsCompensate, "network", UndoNeverEnded),
    (DropsAnswersAfterTheClose, "no-extension", CompletionNotDisputed),
    (DropsAnswersWithoutTheExtension, "roll-back", UndoSentAsWorkAgain),
    (NeverRenewsTokens, "refusals", EscalatedWithoutCause),
    (LosesPartOfABatch, "network", MoneyNotConserved),
    (IgnoresConflicts, "races", ReleasedWhileAnEffectStands),
    (ForgetsACloseInACrash, "crashes", MoneyMovedTwice),
    (PurgeLeavesNoMark, "purge", ReleasedWhileAnEffectStands),
    (TurnsAwayAfterOrdering, "refusals", ReleasedWhileAnEffectStands),
    (AdmitsAnswersToUnknownTasks, "purge", EffectBehindTheFence),
    (UndoesOnALateCancel, "third-party-cancel", PaidWorkUndone),
    (SignsEachAnswerAfresh, "network", ReceiptChanged),
    (IgnoresTheFence, "network", EffectBehindTheFence),
    (TakesALateCommitAsDone, "retry", PaidWorkUndone),
    (EffectOutlivesLease, "retry", ReleasedWhileAnEffectStands),
    (UndoDoesNothing, "network", ReleasedWhileAnEffectStands),
    (RestoreKeepsLedgerId, "restore", ReleasedWhileAnEffectStands),
    (RestartMintsLedgerId, "crashes", EscalatedWithoutCause),
    (PinsTheWrongOversightKey, "network", NoWayOut),
];

#[test]
fn no_order_of_events_within_the_bounds_breaks_a_promise() {
    for name in SEARCHED {
        let bounds = configurations::all().into_iter().find(|it| it.name == name);
        let bounds = bounds.unwrap();
        let report = search(&bounds);
        if let Some((_, transcript)) = report.failure {
            panic!("{} fails:\n{transcript}", bounds.name);
        }
        assert_eq!(report.missed, [""; 0], "{}", bounds.name);
    }
}

#[test]
fn states_that_the_search_merges_have_the_same_successors() {
    for bounds in configurations::all() {
        let compared = check_merging(&bounds, 30).unwrap_or_else(|pair| panic!("{pair}"));
        assert!(compared > 30, "{}: {compared}", bounds.name);
    }
}

#[test]
fn the_search_finds_every_planted_flaw() {
    for (flaw, name, expected) in FLAWS {
        let bounds = configurations::all().into_iter().find(|it| it.name == name);
        let mut bounds = bounds.unwrap();
        bounds.flaw = Some(flaw);
        if flaw == AdmitsAnswersToUnknownTasks {
            // The task has to outlive its fence.
            bounds.events = vec![Kind::ThirdPartyCancel, Kind::Purge];
            (bounds.faults, bounds.mishaps, bounds.most_faults) = (vec![], vec![Mishap::Dies], 1);
        }
        let report = search(&bounds);
        let (found, transcript) = report.failure.unwrap_or_else(|| panic!("{flaw:?} passed"));
        assert_eq!(found, expected, "{flaw:?}:\n{transcript}");
    }
}

#[test]
fn no_simulated_run_breaks_a_promise() {
    let mut reached = 0;
    for seed in 0..RUNS {
        let run = simulation::run(seed, None, false);
        assert_eq!(run.violation, None, "make simulate RUNS=1 SEED={seed}");
        reached |= run.reached;
    }
    for (bit, name) in MILESTONES.iter().enumerate() {
        assert!(reached & (1 << bit) != 0, "no run reached {name}");
    }
}

/// The first seed in which the flaw leads to a violation that `is_sought`.
fn first_seed(flaw: Flaw, is_sought: impl Fn(Violation) -> bool) -> u64 {
    let violation = |seed| simulation::run(seed, Some(flaw), false).violation;
    let seed = (0..10 * RUNS).find(|seed| violation(*seed).is_some_and(&is_sought));
    seed.unwrap_or_else(|| panic!("{flaw:?} passed"))
}

#[test]
fn the_simulation_finds_the_planted_flaws_and_the_seed_replays() {
    // A late answer, a fence, a purge and a task that outlives them are too rare together.
    let flaws = FLAWS.map(|it| it.0).into_iter();
    for flaw in flaws.filter(|it| *it != AdmitsAnswersToUnknownTasks) {
        let seed = first_seed(flaw, |_| true);
        let [first, again] = [(); 2].map(|()| simulation::run(seed, Some(flaw), true));
        assert!(first.transcript.contains("VIOLATION"), "{flaw:?}");
        assert_eq!(first.transcript, again.transcript);
        assert_eq!(simulation::run(seed, None, false).violation, None);
    }
}

#[test]
fn a_release_is_caught_before_the_effect_has_landed() {
    first_seed(EffectOutlivesLease, |it| it == ReleasedWhileAnEffectCanLand);
}

#[test]
fn a_second_send_to_a_supplier_with_no_ledger_is_caught() {
    first_seed(CallsSilenceNotStarted, |it| it == WorkSentTwice);
}

#[test]
fn a_budget_is_held_to_its_limit_its_delegations_and_its_journal() {
    let (totals, other) = ([60, 30, 10], [60, 30, 0]);
    assert_eq!(check_budget(100, totals, totals, totals), Ok(()));
    assert_eq!(check_budget(99, totals, totals, totals), Err(BudgetOverrun));
    for (delegations, journal) in [(other, totals), (totals, other)] {
        let verdict = check_budget(100, totals, delegations, journal);
        assert_eq!(verdict, Err(MoneyNotConserved));
    }
}

#[test]
fn the_auditor_uses_no_code_but_its_own() {
    let source = include_str!("../src/auditor.rs");
    for path in ["holdback::", "crate::", "super::"] {
        assert!(!source.contains(path), "{path}");
    }
}
