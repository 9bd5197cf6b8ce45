//! Taking the work's token away, and seeing that it is gone. This moves no money.
//!
//! The token is revoked once an undo is owed. If it is also the only credential that can cancel
//! and compensate, that waits until the gate has closed. Then each surface is asked until it has
//! been seen to refuse the token, and its cache window is waited out.

use serde::{Deserialize, Serialize};

use super::replies::no_answer;
use super::state::Gate;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::clock::{self, Millis, SECOND};
use crate::error::{Error, Result};
use crate::json::{Json, Object};
use crate::limits;
use crate::protocol::http;
use crate::protocol::oauth::{self, Access};
use crate::retry::{LONGEST_WAIT, Retry};
use crate::wit::gate::{Authority as Standing, Outcome};
use crate::wit::types::HttpRequest;

const REVOKE: &str = "revoke_token";
const PROBE: &str = "probe";
const FIRST_PROBE_WAIT: Millis = SECOND / 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Authority {
    revocation_endpoint: String,
    second_credential: bool,
    expires_at: Option<Millis>,
    probe_every: Millis,
    pub surfaces: Vec<Surface>,
    revocation: Retry,
    revocation_had_outcome: bool,
    /// The endpoint has said all that it will.
    revocation_answered: bool,
    denial_recorded: bool,
}

/// One place that takes the token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Surface {
    pub name: String,
    url: String,
    by_introspection: bool,
    /// How long it may go on trusting an earlier answer about the token.
    cache_window: Millis,
    probe: Retry,
    refused_at: Option<Millis>,
    /// The token has expired, and this surface answers without saying what it makes of it.
    unobservable: bool,
    /// Probe calls that were answered, and those of them that were let in.
    pub calls: u32,
    pub calls_let_in: u32,
}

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
    pub(super) fn read(terms: AuthorityTerms) -> Result<Self> {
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
                .map(|at| clock::checked("expires_at", at))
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
            .then_some(self.revocation.next_at)
    }

    fn probe_due_at(&self, surface: &Surface) -> Option<Millis> {
        (self.revocation_had_outcome && surface.is_watched()).then_some(surface.probe.next_at)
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

    fn ticket(&self) -> String {
        format!("{PROBE}:{}", self.name)
    }
}

impl Gate {
    /// The authority, from the moment that it is to be taken away.
    fn revoked_authority(&self) -> Option<&Authority> {
        let may_go =
            |authority: &&Authority| authority.second_credential || self.settlement.is_some();
        self.authority
            .as_ref()
            .filter(|_| self.undo.is_some())
            .filter(may_go)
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
            self.record(
                "revocation_requested",
                Object::new().with("attempt", authority.revocation.attempts),
            );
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

    pub(super) fn forget_authority_backoff(&mut self) {
        if let Some(authority) = &mut self.gate.authority {
            authority.revocation.restart(self.gate.now);
            for surface in &mut authority.surfaces {
                surface.probe.restart(self.gate.now);
            }
        }
    }

    pub(super) fn take_authority_reply(&mut self, outcome: &Outcome) -> Result<()> {
        let mut authority = self
            .gate
            .revoked_authority()
            .cloned()
            .ok_or_else(|| Error::not_allowed("no token is being revoked"))?;
        let body = Json::parse("the reply", &outcome.body, limits::TOKEN).ok();

        let is_understood = if outcome.ticket == REVOKE {
            let said = outcome
                .status
                .and_then(|status| oauth::read_revocation(status, body));
            authority.revocation_had_outcome = true;
            authority.revocation_answered |= said.is_some();
            said == Some(oauth::Revocation::Taken)
        } else {
            self.take_probe(&mut authority, outcome, body)?
        };
        match outcome.status {
            _ if is_understood => self.clear_error(&outcome.ticket),
            Some(status) => {
                self.note_error("action_failed", &outcome.ticket, format!("HTTP {status}"))
            }
            None => self.note_error("action_failed", &outcome.ticket, no_answer(outcome)),
        }
        self.gate.authority = Some(authority);
        Ok(())
    }

    fn take_probe(
        &mut self,
        authority: &mut Authority,
        outcome: &Outcome,
        body: Option<Json>,
    ) -> Result<bool> {
        let now = self.gate.now;
        let has_expired = authority.expires_at.is_some_and(|at| at <= now);
        let surface = authority
            .surfaces
            .iter_mut()
            .find(|surface| surface.ticket() == outcome.ticket)
            .ok_or_else(|| Error::invalid("the ticket names none of this delegation's surfaces"))?;
        let access = outcome
            .status
            .and_then(|status| match surface.by_introspection {
                true => oauth::read_introspection(status, body),
                false => oauth::read_probe(status),
            });
        let Some(access) = access else {
            surface.unobservable |= has_expired && outcome.status == Some(400);
            return Ok(false);
        };
        if !surface.by_introspection {
            surface.calls = surface.calls.saturating_add(1);
            surface.calls_let_in = surface
                .calls_let_in
                .saturating_add((access == Access::Granted).into());
        }
        if access == Access::Refused && surface.refused_at.is_none() {
            surface.refused_at = Some(now);
            self.record(
                "surface_refused",
                Object::new().with("surface", &surface.name),
            );
        }
        Ok(true)
    }

    pub(super) fn announce_denial(&mut self) {
        let is_denied = self.gate.authority_standing() == Standing::Denied;
        if let Some(authority) = self
            .gate
            .authority
            .as_mut()
            .filter(|it| is_denied && !it.denial_recorded)
        {
            authority.denial_recorded = true;
            let detail = Object::new().with("from", authority.denied_from());
            self.record("authority_denied", detail);
        }
    }
}

pub(super) fn is_ticket(ticket: &str) -> bool {
    ticket == REVOKE
        || ticket
            .split_once(':')
            .is_some_and(|(kind, _)| kind == PROBE)
}
