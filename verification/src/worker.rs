//! The ledger's worker: it stops, undoes, reads back and signs.

use std::sync::Arc;

use holdback::ledger;
use holdback::wit::ledger::Outcome;
use serde::Deserialize;

use crate::auditor::Sight;
use crate::keys::SUPPLIER_KEYS;
use crate::wire::Status;
use crate::world::{Aside, Flaw, SUPPLIER, Scene, Undo};

/// An action that was handed out and saved.
#[derive(Clone, Debug, Hash)]
pub struct Job {
    ticket: Arc<str>,
    chore: Chore,
    /// It was performed, with this result and fee, which are yet to be saved.
    pub finding: Option<(&'static str, u64)>,
}

#[derive(Clone, Debug, Hash)]
enum Chore {
    Stop,
    Undo(usize),
    Verify(usize),
    Sign {
        input: Aside<Arc<str>>,
        key: usize,
        /// How often the ledger has since been told something that its claims could depend on.
        overtaken: u8,
    },
}

#[derive(Deserialize)]
struct Detail<'a> {
    kind: Option<&'a str>,
    input: Option<&'a str>,
}

fn number_of(kind: &str) -> usize {
    let number = kind.strip_prefix("order").and_then(|it| it.parse().ok());
    number.expect("the ledger names only effects that began")
}

impl Scene<'_> {
    pub fn wake_ledger(&mut self) {
        let key = self.shared.signer;
        let jwk = &SUPPLIER_KEYS[key].jwk;
        let saved =
            self.call_existing(|state, home, now| ledger::advance(state, home, SUPPLIER, jwk, now));
        for action in saved.expect("a due state advances").actions {
            let detail: Detail = serde_json::from_str(&action.detail).expect("a detail is JSON");
            let chore = match (&*action.kind, detail.kind, detail.input) {
                ("stop", ..) => Chore::Stop,
                ("undo", Some(kind), _) => Chore::Undo(number_of(kind)),
                ("verify", Some(kind), _) => Chore::Verify(number_of(kind)),
                ("sign", _, Some(input)) => Chore::Sign {
                    input: Aside(input.into()),
                    key,
                    overtaken: 0,
                },
                _ => panic!("this host does not know the action {action:?}"),
            };
            self.shared
                .log(format_args!("    the worker starts {}", action.kind));
            self.deal.jobs.push(Job {
                ticket: action.ticket.into(),
                chore,
                finding: None,
            });
        }
    }

    /// What touches the downstream system takes two moves, so that anything can come between.
    pub fn work(&mut self, index: usize) {
        let job = self.deal.jobs[index].clone();
        let finding = match (job.finding, &job.chore) {
            (Some((result, 0)), _) => return self.finish_job(index, result, String::new()),
            (Some((result, fee)), _) => {
                let options = format!(r#"{{"fee":"{}.{:02} USD"}}"#, fee / 100, fee % 100);
                return self.finish_job(index, result, options);
            }
            (None, Chore::Stop) => {
                self.end_short(Status::Canceled);
                return self.finish_job(index, "done", String::new());
            }
            (None, Chore::Sign { input, key, .. }) => {
                let options = format!(r#"{{"jws":"{}"}}"#, SUPPLIER_KEYS[*key].sign(input));
                return self.finish_job(index, "done", options);
            }
            (None, Chore::Undo(effect)) => self.undo(*effect),
            (None, Chore::Verify(effect)) if self.deal.orders[*effect].stands => ("not_yet", 0),
            (None, Chore::Verify(_)) => ("done", 0),
        };
        self.shared
            .log(format_args!("    {:?}: {}", job.chore, finding.0));
        self.deal.jobs[index].finding = Some(finding);
    }

    pub fn fail_job(&mut self, index: usize) {
        self.finish_job(index, "failed", String::new());
    }

    fn undo(&mut self, effect: usize) -> (&'static str, u64) {
        let planned = self.deal.plan.effects().nth(effect);
        let fee = match planned.expect("only a planned effect begins").undo {
            Undo::Free => 0,
            Undo::Fee(fee) => fee,
            Undo::Impossible => {
                self.show(Sight::CauseForEscalation);
                return ("irreversible", 0);
            }
        };
        if !self.shared.has(Flaw::UndoDoesNothing) {
            self.deal.orders[effect].void();
        }
        ("done", fee)
    }

    fn finish_job(&mut self, index: usize, result: &str, options: String) {
        let outcome = Outcome {
            ticket: self.deal.jobs.remove(index).ticket.to_string(),
            result: result.to_owned(),
            options,
        };
        // The state may have been purged since. The transcript shows any refusal.
        let _ = self.call_existing(|state, home, now| ledger::reply(state, home, &outcome, now));
    }

    /// A person undoes by hand an effect that the ledger found irreversible.
    pub fn repair(&mut self) {
        let row = self.deal.ledger.as_ref().expect("only a state is repaired");
        let effects = ledger::effects(&row.state, self.shared.clock()).expect("it is sound");
        if let Some(effect) = effects.iter().find(|it| it.status == "irreversible") {
            self.deal.orders[number_of(&effect.kind)].void();
            self.show(Sight::FactsChanged);
            self.overtake_signing();
            let reason = r#"{"reason":"by hand"}"#;
            self.call_existing(|state, home, now| {
                ledger::repair(state, home, &effect.key, reason, now)
            })
            .expect("an irreversible effect can be repaired");
        }
    }

    pub fn overtake_signing(&mut self) {
        for job in &mut self.deal.jobs {
            if let Chore::Sign { overtaken, .. } = &mut job.chore {
                *overtaken += 1;
            }
        }
    }
}
