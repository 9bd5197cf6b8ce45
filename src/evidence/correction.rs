//! The signed statement of what closed work really cost.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::jws::{self, Audience, Signed};
use super::ruling::Case;
use super::{Jws, Key, KeySet, Proof, Type};
use crate::clock::{Millis, SECOND};
use crate::error::Result;
use crate::limits;

#[derive(Deserialize)]
pub(super) struct Claims {
    iss: String,
    aud: Audience,
    sub: String,
    #[serde(rename = "iat")]
    _issued_at: IgnoredAny,
    total: u64,
    currency: String,
    last_entry: u32,
    reason: String,
}

impl Claims {
    pub(super) fn read(signed: &Signed) -> Result<Self> {
        let claims: Self = signed.read()?;
        check(&claims.iss, claims.total, &claims.reason).map_err(jws::refusal)?;
        Ok(claims)
    }
}

/// A correction that one of this delegation's oversight keys signed.
pub(crate) struct Correction(Record);

/// What the audit trail keeps of a correction.
#[derive(Serialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    proof: Proof,
    by: String,
    total: u64,
    last_entry: u32,
    reason: String,
}

/// A correction that is yet to be signed.
#[derive(Serialize)]
pub(crate) struct Draft<'a> {
    #[serde(rename = "iss")]
    pub by: &'a str,
    pub total: u64,
    pub last_entry: u32,
    pub reason: &'a str,
}

impl Correction {
    pub fn verify(jws: &Jws, keys: &KeySet, case: Case) -> Result<Self> {
        let signed = jws.verify_as(Type::Correction, keys)?;
        let claims = Claims::read(&signed)?;
        jws::check_addressee(&claims.aud, &claims.sub, case.delegator, case.id)?;
        case.check_currency(&claims.currency)?;
        Ok(Self(Record {
            proof: signed.proof(),
            by: claims.iss,
            total: claims.total,
            last_entry: claims.last_entry,
            reason: claims.reason,
        }))
    }

    pub fn total(&self) -> u64 {
        self.0.total
    }

    pub fn last_entry(&self) -> u32 {
        self.0.last_entry
    }

    pub fn by(&self) -> &str {
        &self.0.by
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    pub fn into_record(self) -> Record {
        self.0
    }
}

pub(crate) fn draft(draft: &Draft, case: Case, key: &Key, now: Millis) -> Result<String> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        draft: &'a Draft<'a>,
        aud: &'a str,
        sub: &'a str,
        iat: u64,
        currency: &'a str,
    }
    check(draft.by, draft.total, draft.reason)?;
    let claims = Whole {
        draft,
        aud: case.delegator,
        sub: case.id,
        iat: now / SECOND,
        currency: case.currency,
    };
    Ok(jws::signing_input(Type::Correction, key, &claims))
}

fn check(by: &str, total: u64, reason: &str) -> Result<()> {
    limits::label("the correction's author", by, limits::NAME)?;
    limits::integer("the total", total)?;
    limits::reason(reason)
}
