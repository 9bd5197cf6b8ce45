//! The whole state of a run: the two hosts, and each delegation's part of every other system.

use std::fmt;
use std::sync::Arc;

use holdback::engine::{Command, Config, Next, StoreKind};

use crate::a2a::Task;
use crate::auditor::{Auditor, Sight, Verdict, Violation};
use crate::buyer::Tokens;
use crate::clock::{Clock, START};
use crate::downstream::{Attempt, Callback, Order};
use crate::executor::Executor;
use crate::host::{Host, Origin, Queue, Side, Waiting};
use crate::moves::Striking;
use crate::network::Exchange;
use crate::operator::Backup;
use crate::rows::{Hold, LedgerRow};
use crate::setting::{AMOUNT, FEE_CAP, Flaw, MOST_EFFECTS, Plan, Setting};
use crate::store::Store;

/// Audit events, reasons and decisions that show what a run got as far as.
pub const MILESTONES: [&str; 32] = [
    "never_started",
    "paid",
    "compensated",
    "return_credited",
    "no_compensation_required",
    "ruling_accepted",
    "ruling_refused_in_flight",
    "escalated",
    "disputed",
    "evidence_refused",
    "rekeyed",
    "budget_exceeded",
    "conflict",
    "sent_again",
    "token_renewed",
    "later_request_refused",
    "undo_ran_as_work",
    "clock_set_back",
    "streamed",
    "resume",
    "repeat",
    "reject",
    "too_late",
    "astray",
    "effect_retried",
    "effect_refused",
    "lease_outlived",
    "late_commit",
    "irreversible",
    "repaired",
    "receipt_withdrawn",
    "post_state_verified",
];

/// `fingerprint` says which of its fields tell two worlds apart.
#[derive(Clone)]
pub struct World {
    pub(crate) setting: Setting,
    pub(crate) clock: Clock,
    pub(crate) buyer: Host,
    pub(crate) supplier: Host,
    pub(crate) deals: Vec<Deal>,

    /// What the buyer's program was given when it last connected.
    pub(crate) connection: Arc<str>,
    pub(crate) tokens: Tokens,
    /// Which of its keys the supplier signs with.
    pub(crate) signer: usize,
    /// The supplier runs a build that has the extension.
    pub(crate) has_extension: bool,
    /// How many ids the supplier's store has had.
    pub(crate) ledger_ids: u8,
    pub(crate) backup: Backup,

    // These last for one move.
    pub(crate) queue: Queue,
    pub(crate) striking: Striking,
    /// How many of the supplier's callbacks may end while its server waits for an undo. None unless
    /// the server is handling a request.
    pub(crate) patience: Option<u16>,

    // Only a flaw keeps these.
    pub(crate) before_the_close: Option<Store>,
    pub(crate) old_cancel: Option<(Origin, Next)>,

    pub(crate) violation: Option<Violation>,
    /// A bit for each of the `MILESTONES`.
    pub(crate) reached: u64,
    transcript: Option<Vec<String>>,
}

/// One delegation's part of the world.
#[derive(Clone)]
pub(crate) struct Deal {
    pub id: Arc<str>,
    pub plan: Arc<Plan>,
    pub auditor: Auditor,

    /// None until the buyer has delegated.
    pub hold: Option<Arc<Hold>>,
    /// The supplier declared the extension, as far as the buyer knew when it delegated.
    pub is_cooperative: bool,
    /// The token that it was sent with, while the buyer's host keeps that.
    pub sent_with: Option<u8>,
    /// The buyer's commands that sleep.
    pub sleepers: Vec<Waiting>,
    pub network: Vec<Exchange>,

    pub ledger: Option<Arc<LedgerRow>>,
    /// The id under which the engine last admitted it.
    pub work_id: Arc<str>,
    pub tasks: Vec<Task>,
    pub tasks_made: u8,
    /// What the latest send asked the supplier to put on its pushes.
    pub push_token: Option<Arc<str>>,
    pub executor: Option<Executor>,
    pub attempts: Vec<Attempt>,
    pub last_lease_ends_at: u64,
    pub callbacks: Vec<Callback>,
    pub orders: [Order; MOST_EFFECTS],
}

impl World {
    /// Two hosts with empty stores. The buyer has a budget, and has connected to the supplier.
    pub fn new(setting: Setting, keep_transcript: bool) -> Self {
        let host = |config| Host {
            config: Arc::new(config),
            store: Store::default(),
            memory: Store::default(),
        };
        let mut world = Self {
            setting,
            clock: Clock {
                now: START,
                skew: 0,
            },
            buyer: host(crate::buyer::config(&setting)),
            supplier: host(crate::server::config(0)),
            deals: Vec::new(),
            connection: Arc::default(),
            tokens: Tokens::default(),
            signer: 0,
            has_extension: setting.cooperative,
            ledger_ids: 0,
            backup: Backup::default(),
            queue: Queue::new(),
            striking: Striking::default(),
            patience: None,
            before_the_close: None,
            old_cancel: None,
            violation: None,
            reached: 0,
            transcript: keep_transcript.then(Vec::new),
        };
        world.set_up_supplier();
        world.set_up_buyer();
        world
    }

    /// Adds a delegation that the buyer has yet to make.
    pub fn plan(&mut self, plan: Plan) {
        let id: Arc<str> = format!("d{}", self.deals.len() + 1).into();
        self.log(format_args!("{id} is {plan:?}"));
        self.deals.push(Deal {
            id: id.clone(),
            plan: Arc::new(plan),
            auditor: Auditor::new(AMOUNT, FEE_CAP),
            hold: None,
            is_cooperative: false,
            sent_with: None,
            sleepers: Vec::new(),
            network: Vec::new(),
            ledger: None,
            work_id: id,
            tasks: Vec::new(),
            tasks_made: 0,
            push_token: None,
            executor: None,
            attempts: Vec::new(),
            last_lease_ends_at: 0,
            callbacks: Vec::new(),
            orders: Default::default(),
        });
    }

    pub fn violation(&self) -> Option<Violation> {
        self.violation
    }

    pub fn transcript(&self) -> String {
        self.transcript.as_deref().unwrap_or_default().join("\n")
    }

    pub(crate) fn host(&mut self, side: Side) -> &mut Host {
        match side {
            Side::Buyer => &mut self.buyer,
            Side::Supplier => &mut self.supplier,
        }
    }

    pub(crate) fn open_store(&mut self, side: Side) {
        let opened = self.run(side, None, Command::OpenStore(Default::default()));
        opened.expect("an empty store opens");
    }

    /// Every limit of that side is held against the reading.
    pub(crate) fn read_clock(&mut self, side: Side) -> u64 {
        let reading = self.clock.read();
        match side {
            Side::Buyer => self.note_for_requests(reading),
            Side::Supplier => self.note_for_leases(reading),
        }
        reading
    }

    pub(crate) fn has(&self, flaw: Flaw) -> bool {
        self.setting.flaw == Some(flaw)
    }

    pub(crate) fn log(&mut self, line: fmt::Arguments) {
        if let Some(transcript) = &mut self.transcript {
            transcript.push(line.to_string());
        }
    }

    pub(crate) fn reach(&mut self, name: &str) {
        if let Some(bit) = MILESTONES.iter().position(|known| *known == name) {
            self.reached |= 1 << bit;
        }
    }

    pub(crate) fn show(&mut self, deal: usize, sight: Sight) {
        let verdict = self.deals[deal].auditor.see(sight);
        self.judge(verdict);
    }

    pub(crate) fn show_all(&mut self, sight: Sight) {
        (0..self.deals.len()).for_each(|deal| self.show(deal, sight));
    }

    pub(crate) fn judge(&mut self, verdict: Verdict) {
        if let (Err(violation), None) = (verdict, self.violation) {
            self.violation = Some(violation);
            self.log(format_args!("VIOLATION: {violation:?}"));
        }
    }
}

impl Deal {
    /// Its commands that are in mid-course, on both sides.
    pub fn waiting(&self) -> impl Iterator<Item = &Origin> {
        let requests = self.network.iter().filter_map(|it| it.waiting.as_ref());
        let callbacks = self.callbacks.iter().map(|it| &it.waiting);
        (requests.chain(callbacks).chain(&self.sleepers)).map(|it| &it.origin)
    }
}

/// The delegation whose id is a word of `text`, such as a row's or a job's key.
pub(crate) fn deal_named_in(text: &str) -> Option<usize> {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.find_map(|word| Some(word.strip_prefix('d')?.parse::<usize>().ok()? - 1))
}

pub(crate) fn id_of(deal: usize) -> String {
    format!("d{}", deal + 1)
}

/// A configuration with nothing but a store.
pub(crate) fn bare_config() -> Config {
    Config {
        store: StoreKind::KeyValue.into(),
        gate: None,
        ledger: None,
    }
}
