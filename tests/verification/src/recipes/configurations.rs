//! The bounds of the search. Several small ones, each aimed at one way of going wrong.

use super::host::Mishap::{self, *};
use super::moves::Kind::{self, *};
use super::setting::{FEE_CAP, Find, Setting, Undo, Way};
use crate::clock::MINUTE;

#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: &'static str,
    pub setting: Setting,
    /// After the order, each of these may happen as often as it is listed.
    pub(super) events: Vec<Kind>,
    /// At most `most_faults` of these may happen, in any mix.
    pub(super) faults: Vec<Kind>,
    /// Faults too, which may strike the first commit of any move.
    pub(super) mishaps: Vec<Mishap>,
    pub most_faults: u8,
    /// How many may pass before faults stop.
    pub minutes: u8,
    /// An agent's calls bear its own key.
    pub(super) is_keyed: bool,
    /// Milestones that some run must reach, or the search has missed its point.
    pub(super) reaches: Vec<&'static str>,
}

fn bounds(
    name: &'static str,
    setting: Setting,
    (minutes, events): (u8, &[Kind]),
    (faults, mishaps): (&[Kind], &[Mishap]),
    reaches: &[&'static str],
) -> Configuration {
    Configuration {
        name,
        setting,
        events: events.to_vec(),
        faults: faults.to_vec(),
        mishaps: mishaps.to_vec(),
        most_faults: 1,
        minutes,
        is_keyed: false,
        reaches: reaches.to_vec(),
    }
}

#[rustfmt::skip]
pub fn all() -> Vec<Configuration> {
    let function = Setting::plain(Way::Function);
    let (tool, api) = (Setting::plain(Way::GatewayTool), Setting::plain(Way::GatewayApi));
    vec![
        bounds("lease", function, (2, &[TakeBack]),
            (&[TimeOut, LoseAnswer, TurnAway, Decline, Crash], &[Dies]),
            &["found_and_paid", "never_started", "compensated", "no_compensation_required",
              "return_credited", "landed_after_its_sender_gave_up"]),
        bounds("fence", Setting { has_fence: true, lease: None, lag: MINUTE, ..function },
            (2, &[TakeBack]), (&[TimeOut], &[]),
            &["refused_by_the_fence", "compensated", "no_compensation_required"]),
        bounds("late-order", Setting { fee: FEE_CAP, ..function }, (2, &[Overrun]), (&[TimeOut], &[]),
            &["late_order_charged", "late_order_credited"]),
        bounds("slow-refund", Setting { refunds_slowly: true, undo: Undo::Repeatable, ..function },
            (1, &[TakeBack]), (&[TimeOut], &[]), &["undo_repeated", "return_credited"]),
        bounds("pending", Setting { pays_slowly: true, ..function }, (1, &[Bounce]), (&[LoseAnswer], &[]),
            &["payment_failed", "found_and_paid"]),
        bounds("repeated-key", Setting { key_lasts: Some(2 * MINUTE), ..function },
            (1, &[TakeBack]), (&[TimeOut], &[]), &["key_repeated", "compensated"]),
        bounds("blind-find", Setting { find: Find::Nothing, ..function },
            (1, &[TakeBack]), (&[TimeOut], &[]), &["find_unproven", "written_off"]),
        bounds("greedy-find", Setting { find: Find::Everything, ..function },
            (1, &[TakeBack]), (&[TimeOut], &[]), &["find_unproven", "written_off"]),
        bounds("mcp", Setting { reads_refusals: true, ..Setting::plain(Way::Tool) }, (1, &[TakeBack]),
            (&[Decline, FailBeforeOrdering, FailAfterOrdering, SwapAnswer, TurnAway], &[]),
            &["completed", "never_started", "compensated", "no_compensation_required"]),
        bounds("a2a", Setting::plain(Way::Agent), (1, &[TakeBack]), (&[FailTask], &[]),
            &["completed", "landed_after_a_cancel", "compensated"]),
        bounds("joining", tool, (1, &[CallAgain]), (&[Leave, TimeOut], &[PausesBeforeACommit]),
            &["joined", "replayed", "given_the_found_order", "refused_as_a_repeat", "told_unknown",
              "conflict", "uncollected_and_paid"]),
        bounds("second-order", tool, (0, &[CallAgain, CallWithTheToken, CallWithTheToken]),
            (&[], &[PausesBeforeACommit]), &["ordered_again_with_a_token"]),
        Configuration {
            is_keyed: true,
            ..bounds("keys", api, (1, &[CallAgain]), (&[Leave], &[]), &["replayed"])
        },
        bounds("two-callers", api, (0, &[CallAsAnother, CallAgain]), (&[], &[]), &["joined"]),
        bounds("uncollected", Setting { undoes_uncollected: true, ..api }, (2, &[]),
            (&[Leave], &[PausesBeforeACommit]), &["uncollected_and_undone"]),
        bounds("collecting", Setting { undoes_uncollected: true, ..api }, (2, &[CallAgain]),
            (&[Leave], &[PausesBeforeACommit]), &["replayed", "uncollected_and_undone"]),
        bounds("listing", Setting { undoes_uncollected: true, ..tool }, (2, &[ListOrders]),
            (&[Leave, Crash], &[]), &["collected_from_a_listing", "uncollected_and_undone"]),
        bounds("agents-undo", api, (1, &[UndoByAgent, TakeBack]), (&[TimeOut], &[]),
            &["undone_by_the_agent", "agents_undo_joined", "return_credited"]),
    ]
}
