//! Finds the header among a file's first rows, and what each column is for.

use std::collections::BTreeMap;

use iso_currency::Currency;
use serde::{Deserialize, Serialize};

use super::rows::BALANCE;
use super::words::{Words, bare};
use super::{Options, Row};
use crate::error::{Error, Result};
use crate::limits;

/// What a heading may have beside the word for an amount.
const BESIDE_AMOUNT: &str = "transaction txn line invoice invoiced order billed billing in incl \
    including inc grand final ttc";
const TOTAL: &str = "amount amt total gross sum betrag brutto bruttobetrag gesamt gesamtbetrag \
    rechnungsbetrag summe montant importe importo totale bedrag totaal valor";
const CHARGE: &str = "charge charges charged debit debits soll belastung";
/// These are the amount only where there is nothing better.
const PRICE: &str = "price cost value net netto preis prix precio";
const CREDIT: &str = "credit credits credited refund refunds refunded haben gutschrift";
const DATE: &str = "date dated day created posted time timestamp *datum buchungstag fecha data";
const NOT_THE_DATE: &str = "due expir* updated zone fallig* echeance";
const NAME: &str = "ref* *ref *referenz key id order orderid invoice po task delegation document doc \
    receipt confirmation booking description memo details narrative note notes text *nummer *nr \
    beleg bestellung rechnung auftrag verwendungszweck beschreibung commande facture libelle \
    pedido factura concepto number";
/// Their numbers could equal a business key by chance.
const NOT_A_NAME: &str = "account sku product item line row vat tax phone card qty quantity count";
const PARTY: &str = "customer client user vendor supplier merchant kunden*";
const PARTYS_NAME: &str = "ref* *referenz key order po invoice";

/// Which cell of a row holds what.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Columns {
    pub headings: Vec<String>,
    pub names: Vec<usize>,
    pub amount: usize,
    /// What is given back, where that has a column of its own.
    pub credit: Option<usize>,
    pub date: Option<usize>,
    pub currency: Option<usize>,
    pub kind: Option<usize>,
    pub status: Option<usize>,
    /// It is a statement of account, whose credits are our payments as well as refunds.
    pub has_balance: bool,
    /// The currency in a heading such as "Amount (EUR)".
    pub label: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Total,
    Charge,
    Price,
    Credit,
    Date,
    Currency,
    Kind,
    Status,
    Name,
}

/// Gives the separator, the header's line and its columns. The header is the row with the most
/// headings that mean something, so a title or an address above it is passed over.
pub(super) fn find(
    heads: &BTreeMap<String, Vec<Row>>,
    options: &Options,
) -> Result<(String, u64, Columns)> {
    let mut best: Option<((bool, usize), &String, u64, Header)> = None;
    for (separator, rows) in heads {
        for (line, cells) in rows {
            let header = Header::of(cells, options);
            let rank = header.rank();
            if best.as_ref().is_none_or(|(best, ..)| rank > *best) {
                best = Some((rank, separator, *line, header));
            }
        }
    }
    let Some(((_, 1..), separator, line, header)) = best else {
        return Err(Error::invalid(
            "the statement has no header that names an amount and a reference. It must be CSV, \
             with a header in its first 100 rows; --amount-column and --match-column name its columns",
        ));
    };
    let columns = header.columns().map_err(|fault| {
        let headings: Vec<_> = header.cells.iter().map(|it| bare(it)).collect();
        let headings = limits::excerpt(&headings.join(" | "));
        Error::invalid(format!("line {line}, the header ({headings}): {fault}"))
    })?;
    Ok((separator.clone(), line, columns))
}

struct Header<'a> {
    cells: &'a [String],
    options: &'a Options,
    uses: Vec<Option<Use>>,
}

impl<'a> Header<'a> {
    fn of(cells: &'a [String], options: &'a Options) -> Self {
        let chosen = |cell: &str| {
            let is_it = |heading: &String| is_same(heading, cell);
            if options.amount_column.iter().any(is_it) {
                Some(Use::Total)
            } else if options.date_column.iter().any(is_it) {
                Some(Use::Date)
            } else {
                options.match_columns.iter().any(is_it).then_some(Use::Name)
            }
        };
        let uses = cells.iter().map(|it| chosen(it).or_else(|| use_of(it)));
        Self {
            cells,
            options,
            uses: uses.collect(),
        }
    }

    fn rank(&self) -> (bool, usize) {
        let is_whole = !self.amounts().is_empty() && !self.with(Use::Name).is_empty();
        // One cell is a title, or a header that was split at the wrong separator.
        let known = self.uses.iter().flatten().count();
        (is_whole, if self.cells.len() > 1 { known } else { 0 })
    }

    fn with(&self, wanted: Use) -> Vec<usize> {
        let uses = self.uses.iter().enumerate();
        (uses
            .filter(|(_, it)| **it == Some(wanted))
            .map(|(at, _)| at))
        .collect()
    }

    fn amounts(&self) -> Vec<usize> {
        let best_first = [Use::Total, Use::Charge, Use::Price].map(|it| self.with(it));
        (best_first.into_iter().find(|it| !it.is_empty())).unwrap_or_default()
    }

    fn heading(&self, at: usize) -> &str {
        self.cells.get(at).map_or("", |it| bare(it))
    }

    fn named(&self, heading: &str, option: &str) -> Result<usize, String> {
        let mut found = (0..self.cells.len()).filter(|at| is_same(heading, self.heading(*at)));
        let heading = limits::excerpt(heading);
        match (found.next(), found.next()) {
            (Some(at), None) => Ok(at),
            (None, _) => Err(format!(
                "it has no column \"{heading}\", which {option} names"
            )),
            _ => Err(format!("it has two columns \"{heading}\": rename one")),
        }
    }

    fn columns(&self) -> Result<Columns, String> {
        let options = self.options;
        let amount = match (&options.amount_column, self.amounts().as_slice()) {
            (Some(heading), _) => self.named(heading, "--amount-column")?,
            (None, [only]) => *only,
            (None, []) => return Err("which column has the amount? Give --amount-column".into()),
            (None, [a, b, ..]) => {
                let (a, b) = (self.heading(*a), self.heading(*b));
                return Err(format!(
                    "the amount could be \"{a}\" or \"{b}\". Give --amount-column"
                ));
            }
        };
        let chosen = options.match_columns.iter();
        let names = match options.match_columns.is_empty() {
            true => self.with(Use::Name),
            false => {
                (chosen.map(|it| self.named(it, "--match-column"))).collect::<Result<_, _>>()?
            }
        };
        if names.is_empty() {
            return Err("which column names the order? Give --match-column".into());
        }
        let first = |wanted| self.with(wanted).first().copied();
        // Beside a debit and a credit, an amount is usually their difference.
        if let (Some(debit), Some(_), None) = (
            first(Use::Charge),
            first(Use::Credit),
            &options.amount_column,
        ) && debit != amount
        {
            let (amount, debit) = (self.heading(amount), self.heading(debit));
            return Err(format!(
                "\"{amount}\" may include the credits already. Give --amount-column \"{debit}\", \
                 or --amount-column \"{amount}\" if it does not"
            ));
        }
        let date = match &options.date_column {
            Some(heading) => Some(self.named(heading, "--date-column")?),
            None => (self.named("date", "").ok()).or(first(Use::Date)),
        };
        Ok(Columns {
            headings: self
                .cells
                .iter()
                .map(|it| limits::excerpt(bare(it)))
                .collect(),
            names,
            amount,
            credit: first(Use::Credit),
            date,
            currency: first(Use::Currency),
            kind: first(Use::Kind),
            status: first(Use::Status),
            has_balance: self.cells.iter().any(|it| Words::of(it).has(BALANCE)),
            label: currency_in(self.heading(amount)),
        })
    }
}

fn is_same(a: &str, b: &str) -> bool {
    let (words, others) = (Words::of(a).0, Words::of(b).0);
    words.concat() == others.concat() && (!words.is_empty() || bare(a) == bare(b))
}

fn use_of(heading: &str) -> Option<Use> {
    let words = Words::of(heading);
    // A heading has a few words, and no figure such as a row of the statement has.
    if words.0.len() > 6 || heading.matches(|c: char| c.is_ascii_digit()).count() > 1 {
        return None;
    }
    let code = currency_in(heading).to_ascii_lowercase();
    let core = words.without(BESIDE_AMOUNT).without(&code);
    let beside_total = core.without(TOTAL);
    Some(
        if core.are_all(TOTAL) || (core.0.is_empty() && !code.is_empty()) || words.are_all("billed")
        {
            Use::Total
        } else if beside_total.are_all(CHARGE) {
            Use::Charge
        } else if beside_total.are_all(CREDIT) {
            Use::Credit
        } else if beside_total.are_all(PRICE) {
            Use::Price
        } else if core
            .without("code")
            .are_all("currency ccy curr cur wahrung waehrung devise moneda valuta")
        {
            Use::Currency
        } else if core
            .without("entry document")
            .are_all("type kind typ art tipo dr cr dc d c debit credit")
        {
            Use::Kind
        } else if core
            .without("payment")
            .are_all("status state statut estado")
        {
            Use::Status
        } else if words.has(DATE) {
            return (!words.has(NOT_THE_DATE)).then_some(Use::Date);
        } else if words.has(NOT_A_NAME)
            || words.has(TOTAL)
            || (words.has(PARTY) && !words.has(PARTYS_NAME))
        {
            return None;
        } else {
            return words.has(NAME).then_some(Use::Name);
        },
    )
}

fn currency_in(heading: &str) -> String {
    let mut words = Words::of(heading)
        .0
        .into_iter()
        .map(|it| it.to_ascii_uppercase());
    let code = words.find(|word| Currency::from_code(word).is_some());
    code.unwrap_or_else(|| heading.matches(['$', '€', '£', '¥', '₹']).collect())
}

impl Columns {
    /// The headings that are read, by their use.
    pub fn describe(&self) -> BTreeMap<&'static str, Vec<String>> {
        let uses = [
            ("match", self.names.as_slice()),
            ("amount", &[self.amount]),
            ("credit", self.credit.as_slice()),
            ("date", self.date.as_slice()),
            ("currency", self.currency.as_slice()),
            ("type", self.kind.as_slice()),
            ("status", self.status.as_slice()),
        ];
        let mut described = BTreeMap::new();
        for (name, places) in uses.into_iter().filter(|(_, it)| !it.is_empty()) {
            let headings = places.iter().filter_map(|at| self.headings.get(*at));
            described.insert(name, headings.cloned().collect());
        }
        described
    }

    /// Whether a row is the header again, as at the top of each printed page.
    pub fn is_repeated_by(&self, cells: &[String]) -> bool {
        let heading = self.headings.get(self.amount).map(String::as_str);
        heading == cells.get(self.amount).map(|it| bare(it))
    }
}
