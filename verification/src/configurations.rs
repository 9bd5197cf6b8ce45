//! The bounds of the search. Several small ones, each aimed at one way of going wrong.

use crate::moves::Kind::{self, *};
use crate::search::Configuration;
use crate::world::{Act, Downstream, Effect, FEE_CAP, Plan, Undo};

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
    (most_faults, faults): (u8, &[Kind]),
    reaches: &[&'static str],
) -> Configuration {
    Configuration {
        name,
        plan: Plan {
            script: script.to_vec(),
            ..Plan::default()
        },
        downstream: Downstream::ForgetsKeys,
        events: events.to_vec(),
        faults: faults.to_vec(),
        most_faults,
        most_awaited: 1,
        reaches: reaches.to_vec(),
        flaw: None,
    }
}

pub fn all() -> Vec<Configuration> {
    vec![
        configuration(
            "network",
            &[ORDER],
            &[Revoke],
            (1, &[Lose, TimeOut, Repeat, TurnAway, ServeAndCrash, Crash]),
            &[
                "paid",
                "compensated",
                "no_compensation_required",
                "never_started",
                "repeat",
                "reject",
            ],
        ),
        configuration(
            "input-required",
            &[Act::Ask, ORDER],
            &[Revoke],
            (1, &[TimeOut, Repeat, ServeAndCrash]),
            &["resume", "reject", "paid", "compensated"],
        ),
        configuration(
            "two-effects",
            &[ORDER, Act::Ask, ORDER],
            &[Revoke],
            (0, &[TimeOut, Repeat]),
            &["resume", "paid", "compensated"],
        ),
        configuration(
            "retry",
            &[IDEMPOTENT],
            &[Revoke],
            (1, &[GiveUp, Refuse, ReportUnheard, Crash]),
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
            &[Revoke, ThirdPartyCancel],
            (1, &[Lose, Fail, Crash]),
            &["too_late", "paid", "compensated"],
        ),
        configuration(
            "purge",
            &[Act::Ask, ORDER],
            &[Revoke, Purge],
            (1, &[TimeOut]),
            &["astray", "reject", "escalated", "paid"],
        ),
        configuration(
            "restore",
            &[ORDER],
            &[Revoke, Backup, Restore],
            (0, &[ThirdPartyCancel, TimeOut]),
            &["astray", "escalated", "paid"],
        ),
        configuration(
            "worker",
            &[READ_BACK],
            &[Revoke],
            (1, &[WakeTwin, FailJob, Crash]),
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
                (1, &[GiveUp, Crash]),
                &["lease_outlived", "compensated"],
            )
        },
        configuration(
            "repair",
            &[IRREVERSIBLE],
            &[Revoke, Repair, RotateKey],
            (0, &[TimeOut]),
            &[
                "irreversible",
                "repaired",
                "rekeyed",
                "escalated",
                "compensated",
            ],
        ),
    ]
}
