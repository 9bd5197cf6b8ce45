//! What the company's agents and its finance team do.

use serde_json::{Value, json};

use super::auditor::{Change, Intent, Period, Terms, Violation};
use super::provider::FEE_CAP;
use super::{Flaw, World};
use crate::clock::{HOUR, MINUTE};
use crate::keys::{self, APPROVER, OVERSIGHT};
use crate::setting::dollars;

pub const PROVIDER: &str = "https://provider.example";
const TEAMS: [&str; 2] = ["ops", "lab"];
const BUDGETS: [&str; 6] = ["company", "spin-off", "ops", "lab", "project", "provider"];
const PEOPLE: [&str; 3] = ["ana", "bo", "cy"];

/// Whether a budget may refuse the command: it holds more, or lowers a limit.
pub fn may_meet_a_budget(command: &str) -> bool {
    let names = ["perform", "raise", "approve", "set_budget"];
    (names.iter()).any(|name| command.starts_with(&format!(r#"{{"buyer":{{"{name}""#)))
}

impl World {
    fn ask(&mut self, command: Value, intent: Option<Intent>) {
        self.start(json!({ "buyer": command }), intent, &OVERSIGHT);
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    pub(super) fn found_company(&mut self) {
        self.start(json!({ "open_store": {} }), None, &OVERSIGHT);
        self.finish();
        let has_provider_budget = self.random.bool();
        for name in BUDGETS {
            let terms = Terms {
                limit: self.random.u64(6_000..60_000),
                parent: TEAMS.contains(&name).then_some("company"),
                period: self.period(),
                per_call: (self.random.u32(..6) == 0).then(|| self.random.u64(3_000..6_000)),
                approval_over: (self.random.u32(..4) == 0).then(|| self.random.u64(2_000..5_000)),
                is_the_providers: name == "provider" && has_provider_budget,
                is_frozen: false,
            };
            let set = json!({
                "name": name, "limit": dollars(terms.limit), "parent": terms.parent,
                "period": terms.period.map(Period::text), "per_call": terms.per_call.map(dollars),
                "approval_over": terms.approval_over.map(dollars),
                "approval_keys": keys::jwks([&*APPROVER]),
                "supplier": terms.is_the_providers.then_some(PROVIDER),
            });
            self.ask(
                json!({ "set_budget": set }),
                Some(Intent::Change(name, Change::Create(terms))),
            );
            self.finish();
        }
    }

    fn period(&mut self) -> Option<Period> {
        let offset = self.pick(&[0, 0, 2, -8]);
        self.pick(&[None, Some(Period::Day(offset)), Some(Period::Month(offset))])
    }

    /// A program names its budgets each time that it starts, and means to change nothing.
    pub(super) fn start_up(&mut self) {
        for name in BUDGETS {
            if self.flaw == Some(Flaw::ThawsAtStart) {
                let thaw = json!({ "freeze": { "name": name, "frozen": false } });
                self.start(json!({ "operator": thaw }), None, &OVERSIGHT);
            }
            let forgotten =
                (self.flaw == Some(Flaw::ForgetsTheThreshold)).then_some("approval_over");
            let set = json!({ "name": name, "clear": Vec::from_iter(forgotten) });
            self.ask(json!({ "set_budget": set }), None);
        }
    }

    pub(super) fn give_a_command(&mut self) {
        let dice = self.random.u32(..100);
        // Most commands are given for an order that they could apply to.
        let fitting = match dice {
            _ if self.random.u32(..8) == 0 => self.orders.keys().cloned().collect(),
            30..50 => self.auditor.held(),
            50..72 => self.auditor.paid(),
            _ => self.auditor.needing_a_person(),
        };
        let by = self.pick(&PEOPLE);
        match (dice, self.random.choice(fitting)) {
            (0..12, _) => self.order(),
            (12..24, _) => self.start(json!({ "run_due": {} }), None, &OVERSIGHT),
            (24..30, _) => self.change_a_budget(),
            (_, None) => {}
            (30..40, Some(id)) => self.raise(id),
            (40..47, Some(id)) => self.ask(json!({ "accept": { "id": id } }), None),
            (47..50, Some(id)) => self.ask(json!({ "revoke": { "id": id } }), None),
            (50..64, Some(id)) => {
                self.ask(
                    json!({ "take_back": { "id": id, "reason": "broken" } }),
                    None,
                );
            }
            (64..72, Some(id)) => self.correct(id, by),
            (72..88, Some(id)) => self.decide_on(id, by),
            (_, Some(id)) => {
                let verdict = self.pick(&["undone", "undone", "keep", "write_off"]);
                self.rule(id, verdict);
            }
        }
    }

    fn raise(&mut self, order: String) {
        let total = self.orders[&order] + self.random.u64(1..3_000);
        self.orders.insert(order.clone(), total);
        let raise = json!({ "raise": { "id": order, "hold": dollars(total) } });
        self.ask(raise, Some(Intent::Raise { order, total }));
    }

    fn correct(&mut self, order: String, by: &str) {
        let (total, last_entry) = (self.random.u64(..8_000), self.pick(&[None, None, Some(2)]));
        let correct = json!({ "id": order, "total": dollars(total), "by": by, "reason": "billed",
                              "last_entry": last_entry, "key": OVERSIGHT.jwk });
        self.ask(
            json!({ "correct": correct }),
            Some(Intent::Correct { order, total }),
        );
    }

    fn order(&mut self) {
        let (id, hold) = (
            format!("d{}", self.orders.len() + 1),
            self.random.u64(1_000..6_000),
        );
        let mut budgets = vec![self.pick(&TEAMS)];
        budgets.extend(self.pick(&[None, None, Some("project"), Some("lab")]));
        let actor = self.pick(&PEOPLE);
        let terms = json!({
            "id": id, "hold": dollars(hold), "budgets": budgets, "actor": actor,
            "fee_cap": dollars(FEE_CAP), "settle": self.pick(&["manual", "on_completion"]),
        });
        let request = json!({ "order": id, "quote": hold }).to_string();
        let perform = json!({ "recipe": "order", "request": request, "terms": terms });
        self.ask(
            json!({ "perform": perform }),
            Some(Intent::Order { budgets, actor }),
        );
        self.orders.insert(id, hold);
    }

    /// Whoever is at hand decides: sometimes the asker, and sometimes with a key that may not.
    fn decide_on(&mut self, order: String, by: &'static str) {
        let key = self.pick(&[&*APPROVER, &APPROVER, &APPROVER, &OVERSIGHT]);
        let verdict = self.pick(&["approve", "approve", "approve", "deny"]);
        let decision = json!({ "id": order, "by": by, "key": key.jwk });
        let may_approve = verdict == "approve" && key.kid == APPROVER.kid;
        let intent = may_approve.then_some(Intent::Approve { order, by });
        self.start(json!({ "buyer": { verdict: decision } }), intent, key);
    }

    fn rule(&mut self, order: String, verdict: &str) {
        let rule = json!({ "id": order, "verdict": verdict, "by": "cfo",
                           "reason": "looked into", "key": OVERSIGHT.jwk });
        let is_undone = verdict == "undone";
        self.ask(
            json!({ "rule": rule }),
            Some(Intent::Rule { order, is_undone }),
        );
    }

    fn change_a_budget(&mut self) {
        let mut name = self.pick(&BUDGETS);
        let (mut set, change) = match self.random.u32(..8) {
            0..3 => {
                let frozen = self.random.u32(..3) == 0;
                let freeze =
                    json!({ "operator": { "freeze": { "name": name, "frozen": frozen } } });
                let intent = Intent::Change(name, Change::Freeze(frozen));
                return self.start(freeze, Some(intent), &OVERSIGHT);
            }
            3..5 => {
                let (limit, force) = (self.random.u64(3_000..80_000), self.random.bool());
                (
                    json!({ "limit": dollars(limit), "force": force }),
                    Change::Limit(limit, force),
                )
            }
            5..7 => {
                name = self.pick(&TEAMS);
                let parent = self.pick(&["company", "spin-off", "ops", "lab"]);
                (json!({ "parent": parent }), Change::Parent(parent))
            }
            _ => match self.period() {
                Some(period) => (
                    json!({ "period": period.text() }),
                    Change::Period(Some(period)),
                ),
                None => (json!({ "clear": ["period"] }), Change::Period(None)),
            },
        };
        set["name"] = name.into();
        self.ask(
            json!({ "set_budget": set }),
            Some(Intent::Change(name, change)),
        );
    }

    /// Faults stop, every budget is frozen, and all that is still held is taken back or written off.
    pub(super) fn close_the_books(&mut self) {
        self.log(format_args!("Faults stop here."));
        self.losses = 0;
        self.finish();
        for name in BUDGETS {
            let freeze = json!({ "operator": { "freeze": { "name": name, "frozen": true } } });
            self.start(
                freeze,
                Some(Intent::Change(name, Change::Freeze(true))),
                &OVERSIGHT,
            );
        }
        for id in self.auditor.held() {
            self.ask(json!({ "revoke": { "id": id } }), None);
        }
        for wait in [MINUTE, 10 * MINUTE, HOUR, HOUR, HOUR] {
            self.finish();
            self.now += wait;
            self.start(json!({ "run_due": {} }), None, &OVERSIGHT);
        }
        self.finish();
        for id in self.auditor.held() {
            self.rule(id, "write_off");
        }
        self.finish();
        let verdict = self.auditor.see_the_end();
        self.judge(verdict);
        self.verify();
    }

    /// The engine's own check must agree with the auditor that all is well.
    fn verify(&mut self) {
        let mut after = Value::Null;
        loop {
            let verify = json!({ "operator": { "verify": { "after": after } } });
            self.start(verify, None, &OVERSIGHT);
            self.finish();
            let page = self.verified.take().unwrap_or_default();
            if page["findings"] != json!([]) {
                self.log(format_args!("    {page}"));
                return self.judge(Err(Violation::VerifyFindsFault));
            }
            after = page["after"].clone();
            if after.is_null() {
                return;
            }
        }
    }
}
