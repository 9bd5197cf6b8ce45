//! The promises hold; and where a host or a supplier is broken, the same checks say so.

use holdback_verification::auditor::Violation::{self, *};
use holdback_verification::search::{check_merging, search};
use holdback_verification::world::{Flaw, MILESTONES};
use holdback_verification::{configurations, simulation};

const RUNS: u64 = 5_000;

/// Each flaw, a configuration that exposes it, and what the auditor calls it.
const FLAWS: [(Flaw, &str, Violation); 16] = [
    (Flaw::ReleasesOnCanceled, "network", MovedWithoutGrounds),
    (Flaw::AppliesBudgetDeltaTwice, "network", MoneyNotConserved),
    (Flaw::RefundsAfterTheClose, "network", MoneyMovedTwice),
    (Flaw::CancelsEndedTasks, "network", CancelOfAnEndedTask),
    (Flaw::NeverSendsCompensate, "network", UndoNeverEnded),
    (
        Flaw::TurnsAwayAfterOrdering,
        "network",
        ReleasedWhileAnEffectStands,
    ),
    (
        Flaw::EffectOutlivesLease,
        "retry",
        ReleasedWhileAnEffectStands,
    ),
    (Flaw::IgnoresTheFence, "network", EffectBehindTheFence),
    (Flaw::TakesALateCommitAsDone, "retry", PaidWorkUndone),
    (
        Flaw::UndoDoesNothing,
        "network",
        ReleasedWhileAnEffectStands,
    ),
    (
        Flaw::UndoesOnALateCancel,
        "third-party-cancel",
        PaidWorkUndone,
    ),
    (Flaw::SignsEachAnswerAfresh, "network", ReceiptChanged),
    (
        Flaw::RestoreKeepsLedgerId,
        "restore",
        ReleasedWhileAnEffectStands,
    ),
    (Flaw::RestartMintsLedgerId, "network", EscalatedWithoutCause),
    (Flaw::PurgeLeavesNoMark, "purge", UndoNeverEnded),
    (Flaw::AdmitsAnswersToUnknownTasks, "purge", UndoNeverEnded),
];

#[test]
fn no_order_of_events_within_the_bounds_breaks_a_promise() {
    for bounds in configurations::all() {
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
        let compared = check_merging(&bounds, 300).unwrap_or_else(|pair| panic!("{pair}"));
        assert!(compared > 500, "{}: {compared}", bounds.name);
    }
}

#[test]
fn the_search_finds_every_planted_flaw() {
    for (flaw, name, expected) in FLAWS {
        let bounds = configurations::all().into_iter().find(|it| it.name == name);
        let mut bounds = bounds.unwrap();
        bounds.flaw = Some(flaw);
        // Both the answer and the cancel have to be late.
        bounds.most_faults += u8::from(flaw == Flaw::AdmitsAnswersToUnknownTasks);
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

#[test]
fn the_simulation_finds_every_planted_flaw_and_the_seed_replays() {
    for (flaw, ..) in FLAWS {
        let run = |seed, keep_transcript| simulation::run(seed, Some(flaw), keep_transcript);
        let seed = (0..10 * RUNS).find(|seed| run(*seed, false).violation.is_some());
        let seed = seed.unwrap_or_else(|| panic!("{flaw:?} passed"));
        let [first, again] = [run(seed, true), run(seed, true)];
        assert!(first.transcript.contains("VIOLATION"), "{flaw:?}");
        assert_eq!(first.transcript, again.transcript);
    }
}

#[test]
fn a_release_is_caught_before_the_effect_has_landed() {
    let violation =
        |seed| simulation::run(seed, Some(Flaw::TurnsAwayAfterOrdering), false).violation;
    assert!((0..RUNS).any(|seed| violation(seed) == Some(ReleasedWhileAnEffectCanLand)));
}

#[test]
fn the_auditor_uses_no_code_but_its_own() {
    let source = include_str!("../src/auditor.rs");
    for path in ["holdback::", "crate::", "super::"] {
        assert!(!source.contains(path), "{path}");
    }
}
