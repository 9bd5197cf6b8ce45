//! A business key names one delegation, so that one requisition becomes one order.

use super::settlement::Undone;
use super::state::Gate;
use super::terms::{BusinessKey, Terms};
use crate::error::{Error, Result};

impl Gate {
    /// Whether the business key of `new` is free for it. `holder` is the gate that the key names
    /// now, and `same_request` says whether the two ask for the same thing. False means that this
    /// is the same call again.
    pub fn claim(holder: Option<&Self>, new: &Self, same_request: bool) -> Result<bool> {
        let Some(key) = &new.terms.business_key else {
            return Ok(true);
        };
        let Some(holder) = holder else {
            return match &key.supersedes {
                None => Ok(true),
                Some(old) => Err(Error::invalid(format!(
                    "the key {:?} names no delegation, so {old:?} cannot be superseded under it",
                    key.name
                ))),
            };
        };
        if key.supersedes.as_ref() == Some(&holder.terms.id) {
            return holder.check_may_be_superseded(key).map(|()| true);
        }
        if !same_request || !holder.is_same_call_as(&new.terms) {
            return Err(Error::invalid(format!(
                "the key {:?} already names the delegation {:?}, which asked for something else; \
                 to replace that one, name it in supersedes",
                key.name, holder.terms.id
            )));
        }
        Ok(false)
    }
}

impl Gate {
    fn is_same_call_as(&self, new: &Terms) -> bool {
        let old = &self.terms;
        let (Some(held), Some(key)) = (&old.business_key, &new.business_key) else {
            return false;
        };
        (&old.supplier, self.opening_amount(), &old.currency)
            == (&new.supplier, new.amount, &new.currency)
            && (key.supersedes.is_none() || key.supersedes == held.supersedes)
    }

    fn check_may_be_superseded(&self, key: &BusinessKey) -> Result<()> {
        let settlement = self.closing().ok_or_else(|| self.still_held())?;
        let id = &self.terms.id;
        if settlement.paid {
            return Err(Error::not_allowed(format!(
                "the work of {id:?} was done and paid for, so another attempt would duplicate it"
            )));
        }
        if self.undone() == Undone::Never && !key.accept_duplicate {
            return Err(Error::not_allowed(format!(
                "the effects of {id:?} may still stand; pass accept_duplicate to order again anyway"
            )));
        }
        Ok(())
    }
}
