//! What the gateway would have done, in `observe` mode. These records hold no budget, and nothing
//! is ever done about them.

use serde::{Deserialize, Serialize};

use super::stored::{OBSERVATIONS, StoredObservation};
use super::{Call, Refusal, Reply, Route};
use crate::clock::Millis;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::{Cursor, Filter, Scan, record};
use crate::error::{Error, Result};
use crate::limits;

/// A call that was relayed as it came. It is told once it has ended.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observed {
    /// The tool, the skill, or the method and path: a name with no argument in it.
    pub tool: String,
    /// What the configuration made of it.
    pub judged: Judged,
    /// How it ended.
    pub ending: Ending,
}

/// What a configuration makes of a call that is not passed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Judged {
    /// A recipe guards it.
    Guarded(Box<Call>),
    /// The front would have refused it.
    Refused(Route, Refusal),
}

/// How an observed call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The agent was given a result.
    Answered,
    /// It did not start, or the upstream gave an error.
    Failed,
    /// It may have gone through, and the agent was not told.
    Lost,
}

/// What would have been done.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Would {
    /// It would have been held and sent.
    Send,
    /// It would have got the result of the same call, whose own client never did.
    Join,
    /// It would have got the result of the earlier call with its key.
    Replay,
    /// It would have waited for a person.
    Wait,
    /// It would have been refused.
    Refuse,
}

/// One record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Observation {
    pub at: Millis,
    pub upstream: String,
    pub caller: String,
    pub tool: String,
    pub recipe: Option<String>,
    pub would: Would,
    /// If it would have been refused, the name of the [`super::Reason`].
    pub reason: Option<String>,
    /// In words, unless it would have been sent.
    pub why: Option<String>,
    /// In minor units of `currency`, if it could be read.
    pub amount: Option<u64>,
    pub currency: Option<String>,
}

/// The records that are alike in all but their caller, time and amount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "they are an observation's")]
pub struct Tally {
    pub upstream: String,
    pub tool: String,
    pub would: Would,
    pub reason: Option<String>,
    pub currency: Option<String>,
    pub calls: u64,
    /// Their sum.
    pub amount: u64,
    pub first_at: Millis,
    pub last_at: Millis,
}

/// The most records on a page, and the most tallies.
const MOST: usize = 1000;

const TALLIES: &str = "SELECT upstream, tool, would, reason, currency, COUNT(*) AS calls, \
    CAST(COALESCE(SUM(amount), 0) AS BIGINT) AS amount, MAX(recency) AS oldest, \
    MIN(recency) AS newest FROM holdback_observations WHERE recency <= ? \
    GROUP BY upstream, tool, would, reason, currency \
    ORDER BY calls DESC, upstream, tool, would, reason, currency LIMIT ?";

record! {
    Counted in OBSERVATIONS {
        upstream: String,
        tool: String,
        would: String,
        reason: Option<String>,
        currency: Option<String>,
        calls: u64,
        amount: u64,
        oldest: u64,
        newest: u64,
    }
}

pub(super) fn page(
    cx: &mut Context,
    upstream: Option<String>,
    only_changed: bool,
    after: Option<Cursor>,
    limit: usize,
) -> Flow {
    let upstream = upstream.map(|it| Filter::Is("upstream", limits::excerpt(&it).into()));
    let changed = only_changed.then(|| Filter::IsNot("would", Would::Send.to_string().into()));
    let page = cx.store.scan::<StoredObservation>(&Scan {
        filters: upstream.into_iter().chain(changed).collect(),
        after,
        limit: limit.clamp(1, MOST),
        ..Scan::default()
    })?;
    Ok(Then::reply(Reply::Observations {
        records: page.rows.into_iter().map(read).collect::<Result<_>>()?,
        after: page.next,
    }))
}

pub(super) fn tallies(cx: &mut Context, since: Option<Millis>) -> Flow {
    let parameters = vec![flipped(since.unwrap_or(0)).into(), (MOST as u64).into()];
    let rows = (cx.store).query_as::<Counted>("tally_observations", TALLIES, parameters)?;
    let tallies = rows.into_iter().map(|row| {
        Ok(Tally {
            would: would(&row.would)?,
            upstream: row.upstream,
            tool: row.tool,
            reason: row.reason,
            currency: row.currency,
            calls: row.calls,
            amount: row.amount,
            first_at: flipped(row.oldest),
            last_at: flipped(row.newest),
        })
    });
    let tallies = tallies.collect::<Result<_>>()?;
    Ok(Then::reply(Reply::Tallies { tallies }))
}

pub(super) fn read(row: StoredObservation) -> Result<Observation> {
    Ok(Observation {
        at: flipped(row.recency),
        would: would(&row.would)?,
        upstream: row.upstream,
        caller: row.caller,
        tool: row.tool,
        recipe: row.recipe,
        reason: row.reason,
        why: row.why,
        amount: row.amount,
        currency: row.currency,
    })
}

/// A time's recency, or a recency's time.
fn flipped(value: u64) -> u64 {
    limits::INTEGER.saturating_sub(value)
}

fn would(name: &str) -> Result<Would> {
    (name.parse()).map_err(|_| Error::corrupt("an observation does not say what would be done"))
}
