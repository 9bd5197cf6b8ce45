//! Judging an observed call as a guarded one would be, against names and totals of its own.

use super::stored::{Name, StoredObservation};
use super::{Call, Ending, Judged, Observed, Reason, Refusal, Reply, Would, observe, words};
use crate::clock::Millis;
use crate::engine::books;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::error::Error;
use crate::gate::NewTerms;
use crate::{id, limits, money};

/// Refusals of the engine's own can be long, and are all of one kind.
const WHY_CHARS: usize = 400;

enum Verdict {
    Would(Would, Option<String>),
    Refuse(Refusal),
}

pub(super) fn record(cx: &mut Context, observed: &Observed) -> Flow {
    let (route, recipe, verdict, amount) = match &observed.judged {
        Judged::Refused(route, refusal) => (route, None, Verdict::Refuse(refusal.clone()), None),
        Judged::Guarded(call) => {
            let amount = attempt(books::amount(cx, &call.terms.hold))?.ok();
            let verdict = attempt(judge(cx, call, observed.ending))?;
            let verdict = verdict.unwrap_or_else(|it| Verdict::Refuse(Refusal::of(it)));
            (&call.route, Some(call.recipe.clone()), verdict, amount)
        }
    };
    let (would, reason, why) = match verdict {
        Verdict::Would(would, why) => (would, None, why),
        Verdict::Refuse(it) => (Would::Refuse, Some(it.reason.to_string()), Some(it.what)),
    };
    let printable = |text: String| text.replace(char::is_control, " ");
    let row = StoredObservation {
        recency: limits::INTEGER - cx.now,
        id: id::mint()?,
        upstream: limits::excerpt(&route.upstream),
        caller: limits::excerpt(&route.caller),
        tool: limits::excerpt(&observed.tool),
        recipe,
        would: would.to_string(),
        reason,
        why: why.map(|it| printable(it.chars().take(WHY_CHARS).collect())),
        amount: amount.as_ref().map(|it| it.minor_units),
        currency: amount.map(|it| it.currency),
    };
    cx.store.insert(row.clone());
    Ok(Then::reply(Reply::Observations {
        records: vec![observe::read(row)?],
        after: None,
    }))
}

/// It writes only once nothing can refuse the call.
fn judge(cx: &mut Context, call: &Call, ending: Ending) -> Flow<Verdict> {
    let request = call.stored_request()?;
    let digest = hex::encode(call.digest(&request));
    let key = (call.key.as_ref()).map(|key| call.route.name(cx, "observed key", key));
    let same = call.route.name(cx, "observed call", &digest)?;
    let key = key.transpose()?;
    let first = same.value().and_then(First::read);
    let first = first.filter(|it| cx.now < it.at.saturating_add(call.repeat_within));
    let now_heard = |cx: &mut Context, first: First| {
        let is_heard = first.is_heard || ending != Ending::Lost;
        same.set(cx, &First { is_heard, ..first }.write());
    };

    match (key.as_ref().and_then(Name::value), first) {
        (Some(used), _) if used != digest => {
            return Ok(Verdict::Refuse(Refusal::new(
                Reason::KeyReused,
                words::KEY_REUSED,
            )));
        }
        (Some(_), _) => {
            first.into_iter().for_each(|it| now_heard(cx, it));
            let why = "An earlier call had the same key and arguments.";
            return Ok(Verdict::Would(Would::Replay, Some(why.to_owned())));
        }
        // A later round is part of a call that has been counted.
        _ if call.is_round => return Ok(Verdict::Would(Would::Join, Some(ROUND.to_owned()))),
        (None, Some(first)) if first.is_heard => {
            return Ok(Verdict::Refuse(Refusal::new(Reason::Repeat, words::REPEAT)));
        }
        (None, Some(first)) => {
            now_heard(cx, first);
            key.inspect(|it| it.set(cx, &digest));
            let why = "The same call was made before, and its client never had the answer.";
            return Ok(Verdict::Would(Would::Join, Some(why.to_owned())));
        }
        (None, None) => {}
    }

    if let Some(why) = &call.unreadable {
        return Ok(Verdict::Refuse(words::unreadable(why)));
    }
    let terms = call.new_terms(cx, &request)?;
    let (totals, needs_approval) = admit(cx, &terms)?;
    if ending != Ending::Failed {
        for (name, total) in totals {
            name.set(cx, &total.to_string());
        }
        let (at, is_heard) = (cx.now, ending == Ending::Answered);
        same.set(cx, &First { at, is_heard }.write());
        key.inspect(|it| it.set(cx, &digest));
    }
    Ok(match needs_approval {
        true => Verdict::Would(Would::Wait, Some("It needs approval.".to_owned())),
        false => Verdict::Would(Would::Send, None),
    })
}

const ROUND: &str = "It is a later round of an earlier call.";

/// What each budget would have of observed calls with this one, and whether that needs approval.
fn admit(cx: &mut Context, terms: &NewTerms) -> Flow<(Vec<(Name, u64)>, bool)> {
    let (amount, currency) = (terms.amount, &terms.currency);
    let names = Vec::from_iter(terms.budget.iter().chain(&terms.budgets).cloned());
    let accounts = books::accounts(cx, &names, &terms.supplier, currency)?;
    let approvals = books::admit(cx, &accounts, currency, amount, amount)?;
    let mut totals = Vec::new();
    for account @ (budget, period) in &accounts {
        let name = Name::read(cx, &["observed total", budget, period])?;
        let before: u64 = name.value().and_then(|it| it.parse().ok()).unwrap_or(0);
        let total = before.saturating_add(amount);
        let alone = std::slice::from_ref(account);
        if attempt(books::admit(cx, alone, currency, amount, total))?.is_err() {
            let [before, amount] = [before, amount].map(|it| money::describe(it, currency));
            let message = format!(
                "earlier calls would have used {before} of the budget {budget:?}, which then does \
                 not cover {amount}"
            );
            let detail = "{}".to_owned();
            return Err(Error::from(crate::error::Kind::BudgetExceeded { message, detail }).into());
        }
        totals.push((name, total));
    }
    Ok((totals, !approvals.is_empty()))
}

/// The latest of the same calls that would have been sent.
#[derive(Clone, Copy)]
struct First {
    at: Millis,
    /// Some client has had an answer to it.
    is_heard: bool,
}

impl First {
    fn read(text: &str) -> Option<Self> {
        let (at, is_heard) = text.split_once(' ')?;
        Some(Self {
            at: at.parse().ok()?,
            is_heard: is_heard.parse().ok()?,
        })
    }

    fn write(self) -> String {
        format!("{} {}", self.at, self.is_heard)
    }
}
