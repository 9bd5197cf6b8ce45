//! What the gate reads a supplier's card again for: a new signing key, or word that the supplier
//! speaks the extension again.

use serde::{Deserialize, Serialize};

use super::event::{Event, KeysFrom};
use super::state::Gate;
use super::ticket::{Outcome, Source};
use super::transition::Transition;
use crate::admission;
use crate::error::{Error, Result};
use crate::evidence::KeySet;

/// Whether a cooperative supplier still knows a request to compensate when it sees one. A build
/// without the extension runs each as a new order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Extension {
    #[default]
    Working,
    /// A request that is about to be repeated met silence, as it would if it were being run as slow
    /// work. The card is read meanwhile.
    Doubted,
    /// It ran one as work, or its card no longer declares the extension. Nothing is repeated until
    /// the card does.
    Lost,
    /// The card or an operator says that it is back, and no answer has shown that yet.
    Restored,
    /// It ran one as work again, so the card is stale or served from elsewhere. The card counts
    /// again only once it has been seen without the extension.
    LostDespiteCard,
}

impl Extension {
    pub fn is_relied_on(self) -> bool {
        !matches!(self, Self::Lost | Self::LostDespiteCard)
    }

    /// After a request to compensate was run as work.
    pub(super) fn lost(self) -> Self {
        match self {
            Self::Working | Self::Doubted | Self::Lost => Self::Lost,
            Self::Restored | Self::LostDespiteCard => Self::LostDespiteCard,
        }
    }

    /// After one was answered as the extension says. A late answer from before the loss mends
    /// nothing.
    pub(super) fn shown(self) -> Self {
        if self.is_relied_on() {
            Self::Working
        } else {
            self
        }
    }
}

impl Gate {
    pub(super) fn wants_card(&self) -> bool {
        let asks_of_extension = !matches!(self.extension, Extension::Working | Extension::Restored);
        self.trust.card_url.is_some()
            && !self.trust.identity_revoked
            && (self.trust.keys_are_stale || asks_of_extension)
    }

    pub(super) fn doubt_extension(&mut self) {
        let can_check = self.supplier_can_attest() && self.trust.card_url.is_some();
        if can_check && self.extension == Extension::Working {
            self.extension = Extension::Doubted;
        }
    }

    /// The keys with which a card declares the extension for this supplier, if it does.
    fn keys_on_card(&self, outcome: &Outcome) -> Result<Option<KeySet>> {
        let (Some(200), card) = (outcome.status(), outcome.body()) else {
            return Err(Error::invalid(outcome.describe()));
        };
        let keys = admission::declared_keys(card)?
            .filter(|(issuer, _)| *issuer == self.terms.supplier)
            .map(|(_, jwks)| KeySet::parse("the card's key set", &jwks))
            .transpose()?;
        Ok(keys.filter(|keys| !keys.is_empty()))
    }
}

impl Transition {
    /// Takes the card that `fetch_keys` asked for.
    pub(super) fn take_card(&mut self, outcome: &Outcome) {
        if !self.gate.wants_card() {
            return;
        }
        match self.gate.keys_on_card(outcome) {
            Ok(Some(keys)) => {
                self.gate.trust.keys_are_stale = false;
                if keys != self.gate.trust.supplier {
                    self.replace_supplier_keys(keys, KeysFrom::Card);
                }
                match self.gate.extension {
                    Extension::Doubted => self.gate.extension = Extension::Working,
                    Extension::Lost => self.restore_extension(),
                    _ => {}
                }
                self.clear_error(&Source::FetchKeys);
            }
            Ok(None) => {
                if matches!(
                    self.gate.extension,
                    Extension::Doubted | Extension::LostDespiteCard
                ) {
                    self.gate.extension = Extension::Lost;
                }
                let why = "the card has no keys for this supplier";
                self.note_failure(&Source::FetchKeys, why.to_owned());
            }
            Err(cause) => self.note_failure(&Source::FetchKeys, cause.to_string()),
        }
    }

    pub(super) fn restore_extension(&mut self) {
        self.gate.extension = Extension::Restored;
        self.gate.schedule.compensate.hasten(self.gate.now);
    }

    pub(super) fn replace_supplier_keys(&mut self, keys: KeySet, from: KeysFrom) {
        let supplier = keys.kids();
        let event = Event::SupplierRekeyed { supplier, from };
        match from {
            KeysFrom::Card => self.record_folded("", event),
            KeysFrom::Operator => self.record(event),
        }
        self.gate.trust.supplier = keys;
        self.gate.trust.keys_are_stale = false;
        // A receipt that was refused may now count.
        self.gate.schedule.compensate.hasten(self.gate.now);
    }
}
