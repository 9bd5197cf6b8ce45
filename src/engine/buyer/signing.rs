//! The commands that a person signs: the engine drafts, the host signs, and the result is presented
//! as any other evidence is.

use serde::{Deserialize, Serialize};

use super::settle::{self, Asker, amount_in};
use super::{Decision, Stage, raise};
use crate::clock::{MINUTE, Millis};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::{Action, Answer};
use crate::error::{Error, Kind};
use crate::evidence::decision::{Draft, Verdict};
use crate::{evidence, money, wit};

/// A signer may be a key service, or a person's hardware token.
const SIGNING: Millis = 2 * MINUTE;

/// Who signs, for which delegation, and the version that they saw.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Signer {
    pub id: String,
    /// A public JWK.
    pub key: String,
    pub version: Option<String>,
}

/// Something that is being signed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Signing {
    signer: Signer,
    input: String,
}

impl Signer {
    pub(super) fn rule(
        self,
        cx: &mut Context,
        verdict: String,
        amount: Option<&str>,
        by: String,
        reason: String,
    ) -> Flow {
        let loaded = settle::load_as_seen(cx, &self.id, self.version.as_deref())?;
        let amount = amount.map(|it| amount_in(&loaded, it)).transpose()?;
        let ruling = wit::gate::Ruling {
            by,
            verdict,
            amount,
            reason,
        };
        let input = loaded.at(cx.now)?.draft_ruling(&ruling, &self.key)?;
        Ok(self.sign(input))
    }

    pub(super) fn correct(
        self,
        cx: &mut Context,
        total: &str,
        last_entry: Option<u32>,
        by: &str,
        reason: &str,
    ) -> Flow {
        let loaded = settle::load_as_seen(cx, &self.id, self.version.as_deref())?;
        let gate = loaded.at(cx.now)?;
        let input = gate.draft_correction(amount_in(&loaded, total)?, by, reason, &self.key)?;
        last_entry.map(|it| gate.check_last_entry(it)).transpose()?;
        Ok(self.sign(input))
    }

    fn sign(self, input: String) -> Then {
        Then::act(
            action(&input),
            Stage::Signing(Signing {
                signer: self,
                input,
            }),
        )
    }
}

/// Has the host sign `input` with the key that was given with the command.
pub(crate) fn action(input: &str) -> Action {
    Action::Sign {
        input: input.to_owned(),
        timeout: SIGNING,
    }
}

/// The compact JWS that the answer to [`action`] makes.
pub(crate) fn seal(input: &str, key: &str, answer: Answer) -> Result<String, Error> {
    match answer {
        Answer::Signed { signature } => evidence::seal(input, &signature, key),
        Answer::Failed { why, .. } => {
            Err(Kind::CallbackFailed(format!("the signer failed: {why}")).into())
        }
        other => Err(other.unexpected()),
    }
}

pub(super) fn decide(cx: &mut Context, verdict: Verdict, decision: Decision) -> Flow {
    let Decision {
        id,
        by,
        reason,
        key,
        amount,
        version,
    } = decision;
    let loaded = settle::load_as_seen(cx, &id, version.as_deref())?;
    let gate = loaded.at(cx.now)?;
    let seen = amount.map(|it| amount_in(&loaded, &it)).transpose()?;
    if let Some((seen, awaited)) = seen
        .zip(gate.awaited_approval())
        .filter(|(seen, it)| *seen != it.amount)
    {
        let [seen, awaited] =
            [seen, awaited.amount].map(|it| money::describe(it, &gate.terms.currency));
        let why = format!("{awaited} awaits approval, and not {seen}. Nothing was signed.");
        return Err(Error::from(Kind::Changed(why)).into());
    }
    let draft = Draft {
        by: &by,
        verdict,
        reason: reason.as_deref(),
    };
    let input = gate.draft_decision(&draft, &key, &raise::approvers_now(cx, &gate)?)?;
    Ok(Signer { id, key, version }.sign(input))
}

impl Signing {
    /// The version is checked again, since signing can take minutes.
    pub(super) fn present(self, cx: &mut Context, answer: Answer) -> Flow {
        let Signer { id, key, version } = self.signer;
        let jws = seal(&self.input, &key, answer)?;
        Asker {
            version,
            ..Asker::default()
        }
        .present(cx, &id, &jws)
    }
}
