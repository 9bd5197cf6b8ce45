//! What becomes of each status that the user's code wants to publish.

use super::{Asked, Publication, Reply, Stage, TaskState, WorkId, ledgers, wait};
use crate::admission::{Agent, Grant, Options};
use crate::clock::Millis;
use crate::engine::context::{Context, Flow, Then};
use crate::error::{Kind, Result};
use crate::json::Json;
use crate::ledger::Completion;
use crate::limits;

const CANNOT_ASK: &str = "The task needs more input, but the caller's token could not read or \
    answer the question. Send it again with the scopes that the agent card lists.";

pub(super) fn publish(
    cx: &mut Context,
    work: WorkId,
    state: TaskState,
    asked: Option<&Asked>,
) -> Flow {
    match (state, asked) {
        (TaskState::Completed, _) => complete(cx, work),
        // The task would wait for ever, with its effects standing.
        (TaskState::InputRequired | TaskState::AuthRequired, Some(asked))
            if !asked.could_answer()? =>
        {
            Ok(publication(TaskState::Failed, Some(CANNOT_ASK)))
        }
        _ => Ok(publication(state, None)),
    }
}

/// Waits until no effect is in doubt. The save is what starts the undo of one whose lease has ended.
pub(super) fn complete(cx: &mut Context, work: WorkId) -> Flow {
    cx.watch(work.topic());
    // The work is done, and only this command knows it.
    cx.outlast_store_failure();
    let mut loaded = ledgers::load(cx, &work)?;
    let completion = loaded.transition.complete()?;
    let ledger = loaded.save(cx)?;
    Ok(match completion {
        Completion::Complete => publication(TaskState::Completed, None),
        Completion::NotYet => Then::act(
            wait::sleep(cx, &ledger, Millis::MAX),
            Stage::Completing(work),
        ),
    })
}

fn publication(state: TaskState, text: Option<&'static str>) -> Then {
    Then::reply(Reply::Publication(Publication {
        state,
        text,
        ends: state == TaskState::Completed || state.ends_unpaid(),
        cancel: state.ends_unpaid(),
    }))
}

impl TaskState {
    pub(super) fn ends_unpaid(self) -> bool {
        matches!(self, Self::Failed | Self::Canceled | Self::Rejected)
    }
}

impl Asked {
    /// True unless the caller's scopes are known, and fall short.
    fn could_answer(&self) -> Result<bool> {
        let judge = |grant: &Grant| {
            let options = Options {
                skill: self.skill.clone().or_else(|| self.only_skill()),
                ..Options::default()
            };
            let requirements = Agent::read(&self.card, None)?.requirements;
            requirements.may_interrupt(grant, &options, self.arrived_at)
        };
        if let Some(grant) = &self.grant {
            return judge(grant);
        }
        match self.bearer_token().as_ref().map(judge) {
            // An opaque token shows nothing either way.
            Some(Err(error)) if matches!(error.kind(), Kind::InvalidInput(_)) => {}
            Some(judgement) => return judgement,
            None => {}
        }
        match self.scopes.is_empty() {
            true => Ok(true),
            false => judge(&Grant::Scopes(self.scopes.join(" "))),
        }
    }

    fn bearer_token(&self) -> Option<Grant> {
        let (scheme, token) = self.authorization.as_deref()?.trim().split_once(' ')?;
        (scheme.eq_ignore_ascii_case("bearer")).then(|| Grant::Token(token.trim().to_owned()))
    }

    fn only_skill(&self) -> Option<String> {
        let card = Json::parse("the card", &self.card, limits::CARD).ok()?;
        let mut skills = Vec::new();
        (card.get("skills")?).each_item(&mut |skill| skills.push(skill));
        match skills.as_slice() {
            [only] => Some(only.get("id")?.str()?.into_owned()),
            _ => None,
        }
    }
}
