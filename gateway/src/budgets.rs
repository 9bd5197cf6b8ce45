//! Makes the store's units and budgets what the configuration says. What they have used stays, and
//! so does a freeze.

use anyhow::{Context, Result, anyhow};
use holdback::engine::books::{SetBudget, Term};
use holdback::engine::guard::Route;
use holdback::engine::{buyer, operator};

use crate::config::{Budget, Config, Located, read_text};
use crate::host::{Given, Host};

pub async fn set(config: &Config, host: &Host) -> Result<()> {
    for (code, unit) in &config.units {
        let (code, decimals) = (code.clone(), unit.value);
        let failed = format!("{}: the unit {code:?}", config.place(unit.at));
        let command = operator::Command::DeclareUnit { code, decimals };
        (host.operate(command, Given::default()).await).context(failed)?;
    }
    let mut budgets: Vec<_> = config.budgets.iter().collect();
    budgets.sort_by_key(|(_, budget)| config.ancestors(budget).count());
    for (name, budget) in budgets {
        let command = buyer::Command::SetBudget(terms(name, budget)?.into());
        (host.buyer(command, Given::default()).await)
            .with_context(|| format!("{}: the budget {name:?}", config.place(budget.at)))?;
    }
    Ok(())
}

/// Those that a call counts against besides its recipe's: its caller's, and its upstream's.
pub fn of_route(config: &Config, route: &Route) -> Vec<String> {
    let callers = config
        .callers
        .get(&route.caller)
        .and_then(|it| it.budget.as_deref());
    let applies = |(name, it): &(&String, &Located<Budget>)| {
        callers == Some(name) || it.upstream.as_deref() == Some(&route.upstream)
    };
    let budgets = config.budgets.iter().filter(applies);
    budgets.map(|(name, _)| name.clone()).collect()
}

fn terms(name: &str, budget: &Budget) -> Result<SetBudget> {
    let text = |it: &Option<Located<String>>| it.as_ref().map(|it| it.value.clone());
    let keys = budget.approval_keys.as_ref().map(|path| read_text(path));
    let mut terms = SetBudget {
        name: name.to_owned(),
        limit: Some(budget.limit.to_string()),
        parent: text(&budget.parent),
        period: budget.period.clone(),
        per_call: text(&budget.per_call),
        supplier: text(&budget.supplier),
        approval_over: text(&budget.approval_over),
        approval_keys: keys.transpose().map_err(|why| anyhow!(why))?,
        clear: Vec::new(),
        force: budget.force,
        by: Some("holdback-gateway".to_owned()),
        reason: Some("its configuration says so".to_owned()),
    };
    let optional = [
        (Term::Parent, &terms.parent),
        (Term::Period, &terms.period),
        (Term::PerCall, &terms.per_call),
        (Term::Supplier, &terms.supplier),
        (Term::ApprovalOver, &terms.approval_over),
        (Term::ApprovalKeys, &terms.approval_keys),
    ];
    let unset = optional.into_iter().filter(|(_, it)| it.is_none());
    terms.clear = unset.map(|(term, _)| term).collect();
    Ok(terms)
}
