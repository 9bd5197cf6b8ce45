//! The books hold; and where a store, a provider or a program is broken, the auditor says so.

use std::collections::BTreeSet;

use holdback_verification::finance::Flaw::{self, *};
use holdback_verification::finance::auditor::Violation::{self, *};
use holdback_verification::finance::{MILESTONES, run};

const RUNS: u64 = 100;

const FLAWS: [(Flaw, Violation); 9] = [
    (LosesAPeriod, BudgetDiffersFromJournal),
    (LosesAnEntry, DelegationDiffersFromJournal),
    (CompactsTheJournal, JournalRewritten),
    (AddsWithoutChecking, BudgetOverrun),
    (ReadBackLies, CreditWithoutEvidence),
    (UnderstatesThePrice, CostUnderstated),
    (KeepsLocalTime, BookedToTheWrongAccounts),
    (ThawsAtStart, AdmittedWhileFrozen),
    (ForgetsTheThreshold, NotApproved),
];

#[test]
fn no_budget_differs_from_its_journal_and_no_credit_lacks_evidence() {
    let mut reached = BTreeSet::new();
    for seed in 0..RUNS {
        let run = run(seed, None, false);
        assert_eq!(
            run.violation, None,
            "make simulate-finance RUNS=1 SEED={seed}"
        );
        reached.extend(run.reached);
    }
    for name in MILESTONES {
        assert!(reached.contains(name), "no run reached {name}");
    }
}

#[test]
fn the_auditor_finds_every_planted_flaw_and_the_seed_replays() {
    for (flaw, expected) in FLAWS {
        let finds_it = |seed: &u64| run(*seed, Some(flaw), false).violation == Some(expected);
        let seed = (0..10 * RUNS).find(finds_it);
        let seed = seed.unwrap_or_else(|| panic!("{flaw:?} passed"));
        let [first, again] = [(); 2].map(|()| run(seed, Some(flaw), true).transcript);
        assert_eq!(first, again);
    }
}

#[test]
fn the_auditor_uses_no_code_but_its_own() {
    let source = include_str!("../src/finance/auditor.rs");
    for path in ["holdback::", "crate::", "super::"] {
        assert!(!source.contains(path), "{path}");
    }
}
