//! The front for MCP servers.

use std::sync::Arc;

use crate::front::Front;
use crate::upstream::Upstream;

pub fn front(upstream: Arc<Upstream>) -> anyhow::Result<Arc<dyn Front>> {
    anyhow::bail!("the upstream {:?}: MCP is not served yet", upstream.name)
}
