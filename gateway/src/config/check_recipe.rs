//! Checks recipes and `pass`: that each fits its upstream, and that each expression has the
//! variables that it uses.

use std::collections::{BTreeMap, BTreeSet};

use super::check::{is_name, known};
use super::load::File;
use super::{
    Budget, Cel, Config, Located, Pass, Protocol, Recipe, Route, Step, TextOr, Uncollected,
    Upstream,
};
use crate::expr::{Expr, Scope};

/// What a recipe may refer to, outside its upstream.
pub(super) struct Surroundings {
    protocols: BTreeMap<String, Protocol>,
    budgets: BTreeMap<String, ()>,
    names: BTreeSet<String>,
    /// The upstreams on which a recipe that names no budget would count against none.
    unbudgeted: BTreeSet<String>,
}

impl Surroundings {
    pub fn of(config: &Config) -> Self {
        let upstreams = config.upstreams.iter();
        Self {
            protocols: (upstreams.map(|(name, it)| (name.clone(), it.protocol()))).collect(),
            budgets: config.budgets.keys().map(|it| (it.clone(), ())).collect(),
            names: BTreeSet::new(),
            unbudgeted: (config
                .upstreams
                .keys()
                .filter(|it| lacks_budget(config, it))
                .cloned())
            .collect(),
        }
    }
}

/// A file with budgets means to limit spending, so a recipe that none of them covers is a slip,
/// unless `require_budget` is given.
fn lacks_budget(config: &Config, upstream: &str) -> bool {
    let covers = |it: &Located<Budget>| {
        it.supplier.is_some() || it.upstream.as_ref().is_some_and(|it| it.value == upstream)
    };
    let is_covered = config
        .upstreams
        .get(upstream)
        .is_some_and(|it| it.budget.is_some())
        || config.budgets.values().any(covers)
        || config.callers.values().any(|it| it.budget.is_some());
    config.require_budget.is_none() && !config.budgets.is_empty() && !is_covered
}

/// Gives `pass` with each string spelled out as a table.
pub(super) fn check_calls(
    (name, upstream): (&str, &Upstream),
    pass: Vec<Located<TextOr<Pass>>>,
    recipes: &[Recipe],
    around: &mut Surroundings,
    file: &mut File,
) -> Vec<Pass> {
    let mut checker = Checker {
        protocol: upstream.protocol(),
        needs_budget: around.unbudgeted.contains(name),
        around,
        file,
    };
    for recipe in recipes {
        checker.recipe(recipe);
    }
    (pass.into_iter().filter_map(|it| checker.pass(it))).collect()
}

struct Checker<'a> {
    protocol: Protocol,
    needs_budget: bool,
    around: &'a mut Surroundings,
    file: &'a mut File,
}

impl Checker<'_> {
    fn pass(&mut self, Located { value, at }: Located<TextOr<Pass>>) -> Option<Pass> {
        let mut pass = Pass::default();
        let read = match (value, self.protocol) {
            (TextOr::Table(table), _) => {
                pass = table;
                Ok(())
            }
            (TextOr::Text(tool), Protocol::Mcp) => {
                pass.tool = Some(tool);
                Ok(())
            }
            (TextOr::Text(text), Protocol::Http) => {
                Route::try_from(text).map(|value| pass.request = Some(Located { value, at }))
            }
            (TextOr::Text(text), Protocol::A2a) => {
                Expr::compile(&text).map(|value| pass.when = Some(Located { value, at }))
            }
        };
        read.map_err(|why| self.file.fault(at, why)).ok()?;
        self.target(at, &pass.tool, &pass.request);
        self.expression(&pass.when, &[]);
        Some(pass)
    }

    fn recipe(&mut self, it: &Recipe) {
        let (name, at) = (&it.name.value, it.name.at);
        let is_new = self.around.names.insert(name.clone());
        let is_http = self.protocol == Protocol::Http;
        let has_undo = !it.undo.is_empty();
        let has_key = it.key.is_some() || it.key_header.is_some() || self.protocol == Protocol::A2a;
        let rules = [
            (
                is_name(name),
                "its name may have only letters, digits, - and _",
            ),
            (
                it.budget.is_some() || !self.needs_budget,
                "it counts against no budget: give it a `budget`, or set `require_budget = false`",
            ),
            (
                has_key || !it.find.as_ref().is_some_and(|it| it.uses("key")),
                "its `find` looks for the key, which is not sent without a `key` or a `key_header`",
            ),
            (is_new, "another recipe has the same name"),
            (
                !has_undo || it.verify.is_some(),
                "an undo proves nothing, so it needs a `verify`",
            ),
            (
                has_undo || it.uncollected == Uncollected::Keep,
                "`uncollected = \"undo\"` needs an `undo`",
            ),
            (
                it.find.is_some() || (it.lease.is_none() && it.fence.is_none()),
                "a `lease` or a `fence` needs a `find`",
            ),
            (
                has_key || it.key_lasts.is_none(),
                "`key_lasts` needs a `key` or a `key_header`",
            ),
            (
                is_http
                    || (it.key_header.is_none()
                        && it.allowed_query.is_empty()
                        && it.forbidden_headers.is_empty()
                        && it.refused_statuses.is_empty()),
                "`key_header`, `allowed_query`, `forbidden_headers` and `refused_statuses` are for \
                 an `http` upstream",
            ),
            (
                it.refused_statuses
                    .iter()
                    .all(|it| (400..500).contains(it) && *it != 408),
                "only a 4xx other than 408 can be one of the `refused_statuses`",
            ),
            (
                self.protocol == Protocol::A2a || it.skill.is_none(),
                "`skill` is for an `a2a` upstream",
            ),
            (it.undo.len() <= 16, "an undo may have at most 16 steps"),
            (it.timeout.millis > 0, "its `timeout` is zero"),
        ];
        for (_, message) in rules.iter().filter(|(holds, _)| !holds) {
            (self.file).fault(at, format!("the recipe {name:?}: {message}"));
        }
        if let Some(key) = it
            .key
            .as_ref()
            .filter(|it| it.split('.').any(str::is_empty))
        {
            let message = "`key` is an argument's name, or a dotted path to one";
            self.file.fault(key.at, message);
        }
        if let Some(header) = &it.key_header
            && http::HeaderName::try_from(&header.value).is_err()
        {
            self.file.fault(header.at, "this is not a header's name");
        }
        known("budget", &it.budget, &self.around.budgets, self.file);
        self.target(at, &it.tool, &it.request);
        self.expressions(it);
        self.steps(it);
    }

    fn expressions(&mut self, it: &Recipe) {
        let read: &[&str] = if it.read.is_some() { &["read"] } else { &[] };
        self.expression(&it.when, &[]);
        for amount in [&Some(it.hold.clone()), &it.fee_cap] {
            self.expression(amount, read);
            let constant = amount.as_ref().filter(|it| it.variables().is_empty());
            if let Some(Located { value, at }) = constant
                && let Err(why) = value.amount(&Scope::default())
            {
                self.file.fault(*at, why);
            }
        }
        self.expression(&it.labels, read);
        self.expression(&it.resend_headers, &["key"]);
        for of_order in [&it.done, &it.price, &it.reference] {
            self.expression(of_order, &["key", "order"]);
        }
        self.expression(&it.refused, &["key", "result"]);
    }

    fn steps(&mut self, it: &Recipe) {
        if let Some(read) = &it.read {
            self.step("read", read, &[], &[], &[]);
        }
        let of_call = ["key", "task", "sent_at"];
        if let Some(find) = &it.find {
            self.step("find", find, &of_call, &["orders"], &["next"]);
        }
        if let Some(fence) = &it.fence {
            self.step("fence", fence, &of_call, &["fenced"], &[]);
        }
        for undo in &it.undo {
            let variables = ["key", "task", "order", "current", "previous"];
            self.step(
                "undo",
                undo,
                &variables,
                &[],
                &["when", "repeatable", "ref"],
            );
        }
        if let Some(verify) = &it.verify {
            self.step(
                "verify",
                verify,
                &["key", "task", "order"],
                &["undone"],
                &["fee"],
            );
        }
    }

    /// Of the keys that belong to one kind of step, this kind has the `required` and the `optional`.
    fn step(
        &mut self,
        kind: &str,
        step: &Located<Step>,
        variables: &[&str],
        required: &[&str],
        optional: &[&str],
    ) {
        let given = [
            ("orders", step.orders.is_some()),
            ("next", step.next.is_some()),
            ("fenced", step.fenced.is_some()),
            ("when", step.when.is_some()),
            ("repeatable", step.repeatable),
            ("ref", step.reference.is_some()),
            ("undone", step.undone.is_some()),
            ("fee", step.fee.is_some()),
        ];
        for (key, is_given) in given {
            if is_given && !required.contains(&key) && !optional.contains(&key) {
                self.file.fault(step.at, format!("`{kind}` has no `{key}`"));
            } else if !is_given && required.contains(&key) {
                self.file.fault(step.at, format!("`{kind}` needs `{key}`"));
            }
        }

        let protocol = match &step.upstream {
            None => self.protocol,
            Some(name) => match self.around.protocols.get(name) {
                Some(protocol) => *protocol,
                None => {
                    return (self.file).fault(step.at, format!("there is no upstream {name:?}"));
                }
            },
        };
        let (tool, request) = (step.tool.is_some(), step.request.is_some());
        let is_for_http = step.headers.is_some() || !step.accept_statuses.is_empty();
        let (fits, needs) = match (protocol, step.message.is_some()) {
            (Protocol::Mcp, message) => (
                tool && !(request || message || is_for_http),
                "a step on an MCP upstream has `tool` and `args`",
            ),
            (Protocol::Http, message) => (
                request && !(tool || message),
                "a step on an HTTP upstream has `request`, `args`, `headers` and `accept_statuses`",
            ),
            (Protocol::A2a, message) => (
                message && !(tool || request || is_for_http || step.args.is_some()),
                "a step on an A2A upstream has `message`",
            ),
        };
        if !fits {
            self.file.fault(step.at, needs);
        }

        for input in [&step.message, &step.args, &step.headers, &step.when] {
            self.expression(input, variables);
        }
        if let Some(route) = &step.request {
            for hole in route.holes() {
                self.variables(hole, route.at, variables);
            }
        }
        let answered = [variables, &["result", "status"]].concat();
        for output in [
            &step.orders,
            &step.next,
            &step.fenced,
            &step.undone,
            &step.fee,
        ] {
            self.expression(output, &answered);
        }
        self.expression(&step.reference, &[]);
    }

    /// What a recipe or a `pass` matches.
    fn target(&mut self, at: usize, tool: &Option<String>, request: &Option<Located<Route>>) {
        let (wanted, message) = match self.protocol {
            Protocol::Mcp => ((true, false), "on an MCP upstream, match a `tool`"),
            Protocol::Http => ((false, true), "on an HTTP upstream, match a `request`"),
            Protocol::A2a => ((false, false), "on an A2A upstream, match by `when` alone"),
        };
        if (tool.is_some(), request.is_some()) != wanted {
            self.file.fault(at, message);
        }
        if let Some(route) = request
            && route
                .holes()
                .any(|hole| hole.variables() != [hole.source()])
        {
            (self.file).fault(route.at, "here a hole has a plain name, as in {id}");
        }
    }

    fn expression(&mut self, expression: &Option<Cel>, variables: &[&str]) {
        if let Some(Located { value, at }) = expression {
            self.variables(value, *at, variables);
        }
    }

    fn variables(&mut self, expression: &Expr, at: usize, own: &[&str]) {
        let of_call: &[&str] = match self.protocol {
            Protocol::Http => &["args", "params"],
            _ => &["args"],
        };
        let available = [of_call, own].concat();
        for name in expression.variables() {
            if !available.contains(&name.as_str()) {
                let available = available.join(", ");
                let message = format!("there is no `{name}` here: this expression has {available}");
                self.file.fault(at, message);
            }
        }
    }
}
