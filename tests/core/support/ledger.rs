use holdback::error::Result;
use holdback::ledger;
use holdback::wit::ledger::{Home, Intent, Message, Outcome, Step, View};
use serde_json::{Value, json};

use super::keys::{SUPPLIER_KEY, Signer, segment};
use super::{BUYER, SECOND, START, SUPPLIER, Trail, merge, parse};

pub const LEASE: u64 = 30 * SECOND;

pub fn envelope(changes: Value) -> String {
    let standard = json!({
        "delegation": "d-1", "delegator": BUYER, "ledger": "l-1", "currency": "USD", "opened_at": "2026-12-25T09:46:40Z",
    });
    merge(standard, changes).to_string()
}

pub fn message(envelope: Option<String>, task: Option<&str>) -> Message {
    Message {
        delegator: BUYER.into(),
        envelope,
        task_id: task.map(Into::into),
    }
}

pub fn work(task: &str) -> Message {
    message(Some(envelope(json!({}))), Some(task))
}

pub fn cancel() -> Message {
    message(None, Some("t-1"))
}

pub fn compensate() -> Message {
    message(Some(envelope(json!({ "compensate": true }))), None)
}

pub fn intent(kind: &str, traits: Value) -> Intent {
    Intent {
        kind: kind.into(),
        name: None,
        arguments: "{}".into(),
        lease_ms: LEASE,
        options: traits.to_string(),
    }
}

/// A host with one delegation's ledger.
#[derive(Clone)]
pub struct Supplier {
    pub now: u64,
    pub home: Home,
    pub signer: Signer,
    pub trail: Trail,
    pub step: Option<Step>,
}

impl Supplier {
    pub fn empty() -> Self {
        let home = Home {
            ledger: "l-1".into(),
            purged_through: None,
        };
        Self {
            now: START,
            home,
            signer: SUPPLIER_KEY,
            trail: Trail::default(),
            step: None,
        }
    }

    pub fn started() -> Self {
        let mut supplier = Self::empty();
        assert_eq!(supplier.admit(&work("t-1")).unwrap(), "start");
        supplier
    }

    /// With one committed effect, an "order".
    pub fn ordered(traits: Value) -> Self {
        let mut supplier = Self::started();
        let ticket = supplier.begin("order", traits).unwrap();
        supplier.report(&ticket, true);
        supplier
    }

    pub fn last(&self) -> &Step {
        self.step.as_ref().unwrap()
    }

    /// Gives the decision.
    pub fn call(
        &mut self,
        function: impl FnOnce(&str, &Home, u64) -> Result<Step>,
    ) -> Result<String> {
        let step = function(&self.last().state, &self.home, self.now)?;
        Ok(self.save(step))
    }

    fn save(&mut self, step: Step) -> String {
        self.trail.0.extend(step.records.clone());
        holdback::verify_trail(&step.state, &self.trail.lines().join("\n")).unwrap();
        self.step.insert(step).decision.clone()
    }

    fn state(&self) -> Option<&str> {
        self.step.as_ref().map(|step| step.state.as_str())
    }

    pub fn wait(&mut self, duration: u64) -> &mut Self {
        self.now += duration;
        self
    }

    pub fn admit(&mut self, message: &Message) -> Result<String> {
        ledger::admit(self.state(), &self.home, message, self.now).map(|step| self.save(step))
    }

    pub fn fence(&mut self, message: &Message) -> Result<String> {
        ledger::fence(self.state(), &self.home, message, self.now).map(|step| self.save(step))
    }

    /// Raises the fence, and tells the executor.
    pub fn revoke(&mut self) -> &mut Self {
        assert_eq!(self.fence(&compensate()).unwrap(), "fenced");
        self.reply("stop", "done", json!({})).unwrap();
        self
    }

    /// Gives the action's ticket.
    pub fn begin_intent(&mut self, intent: &Intent) -> Result<String> {
        self.call(|state, home, now| ledger::begin(state, home, intent, now))?;
        Ok(self.last().actions[0].ticket.clone())
    }

    pub fn begin(&mut self, kind: &str, traits: Value) -> Result<String> {
        self.begin_intent(&intent(kind, traits))
    }

    pub fn report(&mut self, ticket: &str, committed: bool) -> String {
        self.call(|state, home, now| ledger::report(state, home, ticket, committed, now))
            .unwrap()
    }

    pub fn complete(&mut self) -> Result<String> {
        self.call(ledger::complete)
    }

    pub fn reply(&mut self, ticket: &str, result: &str, options: Value) -> Result<String> {
        let outcome = Outcome {
            ticket: ticket.into(),
            result: result.into(),
            options: options.to_string(),
        };
        self.call(|state, home, now| ledger::reply(state, home, &outcome, now))
    }

    pub fn repair(&mut self, options: Value) -> Result<String> {
        let key = self.effects()[0].key.clone();
        self.call(|state, home, now| ledger::repair(state, home, &key, &options.to_string(), now))
    }

    /// Advances, and gives what was handed out, as in "undo order".
    pub fn due(&mut self) -> Vec<String> {
        let key = self.signer.jwk().to_string();
        self.call(|state, home, now| ledger::advance(state, home, SUPPLIER, &key, now))
            .unwrap();
        let actions = self.last().actions.iter();
        actions
            .map(|action| match parse(&action.detail)["kind"].as_str() {
                Some(kind) => format!("{} {kind}", action.kind),
                None => action.kind.clone(),
            })
            .collect()
    }

    /// Advances, expects one action, and gives its ticket.
    #[track_caller]
    pub fn take(&mut self, expected: &str) -> String {
        assert_eq!(self.due(), [expected]);
        self.last().actions[0].ticket.clone()
    }

    #[track_caller]
    pub fn perform(&mut self, expected: &str, result: &str) -> &mut Self {
        let ticket = self.take(expected);
        self.reply(&ticket, result, json!({})).unwrap();
        self
    }

    /// Takes the `sign` action, and gives the JWS without feeding it back.
    #[track_caller]
    pub fn draft(&mut self) -> String {
        self.take("sign");
        self.signer.seal(
            parse(&self.last().actions[0].detail)["input"]
                .as_str()
                .unwrap(),
        )
    }

    /// Signs the receipt, and gives its claims.
    #[track_caller]
    pub fn sign(&mut self) -> Value {
        let jws = self.draft();
        self.reply("sign", "done", json!({ "jws": jws })).unwrap();
        assert_eq!(self.answer(), json!({ "receipt": jws }));
        segment(&jws, 1)
    }

    pub fn view(&self) -> View {
        ledger::inspect(&self.last().state, &self.home, self.now).unwrap()
    }

    pub fn answer(&self) -> Value {
        self.view()
            .answer
            .map_or(Value::Null, |answer| parse(&answer))
    }

    pub fn effects(&self) -> Vec<holdback::wit::ledger::Effect> {
        ledger::effects(&self.last().state, self.now).unwrap()
    }

    pub fn statuses(&self) -> Vec<String> {
        self.effects()
            .into_iter()
            .map(|effect| effect.status)
            .collect()
    }
}
