//! A supplier's signed statement of what became of the work's effects. It is attributable, and no
//! proof of a physical fact.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::jws::{self, Audience, Signed};
use super::{Jws, KeySet, Proof, Type};
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Compensated,
    NoCompensationRequired,
    Partial,
    Unknown,
}

impl Outcome {
    /// The most that these effects support.
    pub fn of(effects: &[Effect]) -> Self {
        let any = |status| effects.iter().any(|effect| effect.status == status);
        if any(Status::Irreversible) {
            Self::Partial
        } else if any(Status::Undone) {
            Self::Compensated
        } else {
            Self::NoCompensationRequired
        }
    }

    pub fn leaves_nothing_standing(self) -> bool {
        matches!(self, Self::Compensated | Self::NoCompensationRequired)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Undone,
    Absent,
    Irreversible,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Effect {
    #[serde(default)]
    pub key: String,
    #[serde(default)]
    pub kind: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub begun_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committed_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensation_started_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensated_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified_at: Option<Millis>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Claims {
    iss: String,
    aud: Audience,
    sub: String,
    /// Required, and not judged: evidence does not expire.
    #[serde(rename = "iat")]
    _issued_at: IgnoredAny,
    pub seq: u64,
    pub task: Option<String>,
    pub outcome: Outcome,
    pub fee: Option<u64>,
    pub quiet_at: Option<Millis>,
    #[serde(default)]
    pub effects: Vec<Effect>,
}

impl Claims {
    pub(super) fn read(signed: &Signed) -> Result<Self> {
        let claims: Self = signed.read()?;
        claims.check_bounds().map_err(jws::refusal)?;
        match (claims.outcome, Outcome::of(&claims.effects)) {
            (Outcome::Compensated | Outcome::NoCompensationRequired, Outcome::Partial) => Err(
                Error::refused("it lists an irreversible effect, so its outcome must be partial"),
            ),
            (Outcome::NoCompensationRequired, Outcome::Compensated) => Err(Error::refused(
                "it lists an undone effect, and says that none needed undoing",
            )),
            _ => Ok(claims),
        }
    }

    fn check_bounds(&self) -> Result<()> {
        limits::count("it", self.effects.len(), limits::EFFECTS, "effects")?;
        limits::integer("its seq", self.seq)?;
        limits::integer("its fee", self.fee.unwrap_or(0))?;
        self.task
            .iter()
            .try_for_each(|task| limits::label("its task", task, limits::NAME))
    }
}

/// A receipt that a pinned key of this delegation's supplier signed.
pub(crate) struct Receipt {
    claims: Claims,
    proof: Proof,
}

/// What the audit trail keeps of a receipt.
#[derive(Serialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    proof: Proof,
    seq: u64,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    fee: Option<u64>,
    effects: Vec<String>,
}

impl Receipt {
    pub fn verify(
        jws: &Jws,
        keys: &KeySet,
        supplier: &str,
        delegator: &str,
        id: &str,
    ) -> Result<Self> {
        let signed = jws.verify_as(Type::Receipt, keys)?;
        let claims = Claims::read(&signed)?;
        if claims.iss != supplier {
            return Err(Error::refused(format!("it was not issued by {supplier}")));
        }
        jws::check_addressee(&claims.aud, &claims.sub, delegator, id)?;
        Ok(Self {
            claims,
            proof: signed.proof(),
        })
    }

    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    pub fn into_record(self) -> Record {
        Record {
            proof: self.proof,
            seq: self.claims.seq,
            outcome: self.claims.outcome,
            fee: self.claims.fee,
            effects: self.claims.effects.into_iter().map(|it| it.key).collect(),
        }
    }
}
