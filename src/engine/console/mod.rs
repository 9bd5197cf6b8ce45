//! What a console keeps in the store, so that it outlives a restart and is shared by replicas: who
//! has signed in, and which alerts have gone out. It needs a SQL store.

mod alerts;
mod passes;

use serde::{Deserialize, Serialize};

pub use alerts::{AlertRules, BudgetAlert, HoldAlert, Notification};

use super::context::{Context, Flow, Then};
use crate::clock::Millis;

/// A console's command. A *pass* is a secret that lets someone in: a sign-in link's, or a session's.
/// Only its digest is stored, so reading the store or a backup signs nobody in.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Command {
    /// Keeps a pass, and whatever the console wants to know of its `holder`. Replies nothing.
    IssuePass {
        secret: String,
        holder: String,
        lasts: Millis,
    },
    /// With `spend`, the pass is deleted, and of several that race only one is told its holder.
    /// Replies [`Reply::Holder`].
    ShowPass { secret: String, spend: bool },
    /// Gives the notification to send now, if there is one. It is given again, at growing intervals,
    /// until it has been [`Command::Notified`]. Replies [`Reply::Notification`].
    NextNotification(AlertRules),
    /// The notification has arrived. Replies nothing.
    Notified { id: String, rules: AlertRules },
}

/// What a console's command gives.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// Absent if the pass is unknown, spent or expired.
    Holder(Option<String>),
    /// Absent if there is nothing new, or it is too soon.
    Notification(Option<Notification>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// A read is known by its parameters, so they take the time from here and not from the clock.
    Gathering { rules: AlertRules, as_of: Millis },
}

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Console(reply)
    }
}

pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    match command {
        Command::IssuePass {
            secret,
            holder,
            lasts,
        } => passes::issue(cx, &secret, holder, lasts),
        Command::ShowPass { secret, spend } => passes::show(cx, &secret, spend),
        Command::NextNotification(rules) => {
            let as_of = cx.now;
            let stage = Stage::Gathering { rules, as_of };
            Ok(Then::next(super::Stage::Console(stage)))
        }
        Command::Notified { id, rules } => alerts::notified(cx, &id, rules),
    }
}

pub(super) fn resume(cx: &mut Context, Stage::Gathering { rules, as_of }: Stage) -> Flow {
    let notification = alerts::next(cx, rules, as_of)?;
    Ok(Then::reply(Reply::Notification(notification)))
}
