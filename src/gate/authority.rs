//! Taking the work's token away, and seeing that it is gone. This moves no money.
//!
//! The token is revoked once an undo is owed. If it is also the only credential that can cancel
//! and compensate, that waits until the gate has closed. Then each surface is asked until it has
//! been seen to refuse the token, and its cache window is waited out.

use serde::{Deserialize, Serialize};

use super::event::Event;
use super::state::Gate;
use super::ticket::{Outcome, Source, Ticket};
use super::transition::Transition;
use crate::clock::{self, Millis, SECOND};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::protocol::http;
use crate::protocol::oauth::{self, Access};
use crate::retry::{LONGEST_WAIT, Retry};
use crate::wit::gate::Authority as Standing;
use crate::wit::types::HttpRequest;
use crate::{blob, limits};

const FIRST_PROBE_WAIT: Millis = SECOND / 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Authority {
    pub revocation_endpoint: String,
    pub second_credential: bool,
    pub expires_at: Option<Millis>,
    pub probe_every: Millis,
    pub surfaces: Vec<Surface>,
    pub revocation: Retry,
    pub revocation_had_outcome: bool,
    /// The endpoint has said all that it will.
    pub revocation_answered: bool,
    pub denial_recorded: bool,
}

blob::record!(Authority {
    2: revocation_endpoint,
    4: second_credential,
    6: expires_at,
    8: probe_every,
    10: surfaces,
    12: revocation,
    14: revocation_had_outcome,
    16: revocation_answered,
    18: denial_recorded
});

/// One place that takes the token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Surface {
    pub name: String,
    pub url: String,
    pub by_introspection: bool,
    /// How long it may go on trusting an earlier answer about the token.
    pub cache_window: Millis,
    pub probe: Retry,
    pub refused_at: Option<Millis>,
    /// The token has expired, and this surface answers without saying what it makes of it.
    pub unobservable: bool,
    /// Probe calls that were answered, and those of them that were let in.
    pub calls: u32,
    pub calls_let_in: u32,
}

blob::record!(Surface {
    2: name,
    4: url,
    6: by_introspection,
    8: cache_window,
    10: probe,
    12: refused_at,
    14: unobservable,
    16: calls,
    18: calls_let_in
});

/// The `authority` of the terms, as `wit/gate.wit` describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuthorityTerms {
    pub revocation_endpoint: String,
    pub second_credential: Option<bool>,
    pub expires_at: Option<Millis>,
    pub probe_every: Option<Millis>,
    pub surfaces: Vec<SurfaceTerms>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SurfaceTerms {
    pub name: String,
    pub introspection_endpoint: Option<String>,
    pub probe_url: Option<String>,
    pub cache_window: Option<Millis>,
}

impl Authority {
    pub(super) fn read(terms: AuthorityTerms, now: Millis) -> Result<Self> {
        http::check_url("revocation_endpoint", &terms.revocation_endpoint)?;
        limits::count(
            "the authority",
            terms.surfaces.len(),
            limits::SURFACES,
            "surfaces",
        )?;
        let mut surfaces: Vec<Surface> = Vec::new();
        for surface in terms.surfaces {
            if surfaces.iter().any(|earlier| earlier.name == surface.name) {
                return Err(Error::invalid(format!(
                    "two surfaces are named {:?}",
                    surface.name
                )));
            }
            surfaces.push(Surface::read(surface)?);
        }
        if surfaces.is_empty() {
            return Err(Error::invalid(
                "the authority needs a surface: a revocation endpoint's own answer proves nothing",
            ));
        }
        Ok(Self {
            revocation_endpoint: terms.revocation_endpoint,
            second_credential: terms.second_credential == Some(true),
            expires_at: terms
                .expires_at
                .map(|at| clock::checked_beside(now, "expires_at", at))
                .transpose()?,
            probe_every: terms
                .probe_every
                .unwrap_or(LONGEST_WAIT)
                .clamp(1, LONGEST_WAIT),
            surfaces,
            revocation: Retry::default(),
            revocation_had_outcome: false,
            revocation_answered: false,
            denial_recorded: false,
        })
    }

    pub(super) fn request(&self, ticket: &Ticket) -> Option<HttpRequest> {
        match ticket {
            Ticket::RevokeToken => Some(oauth::token_request(&self.revocation_endpoint)),
            Ticket::Probe(name) => {
                let surface = self.surfaces.iter().find(|it| it.name == *name)?;
                Some(match surface.by_introspection {
                    true => oauth::token_request(&surface.url),
                    false => oauth::probe_request(&surface.url),
                })
            }
            _ => None,
        }
    }

    pub(super) fn surface(&mut self, name: &str) -> Option<&mut Surface> {
        self.surfaces.iter_mut().find(|it| it.name == name)
    }

    pub fn was_revoked(&self) -> bool {
        self.revocation.attempts > 0
    }

    /// When the last surface's denial takes effect, once each has been seen to refuse.
    pub fn denied_from(&self) -> Option<Millis> {
        self.surfaces.iter().try_fold(0, |latest, surface| {
            Some(surface.denied_from()?.max(latest))
        })
    }

    /// By when a surface should refuse the token even if it was never revoked.
    pub fn bound(&self, surface: &Surface) -> Option<Millis> {
        Some(self.expires_at?.saturating_add(surface.cache_window))
    }

    fn revoke_due_at(&self) -> Option<Millis> {
        (!self.revocation_answered && self.surfaces.iter().any(Surface::is_watched))
            .then_some(self.revocation.due_at())
    }

    fn probe_due_at(&self, surface: &Surface) -> Option<Millis> {
        (self.revocation_had_outcome && surface.is_watched()).then_some(surface.probe.due_at())
    }
}

impl Surface {
    fn read(terms: SurfaceTerms) -> Result<Self> {
        limits::label("a surface's name", &terms.name, limits::NAME)?;
        let (url, by_introspection) = match (terms.introspection_endpoint, terms.probe_url) {
            (Some(url), None) => (url, true),
            (None, Some(url)) => (url, false),
            _ => {
                return Err(Error::invalid(
                    "a surface has either introspection_endpoint or probe_url",
                ));
            }
        };
        http::check_url("a surface's URL", &url)?;
        Ok(Self {
            name: terms.name,
            url,
            by_introspection,
            cache_window: clock::checked("cache_window", terms.cache_window.unwrap_or(0))?,
            probe: Retry::default(),
            refused_at: None,
            unobservable: false,
            calls: 0,
            calls_let_in: 0,
        })
    }

    pub fn denied_from(&self) -> Option<Millis> {
        Some(self.refused_at?.saturating_add(self.cache_window))
    }

    fn is_watched(&self) -> bool {
        self.refused_at.is_none() && !self.unobservable
    }
}

impl Gate {
    /// The authority, from the moment that it is to be taken away.
    fn revoked_authority(&self) -> Option<&Authority> {
        let may_go =
            |authority: &&Authority| authority.second_credential || self.closing().is_some();
        self.authority
            .as_ref()
            .filter(|_| self.undo.is_some())
            .filter(may_go)
    }

    fn authority_being_revoked(&mut self) -> Result<&mut Authority> {
        let is_time = self.revoked_authority().is_some();
        let authority = self.authority.as_mut().filter(|_| is_time);
        authority.ok_or_else(|| Error::not_allowed("no token is being revoked"))
    }

    /// Whether the work's token is to be revoked once an undo is owed.
    pub fn tracks_authority(&self) -> bool {
        self.authority.is_some()
    }

    pub(super) fn authority_standing(&self) -> Standing {
        match self.revoked_authority() {
            Some(authority) if authority.denied_from().is_some_and(|at| at <= self.now) => {
                Standing::Denied
            }
            Some(_) => Standing::Revoking,
            None if self.authority.is_some() => Standing::Granted,
            None => Standing::Untracked,
        }
    }

    pub(super) fn authority_wake_at(&self) -> Option<Millis> {
        let authority = self.revoked_authority()?;
        let probes = authority
            .surfaces
            .iter()
            .filter_map(|surface| authority.probe_due_at(surface));
        let window = authority.denied_from().filter(|at| *at > self.now);
        Some(
            probes
                .chain(authority.revoke_due_at())
                .chain(window)
                .min()?
                .max(self.now),
        )
    }
}

impl Transition {
    pub(super) fn hand_out_authority(&mut self) {
        let Some(mut authority) = self.gate.revoked_authority().cloned() else {
            return;
        };
        let (id, now) = (self.gate.terms.id.clone(), self.gate.now);

        if authority.revoke_due_at().is_some_and(|at| at <= now) {
            authority
                .revocation
                .hand_out(&id, now, SECOND, LONGEST_WAIT);
            self.tickets.push(Ticket::RevokeToken);
            let attempt = authority.revocation.attempts;
            self.record_folded("", Event::RevocationRequested { attempt });
        }

        let before = authority.clone();
        for surface in &mut authority.surfaces {
            if before.probe_due_at(surface).is_none_or(|at| at > now) {
                continue;
            }
            surface
                .probe
                .hand_out(&id, now, FIRST_PROBE_WAIT, before.probe_every);
            if let Some(bound) = before.bound(surface).filter(|at| *at > now) {
                surface.probe.hasten(bound);
            }
            self.tickets.push(Ticket::Probe(surface.name.clone()));
        }
        self.gate.authority = Some(authority);
    }

    pub(super) fn take_revocation(&mut self, outcome: &Outcome) -> Result<()> {
        let authority = self.gate.authority_being_revoked()?;
        let said = outcome
            .status()
            .and_then(|status| oauth::read_revocation(status, json_in(outcome)));
        authority.revocation_had_outcome = true;
        authority.revocation_answered |= said.is_some();
        match said {
            Some(oauth::Revocation::Taken) => self.clear_error(&Source::RevokeToken),
            _ => self.note_failure(&Source::RevokeToken, outcome.describe()),
        }
        Ok(())
    }

    pub(super) fn take_probe(&mut self, name: &str, outcome: &Outcome) -> Result<()> {
        let now = self.gate.now;
        let authority = self.gate.authority_being_revoked()?;
        let has_expired = authority.expires_at.is_some_and(|at| at <= now);
        let surface = authority
            .surface(name)
            .ok_or_else(|| Error::invalid("the ticket names none of this delegation's surfaces"))?;
        let source = Source::Probe(name.to_owned());
        let access = outcome
            .status()
            .and_then(|status| match surface.by_introspection {
                true => oauth::read_introspection(status, json_in(outcome)),
                false => oauth::read_probe(status),
            });
        let Some(access) = access else {
            surface.unobservable |= has_expired && outcome.status() == Some(400);
            self.note_failure(&source, outcome.describe());
            return Ok(());
        };
        if !surface.by_introspection {
            surface.calls = surface.calls.saturating_add(1);
            surface.calls_let_in = surface
                .calls_let_in
                .saturating_add((access == Access::Granted).into());
        }
        if access == Access::Refused && surface.refused_at.is_none() {
            surface.refused_at = Some(now);
            self.record(Event::SurfaceRefused { surface: name });
        }
        self.clear_error(&source);
        Ok(())
    }

    pub(super) fn announce_denial(&mut self) {
        if self.gate.authority_standing() == Standing::Denied
            && let Some(authority) = self
                .gate
                .authority
                .as_mut()
                .filter(|it| !it.denial_recorded)
            && let Some(from) = authority.denied_from()
        {
            authority.denial_recorded = true;
            self.record(Event::AuthorityDenied { from });
        }
    }
}

fn json_in<'a>(outcome: &Outcome<'a>) -> Option<Json<'a>> {
    Json::parse("the reply", outcome.body(), limits::TOKEN).ok()
}
