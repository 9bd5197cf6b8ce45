//! What a program does with the engine, and what its operator does.

use holdback::engine::buyer::{self, Delegate, Perform, Terms};
use holdback::engine::{Command, Reply, Step};
use serde_json::{Value, json};

use super::agents::Wish;
use super::auditor::{Call, Sight};
use super::host::{Process, Role};
use super::setting::{CONFIRM_WITHIN, FEE_CAP, HOLD, RECIPE, Way};
use super::world::World;
use crate::keys::OVERSIGHT;
use crate::rows::decode;
use crate::setting::{BUDGET, SUPPLIER, dollars};
use crate::world::id_of;

impl World {
    pub fn start_up(&mut self) {
        self.start(Role::Command, None, decode(json!({ "open_store": {} })));
        self.set_budget(self.setting.budget_covers);
        let to = match self.setting.way {
            Way::Tool => json!({ "mcp": { "url": SUPPLIER } }),
            Way::Agent => {
                let interface = json!({ "url": SUPPLIER, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
                let card = json!({ "name": "Shop", "supportedInterfaces": [interface] });
                json!({ "a2a": { "url": SUPPLIER, "card": card.to_string() } })
            }
            _ => return,
        };
        self.ask(json!({ "connect": { "to": to, "recipe": RECIPE } }));
    }

    pub fn set_budget(&mut self, holds: u64) {
        self.ask(json!({ "set_budget": { "name": BUDGET, "limit": dollars(holds * HOLD) } }));
    }

    /// Orders something new.
    pub fn order(&mut self, is_keyed: bool) {
        let wish = self.wishes.len();
        self.wishes.push(Wish::new(wish));
        let call = Call {
            wish,
            is_keyed,
            token_of: None,
        };
        if self.setting.way.is_gateway() {
            return self.call(call);
        }
        let life = self.note_call(call);
        let (request, terms) = (self.request_for(wish), self.terms_of(life));
        let command = match &self.connection {
            Some(connection) => buyer::Command::Delegate(Box::new(Delegate {
                connection: Some(connection.to_string()),
                message: request,
                terms,
                follows: None,
            })),
            None => buyer::Command::Perform(Box::new(Perform {
                recipe: RECIPE.to_owned(),
                request,
                terms,
            })),
        };
        self.start(Role::Command, Some(life), Command::Buyer(command));
    }

    pub fn request_for(&self, item: usize) -> String {
        match self.setting.way {
            Way::Tool | Way::GatewayTool => {
                format!(r#"{{"name":"order","arguments":{{"item":{item}}}}}"#)
            }
            Way::Agent => format!(r#""Item {item}, please.""#),
            Way::Function | Way::GatewayApi => format!(r#"{{"item":{item}}}"#),
        }
    }

    /// The id is given even through the gateway, which would mint one, so that a seed replays.
    pub fn terms_of(&self, life: usize) -> Terms {
        Terms {
            id: Some(id_of(life)),
            hold: dollars(HOLD),
            budget: Some(BUDGET.to_owned()),
            fee_cap: Some(dollars(FEE_CAP)),
            send_within: Some(self.setting.send_within),
            confirm_within: Some(CONFIRM_WITHIN),
            ..Terms::default()
        }
    }

    /// Revokes what is held, and returns what is paid for.
    pub fn take_back(&mut self, life: usize) {
        let id = id_of(life);
        let command = match self.lives[life].hold.as_ref().is_some_and(|it| it.held > 0) {
            true => json!({ "revoke": { "id": id } }),
            false => json!({ "take_back": { "id": id, "reason": "Not needed." } }),
        };
        self.lives[life].is_troubled = true;
        self.show(life, Sight::UndoAskedFor);
        self.start(
            Role::Revoke,
            Some(life),
            decode(json!({ "buyer": command })),
        );
    }

    pub fn write_off(&mut self, life: usize) {
        self.ask(json!({ "rule": {
            "id": id_of(life), "verdict": "write_off", "by": "finance", "reason": "Stuck.",
            "key": OVERSIGHT.jwk,
        } }));
    }

    pub fn wake_worker(&mut self) {
        self.start(Role::Worker, None, Command::Work {});
    }

    fn ask(&mut self, command: Value) {
        self.start(Role::Command, None, decode(json!({ "buyer": command })));
    }

    pub fn take_reply(&mut self, process: &Process, step: &Step) {
        if let Some(error) = &step.error {
            self.log(format_args!("    the engine refuses: {}", error.message));
            match &*error.code {
                "budget_exceeded" => self.reach("over_budget"),
                // Such as a revoke that has lost a race with the payment.
                "not_allowed" => {}
                // The engine may notice what a flaw has spoiled.
                _ => assert!(self.setting.flaw.is_some(), "{error:?}"),
            }
        }
        match (&step.reply, &process.role, process.life) {
            (Some(Reply::Buyer(buyer::Reply::Connected { connection, .. })), ..) => {
                self.connection = Some(connection.as_str().into());
            }
            (Some(_), Role::Revoke, Some(life)) => self.show(life, Sight::UndoAgreed),
            (Some(Reply::Guard(reply)), ..) => self.tell_agent(process, reply),
            (Some(Reply::Buyer(buyer::Reply::View { view })), Role::Job(key), _)
                if key.contains("search") && view.reason.as_deref() == Some("completed") =>
            {
                self.reach("found_and_paid");
            }
            _ => {}
        }
    }
}
