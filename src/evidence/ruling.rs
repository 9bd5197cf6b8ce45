//! The signed decision of a person, or of a job that read the books.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::jws::{self, Audience, Signed};
use super::{Jws, Key, KeySet, Proof, Type};
use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};
use crate::{limits, money, wit};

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
    /// The number of the return that it is about. Without one, it is about the hold.
    #[serde(rename = "return")]
    returning: Option<u32>,
    reason: String,
}

impl Claims {
    pub(super) fn read(signed: &Signed) -> Result<Self> {
        let claims: Self = signed.read()?;
        check_accountable(&claims.iss, &claims.reason).map_err(jws::refusal)?;
        Ok(claims)
    }
}

/// The delegation that a signer decides on.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub delegator: &'a str,
    pub id: &'a str,
    /// The hold or, if there is a return, what the work cost.
    pub hold: u64,
    pub returning: Option<u32>,
    pub currency: &'a str,
}

impl Case<'_> {
    pub(super) fn check_currency(&self, named: &str) -> Result<()> {
        if named != self.currency {
            let (named, own) = (limits::excerpt(named), self.currency);
            return Err(Error::refused(format!(
                "it is in {named}, and the delegation in {own}"
            )));
        }
        Ok(())
    }

    fn amount(&self, named: Option<u64>) -> Result<u64> {
        match named {
            Some(amount) if amount > self.hold => Err(Error::invalid(format!(
                "the ruling's amount, {}, is more than the {} of {}",
                money::describe(amount, self.currency),
                self.returning.map_or("hold", |_| "return"),
                money::describe(self.hold, self.currency)
            ))),
            _ => Ok(named.unwrap_or(self.hold)),
        }
    }
}

/// A ruling that one of this delegation's oversight keys signed.
pub(crate) struct Ruling {
    amount: u64,
    record: Record,
}

/// What the audit trail keeps of a ruling.
#[derive(Serialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    proof: Proof,
    by: String,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<u64>,
    reason: String,
}

/// The claims of a ruling that is yet to be signed.
#[derive(Serialize)]
struct Draft<'a> {
    iss: &'a str,
    aud: &'a str,
    sub: &'a str,
    iat: u64,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<u64>,
    #[serde(rename = "return", skip_serializing_if = "Option::is_none")]
    returning: Option<u32>,
    reason: &'a str,
}

impl Ruling {
    pub fn verify(jws: &Jws, keys: &KeySet, case: Case) -> Result<Self> {
        let signed = jws.verify_as(Type::Ruling, keys)?;
        let claims = Claims::read(&signed)?;
        jws::check_addressee(&claims.aud, &claims.sub, case.delegator, case.id)?;
        if claims.returning != case.returning {
            let name =
                |it: Option<u32>| it.map_or("the hold".to_owned(), |it| format!("return {it}"));
            return Err(Error::refused(format!(
                "it is about {}, not {}",
                name(claims.returning),
                name(case.returning)
            )));
        }
        Ok(Self {
            amount: case.amount(claims.amount).map_err(jws::refusal)?,
            record: Record {
                proof: signed.proof(),
                by: claims.iss,
                verdict: claims.verdict,
                amount: claims.amount,
                reason: claims.reason,
            },
        })
    }

    pub fn verdict(&self) -> Verdict {
        self.record.verdict
    }

    pub fn amount(&self) -> u64 {
        self.amount
    }

    pub fn by(&self) -> &str {
        &self.record.by
    }

    pub fn reason(&self) -> &str {
        &self.record.reason
    }

    pub fn into_record(self) -> Record {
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
    let claims = Draft {
        iss: &ruling.by,
        aud: case.delegator,
        sub: case.id,
        iat: now / SECOND,
        verdict,
        amount: ruling.amount,
        returning: case.returning,
        reason: &ruling.reason,
    };
    Ok(jws::signing_input(Type::Ruling, key, &claims))
}

fn check_accountable(by: &str, reason: &str) -> Result<()> {
    limits::label("the ruling's author", by, limits::NAME)?;
    limits::reason(reason)
}
