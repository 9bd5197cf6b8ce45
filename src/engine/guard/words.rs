//! What happened, for each way in which a guarded call gives no result.

use super::{Again, Ordered, Reason, Refusal};
use crate::engine::buyer::transport::Heard;
use crate::gate::recipe::Verdict;
use crate::gate::{Course, Gate};
use crate::wit::gate::Obligation;
use crate::{limits, money};

pub(super) const RESULT_LOST: &str =
    "The same call was made before and went through, and its result has been lost.";

fn about(gate: &Gate, reason: Reason, what: impl Into<String>) -> Refusal {
    Refusal::new(reason, what).about(&gate.terms.id)
}

pub(super) fn unreadable(why: &str) -> Refusal {
    let why = limits::excerpt(why);
    let what = format!(
        "The gateway cannot tell what this call would cost: {}.",
        why.trim_end_matches('.')
    );
    Refusal::new(Reason::Invalid, what)
}

pub(super) fn no_question() -> Refusal {
    let what = "This call answers a question that is no longer open, or that was asked about other \
                arguments. Make the call afresh, without the answer.";
    Refusal::new(Reason::Invalid, what)
}

pub(super) fn one_of_several(gate: &Gate) -> Refusal {
    let what = "This order is one of several that one call made, and the gateway can undo them only \
                together. Nothing was undone: ask a person.";
    Refusal {
        ordered: Ordered::Earlier,
        ..Refusal::new(Reason::NotAllowed, what).about(&gate.terms.id)
    }
}

pub(super) const KEY_REUSED: &str =
    "This call's key was used before, with other arguments. A different order needs a new key.";

pub(super) fn key_reused(first: &Gate) -> Refusal {
    about(first, Reason::KeyReused, KEY_REUSED)
}

pub(super) const REPEAT: &str =
    "The same call was made a short while ago, and it went through, so it was not sent again.";

pub(super) fn repeat(first: &Gate, token: String, result: Option<String>) -> Refusal {
    let what = match (&first.task.id, first.task.phase.is_running()) {
        (Some(task), true) => format!(
            "The same call was made before, and its task {task:?} is still running, so it was not \
             sent again."
        ),
        // An agent that never got the first answer has no other way to learn the task's id.
        (Some(task), false) => format!("{REPEAT} Its task was {task:?}."),
        (None, _) => REPEAT.to_owned(),
    };
    Refusal {
        token: Some(token),
        ..about(first, Reason::Repeat, what).quoting(result)
    }
}

pub(super) fn pending(first: &Gate, result: Option<String>) -> Refusal {
    let what = "The same call was made before, and the supplier has not yet confirmed its order, \
                so it was not sent again.";
    about(first, Reason::Unknown, what).quoting(result)
}

pub(super) fn unknown(gate: &Gate) -> Refusal {
    let next = match gate.obligation() {
        Obligation::Closed => "A person could not find out either.",
        Obligation::Escalated => "The gateway cannot find out by itself, so a person has to.",
        _ => "The gateway is finding out, and will not order it twice.",
    };
    let what = format!("The call was sent, and it is not known whether it went through. {next}");
    about(gate, Reason::Unknown, what)
}

pub(super) fn undoing(gate: &Gate) -> Refusal {
    let what = "Whatever this call ordered is being undone, and that has not been confirmed yet.";
    about(gate, Reason::Undoing, what)
}

pub(super) fn undone(gate: &Gate) -> Refusal {
    let what =
        "The order that was made with this key has been undone. A new order needs a new key.";
    about(gate, Reason::Undone, what)
}

pub(super) fn already_undone(gate: &Gate) -> Refusal {
    let what = "The order has been undone, and that is confirmed, so there is nothing more to do.";
    Refusal {
        again: Again::No,
        ..about(gate, Reason::Undone, what)
    }
}

pub(super) fn awaits_approval(gate: &Gate) -> Refusal {
    let amount = money::describe(gate.terms.amount, &gate.terms.currency);
    let what = format!(
        "A person has to approve this call for {amount}, and has not yet. Once they have, the same \
         call will go through."
    );
    about(gate, Reason::AwaitingApproval, what)
}

pub(super) fn not_started(gate: &Gate, heard: &Heard, may_pass: bool) -> Refusal {
    let what = format!("The supplier did not take the call ({}).", heard.describe());
    Refusal {
        again: if may_pass {
            Again::Later
        } else {
            Again::Changed
        },
        retry_after: heard.retry_after(),
        ..about(gate, Reason::NotStarted, what)
    }
}

/// For a request whose own delegation has closed with nothing standing, and no response to give.
pub(super) fn came_to_nothing(gate: &Gate) -> Refusal {
    if gate.sends.is_none() {
        return about(
            gate,
            Reason::NotAllowed,
            "The call needed approval, and did not get it.",
        );
    }
    let what =
        "The call did not go through, and the gateway has checked that nothing of it stands.";
    about(gate, Reason::NotStarted, what)
}

/// What to add to a result that shows neither an order nor a refusal. Some tools report a failure
/// as a plain result, while the order stands.
pub(super) fn after_result(gate: &Gate) -> Option<Refusal> {
    let recipe = gate.recipe.as_ref()?;
    let shows_nothing = recipe.orders.is_empty() && recipe.answer != Verdict::Done;
    (shows_nothing && gate.task.id.is_none() && gate.closing().is_none()).then(|| unknown(gate))
}

/// What to add to an upstream's error.
pub(super) fn after_failure(gate: &Gate) -> Option<Refusal> {
    match gate.course() {
        Course::Void => Some(Refusal {
            again: Again::Changed,
            ..about(gate, Reason::NotStarted, "The supplier refused the call.")
        }),
        Course::Undoing => Some(about(
            gate,
            Reason::Undoing,
            "The supplier reported an error, and may have ordered before it. The gateway is \
             checking, and will undo any order that it finds.",
        )),
        _ => None,
    }
}

/// The same words whether it is another's or nobody's, so that they give nothing away.
pub(super) fn not_found(what: &str) -> Refusal {
    Refusal::new(Reason::NotFound, format!("This caller has no such {what}."))
}

pub(super) fn not_asking(gate: &Gate) -> Refusal {
    let what = "The task is not asking a question, so it takes no answer. Read it, or send \
                new work without its id.";
    about(gate, Reason::Invalid, what)
}
