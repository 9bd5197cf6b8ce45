//! A delegation's view with its detail read, and how it stands in a finance team's words.

use std::collections::BTreeMap;
use std::ops::Deref;

use holdback::engine::buyer::Need;
use holdback::money;
use holdback::wit::gate::{Obligation, TaskState, View};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Problem;
use super::words;

pub struct Hold {
    view: View,
    pub detail: Detail,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Detail {
    pub summary: Option<String>,
    pub actor: Option<String>,
    pub key: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub references: Vec<String>,
    pub budgets: Vec<String>,
    pub needs: Vec<Need>,
    pub escalation: Option<String>,
    pub basis: Option<String>,
    pub closed_at: Option<u64>,
    pub next_action_at: Option<u64>,
    pub opening_amount: Option<u64>,
    pub last_entry: Option<u32>,
    pub approval: Option<Approval>,
    #[serde(rename = "return")]
    pub returning: Option<Return>,
    pub recipe: Option<Recipe>,
    total: Option<u64>,
}

#[derive(Deserialize)]
pub struct Approval {
    pub state: String,
    pub amount: u64,
    pub raise: bool,
    pub expires_at: Option<u64>,
    pub by: Option<String>,
}

#[derive(Deserialize)]
pub struct Return {
    pub obligation: Obligation,
    pub why: String,
    pub amount: u64,
    pub basis: Option<String>,
    pub credited: Option<u64>,
}

#[derive(Deserialize)]
pub struct Recipe {
    pub orders: Vec<Order>,
}

#[derive(Deserialize)]
pub struct Order {
    #[serde(rename = "ref")]
    pub reference: String,
    pub undone: bool,
}

impl Deref for Hold {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

impl Hold {
    pub fn read(view: View) -> Result<Self, Problem> {
        let detail = serde_json::from_str(&view.detail).map_err(Problem::internal)?;
        Ok(Self { view, detail })
    }

    pub fn title(&self) -> &str {
        self.detail.summary.as_ref().unwrap_or(&self.id)
    }

    pub fn money(&self, minor_units: u64) -> String {
        words::money(minor_units, &self.currency)
    }

    /// What it has cost, after overruns, returns and corrections.
    pub fn cost(&self) -> u64 {
        self.detail.total.unwrap_or(self.spent + self.written_off)
    }

    /// What a ruling would be about: the hold, or what an open return could credit.
    pub fn at_stake(&self) -> u64 {
        self.open_return().map_or(self.held, |it| it.amount)
    }

    pub fn open_return(&self) -> Option<&Return> {
        (self.detail.returning.as_ref()).filter(|it| it.obligation != Obligation::Closed)
    }

    pub fn awaited_approval(&self) -> Option<&Approval> {
        (self.detail.approval.as_ref()).filter(|it| it.state == "awaited")
    }

    /// In words, with the name that the manual and the command use beside them.
    pub fn standing(&self) -> Markup {
        let needs = &self.detail.needs;
        let is_flag =
            |need: &&Need| matches!(need, Need::Overrun | Need::Flagged | Need::Uncollected);
        let tone = match (needs.iter().find(|it| !is_flag(it)), self.obligation) {
            (None, Obligation::Closed) if self.open_return().is_none() => "good",
            (None | Some(Need::Approval), _) => "wait",
            _ => "bad",
        };
        html! {
            span class=(tone) { (self.in_words()) } " " code.state { (self.state()) }
            @for flag in needs.iter().filter(is_flag) { span.flag.bad { (words::need(*flag)) } }
        }
    }

    pub fn state(&self) -> String {
        match (self.open_return(), &self.reason) {
            _ if self.disputed => "disputed".to_owned(),
            (Some(open), _) => words::name(open.obligation),
            (None, Some(reason)) => reason.clone(),
            (None, None) => words::name(self.obligation),
        }
    }

    fn in_words(&self) -> &'static str {
        if let Some(open) = self.open_return() {
            return match open.obligation {
                Obligation::Escalated => "The return is stuck",
                Obligation::CompensationUnconfirmed => "The supplier is late confirming the return",
                _ => "Waiting for the supplier to confirm the return",
            };
        }
        let credited = self.detail.returning.as_ref().and_then(|it| it.credited);
        let decision = self.detail.approval.as_ref().map(|it| it.state.as_str());
        match (self.obligation, self.reason.as_deref()) {
            _ if self.disputed => "Later evidence contradicts the books",
            _ if self.awaited_approval().is_some_and(|it| it.raise) => {
                "A higher hold waits for approval"
            }
            _ if self.awaited_approval().is_some() => "Waiting for approval",
            _ if credited.is_some_and(|it| it > 0) => "Paid, and then returned",
            (Obligation::Open, _) => progress(self.task),
            (Obligation::RevocationPendingCompensation, _) => {
                "Waiting for the supplier to confirm the undo"
            }
            (Obligation::CompensationUnconfirmed, _) => "The supplier is late confirming the undo",
            (Obligation::Escalated, _) => "Stuck, until someone acts",
            (_, Some("never_started")) if decision == Some("denied") => "Denied, and never sent",
            (_, reason) => words::closed(reason.unwrap_or_default()),
        }
    }
}

/// An amount that a person typed, with or without the code, as the engine is to be given it.
pub fn typed_amount(typed: &str, currency: &str) -> Result<(u64, String), Problem> {
    let code = money::code(currency);
    let number = typed.to_ascii_uppercase().replace(code, "");
    let text = format!("{} {currency}", number.trim());
    Ok((money::parse(&text)?.minor_units, text))
}

fn progress(task: TaskState) -> &'static str {
    match task {
        TaskState::Unsent => "Held, and not sent yet",
        TaskState::InDoubt => "Sent, and no answer yet",
        TaskState::Interrupted => "The supplier has asked a question",
        TaskState::Completed => "Done, and waiting to be accepted or collected",
        _ => "The supplier is working on it",
    }
}
