//! Calling a function that a recipe guards: the hold is saved first, as for any delegation.

use super::{Job, Perform, RecipeStep, declared, for_new_work};
use crate::engine::Notice;
use crate::engine::buyer::open::{self, Opened};
use crate::engine::buyer::{Reply, queries};
use crate::engine::context::{Context, Flow, Then};
use crate::error::Error;
use crate::gate::NewTerms;
use crate::protocol::{Protocol, Purpose};

pub(in crate::engine::buyer) fn perform(cx: &mut Context, perform: Perform) -> Flow {
    let Perform {
        recipe: name,
        request,
        terms,
    } = perform;
    let recipe = for_new_work(cx, &name, true)?;
    let guarded = declared(cx, &name).filter(|it| it.has(RecipeStep::Call));
    let supplier = guarded.and_then(|it| it.supplier.clone()).ok_or_else(|| {
        Error::invalid(format!(
            "the recipe {name:?} guards no function, or names no supplier"
        ))
    })?;
    if terms.authority.is_some() {
        return Err(
            Error::invalid("a guarded function has no token for an authority to revoke").into(),
        );
    }
    let request = Protocol::Function.store(&request, Purpose::Work)?.text;
    let declared = NewTerms {
        protocol: Some(Protocol::Function),
        endpoint: supplier.clone(),
        supplier,
        delegator: queries::delegator(cx)?.to_owned(),
        oversight_keys: cx.config.gate.as_ref().and_then(|it| it.oversight.clone()),
        recipe: Some(recipe),
        ..NewTerms::default()
    };
    let terms = terms.over(cx, declared, false)?;
    let saved = match open::open(cx, terms, &request)? {
        Opened::New(saved) => saved,
        Opened::Repeated(holder) => return Ok(Then::reply(Reply::from(&holder))),
    };
    let id = saved.gate.terms.id.clone();
    cx.notify(Notice::Sent {
        id,
        sent_token: None,
    });
    match saved.own {
        Some(ticket) => Job::new(&saved.gate, ticket).first_call(cx, &saved.gate, request),
        None => Ok(Then::reply(Reply::from(&saved.gate))),
    }
}
