//! A function of the user's own, guarded by a recipe. It is one call: there is no task to look up,
//! poll or cancel, and what it returned is its result.

use super::{
    Call, ControlPlane, Peer, Purpose, Reading, Request, StoredRequest, StoredResult, Subject,
};
use crate::canonical::canonical;
use crate::error::Result;
use crate::extension::Envelope;
use crate::json::Json;

pub(super) struct Function;

impl ControlPlane for Function {
    /// Its endpoint is only the supplier's name.
    fn check(&self, _: &Subject) -> Result<()> {
        Ok(())
    }

    fn can_find(&self, _: &Peer) -> bool {
        false
    }

    fn store(&self, message: Json, _: Purpose) -> Result<StoredRequest> {
        canonical("the request", message.text()).map(StoredRequest::from)
    }

    fn request(&self, _: Call, _: &Subject, _: Option<&Envelope>, _: u32) -> Request {
        Request::default()
    }

    fn read_reply(&self, _: Call, _: &Subject, _: u16, _: Json) -> Option<Reading> {
        None
    }

    fn read_message(&self, _: &Subject, _: Json) -> Option<Reading> {
        None
    }

    fn read_result(&self, _: &Subject, stored: Json) -> Option<StoredResult> {
        stored.read().map(StoredResult::of)
    }
}
