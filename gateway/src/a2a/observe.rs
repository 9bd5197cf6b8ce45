//! `observe` mode: a request goes as it came, and the engine records what would have been done.

use std::sync::Arc;

use holdback::engine::Cause;
use holdback::engine::guard::{Call, Ending, Judged};

use super::exchange::{Exchange, Outcome};
use super::fault::Fault;

impl Exchange {
    /// A message that would have been guarded, or refused.
    pub async fn watch(self: &Arc<Self>, judged: Result<Box<Call>, Fault>) -> Outcome {
        match judged {
            Ok(call) => {
                let name = call.terms.skill.as_deref().unwrap_or("message").to_owned();
                self.record(name, Judged::Guarded(call)).await
            }
            Err(fault) => self.record_refusal("message", &fault).await,
        }
    }

    /// A request that would have been refused unread.
    pub async fn let_by(self: &Arc<Self>, fault: &Fault) -> Outcome {
        self.record_refusal("request", fault).await
    }

    async fn record_refusal(self: &Arc<Self>, name: &str, fault: &Fault) -> Outcome {
        let judged = Judged::Refused(self.request.route.clone(), fault.refusal());
        self.record(name.to_owned(), judged).await
    }

    async fn record(self: &Arc<Self>, name: String, judged: Judged) -> Outcome {
        let heard = self.relay().await;
        let ending = match &heard {
            Err(failed) if failed.cause == Cause::NotStarted => Ending::Failed,
            Err(_) => Ending::Lost,
            Ok(heard) if heard.head.status.is_server_error() => Ending::Lost,
            Ok(heard) if heard.said().is_none() => Ending::Failed,
            Ok(_) if self.request.gone.is_cancelled() => Ending::Lost,
            Ok(_) => Ending::Answered,
        };
        self.gateway.observe(name, judged, ending).await;
        let heard = heard.map_err(|failed| Fault::unanswered(&failed))?;
        self.hand_over(heard, false).await
    }
}
