//! The bounds of the search. Several small ones, each aimed at one way of going wrong.

use crate::moves::Kind::{self, *};
use crate::moves::Mishap::{self, *};
use crate::search::{Configuration, LEASE_SLOT};
use crate::setting::{Act, Downstream, Effect, FEE_CAP, Plan, Undo};

const PLAIN: Effect = Effect {
    idempotent: false,
    verifiable: false,
    undo: Undo::Free,
};
const ORDER: Act = Act::Effect(PLAIN);
const IDEMPOTENT: Act = Act::Effect(Effect {
    idempotent: true,
    ..PLAIN
});
const READ_BACK: Act = Act::Effect(Effect {
    verifiable: true,
    undo: Undo::Fee(FEE_CAP),
    ..PLAIN
});
const IRREVERSIBLE: Act = Act::Effect(Effect {
    undo: Undo::Impossible,
    ..PLAIN
});

fn configuration(
    name: &'static str,
    script: &[Act],
    events: &[Kind],
    (most_faults, faults, mishaps): (u8, &[Kind], &[Mishap]),
    reaches: &[&'static str],
) -> Configuration {
    Configuration {
        name,
        plan: Plan {
            script: script.to_vec(),
            ..Plan::default()
        },
        cooperative: true,
        downstream: Downstream::ForgetsKeys,
        events: events.to_vec(),
        faults: faults.to_vec(),
        mishaps: mishaps.to_vec(),
        most_faults,
        most_awaited: 1,
        reaches: reaches.to_vec(),
        flaw: None,
    }
}

/// By default, a send's time limit has passed by the next move.
fn without_extension(
    name: &'static str,
    send_within: Option<u64>,
    reaches: &[&'static str],
) -> Configuration {
    let faults = [Lose, TimeOut, TurnAway, PutOff];
    let mut bounds = configuration(name, &[ORDER], &[Revoke, Rule], (1, &faults, &[]), reaches);
    bounds.reaches.extend(["paid", "ruling_accepted"]);
    bounds.plan.send_within = send_within;
    bounds.cooperative = false;
    bounds.most_awaited = 2;
    bounds
}

fn race(rival: Kind) -> Mishap {
    Race { deal: 0, rival }
}

pub fn all() -> Vec<Configuration> {
    vec![
        configuration(
            "network",
            &[ORDER],
            &[Revoke],
            (1, &[TimeOut, Repeat], &[]),
            &[
                "paid",
                "compensated",
                "no_compensation_required",
                "repeat",
                "reject",
            ],
        ),
        configuration(
            "refusals",
            &[ORDER],
            &[Revoke],
            (1, &[TurnAway, PutOff, SwapAnswer, ExpireToken], &[]),
            &["never_started", "token_renewed", "paid", "compensated"],
        ),
        configuration(
            "crashes",
            &[ORDER],
            &[Revoke],
            (1, &[CrashBuyer, CrashSupplier], &[Dies, StoreFails]),
            &["repeat", "paid", "compensated"],
        ),
        configuration(
            "races",
            &[ORDER],
            &[Revoke],
            (
                0,
                &[],
                &[Revoke, Deliver, Execute, Report, WakeSupplier, Work].map(race),
            ),
            &["conflict", "paid", "compensated"],
        ),
        configuration(
            "two-effects",
            &[ORDER, Act::Ask, ORDER],
            &[Revoke],
            (0, &[TimeOut, Repeat], &[]),
            &["resume", "paid", "compensated"],
        ),
        configuration(
            "retry",
            &[IDEMPOTENT],
            &[Revoke],
            (1, &[GiveUp, Refuse, Raise], &[]),
            &[
                "effect_retried",
                "effect_refused",
                "late_commit",
                "paid",
                "compensated",
            ],
        ),
        configuration(
            "third-party-cancel",
            &[ORDER],
            &[Revoke, ThirdPartyCancel, Fail],
            (0, &[Lose, CrashSupplier], &[CommitUnheard]),
            &["too_late", "paid", "compensated"],
        ),
        configuration(
            "purge",
            &[Act::Ask, ORDER],
            &[Revoke, Purge],
            (0, &[TimeOut], &[]),
            &["astray", "escalated", "paid"],
        ),
        configuration(
            "restore",
            &[ORDER],
            &[Revoke, Backup, Restore],
            (0, &[ThirdPartyCancel, TimeOut], &[]),
            &["astray", "escalated", "paid"],
        ),
        configuration(
            "roll-back",
            &[ORDER],
            &[Revoke, RollBack, RollForward],
            (0, &[TimeOut], &[]),
            &["undo_ran_as_work", "escalated", "compensated"],
        ),
        configuration(
            "worker",
            &[READ_BACK],
            &[Revoke],
            (1, &[WakeTwin, FailJob], &[]),
            &[
                "post_state_verified",
                "late_commit",
                "receipt_withdrawn",
                "compensated",
            ],
        ),
        Configuration {
            downstream: Downstream::BlocksKeys,
            ..configuration(
                "lease-overrun",
                &[ORDER],
                &[Revoke],
                (1, &[GiveUp, CrashSupplier], &[]),
                &["lease_outlived", "compensated"],
            )
        },
        configuration(
            "repair",
            &[IRREVERSIBLE],
            &[Revoke, Repair, RotateKey],
            (0, &[TimeOut], &[]),
            &[
                "irreversible",
                "repaired",
                "rekeyed",
                "escalated",
                "compensated",
            ],
        ),
        without_extension("no-extension", None, &["never_started", "disputed"]),
        without_extension("slow-send", Some(LEASE_SLOT), &["ruling_refused_in_flight"]),
    ]
}
