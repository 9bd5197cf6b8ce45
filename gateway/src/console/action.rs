//! What a person can do to a hold: its words, who may do it, and the engine's command for it.

use std::sync::Arc;

use holdback::engine::buyer::{Choice, Command, Decision, Reply};
use holdback::wit::gate::TaskState;

use super::access::Visit;
use super::frame::Problem;
use super::hold::{Hold, typed_amount};
use crate::host::Given;
use crate::key::SigningKey;

pub struct Action {
    pub choice: Choice,
    pub label: &'static str,
    pub meaning: &'static str,
    pub done: &'static str,
    /// What the amount means, if it takes one.
    pub amount: Option<&'static str>,
}

pub const ACTIONS: [Action; 10] = [
    Action {
        choice: Choice::Approve,
        label: "Approve",
        meaning: "The order may go to the supplier, for up to this amount.",
        done: "Approved.",
        amount: None,
    },
    Action {
        choice: Choice::Deny,
        label: "Deny",
        meaning: "An order that waits is never sent. A hold that waits to be raised stays as it is.",
        done: "Denied.",
        amount: None,
    },
    Action {
        choice: Choice::Retry,
        label: "Try again now",
        meaning: "Whatever is owed is tried at once, without waiting for its turn. No money moves.",
        done: "It will be tried again now.",
        amount: None,
    },
    Action {
        choice: Choice::Revoke,
        label: "Revoke",
        meaning: "The supplier is asked to stop and undo. If anything was sent, the money stays held until evidence shows that it is undone.",
        done: "Revoked.",
        amount: None,
    },
    Action {
        choice: Choice::TakeBack,
        label: "Return",
        meaning: "The supplier is asked to take the order back. The budget is credited only when evidence shows that it has.",
        done: "A return is open.",
        amount: None,
    },
    Action {
        choice: Choice::Acknowledge,
        label: "Mark as seen",
        meaning: "Its flags stay on record, and no longer ask for anyone. No money moves.",
        done: "Marked as seen.",
        amount: None,
    },
    Action {
        choice: Choice::RuleUndone,
        label: "Rule it undone",
        meaning: "You state that nothing of the order stands and nothing is owed. Check the supplier's own books first.",
        done: "Ruled undone.",
        amount: None,
    },
    Action {
        choice: Choice::RuleKeep,
        label: "Rule that it stands",
        meaning: "You state that the order stands and is to be paid for.",
        done: "Ruled to stand.",
        amount: Some("Amount to pay"),
    },
    Action {
        choice: Choice::WriteOff,
        label: "Write off",
        meaning: "You state that the outcome will not be known. The amount goes on counting against the budget.",
        done: "Written off.",
        amount: Some("Amount to write off"),
    },
    Action {
        choice: Choice::Correct,
        label: "Correct the cost",
        meaning: "You state what the order really cost in all. That ends any dispute.",
        done: "Corrected.",
        amount: Some("What it really cost"),
    },
];

/// What can be done to one hold, as of one version of it.
pub struct Options {
    pub hold: Hold,
    pub can: Vec<Choice>,
    pub version: String,
}

impl Options {
    pub async fn of(visit: &Visit, id: &str) -> Result<Self, Problem> {
        let command = Command::Explain { id: id.to_owned() };
        match visit.host().buyer(command, Given::default()).await? {
            Reply::Ways {
                can, version, view, ..
            } => Ok(Self {
                hold: Hold::read(view)?,
                can,
                version,
            }),
            _ => Err(Problem::unexpected()),
        }
    }
}

impl Action {
    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let found = ACTIONS.iter().find(|it| it.choice.to_string() == name);
        found.ok_or_else(|| Problem::invalid("There is no such action."))
    }

    /// Refuses a person who may not do it. Otherwise gives the key that signs it, if it is signed.
    pub fn key<'v>(&self, visit: &'v Visit) -> Result<Option<&'v Arc<SigningKey>>, Problem> {
        let (person, console) = (&visit.person, &visit.console);
        let (may, right, key) = match self.choice {
            Choice::Approve | Choice::Deny => {
                (person.may_approve, "approve", Some(&console.approval_key))
            }
            Choice::RuleUndone | Choice::RuleKeep | Choice::WriteOff | Choice::Correct => {
                (person.may_rule, "rule", Some(&console.oversight_key))
            }
            _ => (person.may_rule, "rule", None),
        };
        let label = self.label;
        match key {
            _ if !may => Err(Problem::forbidden(format!(
                "\"{label}\" is for the people who may {right}."
            ))),
            Some(None) => Err(Problem::forbidden(format!(
                "\"{label}\" has to be signed, and this console was started without a key (--key)."
            ))),
            key => Ok(key.and_then(Option::as_ref)),
        }
    }

    pub fn needs_reason(&self) -> bool {
        !matches!(
            self.choice,
            Choice::Approve | Choice::Retry | Choice::Acknowledge
        )
    }

    /// The amount that it is about, unless the person gives another.
    pub fn whole(&self, hold: &Hold) -> u64 {
        match (self.choice, hold.awaited_approval()) {
            (Choice::Approve | Choice::Deny, Some(asked)) => asked.amount,
            (Choice::TakeBack | Choice::Correct | Choice::Acknowledge, _) => hold.cost(),
            _ => hold.at_stake(),
        }
    }

    /// In minor units, and as text if the person typed it.
    pub fn amount(&self, visit: &Visit, hold: &Hold) -> Result<(u64, Option<String>), Problem> {
        let whole = self.whole(hold);
        let Some(typed) = self.amount.and(visit.fields.typed("amount")) else {
            return Ok((whole, None));
        };
        match typed_amount(&typed, &hold.currency)? {
            (amount, _) if amount > whole && self.choice != Choice::Correct => {
                Err(Problem::invalid(format!(
                    "A ruling covers at most {}. Rule on that, and then correct the cost.",
                    hold.money(whole)
                )))
            }
            (amount, text) => Ok((amount, Some(text))),
        }
    }

    /// What the budgets get back at once, to tell the person. Below zero it is a charge.
    pub fn frees(&self, hold: &Hold, amount: u64) -> i128 {
        match self.choice {
            Choice::RuleUndone => amount.into(),
            Choice::Deny | Choice::Revoke if hold.task == TaskState::Unsent => hold.held.into(),
            Choice::RuleKeep | Choice::WriteOff | Choice::Correct => {
                i128::from(self.whole(hold)) - i128::from(amount)
            }
            _ => 0,
        }
    }

    /// Gives the hold's title.
    pub async fn apply(&self, visit: &Visit, id: &str, version: &str) -> Result<String, Problem> {
        let hold = Options::of(visit, id).await?.hold;
        let (_, amount) = self.amount(visit, &hold)?;
        let signer = self.key(visit)?;
        let key = signer.map(|it| it.public_jwk()).unwrap_or_default();
        let (id, version) = (id.to_owned(), Some(version.to_owned()));
        let (by, reason) = (visit.person.name.clone(), visit.fields.typed("reason"));
        let stated = reason.clone().unwrap_or_default();
        let command = match self.choice {
            Choice::Approve => Command::Approve(Box::new(Decision {
                id,
                by,
                reason,
                key,
                amount,
                version,
            })),
            Choice::Deny => Command::Deny(Box::new(Decision {
                id,
                by,
                reason,
                key,
                amount,
                version,
            })),
            Choice::Retry => Command::Retry {
                id,
                by: Some(by),
                reason,
                version,
            },
            Choice::Revoke => Command::Revoke {
                id,
                by: Some(by),
                reason,
                version,
            },
            Choice::Acknowledge => Command::Acknowledge {
                id,
                by,
                reason,
                version,
            },
            Choice::TakeBack => Command::TakeBack {
                id,
                by: Some(by),
                reason: stated,
                fee_cap: None,
                version,
            },
            Choice::Correct => {
                let total = amount.ok_or_else(|| Problem::invalid("Give what it really cost."))?;
                Command::Correct {
                    id,
                    total,
                    by,
                    reason: stated,
                    key,
                    last_entry: hold.detail.last_entry,
                    version,
                }
            }
            Choice::RuleUndone | Choice::RuleKeep | Choice::WriteOff => {
                let verdict = self.choice.to_string().replace("rule_", "");
                Command::Rule {
                    id,
                    verdict,
                    by,
                    reason: stated,
                    amount,
                    key,
                    version,
                }
            }
            Choice::Accept => return Err(Problem::unexpected()),
        };
        visit
            .host()
            .buyer(command, signer.map(Given::key).unwrap_or_default())
            .await?;
        Ok(hold.title().to_owned())
    }
}
