//! The front for A2A agents.

use std::sync::Arc;

use crate::front::Front;
use crate::upstream::Upstream;

pub fn front(upstream: Arc<Upstream>) -> anyhow::Result<Arc<dyn Front>> {
    anyhow::bail!("the upstream {:?}: A2A is not served yet", upstream.name)
}
