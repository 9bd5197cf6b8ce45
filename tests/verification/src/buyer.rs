//! The buyer's program and its oversight: the commands that they give, and their credentials.

use std::collections::BTreeMap;

use holdback::engine::books::SetBudget;
use holdback::engine::buyer::{Address, Command, Connect, Delegate, Reply, Terms, Updates};
use holdback::engine::{
    self, Answer, Config, CredentialSource, Credentials, CredentialsWanted, GateConfig, Secret,
    SecretText,
};

use crate::a2a::Call;
use crate::auditor::Sight;
use crate::clock::HOUR;
use crate::host::{Origin, Outcome, Side};
use crate::keys::{self, IMPOSTOR, OVERSIGHT};
use crate::rows::Hold;
use crate::setting::{
    AMOUNT, BUDGET, BUYER, CONFIRM_WITHIN, FEE_CAP, Flaw, SUPPLIER, Setting, dollars,
};
use crate::store::Store;
use crate::world::{Deal, World, bare_config, deal_named_in};

const MESSAGE: &str = r#"{"parts":[{"text":"40 chairs"}]}"#;

/// Tokens are numbered, and the supplier takes only the latest.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Tokens {
    /// The latest, which the user's callback gives.
    pub live: u8,
    /// The one that the program connected with, and sends work with.
    pub given: u8,
    /// The same, while the host keeps it.
    pub connection: Option<u8>,
}

pub fn config(setting: &Setting) -> Config {
    let oversight = match setting.flaw {
        Some(Flaw::PinsTheWrongOversightKey) => &IMPOSTOR,
        _ => &OVERSIGHT,
    };
    let gate = GateConfig {
        delegator: BUYER.to_owned(),
        oversight: Some(keys::jwks([&**oversight])),
        webhook_url: (setting.updates == Updates::Push).then(|| format!("{BUYER}/push")),
        has_credentials_callback: true,
        ..GateConfig::default()
    };
    Config {
        gate: Some(gate),
        ..bare_config()
    }
}

impl Deal {
    pub fn hold(&self) -> &Hold {
        self.hold.as_deref().expect("it has been delegated")
    }
}

impl World {
    pub(crate) fn ask_gate(&mut self, deal: usize, command: Command) -> Outcome {
        self.run(Side::Buyer, Some(deal), engine::Command::Buyer(command))
    }

    fn ask_gate_at_large(&mut self, command: Command) -> Outcome {
        self.run(Side::Buyer, None, engine::Command::Buyer(command))
    }

    pub(crate) fn set_up_buyer(&mut self) {
        self.open_store(Side::Buyer);
        let budget = Command::SetBudget(Box::new(SetBudget {
            name: BUDGET.to_owned(),
            limit: Some(dollars(AMOUNT * self.setting.budget_covers)),
            ..SetBudget::default()
        }));
        self.ask_gate_at_large(budget).expect("a budget is set");
        self.connect();
    }

    pub(crate) fn connect(&mut self) {
        self.tokens.given = self.tokens.live;
        let connect = Connect {
            to: Address::A2a {
                url: SUPPLIER.to_owned(),
                card: None,
                updates: Some(self.setting.updates),
            },
            keys: None,
            moved_from: None,
            recipe: None,
            admission: None,
        };
        match self.ask_gate_at_large(Command::Connect(Box::new(connect))) {
            Ok(engine::Reply::Buyer(Reply::Connected { connection, .. })) => {
                self.connection = connection.into();
            }
            other => panic!("the buyer cannot connect: {other:?}\n{}", self.transcript()),
        }
    }

    pub(crate) fn delegate(&mut self, deal: usize) {
        let Deal { id, plan, .. } = &self.deals[deal];
        let terms = Terms {
            id: Some(id.to_string()),
            hold: dollars(AMOUNT),
            budget: Some(BUDGET.to_owned()),
            fee_cap: Some(dollars(FEE_CAP)),
            settle: plan.manual.then(|| "manual".to_owned()),
            deadline: plan.deadline_in.map(|wait| self.clock.read() + wait),
            send_within: plan.send_within,
            confirm_within: Some(CONFIRM_WITHIN),
            ..Terms::default()
        };
        let delegate = Delegate {
            connection: Some(self.connection.to_string()),
            message: MESSAGE.to_owned(),
            terms,
            follows: None,
        };
        let outcome = self.ask_gate(deal, Command::Delegate(Box::new(delegate)));
        if outcome.is_err_and(|it| it.is("budget_exceeded")) {
            self.reach("budget_exceeded");
        }
    }

    pub(crate) fn wake_buyer(&mut self) {
        if let Some((origin, next)) = self.old_cancel.clone() {
            self.note_job(&origin);
            self.queue.push((origin, next));
        }
        self.wake(Side::Buyer);
    }

    /// Shows the auditor a job that has just been handed out.
    pub(crate) fn note_job(&mut self, job: &Origin) {
        let Some(deal) = job.deal else { return };
        if job.is_job("cancel") {
            let hold = self.deals[deal].hold();
            let task_reads_ended = hold.task_is_final() || hold.task == "gone";
            self.show(deal, Sight::CancelHandedOut { task_reads_ended });
        } else if job.is_job("compensate") {
            self.show(deal, Sight::CompensateHandedOut);
        }
    }

    pub(crate) fn end_sleep(&mut self, deal: usize, index: usize) {
        let sleeper = self.deals[deal].sleepers.remove(index);
        drop(self.resume(sleeper, Answer::Woke { slept: HOUR }));
    }

    pub(crate) fn answer(&mut self, deal: usize) {
        let (id, message) = (self.deals[deal].id.to_string(), MESSAGE.to_owned());
        drop(self.ask_gate(
            deal,
            Command::Answer {
                id,
                message,
                hold: None,
            },
        ));
    }

    pub(crate) fn revoke(&mut self, deal: usize) {
        let (id, reason) = (self.deals[deal].id.to_string(), None);
        let owed_undo = self.deals[deal].hold().owes_undo();
        if self
            .ask_gate(
                deal,
                Command::Revoke {
                    id,
                    reason,
                    by: None,
                    version: None,
                },
            )
            .is_err()
        {
            return;
        }
        self.show(deal, Sight::Revoked);
        if !owed_undo && !self.striking.has_struck {
            let is_begun_or_due = self.is_undo_begun_or_due(deal);
            self.show(deal, Sight::UndoOwed { is_begun_or_due });
        }
        if self.has(Flaw::RestartsOldCancels) {
            self.old_cancel = self.queue.iter().find(|it| it.0.is_job("cancel")).cloned();
        }
    }

    fn is_undo_begun_or_due(&self, deal: usize) -> bool {
        let mut jobs = self.queue.iter().map(|it| &it.0);
        let deal = &self.deals[deal];
        jobs.any(|job| job.is_job("cancel") || job.is_job("compensate"))
            || deal.awaits(Call::Cancel)
            || (deal.hold().due_at).is_some_and(|at| at <= self.clock.read())
    }

    pub(crate) fn accept(&mut self, deal: usize) {
        let amount = AMOUNT - 1_000;
        self.show(deal, Sight::Accepted { amount });
        let (id, amount) = (self.deals[deal].id.to_string(), Some(dollars(amount)));
        drop(self.ask_gate(
            deal,
            Command::Accept {
                id,
                amount,
                over: false,
                reference: None,
            },
        ));
    }

    pub(crate) fn take_back(&mut self, deal: usize) {
        let take_back = Command::TakeBack {
            id: self.deals[deal].id.to_string(),
            reason: "simulated".to_owned(),
            fee_cap: None,
            by: None,
            version: None,
        };
        self.show(deal, Sight::ReturnAskedFor);
        drop(self.ask_gate(deal, take_back));
    }

    pub(crate) fn revoke_identity(&mut self) {
        let (supplier, reason) = (SUPPLIER.to_owned(), None);
        drop(self.ask_gate_at_large(Command::RevokeIdentity { supplier, reason }));
    }

    /// Oversight rules without looking at the books, so the auditor holds it only to its figures.
    pub(crate) fn rule(&mut self, deal: usize, form: u16) {
        let (verdict, amount, figures) = [
            ("undone", None, (0, 0)),
            ("keep", Some(40_000), (40_000, 0)),
            ("write_off", Some(30_000), (0, 30_000)),
        ][usize::from(form % 3)];
        let was_ruled = self.rule_as(deal, verdict, amount, figures);
        let send_is_in_flight = self.deals[deal].has_send_in_flight();
        match verdict {
            "write_off" => {}
            _ if was_ruled => self.show(deal, Sight::RuledUndoneOrKept { send_is_in_flight }),
            _ if send_is_in_flight && self.deals[deal].hold().owes_undo() => {
                self.reach("ruling_refused_in_flight");
            }
            _ => {}
        }
    }

    /// Whether the ruling closed the hold. `figures` are what it would spend and write off.
    pub(crate) fn rule_as(
        &mut self,
        deal: usize,
        verdict: &str,
        amount: Option<u64>,
        figures: (u64, u64),
    ) -> bool {
        let rule = Command::Rule {
            id: self.deals[deal].id.to_string(),
            verdict: verdict.to_owned(),
            by: "oversight".to_owned(),
            reason: "simulated".to_owned(),
            amount: amount.map(dollars),
            key: OVERSIGHT.jwk.clone(),
            version: None,
        };
        self.show(deal, Sight::Ruling(Some(figures)));
        drop(self.ask_gate(deal, rule));
        self.show(deal, Sight::Ruling(None));
        let reason = self.deals[deal].hold().reason.as_deref();
        matches!(reason, Some("ruled_undone" | "ruled_kept" | "written_off"))
    }

    /// Every process dies. What they had sent goes on, with nobody to hear of it.
    pub(crate) fn crash_buyer(&mut self) {
        self.buyer.memory = Store::default();
        self.tokens.connection = None;
        for deal in &mut self.deals {
            deal.sent_with = None;
            deal.sleepers.clear();
            deal.network.iter_mut().for_each(|it| it.waiting = None);
        }
        if let Some(earlier) = self.before_the_close.take() {
            self.put_back(Side::Buyer, earlier);
        }
    }

    pub(crate) fn keep_token(&mut self, id: &str, token: Option<u8>) {
        self.deals[deal_named_in(id).expect("it is an id")].sent_with = token;
    }

    pub(crate) fn credentials(
        &mut self,
        deal: Option<usize>,
        wanted: &CredentialsWanted,
    ) -> Answer {
        let token_of = |source: &CredentialSource| match source {
            CredentialSource::Given => Some(self.tokens.given),
            CredentialSource::Sender => self.deals[deal?].sent_with,
            CredentialSource::Connection => self.tokens.connection,
            CredentialSource::Callback if self.has(Flaw::NeverRenewsTokens) => Some(0),
            CredentialSource::Callback => Some(self.tokens.live),
        };
        let found = (wanted.sources.iter()).find_map(|it| Some((*it, token_of(it)?)));
        if found.is_some_and(|(_, token)| token > self.tokens.given) {
            self.reach("token_renewed");
        }
        Answer::Credentials(found.map(|(source, token)| {
            let secret = SecretText {
                text: format!("token-{token}"),
                renewable: source == CredentialSource::Callback,
            };
            let is_wanted = wanted.secrets.contains(&Secret::Token);
            Credentials {
                source,
                secrets: BTreeMap::from_iter(is_wanted.then_some((Secret::Token, secret))),
                client: None,
                headers: Vec::new(),
            }
        }))
    }
}
