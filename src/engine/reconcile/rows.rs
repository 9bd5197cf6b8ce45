//! Reads the rows below the header.

use serde::{Deserialize, Serialize};

use super::number::{self, Fault};
use super::statement::{Span, Statement};
use super::words::{Words, bare};
use super::{Row, date};
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::limits;

const TOTAL: &str = "total totals subtotal sum summe *summe gesamt* totale totaal";
pub(super) const BALANCE: &str = "balance saldo solde ubertrag";
const BESIDE_TOTAL: &str = "grand sub sous page opening closing previous new ending beginning \
    statement amount due brought carried forward net of all the for charges credits refunds";
const REFUND: &str = "refund* credit cr return* reversal rebate chargeback gutschrift *erstattung \
    storno avoir rembours* reembolso";
const PAYMENT: &str = "payment payments paid pmt remittance payout transfer zahlung* uberweisung \
    paiement reglement virement pago";
const FAILED: &str = "failed declined void voided rejected expired";
/// With one of these statuses, a row's amount may not be what the order came to.
const UNSETTLED: &str = "pending processing draft open authori* uncaptured requires cancel* \
    refund* revers* return* disput* chargeback storn*";
/// Sums are kept in millionths, whatever the currency.
const SUM_DECIMALS: usize = 6;
const KEY_PREFIX: &str = "hb-";
const KEY_LENGTH: usize = 35;

/// What a row bills.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Billed {
    pub line: u64,
    /// Plain decimal text: the amount, and any credit that stands beside it. A credit is negative.
    pub amounts: Vec<String>,
    /// All that the statement says of its currency.
    pub label: String,
    pub date: Option<Millis>,
    /// Why it cannot be counted.
    pub doubt: Option<String>,
    /// Why nothing may be signed on the strength of it, although it is counted.
    pub caution: Option<String>,
}

pub(super) enum Read {
    Billed(Billed),
    /// A payment of ours, which bills nothing.
    Payment,
    Blank,
    /// It bills nothing, and is this instead.
    Other(&'static str),
}

fn cell(cells: &[String], at: Option<usize>) -> &str {
    at.and_then(|at| cells.get(at)).map_or("", |it| bare(it))
}

impl Statement {
    /// Takes the decimal mark and the order of dates from the first cells that show them. Gives
    /// whether later rows have nothing to add.
    pub fn survey(&mut self, rows: &[Row]) -> bool {
        let mut dates_are_plain = self.columns.date.is_none();
        // A total is often a spreadsheet's own, and written in its way.
        for (_, cells) in rows.iter().filter(|(_, cells)| summary(cells).is_none()) {
            for at in [Some(self.columns.amount), self.columns.credit] {
                let amount = number::Written::of(cell(cells, at)).ok().flatten();
                self.decimal = self.decimal.or(amount.and_then(|it| it.decimal_mark()));
            }
            match date::Written::of(cell(cells, self.columns.date)) {
                date::Written::Certain(_) => dates_are_plain = true,
                date::Written::Depends(days) if days.len() == 1 => {
                    self.date_order = self.date_order.or(days.first().map(|it| it.0));
                }
                _ => {}
            }
        }
        self.decimal.is_some() && (dates_are_plain || self.date_order.is_some())
    }

    /// What a row may call its order.
    pub fn names_in<'r>(&self, cells: &'r [String]) -> Vec<&'r str> {
        let mut names = Vec::new();
        for name in self.columns.names.iter().map(|at| cell(cells, Some(*at))) {
            names.push(name);
            names.extend(name.strip_prefix('#'));
        }
        // Our own key means the same wherever it stands, as in "40 chairs, ref hb-…".
        for cell in cells {
            let starts = cell.match_indices(KEY_PREFIX);
            names.extend(starts.filter_map(|(at, _)| cell.get(at..at + KEY_LENGTH)));
        }
        names.retain(|name| limits::label("", name, limits::NAME).is_ok());
        names
    }

    /// `is_matched` says that it names a delegation, and so is no total or footer.
    pub fn read_row(&mut self, (line, cells): &Row, is_matched: bool) -> Result<Read> {
        self.read_cells(*line, cells, is_matched)
            .map_err(|fault| Error::invalid(format!("line {line}: {fault}")))
    }

    fn read_cells(
        &mut self,
        line: u64,
        cells: &[String],
        is_matched: bool,
    ) -> Result<Read, String> {
        let filled = cells.iter().filter(|it| !bare(it).is_empty()).count();
        if filled == 0 {
            return Ok(Read::Blank);
        }
        if !is_matched && let Some(other) = self.furniture(line, cells, filled) {
            return Ok(Read::Other(other));
        }
        self.check_width(cells)?;
        let mut billed = self.amounts(line, cells)?;
        if billed.amounts.is_empty() {
            if !is_matched {
                return Ok(Read::Other("has no amount"));
            }
            billed.doubt = Some("has no amount".to_owned());
        }
        billed.date = self.date(cell(cells, self.columns.date))?;
        let is_bare = billed.date.is_none() && self.names_in(cells).is_empty();
        if is_bare && self.adds_up_to(&billed) {
            return Ok(Read::Other("a total"));
        }

        self.count(&billed);
        let status = cell(cells, self.columns.status);
        let status_words = Words::of(status);
        if status_words.has(FAILED) {
            return Ok(Read::Other("failed or void"));
        }
        if billed.is_credit() && self.is_our_payment(cells) {
            return Ok(Read::Payment);
        }
        if billed.is_credit() && self.may_list_payments(cells) && !self.says_refund(cells) {
            let why = "is a credit to an account, and may be our payment, since it names no refund";
            billed.caution = Some(why.to_owned());
        }
        let shows_its_refund = status_words.has(REFUND) && billed.amounts.iter().any(is_negative);
        if status_words.has(UNSETTLED) && !shows_its_refund {
            billed.doubt = Some(format!("has the status \"{}\"", limits::excerpt(status)));
        }
        Ok(Read::Billed(billed))
    }

    /// What a row is, if it is part of the page and not of the account.
    fn furniture(&mut self, line: u64, cells: &[String], filled: usize) -> Option<&'static str> {
        if self.columns.is_repeated_by(cells) {
            return Some("the header again");
        }
        let Some(label) = summary(cells) else {
            let is_text = number::Written::of(cell(cells, Some(self.columns.amount))).is_err();
            return (filled == 1 && is_text).then_some("a note");
        };
        if label.has(BALANCE) || label.has("due") {
            return Some("a balance");
        }
        // A total that is a formula, or is in another column, checks nothing.
        if let Ok(total) = self.amounts(line, cells)
            && !total.amounts.is_empty()
            && !self.adds_up_to(&total)
        {
            self.gap = Some(format!(
                "the total on line {line} is not the sum of the rows above it, so rows may be lost"
            ));
        }
        self.sums[2] = 0;
        Some("a total")
    }

    /// An unquoted "1,250.00" would be read as 1, and move every later cell along.
    fn check_width(&self, cells: &[String]) -> Result<(), String> {
        let width = self.columns.headings.len();
        let Some(extra @ [_, ..]) = cells.get(width..) else {
            return Ok(());
        };
        let (amount, next) = (self.columns.amount, self.columns.amount + 1);
        let is_digit = |c: char| c.is_ascii_digit();
        let is_split = !cell(cells, Some(amount)).contains(['.', ','])
            && cell(cells, Some(next)).starts_with(is_digit);
        if is_split || extra.iter().any(|it| !bare(it).is_empty()) {
            return Err(format!(
                "it has {} cells, and the header has {width}. A cell that contains the separator \
                 must be in double quotes",
                cells.len()
            ));
        }
        Ok(())
    }

    fn amounts(&self, line: u64, cells: &[String]) -> Result<Billed, String> {
        let columns = &self.columns;
        let mut labels = [
            &self.currency,
            &columns.label,
            cell(cells, columns.currency),
        ]
        .join(" ");
        let is_refund = Words::of(cell(cells, columns.kind));
        let is_refund = (is_refund.has(REFUND) && !is_refund.has("card")) || is_refund.are_all("c");
        // A column "Refunded" may say whether, and not how much.
        let whether = Words::of(cell(cells, columns.credit));
        let credit = columns
            .credit
            .filter(|_| !whether.are_all("yes true no false"));
        let mut amounts = Vec::new();
        for (at, is_credit) in [(Some(columns.amount), is_refund), (credit, true)] {
            let Some((amount, label)) = self.amount(cell(cells, at))? else {
                continue;
            };
            labels = format!("{labels} {label}");
            // A credit is one whether or not it is written with a sign.
            let turns = if is_credit {
                !is_negative(&amount)
            } else {
                self.negate
            };
            amounts.push(if turns {
                number::negated(&amount)
            } else {
                amount
            });
        }
        let mut labels: Vec<_> = labels.split_whitespace().collect();
        labels.dedup();
        Ok(Billed {
            line,
            amounts,
            label: limits::excerpt(&labels.join(" ")),
            date: None,
            doubt: (whether.are_all("yes true")).then(|| "is marked as refunded".to_owned()),
            caution: None,
        })
    }

    fn amount(&self, cell: &str) -> Result<Option<(String, String)>, String> {
        let read = number::Written::of(cell).and_then(|written| {
            let read = |it: number::Written| {
                Ok((it.read(self.decimal, self.decimal_is_stated)?, it.label))
            };
            written.map(read).transpose()
        });
        read.map_err(|fault| {
            let advice = match fault {
                Fault::Unreadable => "is not a number. Mend it, or name another column with --amount-column",
                Fault::Rounded => "may have been rounded. Export it with its digits written out",
                Fault::Ambiguous => "could have a mark for thousands or for decimals. Give --decimal point or --decimal comma",
                Fault::OtherMark if self.decimal_is_stated => "does not have the mark that --decimal gives",
                Fault::OtherMark => "has another decimal mark than the rows above it. Write them all in one way",
            };
            format!("the amount \"{}\" {advice}", limits::excerpt(cell))
        })
    }

    fn date(&self, cell: &str) -> Result<Option<Millis>, String> {
        let advice = match date::Written::of(cell) {
            date::Written::Blank => return Ok(None),
            date::Written::Certain(at) => return Ok(Some(at)),
            date::Written::Unreadable => {
                "cannot be read. Write it as 2026-03-31, or name another column with --date-column"
            }
            date::Written::Depends(days) => {
                let fitting = days
                    .iter()
                    .filter(|it| self.date_order.is_none_or(|order| order == it.0));
                let mut days = fitting.map(|it| it.1);
                match days.next() {
                    Some(at) if days.all(|other| other == at) => return Ok(Some(at)),
                    Some(_) => {
                        "could be read in more than one order. Give --date-order dmy, mdy or ymd"
                    }
                    None => "is not in the order of the other rows, or of --date-order",
                }
            }
        };
        Err(format!("the date \"{}\" {advice}", limits::excerpt(cell)))
    }

    /// A statement of account lists our payments as credits, under the invoice that they pay.
    /// Taken for a refund, one would free what has just been paid.
    fn is_our_payment(&self, cells: &[String]) -> bool {
        let says_payment = |it: Words| it.begin_with(PAYMENT) || it.has("payment pmt");
        !self.says_refund(cells) && self.texts(cells).any(says_payment)
    }

    /// Our payments go by many names, such as "BACS 17" and "Bank transfer".
    fn may_list_payments(&self, cells: &[String]) -> bool {
        let columns = &self.columns;
        let is_account = columns.has_balance || columns.credit.is_some() || columns.kind.is_some();
        is_account || self.texts(cells).any(|it| it.has(PAYMENT))
    }

    fn says_refund(&self, cells: &[String]) -> bool {
        self.texts(cells).any(|it| {
            it.without("credit cr").has(REFUND) || (it.has("credit") && it.has("note memo"))
        })
    }

    /// The words of each cell but the status, which is "paid" even for a refund.
    fn texts(&self, cells: &[String]) -> impl Iterator<Item = Words> {
        let others = cells.iter().enumerate();
        let others = others.filter(|(at, _)| Some(*at) != self.columns.status);
        others.map(|(_, it)| Words::of(it))
    }

    fn count(&mut self, billed: &Billed) {
        let [charges, credits, since] = &mut self.sums;
        for amount in billed.in_millionths() {
            let sum = if amount < 0 {
                &mut *credits
            } else {
                &mut *charges
            };
            *sum = sum.wrapping_add(amount);
            *since = since.wrapping_add(amount);
        }
        if let Some(at) = billed.date {
            Span::stretch(&mut self.dated, at);
        }
    }

    fn adds_up_to(&self, total: &Billed) -> bool {
        let [charges, credits, since] = self.sums;
        let total = total.in_millionths().fold(0, i64::wrapping_add);
        let sums = [
            charges.wrapping_add(credits),
            since,
            charges,
            credits,
            credits.wrapping_neg(),
        ];
        sums.contains(&total)
    }
}

/// The label of a row of totals or a balance, such as "Grand total" or "Total for March".
fn summary(cells: &[String]) -> Option<Words> {
    let first = cells
        .iter()
        .map(|it| bare(it))
        .find(|it| it.starts_with(char::is_alphabetic))?;
    let label = Words::of(first);
    let rest = label.without(BESIDE_TOTAL);
    let is_only = rest.are_all(TOTAL) || rest.are_all(BALANCE) || label.are_all("amount due");
    // "Total Office chairs" in a full row is an order.
    let is_sparse = cells.iter().filter(|it| !bare(it).is_empty()).count() <= 2;
    (is_only || (is_sparse && (rest.begin_with(TOTAL) || rest.begin_with(BALANCE))))
        .then_some(label)
}

#[allow(clippy::ptr_arg, reason = "it is given to iterators over strings")]
fn is_negative(amount: &String) -> bool {
    amount.starts_with('-')
}

impl Billed {
    pub fn charge(&self) -> Option<&String> {
        self.amounts
            .iter()
            .find(|it| !is_negative(it) && *it != "0")
    }

    fn is_credit(&self) -> bool {
        self.charge().is_none() && self.amounts.iter().any(is_negative)
    }

    fn in_millionths(&self) -> impl Iterator<Item = i64> {
        (self.amounts.iter()).filter_map(|it| number::in_minor_units(it, SUM_DECIMALS))
    }
}
