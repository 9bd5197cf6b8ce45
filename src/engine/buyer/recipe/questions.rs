//! The job that answers one of a gate's questions with a recipe's steps, and saves what it found.

use serde::{Deserialize, Serialize};

use super::steps::{About, Answers, Ending, Pause, Run, Steps, failure};
use super::undo::undo;
use super::verdict::Work;
use super::{RecipeCall, RecipeStep, orders, proof, usable};
use crate::engine::buyer::call::Errand;
use crate::engine::buyer::delegation::{self, Advancing, Event, Loaded};
use crate::engine::buyer::exchange::Exchange;
use crate::engine::buyer::{Reply, Stage, due, result};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{StoredRequest, StoredResult};
use crate::engine::{Action, Answer, worker};
use crate::error::{Error, Result};
use crate::gate::recipe::{Finding, Found, Hindrance, Question, Verdict};
use crate::gate::{Gate, Outcome, Ticket, Transition};
use crate::protocol::Protocol;
use crate::wit::gate::TaskState;

/// How often a task's whole result is asked for, before it is appraised without one.
const FETCHES: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    id: String,
    /// A question, or the send of a guarded function.
    ticket: Ticket,
    answers: Answers,
}

/// What a job has to save.
#[derive(Default)]
pub(super) struct Report {
    /// How the guarded function ended.
    call: Option<Ending>,
    finding: Option<Finding>,
    /// Each order's reference and content.
    orders: Vec<(String, String)>,
}

impl From<Finding> for Report {
    fn from(finding: Finding) -> Self {
        let finding = Some(finding);
        Self {
            finding,
            ..Self::default()
        }
    }
}

/// What the steps are told of a delegation.
pub(super) fn about(cx: &mut Context, gate: &Gate) -> Flow<About> {
    let id = &gate.terms.id;
    let (request, stored) = (delegation::request(cx, id), delegation::result(cx, id));
    let request = request?.ok_or_else(|| Error::corrupt("its request is not stored"))?;
    let result = stored?.and_then(|it| result::read(gate, &it));
    Ok(About::of(gate, request, result.map(|it| it.into_text())))
}

impl Job {
    pub(in crate::engine::buyer) fn new(gate: &Gate, ticket: Ticket) -> Self {
        let (id, answers) = (gate.terms.id.clone(), Answers::default());
        Self {
            id,
            ticket,
            answers,
        }
    }

    pub(in crate::engine::buyer) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        self.answers.take(answer);
        if matches!(
            self.ticket,
            Ticket::Send(_) | Ticket::Recipe(Question::Undo { .. })
        ) {
            // Only this command knows what came of it.
            cx.outlast_store_failure();
        }
        cx.store.prefetch::<StoredRequest>(&[(&self.id).into()]);
        cx.store.prefetch::<StoredResult>(&[(&self.id).into()]);
        let loaded = delegation::load(cx, &self.id)?;
        let gate = &loaded.gate;
        if self.ticket == Ticket::Resend {
            return self.resend(cx, &loaded);
        }
        if let Ticket::Recipe(Question::Appraise { attempt }) = self.ticket
            && attempt <= FETCHES
            && !result::is_stored_whole(cx, gate)?
        {
            return Exchange::new(gate, Errand::Fetch { for_caller: false }).find_credentials(cx);
        }
        let about = about(cx, gate)?;
        match self.run(cx, gate, about) {
            Ok(report) => self.save(cx, &loaded, report),
            Err(Pause::Failed(why)) => self.save(cx, &loaded, Finding::Failed(why).into()),
            Err(Pause::Step(call)) => Ok(self.ask(cx, gate, *call)),
            Err(Pause::Store(stop)) => Err(stop),
        }
    }

    /// Makes the first call of a delegation that this step opens.
    pub(super) fn first_call(self, cx: &mut Context, gate: &Gate, request: String) -> Flow {
        match self.run(cx, gate, About::of(gate, request, None)) {
            Err(Pause::Step(call)) => Ok(self.ask(cx, gate, *call)),
            _ => Err(Error::invalid("the recipe cannot make this call").into()),
        }
    }

    /// If an answer or a revocation has come meanwhile, there is nothing to send again.
    fn resend(self, cx: &mut Context, loaded: &Loaded) -> Flow {
        if let Err(hindrance) = usable(cx, &loaded.gate) {
            return self.save(cx, loaded, Finding::Hindered(hindrance).into());
        }
        let saved = delegation::apply_to(cx, loaded, Advancing::IfServed, &|it| it.submit());
        Ok(
            match crate::engine::context::attempt(saved)?
                .ok()
                .and_then(|it| it.own)
            {
                Some(ticket) => Then::next(Stage::Recipe(Self { ticket, ..self })),
                None => Then::done(),
            },
        )
    }

    fn ask(mut self, cx: &mut Context, gate: &Gate, call: RecipeCall) -> Then {
        self.answers.expect(&call);
        let step = call.step.to_string();
        cx.trace(
            "action",
            &[
                ("id", &self.id),
                ("supplier", &gate.terms.supplier),
                ("action", &step),
            ],
        );
        Then::act(Action::Recipe(call), Stage::Recipe(self))
    }

    fn run(&self, cx: &mut Context, gate: &Gate, about: About) -> Run<Report> {
        let recipe = match usable(cx, gate) {
            Ok(recipe) => recipe,
            Err(hindrance) => return Ok(Finding::Hindered(hindrance).into()),
        };
        let name = gate.recipe.as_ref().map_or("", |it| &it.name);
        let (currency, answers) = (&gate.terms.currency, &self.answers);
        let steps = Steps {
            name,
            recipe,
            currency,
            answers,
            about,
        };
        match &self.ticket {
            Ticket::Recipe(Question::Appraise { .. }) => appraise(cx, &steps, gate),
            Ticket::Recipe(Question::Search {
                began_at,
                is_fenced,
            }) => search(cx, &steps, gate, *began_at, *is_fenced),
            Ticket::Recipe(Question::Fence) => steps.fence().map(|()| Finding::Fenced.into()),
            Ticket::Recipe(Question::ReadBack { order }) => read_back(cx, &steps, gate, order),
            Ticket::Recipe(Question::Undo {
                order,
                steps: allowed,
                limit,
            }) => undo(cx, &steps, gate, order, *allowed, *limit).map(Report::from),
            _ => call(cx, steps, gate),
        }
    }

    fn save(self, cx: &mut Context, loaded: &Loaded, mut report: Report) -> Flow {
        let (gate, call) = (&loaded.gate, report.call.take());
        let outcome = |transition: &mut Transition| match (&call, &self.ticket) {
            (Some(ending), Ticket::Send(attempt)) => take_call(transition, *attempt, ending),
            _ => Ok(()),
        };
        let saved = commit(cx, loaded, report, &outcome, &|_| Ok(()))?;
        worker::make_room(cx, &due::group(&gate.terms.supplier, gate.is_urgent()));
        Ok(Then::reply(Reply::from(&saved)))
    }
}

/// Saves what the steps found, between two other events.
pub(super) fn commit(
    cx: &mut Context,
    loaded: &Loaded,
    report: Report,
    before: Event,
    after: Event,
) -> Flow<Gate> {
    let gate = &loaded.gate;
    let event = |transition: &mut Transition| {
        before(transition)?;
        (report.finding.iter()).for_each(|it| transition.take_finding(it.clone()));
        after(transition)
    };
    let saved = delegation::apply_to(cx, loaded, Advancing::IfServed, &event)?.gate;
    let kept = saved.recipe.as_ref();
    // The function's own answer was lost, and the order that completed it takes its place.
    let completed = |gate: &Gate| TaskState::from(gate.task.phase) == TaskState::Completed;
    let is_found = matches!(report.finding, Some(Finding::Searched { .. }))
        && !completed(gate)
        && completed(&saved);
    if let Some((_, order)) = report
        .orders
        .first()
        .filter(|_| is_found && gate.peer.protocol == Protocol::Function)
    {
        delegation::keep_result(cx, &gate.terms.id, order.clone());
    }
    for (reference, content) in report.orders {
        if kept.is_some_and(|it| it.order(&reference).is_some()) {
            orders::keep(cx, gate, reference, content)?;
        }
    }
    let was_done = |gate: &Gate| {
        gate.recipe
            .as_ref()
            .is_some_and(|it| it.answer == Verdict::Done)
    };
    if !was_done(gate) && was_done(&saved) {
        let pending = gate.recipe.as_ref().and_then(|it| it.pending_order());
        match (report.finding, pending) {
            (Some(Finding::Appraised(reading)), _) => proof::note_done(cx, gate, reading.reference),
            (_, Some(order)) => proof::note_done(cx, gate, Some(order.reference.clone())),
            _ => {}
        }
    }
    Ok(saved)
}

/// Calls the guarded function, and appraises what it returns, for one commit to save both.
fn call(cx: &mut Context, steps: Steps, gate: &Gate) -> Run<Report> {
    let call = RecipeCall {
        timeout: gate.terms.send_within,
        not_after: gate.send_limit(),
        ..steps.call(RecipeStep::Call, &steps.about.request)
    };
    let ending = steps.ending(call)?.clone();
    let Ending::Returned(value) = &ending else {
        return Ok(Report {
            call: Some(ending),
            ..Report::default()
        });
    };
    let result = value.clone();
    let steps = Steps {
        about: About {
            result,
            ..steps.about.clone()
        },
        ..steps
    };
    let report = match appraise(cx, &steps, gate) {
        Err(Pause::Failed(why)) => Finding::Failed(why).into(),
        other => other?,
    };
    Ok(Report {
        call: Some(ending),
        ..report
    })
}

fn take_call(transition: &mut Transition, attempt: u32, ending: &Ending) -> Result<()> {
    let not_started = |why, may_pass| Outcome::NotStarted {
        why,
        may_pass,
        retry_after: None,
    };
    let outcome = match ending {
        Ending::Returned(value) => {
            transition.take_return(attempt, value.clone().unwrap_or_else(|| "null".to_owned()));
            return Ok(());
        }
        Ending::NotApplied => not_started("the supplier refused it", false),
        Ending::NotStarted(why) => not_started(why, true),
        Ending::Failed(why) => Outcome::NoAnswer { why },
        Ending::Fee(_) => Outcome::NoAnswer {
            why: "it returned a fee",
        },
    };
    transition.report(&Ticket::Send(attempt), &outcome)
}

pub(super) fn appraise(cx: &mut Context, steps: &Steps, gate: &Gate) -> Run<Report> {
    let work = Work::of(gate);
    let content = work.content(steps.about.result.as_deref());
    let reading = work.read(steps, &content)?;
    if reading.verdict != Verdict::Unknown {
        delegation::prefetch_close(cx, gate);
    }
    if let Some(reference) = &reading.reference
        && orders::is_anothers(cx, gate, reference)?
    {
        return Err(failure(
            RecipeStep::Ref,
            "the answer is another delegation's order",
        ));
    }
    Ok(Report {
        orders: Vec::from_iter(reading.reference.clone().map(|it| (it, content))),
        ..Finding::Appraised(reading).into()
    })
}

fn search(
    cx: &mut Context,
    steps: &Steps,
    gate: &Gate,
    began_at: u64,
    is_fenced: bool,
) -> Run<Report> {
    let unproven = Report::from(Finding::Hindered(Hindrance::Unproven));
    if !steps.recipe.has(RecipeStep::Find) || !proof::holds(cx, steps, gate, began_at)? {
        return Ok(unproven);
    }
    let listed = steps.find(&steps.about)?;
    let owners: Vec<_> = listed
        .iter()
        .map(|(it, _)| orders::is_anothers(cx, gate, it))
        .collect();
    // A search that lists one order of another's may list others, of which we know nothing.
    if owners
        .into_iter()
        .collect::<Flow<Vec<_>>>()?
        .contains(&true)
    {
        return Ok(unproven);
    }
    let mut orders = Vec::new();
    for (reference, content) in &listed {
        orders.push(Found {
            reference: reference.clone(),
            is_done: steps.is_done(content)?,
            price: steps.amount(RecipeStep::Price, content)?,
        });
    }
    Ok(Report {
        orders: listed,
        ..Finding::Searched {
            began_at,
            is_fenced,
            orders,
        }
        .into()
    })
}

pub(super) fn content(cx: &mut Context, gate: &Gate, order: &str) -> Run<String> {
    let stored = orders::read(cx, gate, order)?.filter(|it| it.id == gate.terms.id);
    let lost = || Pause::Failed(format!("the order {order:?} is not stored"));
    stored.map(|it| it.content).ok_or_else(lost)
}

fn read_back(cx: &mut Context, steps: &Steps, gate: &Gate, order: &str) -> Run<Report> {
    let fee = match steps.recipe.has(RecipeStep::Verify) {
        true => steps.verify(&content(cx, gate, order)?)?,
        false => None,
    };
    let order = order.to_owned();
    Ok(match fee {
        Some(fee) => Finding::Undone { order, fee },
        None => Finding::Stands { order },
    }
    .into())
}
