//! When each layer of stopping took effect: a row for each delegation, and figures over many.
//!
//! A task's status fills only the control plane's fields. The end of work in flight, and all that
//! follows it, come from a receipt, and so are on the supplier's clock.

mod metrics;
mod row;

pub use metrics::metrics;
pub use row::row;

use crate::blob;
use crate::clock::Millis;
use crate::evidence::receipt::{Claims, Status};

/// The times in a receipt, which a gate keeps for its row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reconciliation {
    pub quiet_at: Option<Millis>,
    pub compensation_started_at: Option<Millis>,
    /// Those that needed reconciling: every one that was not absent.
    pub effects: Vec<EffectTimes>,
}

blob::record!(Reconciliation {
    2: quiet_at,
    4: compensation_started_at,
    6: effects
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EffectTimes {
    pub stands: bool,
    pub committed_at: Option<Millis>,
    pub compensated_at: Option<Millis>,
    pub verified_at: Option<Millis>,
}

blob::record!(EffectTimes {
    2: stands,
    4: committed_at,
    6: compensated_at,
    8: verified_at
});

impl Reconciliation {
    pub fn of(receipt: &Claims) -> Self {
        let effects = || {
            receipt
                .effects
                .iter()
                .filter(|effect| effect.status != Status::Absent)
        };
        Self {
            quiet_at: receipt.quiet_at,
            compensation_started_at: effects().filter_map(|it| it.compensation_started_at).min(),
            effects: effects()
                .map(|effect| EffectTimes {
                    stands: effect.status == Status::Irreversible,
                    committed_at: effect.committed_at,
                    compensated_at: effect.compensated_at,
                    verified_at: effect.verified_at,
                })
                .collect(),
        }
    }
}
