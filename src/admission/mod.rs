//! Refuses work whose lifecycle the token cannot cover.
//!
//! The card's requirements, the skill's, and the scopes of every operation that the task may need
//! must all be met. The token is read, not verified: this prevents orphaned tasks, and does not
//! replace the server's own check.

mod address;
mod card;
mod case;
mod fields;
mod format_1;
mod grant;
mod interface;
mod options;
mod report;
mod requirements;
mod scopes;
mod security;
mod token;

pub(crate) use address::is_local;
pub use card::prepare;
pub(crate) use card::{Agent, declared_keys};
pub(crate) use options::Options;
pub(crate) use report::Judgement;
pub(crate) use requirements::Requirements;
pub(crate) use token::bearer;

use crate::clock::Millis;
use crate::error::Result;
use crate::json;
use crate::wit::admission::Decision;
pub(crate) use crate::wit::admission::Grant;
use case::Case;
use grant::Granted;

/// Judges a grant. A refusal is a verdict, not an error.
pub fn check(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<Decision> {
    let (card, options) = (Requirements::decode(prepared)?, json::options(options)?);
    (card.ask(grant, &options, now, |case| case.check())).map(Decision::from)
}

/// As [`check`], before delegating: a refusal is an error, and so is an unnamed skill that would fail.
pub fn admit(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<Decision> {
    let (card, options) = (Requirements::decode(prepared)?, json::options(options)?);
    card.admit(grant, &options, now).map(Decision::from)
}

/// The fewest of the grant's scopes with which the next holder would still be admitted.
pub fn attenuate(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<Vec<String>> {
    let (card, options) = (Requirements::decode(prepared)?, json::options(options)?);
    card.ask(grant, &options, now, |case| case.attenuate())
}

/// Whether a task's creator could read an `input-required` and answer it. The server is asking
/// about its own card, so nothing is advisory.
pub fn may_interrupt(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<bool> {
    let (card, options) = (Requirements::decode(prepared)?, json::options(options)?);
    card.may_interrupt(grant, &options, now)
}

impl Requirements {
    /// See [`admit`].
    pub fn admit(&self, grant: &Grant, options: &Options, now: Millis) -> Result<Judgement> {
        self.ask(grant, options, now, |case| case.admit())
    }

    /// See [`may_interrupt`].
    pub fn may_interrupt(&self, grant: &Grant, options: &Options, now: Millis) -> Result<bool> {
        self.ask(grant, options, now, |case| case.may_interrupt())
    }

    fn ask<T>(
        &self,
        grant: &Grant,
        options: &Options,
        now: Millis,
        question: fn(&Case) -> Result<T>,
    ) -> Result<T> {
        let granted = Granted::read(grant, options.received_at.unwrap_or(now))?;
        question(&Case::new(self, &granted, options, now)?)
    }
}

/// As a set.
fn sorted(mut names: Vec<&str>) -> Vec<&str> {
    names.sort_unstable();
    names.dedup();
    names
}
