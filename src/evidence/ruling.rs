//! The signed decision of a person, or of a job that read the books.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::jws::{self, Audience, Signed};
use super::{Jws, Key, KeySet, Type};
use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};
use crate::json::Object;
use crate::{limits, wit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Verdict {
    WriteOff,
    Undone,
    Keep,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Claims {
    iss: String,
    aud: Audience,
    sub: String,
    #[serde(rename = "iat")]
    _issued_at: IgnoredAny,
    verdict: Verdict,
    amount: Option<u64>,
    reason: String,
}

impl Claims {
    pub(super) fn read(signed: &Signed) -> Result<Self> {
        let claims: Self = signed.read()?;
        check_accountable(&claims.iss, &claims.reason).map_err(jws::refusal)?;
        Ok(claims)
    }
}

/// The delegation that a ruling is about.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub delegator: &'a str,
    pub id: &'a str,
    pub hold: u64,
}

impl Case<'_> {
    fn amount(&self, named: Option<u64>) -> Result<u64> {
        match named {
            Some(amount) if amount > self.hold => Err(Error::invalid(format!(
                "the ruling's amount, {amount}, is more than the hold of {}",
                self.hold
            ))),
            _ => Ok(named.unwrap_or(self.hold)),
        }
    }
}

/// A ruling that one of this delegation's oversight keys signed.
pub(crate) struct Ruling {
    verdict: Verdict,
    amount: u64,
    record: Object,
}

impl Ruling {
    pub fn verify(jws: &Jws, keys: &KeySet, case: Case) -> Result<Self> {
        let signed = jws.verify_as(Type::Ruling, keys)?;
        let claims = Claims::read(&signed)?;
        jws::check_addressee(&claims.aud, &claims.sub, case.delegator, case.id)?;
        Ok(Self {
            verdict: claims.verdict,
            amount: case.amount(claims.amount).map_err(jws::refusal)?,
            record: signed
                .to_json()
                .with("by", &claims.iss)
                .with("verdict", claims.verdict)
                .with("amount", claims.amount)
                .with("reason", &claims.reason),
        })
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn amount(&self) -> u64 {
        self.amount
    }

    pub fn into_record(self) -> Object {
        self.record
    }
}

pub(crate) fn draft(
    ruling: &wit::gate::Ruling,
    case: Case,
    key: &Key,
    now: Millis,
) -> Result<String> {
    check_accountable(&ruling.by, &ruling.reason)?;
    case.amount(ruling.amount)?;
    let verdict: Verdict = ruling
        .verdict
        .parse()
        .map_err(|_| Error::invalid("a verdict is write_off, undone or keep"))?;
    if verdict == Verdict::Undone && ruling.amount.is_some() {
        return Err(Error::invalid(
            "undone releases the whole hold; to pay for a part, rule keep with that amount",
        ));
    }
    let claims = Object::new()
        .with("iss", &ruling.by)
        .with("aud", case.delegator)
        .with("sub", case.id)
        .with("iat", now / SECOND)
        .with("verdict", verdict)
        .with("amount", ruling.amount)
        .with("reason", &ruling.reason);
    Ok(jws::signing_input(Type::Ruling, key, claims))
}

fn check_accountable(by: &str, reason: &str) -> Result<()> {
    limits::label("the ruling's author", by, limits::NAME)?;
    limits::reason(reason)
}
