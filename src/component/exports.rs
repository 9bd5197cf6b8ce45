//! Every WIT function, once. The table makes both the typed export and its JSON mirror.

use std::borrow::Cow;

use super::{Component, mirror};
use crate::error::{Error, Result};
use crate::wit::admission::{Agent, Decision, Grant};
use crate::wit::bindings::exports::holdback::core as exported;
use crate::wit::gate::{Ruling, Terms};
use crate::wit::ledger::{Address, Effect, Home, Intent, Message};
use crate::wit::money::Amount;
use crate::wit::types::Failure;
use crate::{admission, evidence, gate, ledger, limits, money, timeline, wit};

macro_rules! export_table {
    ($($interface:ident {
        $($function:ident($($name:ident: $type:ty),*) -> $output:ty = $body:expr;)*
    })*) => {
        $(impl exported::$interface::Guest for Component {
            $(fn $function($($name: $type),*) -> Result<$output, Failure> {
                $body.map_err(Failure::from)
            })*
        })*

        pub(super) fn dispatch(request: Cow<str>) -> Result<String> {
            let (function, given) = mirror::split(&request)?;
            match function {
                $($(concat!(stringify!($interface), ".", stringify!($function)) => {
                    #[allow(unused, reason = "one function has no arguments")]
                    let mut arguments = mirror::Arguments::new(given, &[$(stringify!($name)),*])?;
                    $(let $name = arguments.take()?;)*
                    drop(arguments);
                    // The largest request and its response hardly fit in the memory together.
                    drop(request);
                    Ok(mirror::respond(<Component as exported::$interface::Guest>::$function($($name),*)))
                })*)*
                _ => Err(Error::invalid(format!("there is no function {:?}", limits::excerpt(function)))),
            }
        }
    };
}

export_table! {
    admission {
        prepare(card: String) -> Agent
            = admission::prepare(&card);
        check(prepared: String, grant: Grant, options: String, now: u64) -> Decision
            = admission::check(&prepared, &grant, &options, now);
        admit(prepared: String, grant: Grant, options: String, now: u64) -> Decision
            = admission::admit(&prepared, &grant, &options, now);
        attenuate(prepared: String, grant: Grant, options: String, now: u64) -> Vec<String>
            = admission::attenuate(&prepared, &grant, &options, now);
        may_interrupt(prepared: String, grant: Grant, options: String, now: u64) -> bool
            = admission::may_interrupt(&prepared, &grant, &options, now);
    }
    gate {
        open(terms: Terms, now: u64) -> wit::gate::Step
            = gate::open(&terms, now);
        claim(holder: Option<String>, terms: Terms) -> bool
            = gate::claim(holder.as_deref(), &terms);
        submit(state: String, now: u64) -> wit::gate::Step
            = gate::submit(&state, now);
        answer(state: String, now: u64) -> wit::gate::Step
            = gate::answer(&state, now);
        advance(state: String, now: u64) -> wit::gate::Step
            = gate::advance(&state, now);
        reply(state: String, outcome: wit::gate::Outcome, now: u64) -> wit::gate::Step
            = gate::reply(&state, &outcome, now);
        request(state: String, ticket: String, message: String) -> wit::types::Action
            = gate::request(&state, &ticket, &message);
        report(state: String, outcome: wit::gate::Outcome, options: String, now: u64) -> wit::gate::Step
            = gate::report(&state, &outcome, &options, now);
        observe(state: String, body: String, now: u64) -> wit::gate::Step
            = gate::observe(&state, &body, now);
        revoke(state: String, options: String, now: u64) -> wit::gate::Step
            = gate::revoke(&state, &options, now);
        accept(state: String, amount: Option<u64>, now: u64) -> wit::gate::Step
            = gate::accept(&state, amount, now);
        present(state: String, jws: String, now: u64) -> wit::gate::Step
            = gate::present(&state, &jws, now);
        revoke_identity(state: String, options: String, now: u64) -> wit::gate::Step
            = gate::revoke_identity(&state, &options, now);
        rekey(state: String, options: String, now: u64) -> wit::gate::Step
            = gate::rekey(&state, &options, now);
        retry(state: String, now: u64) -> wit::gate::Step
            = gate::retry(&state, now);
        inspect(state: String, now: u64) -> wit::gate::View
            = gate::inspect(&state, now);
        release(state: String, now: u64) -> wit::gate::View
            = gate::release(&state, now);
        explain(state: String, now: u64) -> Vec<String>
            = gate::explain(&state, now);
        draft_ruling(state: String, ruling: Ruling, key: String, now: u64) -> String
            = gate::draft_ruling(&state, &ruling, &key, now);
    }
    ledger {
        mint_id() -> String
            = ledger::mint_id();
        advertise(home: Home, issuer: String, keys: String, options: String) -> String
            = ledger::advertise(&home, &issuer, &keys, &options);
        locate(message: Message) -> Address
            = ledger::locate(&message);
        admit(state: Option<String>, home: Home, message: Message, now: u64) -> wit::ledger::Step
            = ledger::admit(state.as_deref(), &home, &message, now);
        begin(state: String, home: Home, intent: Intent, now: u64) -> wit::ledger::Step
            = ledger::begin(&state, &home, &intent, now);
        report(state: String, home: Home, ticket: String, committed: bool, now: u64) -> wit::ledger::Step
            = ledger::report(&state, &home, &ticket, committed, now);
        complete(state: String, home: Home, now: u64) -> wit::ledger::Step
            = ledger::complete(&state, &home, now);
        fence(state: Option<String>, home: Home, message: Message, now: u64) -> wit::ledger::Step
            = ledger::fence(state.as_deref(), &home, &message, now);
        advance(state: String, home: Home, issuer: String, key: String, now: u64) -> wit::ledger::Step
            = ledger::advance(&state, &home, &issuer, &key, now);
        reply(state: String, home: Home, outcome: wit::ledger::Outcome, now: u64) -> wit::ledger::Step
            = ledger::reply(&state, &home, &outcome, now);
        repair(state: String, home: Home, key: String, options: String, now: u64) -> wit::ledger::Step
            = ledger::repair(&state, &home, &key, &options, now);
        inspect(state: String, home: Home, now: u64) -> wit::ledger::View
            = ledger::inspect(&state, &home, now);
        effects(state: String, now: u64) -> Vec<Effect>
            = ledger::effects(&state, now);
    }
    evidence {
        public_keys(keys: String) -> String
            = evidence::public_keys(&keys);
        seal(input: String, signature: String, key: String) -> String
            = evidence::seal(&input, &signature, &key);
        verify(jws: String, keys: String) -> String
            = evidence::verify(&jws, &keys);
        verify_trail(state: String, lines: String) -> u32
            = crate::verify_trail(&state, &lines);
    }
    timeline {
        row(state: String) -> String
            = timeline::row(&state);
        metrics(rows: String, options: String) -> String
            = timeline::metrics(&rows, &options);
    }
    money {
        parse(text: String) -> Amount
            = money::parse(&text);
        format(amount: Amount) -> String
            = money::format(&amount);
    }
}
