//! The engine's names, amounts and times, for someone who has not read the manual.

use holdback::engine::buyer::Need;
use holdback::money;
use serde::Serialize;
use time::OffsetDateTime;
use time::macros::format_description;

pub fn need(need: Need) -> &'static str {
    match need {
        Need::Approval => "Needs approval",
        Need::Escalated => "Stuck",
        Need::Unconfirmed => "The undo is not confirmed",
        Need::Disputed => "Disputed",
        Need::Overrun => "Cost more than was held",
        Need::Flagged => "Its price or its orders need a look",
        Need::Uncollected => "Ordered, and the agent never collected it",
    }
}

pub fn closed(reason: &str) -> &'static str {
    match reason {
        "completed" => "Done and paid",
        "never_started" => "Never sent, so nothing was spent",
        "compensated" => "Undone",
        "no_compensation_required" => "Nothing was ordered",
        "exempt" => "Ended, with nothing to undo",
        "written_off" => "Written off",
        "ruled_undone" => "Ruled undone",
        "ruled_kept" => "Ruled to stand, and paid",
        _ => "Closed",
    }
}

pub fn escalation(cause: &str) -> &'static str {
    match cause {
        "identity_revoked" => "This supplier's word no longer counts.",
        "partial_receipt" => "The supplier could undo only part of the work.",
        "unknown_receipt" => "The supplier cannot say whether the work was undone.",
        "fee_over_cap" => "The supplier keeps a larger fee than was agreed.",
        "fee_unreadable" => "The supplier's fee cannot be read.",
        "insufficient_scope" | "credential_refused" => "The supplier refuses our credentials.",
        "task_gone" => "The supplier no longer knows of this work.",
        "send_in_doubt" => "Nobody knows whether the order reached the supplier.",
        "stale" => "The supplier has shown no progress for a long time.",
        "cancel_unconfirmed" => "The supplier has not confirmed the cancellation.",
        "answer_unreadable" => "The supplier's answer cannot be read.",
        "extension_lost" => "The supplier has stopped signing receipts.",
        "other_delegation" => "The supplier has this work under another order.",
        "recipe_missing" | "recipe_changed" | "reader_missing" => {
            "The program or configuration that looks after this order has changed."
        }
        "find_unproven" => {
            "The search for this order has never found one, so \"not found\" proves nothing."
        }
        "no_lease" => "No order was found, but one could still arrive.",
        "no_undo" => "The order stands, and there is no automatic way to undo it.",
        "undo_unconfirmed" => "The undo was asked for, and the order still stands.",
        "order_not_found" => "The supplier said that it was done, and shows no order.",
        _ => "It cannot go on by itself.",
    }
}

/// What a close rests on.
pub fn basis(basis: &str) -> &'static str {
    match basis {
        "signed" => "A receipt that the supplier signed",
        "observed" => "What the supplier answered, or showed when we read it back",
        "assumed" => "No order having appeared in the time that one can take",
        "ruled" => "A person's signed ruling",
        _ => "Evidence of another kind",
    }
}

/// An event of the audit trail, or of the journal.
pub fn event(name: &str) -> String {
    let words = match name {
        "opened" | "hold" => "Money held",
        "opening" => "Balance carried over",
        "request_sent" => "Sent to the supplier",
        "answer_sent" => "The supplier's question was answered",
        "answer_read" => "The supplier answered",
        "task_changed" => "The supplier reported progress",
        "task_ended" => "The supplier's work ended",
        "action_failed" => "A request failed",
        "revoke_requested" | "revoke" => "Revoked",
        "retry_requested" | "retry" => "Told to try again",
        "undo_owed" => "An undo became due",
        "cancel_requested" => "The supplier was asked to stop",
        "compensate_requested" | "undo_requested" => "The supplier was asked to undo it",
        "compensation_unconfirmed" => "The undo became overdue",
        "escalated" => "It got stuck",
        "recovered" => "It is moving again",
        "receipt_accepted" => "The supplier signed a receipt",
        "ruling_accepted" => "A person ruled",
        "order_found" => "An order was found",
        "order_undone" => "The order was read back as undone",
        "fenced" => "The supplier will refuse a late order",
        "approval" => "Approved",
        "denial" => "Denied",
        "raise" | "raised" => "Hold raised",
        "close" => "Closed",
        "charge" | "charged" => "Charged beyond the hold",
        "credit" => "Credited",
        "return" => "Return opened",
        "correction" => "Corrected",
        "acknowledgement" | "acknowledged" => "Marked as seen",
        "budget" => "Budget set",
        "freeze" => "Budget frozen",
        "unfreeze" => "Budget unfrozen",
        other => return capitalised(&other.replace('_', " ")),
    };
    words.to_owned()
}

/// An enum's case, as the engine's JSON spells it.
pub fn name(case: impl Serialize) -> String {
    serde_json::to_string(&case)
        .unwrap_or_default()
        .replace('"', "")
}

pub fn sentence(text: &str) -> String {
    format!("{}.", capitalised(text.trim_end_matches('.')))
}

fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    (rest.next().into_iter().flat_map(char::to_uppercase))
        .chain(rest)
        .collect()
}

/// As in "-1250.00".
pub fn decimal(minor_units: i128, currency: &str) -> String {
    let decimals = money::exponent(currency).unwrap_or(0);
    let mut number = format!(
        "{:0width$}",
        minor_units.unsigned_abs(),
        width = decimals + 1
    );
    if decimals > 0 {
        number.insert(number.len() - decimals, '.');
    }
    if minor_units < 0 {
        format!("-{number}")
    } else {
        number
    }
}

/// As in "1,250.00 USD".
pub fn money(minor_units: impl Into<i128>, currency: &str) -> String {
    let mut number = decimal(minor_units.into(), currency);
    let first = usize::from(number.starts_with('-'));
    let mut at = number.find('.').unwrap_or(number.len());
    while at > first + 3 {
        at -= 3;
        number.insert(at, ',');
    }
    format!("{number} {}", money::code(currency))
}

/// As in "3 hours".
pub fn span(millis: u64) -> String {
    let (count, unit) = match millis / 60_000 {
        0 => return "under a minute".to_owned(),
        minutes @ ..120 => (minutes, "minute"),
        minutes @ ..2880 => (minutes / 60, "hour"),
        minutes => (minutes / 1440, "day"),
    };
    plural(count, unit)
}

pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn timestamp(at: u64) -> String {
    let format =
        format_description!("[year]-[month]-[day]T[hour]:[minute]:[second].[subsecond digits:3]Z");
    utc(at).format(format).unwrap_or_default()
}

pub fn date_and_time(at: u64) -> String {
    let format =
        format_description!("[day padding:none] [month repr:short] [year], [hour]:[minute] UTC");
    utc(at).format(format).unwrap_or_default()
}

fn utc(at: u64) -> OffsetDateTime {
    OffsetDateTime::from_unix_timestamp_nanos(i128::from(at) * 1_000_000)
        .unwrap_or(OffsetDateTime::UNIX_EPOCH)
}

#[cfg(test)]
mod tests {
    use super::money;

    #[test]
    fn an_amount_is_grouped_by_thousands_in_its_own_decimals() {
        assert_eq!(money(5, "USD"), "0.05 USD");
        assert_eq!(money(-99_999, "USD"), "-999.99 USD");
        assert_eq!(money(-123_456_789, "USD"), "-1,234,567.89 USD");
        assert_eq!(money(1000, "JPY"), "1,000 JPY");
        assert_eq!(money(1_500_000, "USDC/6"), "1.500000 USDC");
    }
}
