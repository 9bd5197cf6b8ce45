//! The MCP sessions that a host remembers: the latest of each caller at each endpoint, and the one
//! that each task was made in, because a server may show a task to that session alone.

use serde::{Deserialize, Serialize};

use crate::engine::buyer::access::Access;
use crate::engine::context::{Context, Flow};
use crate::protocol::mcp::Session;
use crate::{blob, json};

/// Where one session is remembered.
///
/// Nothing tells when a session is needed no more, so names share 65,536 keys and a newer one takes
/// the place of an older. A session that is forgotten costs a handshake.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Slot([u8; 16]);

impl Slot {
    /// A server may take every call in a session to be from whoever began it.
    pub fn of_caller(endpoint: &str, access: &Access) -> Self {
        Self(blob::digest(json::write(&(endpoint, access.identity()))))
    }

    pub fn of_task(endpoint: &str, delegation: &str) -> Self {
        Self(blob::digest(json::write(&(endpoint, delegation))))
    }

    pub fn recall(self, cx: &mut Context) -> Flow<Option<Session>> {
        let text = cx.store.recall(&self.key())?;
        let entry = text.and_then(|it| json::read::<(Self, Session)>(&it).ok());
        Ok(entry.and_then(|(slot, session)| (slot == self).then_some(session)))
    }

    pub fn remember(self, cx: &mut Context, session: Option<&Session>) {
        cx.remember(self.key(), session.map(|it| json::write(&(self, it))));
    }

    fn key(self) -> String {
        let [high, low, ..] = self.0;
        json::write(&("session", high, low))
    }
}
