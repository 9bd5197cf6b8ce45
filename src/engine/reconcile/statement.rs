//! What is known of a statement as a whole. A host carries it from step to step.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::date::{self, DAY, DateOrder};
use super::header::{self, Columns};
use super::matching::Name;
use super::{Options, Reply, Row};
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::{json, limits};

/// Room for a time zone, and for a row that is posted overnight.
const MARGIN: Millis = DAY;

/// A time from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Span {
    pub start: Millis,
    pub end: Millis,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Statement {
    pub columns: Columns,
    pub currency: String,
    pub negate: bool,
    pub decimal: Option<char>,
    pub decimal_is_stated: bool,
    pub date_order: Option<DateOrder>,
    /// As the user names it, or else as the first match shows.
    pub supplier: Option<String>,
    pub supplier_is_stated: bool,
    /// The dates that the user says it covers.
    pub covers: Option<Span>,
    pub margin: Millis,
    /// The days of its rows.
    pub dated: Option<Span>,
    /// The days on which the delegations that it matched were opened.
    pub opened: Option<Span>,
    /// The kinds of name by which its rows were matched.
    pub matched_by: Vec<Name>,
    /// A charge has matched, and is not dated outside what it `covers`.
    pub has_matched_a_charge: bool,
    /// The amounts of the charges that fit no delegation.
    pub unknown_charges: Vec<String>,
    /// In millionths, for checking its totals: the charges, the credits, and both since a subtotal.
    pub sums: [i64; 3],
    /// Why it may lack rows, or have some that were not recognised.
    pub gap: Option<String>,
}

pub(super) fn open(heads: &BTreeMap<String, Vec<Row>>, options: &Options) -> Result<Reply> {
    let decimal = match options.decimal.as_deref() {
        None => None,
        Some("." | "point") => Some('.'),
        Some("," | "comma") => Some(','),
        Some(_) => return Err(Error::invalid("--decimal is point or comma")),
    };
    let date_order = (options.date_order.as_deref().map(str::parse).transpose())
        .map_err(|_| Error::invalid("--date-order is dmy, mdy or ymd"))?;
    let supplier = options.supplier.as_deref().map(str::trim);
    if let Some(supplier) = supplier {
        limits::label("the supplier", supplier, limits::TEXT)?;
    }
    let covers = covers(options)?;
    let (separator, header, columns) = header::find(heads, options)?;
    let statement = Statement {
        columns,
        currency: options
            .currency
            .as_deref()
            .map(limits::excerpt)
            .unwrap_or_default(),
        negate: options.negate,
        decimal,
        decimal_is_stated: decimal.is_some(),
        date_order,
        supplier: supplier.map(str::to_owned),
        supplier_is_stated: supplier.is_some(),
        covers,
        margin: clock::checked("the margin", options.margin.unwrap_or(MARGIN))?,
        ..Statement::default()
    };
    Ok(Reply::Opened {
        columns: statement.columns.describe(),
        statement: statement.write(),
        separator,
        header,
    })
}

fn covers(options: &Options) -> Result<Option<Span>> {
    let day = |option: &str, text: &str| match date::Written::of(text) {
        date::Written::Certain(at) => Ok(at),
        _ => Err(Error::invalid(format!(
            "{option} takes a date such as 2026-03-31, not \"{}\"",
            limits::excerpt(text)
        ))),
    };
    let (start, last) = match (&options.from, &options.to) {
        (None, None) => return Ok(None),
        (Some(from), Some(to)) => (day("--from", from)?, day("--to", to)?),
        _ => return Err(Error::invalid("give --from and --to together")),
    };
    if last < start {
        return Err(Error::invalid("--to is before --from"));
    }
    let end = last + DAY;
    Ok(Some(Span { start, end }))
}

impl Statement {
    pub fn read(text: &str) -> Result<Self> {
        json::read(text).map_err(|_| not_ours())
    }

    pub fn write(&self) -> String {
        json::write(self)
    }

    /// The time of which it is taken to have every row.
    pub fn span(&self) -> Option<Span> {
        self.covers.or(self.dated)
    }

    /// When a delegation must have opened, to be looked for in it. With no dates at all, any time.
    pub fn searched(&self) -> Option<Span> {
        let seen = (self.dated).map(|dated| self.opened.map_or(dated, |it| it.with(dated)));
        self.covers.or(seen)
    }

    /// Why no missing row can free anything, if none can.
    pub fn why_absence_shows_nothing(&self) -> Option<&str> {
        if self.covers.is_none() {
            Some("the dates that the statement covers were not given, with --from and --to")
        } else if !self.has_matched_a_charge {
            Some("no charge within those dates matched, so this may be the wrong file or column")
        } else {
            self.gap.as_deref()
        }
    }
}

pub(super) fn not_ours() -> Error {
    Error::invalid("the statement or line is not one that this engine gave")
}

impl Span {
    pub fn contains(self, at: Millis) -> bool {
        (self.start..self.end).contains(&at)
    }

    fn with(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    /// Makes a span take in the day of `at`.
    pub fn stretch(span: &mut Option<Self>, at: Millis) {
        let start = date::start_of_day(at);
        let end = start.saturating_add(DAY);
        let day = Self { start, end };
        *span = Some(span.map_or(day, |it| it.with(day)));
    }

    pub fn describe(self) -> String {
        let last = self.end.saturating_sub(1);
        format!(
            "from {} to {}",
            date::describe(self.start),
            date::describe(last)
        )
    }
}
