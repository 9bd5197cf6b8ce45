//! The steps of a reconciliation, in the order in which a host takes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::engine::store::Cursor;
use crate::wit::types::Failure;

/// A row of the file: the line on which it begins, and its cells.
pub type Row = (u64, Vec<String>);

/// One step. `statement` is opaque: each step takes the latest that a reply gave. Only
/// [`Command::Apply`] writes. They need a SQL store.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Command {
    /// Finds the header. `heads` has the file's first rows, as each separator would split them.
    /// Replies [`Reply::Opened`].
    Open {
        heads: BTreeMap<String, Vec<Row>>,
        options: Box<Options>,
    },
    /// Learns how the file writes amounts and dates. Give it the rows below the header, a page at
    /// a time, until it has `enough`. Replies [`Reply::Surveyed`].
    Survey { statement: String, rows: Vec<Row> },
    /// Reads rows, and finds their delegations. Give it every row below the header, in order, a
    /// page at a time. Replies [`Reply::Matched`].
    Match { statement: String, rows: Vec<Row> },
    /// The delegations that the statement should have, a page at a time. Replies
    /// [`Reply::Expected`].
    Expect {
        statement: String,
        after: Option<Cursor>,
    },
    /// Give it each delegation that was matched or is expected, once, with all of its lines.
    /// Replies [`Reply::Compared`].
    Compare {
        statement: String,
        orders: Vec<Order>,
    },
    /// Compares one again, and has the host sign the remedy that it calls for now. Replies
    /// [`Reply::Compared`].
    Apply(Box<Apply>),
}

/// What [`Command::Apply`] takes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    /// As for [`Command::Compare`].
    pub statement: String,
    /// The delegation.
    pub order: Order,
    /// The public JWK of the oversight key that the host signs with.
    pub key: String,
    /// Who signs.
    pub by: String,
    /// Why. The lines that it rests on are added.
    pub reason: String,
}

/// What a user can say of a statement. `docs/reconcile.md` describes each.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "the manual describes them")]
pub struct Options {
    pub supplier: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub margin: Option<Millis>,
    pub currency: Option<String>,
    pub decimal: Option<String>,
    pub date_order: Option<String>,
    pub amount_column: Option<String>,
    pub date_column: Option<String>,
    pub match_columns: Vec<String>,
    pub negate: bool,
}

/// What a step gives. In JSON it is the variant's content alone.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Reply {
    /// The `header` is on that line. `columns` has the headings that will be read, by their use.
    Opened {
        statement: String,
        separator: String,
        header: u64,
        columns: BTreeMap<&'static str, Vec<String>>,
    },
    /// With `enough`, the rest of the file need not be surveyed.
    Surveyed { statement: String, enough: bool },
    /// `lines` has a line for each delegation that a row fits, with its id. A row that fits none is
    /// in `unknown`. The rows that bill nothing, such as totals, are `left_out`, with what they are.
    Matched {
        statement: String,
        lines: Vec<(String, Line)>,
        unknown: Vec<Unknown>,
        left_out: Vec<(u64, &'static str)>,
    },
    /// `notes` say what was looked at, and what keeps a missing row from freeing money.
    Expected {
        ids: Vec<String>,
        supplier: Option<String>,
        notes: Vec<String>,
        after: Option<Cursor>,
    },
    /// A delegation that cost nothing and has no line gives no finding.
    Compared { findings: Vec<Finding> },
}

/// A delegation, and what the statement has for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// The delegation's.
    pub id: String,
    /// As [`Reply::Matched`] gave them.
    pub lines: Vec<Line>,
}

/// A row that has been read. Opaque.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line(pub(super) String);

/// What they billed, and we lack.
#[derive(Clone, Debug, Serialize)]
pub struct Unknown {
    /// Where the row begins.
    pub line: u64,
    /// What the row calls its order.
    pub names: Vec<String>,
    /// A decimal number, since its currency may not be known.
    pub amount: String,
    /// As the statement writes it, if it does.
    pub currency: Option<String>,
    /// The start of its day.
    pub date: Option<Millis>,
}

/// How one delegation compares. Amounts are in minor units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// How.
    pub kind: Kind,
    /// The delegation's.
    pub id: String,
    /// Its business key.
    pub key: Option<String>,
    /// Its currency, unless its state is damaged.
    pub currency: Option<String>,
    /// What it has cost in our books or, while it is `held`, the hold.
    pub ours: Option<u64>,
    /// It has not closed.
    pub held: bool,
    /// The sum of its rows.
    pub billed: Option<i64>,
    /// Where those rows are.
    pub lines: Vec<u64>,
    /// What would bring our books into line.
    pub remedy: Option<Remedy>,
    /// Why there is no remedy, and what to do.
    pub note: Option<String>,
    /// The remedy has been signed and recorded.
    pub applied: bool,
    /// Why the delegation could not be read, or the remedy recorded.
    pub error: Option<Failure>,
}

/// How a delegation and its rows compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The amounts are equal.
    Agrees,
    /// They are not.
    Differs,
    /// We paid or hold, and they have no row.
    Missing,
    /// Its rows cannot be added up, or may be another's.
    Unclear,
}

/// What an oversight key would sign. After it, the delegation has cost `total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remedy {
    /// Which.
    pub action: Signing,
    /// In minor units.
    pub total: u64,
}

/// The kinds of [`Remedy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signing {
    /// A ruling that pays. A correction follows, for whatever is above the hold.
    Keep,
    /// A ruling that releases the hold.
    Undone,
    /// A correction of what has closed.
    Correct,
}
