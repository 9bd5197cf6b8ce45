//! Finds the delegation that each row is about, and the delegations that should have a row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::date::DAY;
use super::rows::{Billed, Read};
use super::statement::{Span, Statement};
use super::{Line, Reply, Row, Unknown};
use crate::clock::Millis;
use crate::engine::books::tags;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::DELEGATIONS_BY_SUPPLIER;
use crate::engine::store::{self, Cursor, Filter, Scan, column, record};
use crate::error::{Error, Result};
use crate::{id, json, limits};

/// The line of a row that shows our payment of an order.
pub(super) const PAID: &str = "paid";
const NAMES_IN_A_QUERY: usize = 1000;
const ROWS_IN_A_QUERY: usize = 5000;
/// A name that more delegations have, such as a blanket order's number, names none of them.
const MOST_SHARING: usize = 20;
const MOST_UNKNOWN_CHARGES: usize = 1000;
const EXPECTED_IN_A_PAGE: usize = 2000;

/// What a statement can call an order by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Name {
    Id,
    /// The one that a recipe sends.
    OurKey,
    BusinessKey,
    Task,
    Reference,
}

struct Candidate {
    by: Name,
    id: String,
    supplier: String,
    opened_at: Millis,
    /// Its delegator and business key, which attempts at one order share.
    attempt_at: Option<(String, String)>,
    never_started: bool,
    /// It holds money, or its close cost some.
    stands: bool,
}

type Candidates = BTreeMap<String, Vec<Candidate>>;

pub(super) fn page(cx: &mut Context, mut statement: Statement, rows: &[Row]) -> Flow<Reply> {
    let names = rows.iter().flat_map(|(_, cells)| statement.names_in(cells));
    let candidates = look_up(cx, &statement, &Vec::from_iter(names))?;
    let (mut lines, mut unknown, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows {
        let names = statement.names_in(&row.1);
        let fitting = fitting(&names, &candidates);
        let mut billed = match statement.read_row(row, !fitting.is_empty())? {
            Read::Billed(billed) => billed,
            Read::Other(what) => {
                left_out.push((row.0, what));
                continue;
            }
            Read::Payment => {
                left_out.push((row.0, "a payment of ours"));
                let paid = fitting
                    .iter()
                    .map(|it| (it.id.clone(), Line(PAID.to_owned())));
                lines.extend(paid);
                continue;
            }
            Read::Blank => continue,
        };
        if (1..=MOST_SHARING).contains(&fitting.len()) {
            let owners = statement.attribute(&mut billed, &names, fitting)?;
            let line = Line(json::write(&billed));
            lines.extend(owners.iter().map(|it| (it.id.clone(), line.clone())));
        } else {
            statement.note_unknown(&billed, fitting.len());
            unknown.extend(billed.as_unknown(&names));
        }
    }
    Ok(Reply::Matched {
        statement: statement.write(),
        lines,
        unknown,
        left_out,
    })
}

fn look_up(cx: &mut Context, statement: &Statement, names: &[&str]) -> Flow<Candidates> {
    let mut candidates = Candidates::from_iter(names.iter().map(|it| (it.to_string(), Vec::new())));
    let names = Vec::from_iter(candidates.keys().cloned());
    let only = (statement.supplier.as_ref()).filter(|_| statement.supplier_is_stated);
    let mut found = Vec::new();
    for names in names.chunks(NAMES_IN_A_QUERY) {
        for by in [
            Name::Id,
            Name::OurKey,
            Name::BusinessKey,
            Name::Task,
            Name::Reference,
        ] {
            found.push((by, named(cx, by, names)));
        }
    }
    let tag = tags::reference("");
    for (by, rows) in found {
        let rows = rows?;
        if rows.len() >= ROWS_IN_A_QUERY {
            let why =
                "its names fit thousands of delegations each: choose a column with --match-column";
            return Err(
                Error::invalid(format!("the statement cannot be matched, since {why}")).into(),
            );
        }
        for row in rows {
            let (name, candidate) = (column::<String>(&row, "name")?, Candidate::read(by, &row)?);
            let name = name
                .strip_prefix(&tag)
                .filter(|_| by == Name::Reference)
                .unwrap_or(&name);
            if let Some(list) = candidates.get_mut(name)
                && only.is_none_or(|supplier| *supplier == candidate.supplier)
            {
                list.push(candidate);
            }
        }
    }
    Ok(candidates)
}

fn named(cx: &mut Context, by: Name, names: &[String]) -> Flow<Vec<store::Row>> {
    let (name, join) = match by {
        Name::Id => ("d.id", ""),
        Name::OurKey => ("order_key", ""),
        Name::BusinessKey => ("business_key", ""),
        Name::Task => ("task_id", ""),
        Name::Reference => ("tag", "JOIN holdback_delegation_tags t ON t.id = d.id"),
    };
    let text = format!(
        "SELECT {name} AS name, d.id AS id, supplier, d.opened_at AS opened_at, delegator, \
         business_key, reason, held + spent + written_off AS standing \
         FROM holdback_delegations d {join} WHERE {name} IN ({}) LIMIT {ROWS_IN_A_QUERY}",
        marks(names.len())
    );
    let parameters = names.iter().map(|name| match by {
        Name::Reference => tags::reference(name).into(),
        _ => name.into(),
    });
    cx.store.query("named", &text, parameters.collect())
}

pub(super) fn marks(count: usize) -> String {
    vec!["?"; count].join(",")
}

impl Candidate {
    fn read(by: Name, row: &store::Row) -> Result<Self> {
        let key: Option<String> = column(row, "business_key")?;
        Ok(Self {
            by,
            id: column(row, "id")?,
            supplier: column(row, "supplier")?,
            opened_at: column(row, "opened_at")?,
            attempt_at: Some(column(row, "delegator")?).zip(key),
            never_started: column::<Option<String>>(row, "reason")?.as_deref()
                == Some("never_started"),
            stands: column::<i64>(row, "standing")? > 0,
        })
    }

    /// Nothing else on a statement can equal such a name by chance.
    fn is_certain(&self) -> bool {
        self.by == Name::OurKey || (self.by == Name::Id && id::looks_minted(&self.id))
    }
}

/// Those that our own key names; else those that all of a row's known names fit; else, since its
/// names disagree, those that any does.
fn fitting<'c>(names: &[&str], candidates: &'c Candidates) -> Vec<&'c Candidate> {
    let lists = names.iter().filter_map(|name| candidates.get(*name));
    let lists: Vec<_> = lists.filter(|list| !list.is_empty()).collect();
    // The shortest list has all that fit every name, and is quick to go through.
    let shortest = lists.iter().min_by_key(|list| list.len());
    let all = || lists.iter().flat_map(|list| list.iter());
    let fits_every = |one: &&Candidate| {
        lists
            .iter()
            .all(|list| list.iter().any(|it| it.id == one.id))
    };

    let mut chosen: Vec<_> = all().filter(|it| it.is_certain()).collect();
    if let ([], Some(shortest)) = (
        chosen.as_slice(),
        shortest.filter(|it| it.len() <= MOST_SHARING),
    ) {
        chosen = shortest.iter().filter(fits_every).collect();
    }
    if chosen.is_empty() {
        chosen = all().collect();
    }
    let mut distinct: Vec<&Candidate> = Vec::new();
    for candidate in chosen {
        if distinct.len() <= MOST_SHARING && distinct.iter().all(|it| it.id != candidate.id) {
            distinct.push(candidate);
        }
    }
    distinct
}

impl Statement {
    /// Gives the delegations that a row goes to, and notes on it what makes that unsure.
    fn attribute<'c>(
        &mut self,
        billed: &mut Billed,
        names: &[&str],
        mut fitting: Vec<&'c Candidate>,
    ) -> Result<Vec<&'c Candidate>> {
        for candidate in &fitting {
            self.check_supplier(billed.line, candidate)?;
        }
        let ids =
            |them: &[&Candidate]| Vec::from_iter(them.iter().map(|it| it.id.as_str())).join(", ");
        let attempt_at = fitting.first().and_then(|it| it.attempt_at.as_ref());
        if attempt_at.is_some()
            && fitting
                .iter()
                .all(|it| it.attempt_at.as_ref() == attempt_at)
        {
            if fitting.iter().any(|it| !it.never_started) {
                fitting.retain(|it| !it.never_started);
            }
            if fitting.len() > 1 && fitting.iter().filter(|it| it.stands).count() == 1 {
                billed.caution = Some(format!("fits several attempts ({})", ids(&fitting)));
                fitting.retain(|it| it.stands);
            }
        }
        let [owner] = fitting.as_slice() else {
            billed.doubt = Some(format!("fits several delegations ({})", ids(&fitting)));
            return Ok(fitting);
        };
        // A supplier's own 1042 may be our business key 1042 by chance.
        let has_a_number = names
            .iter()
            .any(|it| it.bytes().all(|byte| byte.is_ascii_digit()));
        let is_too_early = billed
            .date
            .is_some_and(|day| day + 2 * DAY < owner.opened_at);
        if has_a_number && is_too_early && !owner.is_certain() {
            billed.caution =
                Some("is dated before the order was made, so it may be another's".into());
        }

        Span::stretch(&mut self.opened, owner.opened_at);
        if !self.matched_by.contains(&owner.by) {
            self.matched_by.push(owner.by);
        }
        let is_within = self
            .covers
            .zip(billed.date)
            .is_none_or(|(span, day)| span.contains(day));
        self.has_matched_a_charge |= is_within && billed.charge().is_some();
        Ok(fitting)
    }

    fn check_supplier(&mut self, line: u64, candidate: &Candidate) -> Result<()> {
        let theirs = &candidate.supplier;
        match self.supplier.get_or_insert_with(|| theirs.clone()) {
            first if first == theirs => Ok(()),
            first => Err(Error::invalid(format!(
                "line {line}: the rows so far fit orders from both {first} and {theirs}. \
                 Say whose statement it is, with --supplier"
            ))),
        }
    }

    fn note_unknown(&mut self, billed: &Billed, sharing: usize) {
        let line = billed.line;
        if sharing > 0 {
            self.gap = Some(format!(
                "line {line} fits more than {MOST_SHARING} delegations"
            ));
        }
        match billed.charge() {
            Some(amount) if self.unknown_charges.contains(amount) => {}
            Some(_) if self.unknown_charges.len() == MOST_UNKNOWN_CHARGES => {
                self.gap = Some(format!(
                    "over {MOST_UNKNOWN_CHARGES} charges fit no delegation"
                ));
            }
            Some(amount) => self.unknown_charges.push(amount.clone()),
            None => {}
        }
    }
}

impl Billed {
    /// One for each amount that is not zero.
    fn as_unknown(&self, names: &[&str]) -> Vec<Unknown> {
        let mut names: Vec<_> = names.iter().map(|it| limits::excerpt(it)).collect();
        names.dedup_by(|later, name| name.ends_with(later.as_str()));
        let amounts = self.amounts.iter().filter(|amount| *amount != "0");
        let unknown = amounts.map(|amount| Unknown {
            line: self.line,
            names: names.clone(),
            amount: amount.clone(),
            currency: Some(self.label.clone()).filter(|it| !it.is_empty()),
            date: self.date,
        });
        unknown.collect()
    }
}

record! {
    Expected in DELEGATIONS {
        id: String,
    }
}

pub(super) fn expected(
    cx: &mut Context,
    statement: &Statement,
    after: Option<Cursor>,
) -> Flow<Reply> {
    let Some(supplier) = &statement.supplier else {
        return Ok(Reply::Expected {
            ids: Vec::new(),
            supplier: None,
            notes: vec!["No row matched. To see the orders that it lacks, give --supplier.".into()],
            after: None,
        });
    };
    let searched = statement.searched();
    let bounds = searched.map(|Span { start, end }| {
        vec![
            Filter::Above("opened_at", start.cast_signed() - 1),
            Filter::Below("opened_at", end.cast_signed()),
        ]
    });
    let page = cx.store.scan::<Expected>(&Scan {
        index: Some(&DELEGATIONS_BY_SUPPLIER),
        prefix: vec![supplier.into()],
        filters: bounds.unwrap_or_default(),
        after,
        limit: EXPECTED_IN_A_PAGE,
        ..Scan::default()
    })?;

    let when = searched.map_or("at any time".to_owned(), Span::describe);
    let mut notes = vec![format!("Looked for the orders that were made {when}.")];
    if let Some(why) = statement.why_absence_shows_nothing() {
        notes.push(format!("A missing row frees nothing: {why}."));
    }
    if statement.sums[0] == 0 && statement.sums[1] < 0 {
        notes.push(
            "Every row is a credit. If charges are written as negative, give --negate.".into(),
        );
    }
    Ok(Reply::Expected {
        ids: page.rows.into_iter().map(|row| row.id).collect(),
        supplier: Some(supplier.clone()),
        notes,
        after: page.next,
    })
}
