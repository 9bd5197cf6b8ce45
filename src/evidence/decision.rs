//! An approver's signed yes or no to one request for one amount.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::jws::{self, Audience, Signed};
use super::ruling::Case;
use super::{Jws, Key, KeySet, Proof, Type};
use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};
use crate::{limits, money};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Approve,
    Deny,
}

/// What awaits approval.
#[derive(Clone, Copy)]
pub(crate) struct Question {
    pub number: u64,
    /// The SHA-256 of the request.
    pub request: [u8; 32],
    pub amount: u64,
}

#[derive(Deserialize)]
pub(super) struct Claims {
    iss: String,
    aud: Audience,
    sub: String,
    #[serde(rename = "iat")]
    _issued_at: IgnoredAny,
    verdict: Verdict,
    number: u64,
    request: String,
    amount: u64,
    currency: String,
    reason: Option<String>,
}

impl Claims {
    pub(super) fn read(signed: &Signed) -> Result<Self> {
        let claims: Self = signed.read()?;
        check(&claims.iss, claims.reason.as_deref()).map_err(jws::refusal)?;
        Ok(claims)
    }
}

/// A decision that one of a budget's approval keys signed.
pub(crate) struct Decision {
    verdict: Verdict,
    record: Record,
}

/// What the audit trail keeps of a decision.
#[derive(Serialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    proof: Proof,
    by: String,
    amount: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// A decision that is yet to be signed.
#[derive(Serialize)]
pub(crate) struct Draft<'a> {
    #[serde(rename = "iss")]
    pub by: &'a str,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
}

impl Decision {
    pub fn verify(jws: &Jws, keys: &KeySet, case: Case, question: Question) -> Result<Self> {
        let signed = jws.verify_as(Type::Approval, keys)?;
        let claims = Claims::read(&signed)?;
        jws::check_addressee(&claims.aud, &claims.sub, case.delegator, case.id)?;
        case.check_currency(&claims.currency)?;
        if claims.amount != question.amount {
            return Err(Error::refused(format!(
                "it is for {}, and {} awaits approval",
                money::describe(claims.amount, case.currency),
                money::describe(question.amount, case.currency)
            )));
        }
        if claims.number != question.number || claims.request != hex::encode(question.request) {
            return Err(Error::refused(
                "it answers another request than the one that awaits approval",
            ));
        }
        Ok(Self {
            verdict: claims.verdict,
            record: Record {
                proof: signed.proof(),
                by: claims.iss,
                amount: claims.amount,
                reason: claims.reason,
            },
        })
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn by(&self) -> &str {
        &self.record.by
    }

    pub fn reason(&self) -> Option<&str> {
        self.record.reason.as_deref()
    }

    pub fn into_record(self) -> Record {
        self.record
    }
}

pub(crate) fn draft(
    draft: &Draft,
    case: Case,
    question: Question,
    key: &Key,
    now: Millis,
) -> Result<String> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        draft: &'a Draft<'a>,
        aud: &'a str,
        sub: &'a str,
        iat: u64,
        number: u64,
        request: String,
        amount: u64,
        currency: &'a str,
    }
    check(draft.by, draft.reason)?;
    let claims = Whole {
        draft,
        aud: case.delegator,
        sub: case.id,
        iat: now / SECOND,
        number: question.number,
        request: hex::encode(question.request),
        amount: question.amount,
        currency: case.currency,
    };
    Ok(jws::signing_input(Type::Approval, key, &claims))
}

fn check(by: &str, reason: Option<&str>) -> Result<()> {
    limits::label("the approver", by, limits::NAME)?;
    reason.map_or(Ok(()), limits::reason)
}
