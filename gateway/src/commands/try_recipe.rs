//! Tries a recipe against a sandbox: places an order, drops the answer, and then finds, undoes and
//! reads back the order as the engine would. It leaves the store alone, and holds nothing.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use holdback::engine::buyer::Terms;
use holdback::engine::guard::{
    self, Command, Ending, Judged, Observed, Plane, Reply, Route, Would,
};

use super::check::in_scratch_store;
use super::report::printable;
use crate::client::{Failed, within};
use crate::config::{self, Config, Protocol, Recipe};
use crate::front::{Front, Fronts};
use crate::host::{self, Given, Host};
use crate::json::{Json, quote};
use crate::judge::{Call, Verdict};
use crate::steps::{ReadBack, Steps};
use crate::{a2a, budgets};

const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file. Its upstream must be a sandbox: this places a real order
    config: PathBuf,
    /// The recipe's name
    recipe: String,
    /// The call's arguments as JSON, or an A2A message's text or data
    #[arg(long, value_name = "JSON")]
    args: String,
    /// The path to call, if the recipe's `request` has holes in it
    #[arg(long)]
    path: Option<String>,
    /// How long the order, and then its undo, may take to show
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    wait: config::Duration,
}

pub async fn run(args: Args) -> Result<()> {
    let config = Config::load(&args.config)?;
    let fronts = Fronts::new(&config)?;
    let Some((front, recipe)) = fronts.recipe(&args.recipe) else {
        let recipes = config.upstreams.values().flat_map(|it| &it.recipes);
        let names: Vec<_> = recipes.map(|it| it.name.as_str()).collect();
        bail!("there is no recipe {:?}, only {names:?}", args.recipe);
    };
    let mut trial = Trial {
        config: &config,
        fronts: &fronts,
        front,
        recipe,
        call: call_for(front, recipe, &args)?,
        key: fresh_key()?,
        began: host::now() / 1000,
        wait: args.wait.to_std(),
        has_failed: false,
    };
    let outcome = trial.run().await;
    for front in fronts.iter() {
        front.stop().await;
    }
    outcome?;
    ensure!(!trial.has_failed, "The recipe does not work.");
    print("Each step that the recipe has works.");
    Ok(())
}

fn call_for(front: &Arc<dyn Front>, recipe: &Recipe, args: &Args) -> Result<Call> {
    let upstream = front.upstream();
    let mut call = match upstream.config.protocol() {
        Protocol::A2a => a2a::call_saying(Json::or_text(&args.args)),
        _ => Call {
            name: match (&recipe.request, &args.path) {
                (Some(route), Some(path)) => format!("{} {path}", route.method),
                (Some(route), None) if route.holes().next().is_some() => {
                    bail!("give --path: the recipe guards {}", route.source)
                }
                _ => recipe.target().to_owned(),
            },
            args: Json::strict(args.args.as_bytes()).map_err(|why| anyhow!("--args: {why}"))?,
        },
    };
    match upstream.judge(&call) {
        Verdict::Guard(chosen) if *chosen.name == *recipe.name => {}
        Verdict::Refuse(refusal) => bail!("{} Nothing was ordered.", refusal.what),
        _ => bail!("This recipe would not guard that call. Nothing was ordered."),
    }
    recipe.take_key(&mut call.args);
    Ok(call)
}

/// As long as a real one, so that a supplier whose field is too short for that fails the trial.
fn fresh_key() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("{error}"))?;
    Ok(format!("hb-{}", hex::encode(bytes)))
}

struct Trial<'a> {
    config: &'a Config,
    fronts: &'a Fronts,
    front: &'a Arc<dyn Front>,
    recipe: &'a Recipe,
    call: Call,
    key: String,
    /// In Unix seconds.
    began: u64,
    wait: Duration,
    has_failed: bool,
}

impl<'a> Trial<'a> {
    async fn run(&mut self) -> Result<()> {
        let steps = self.steps(&self.key);
        let read = self.limited(steps.read()).await;
        let hold = read.and_then(|read| {
            (self.recipe.hold.amount(&steps.scope().with("read", &read))).map_err(Failed::other)
        });
        let hold = match hold {
            Ok(hold) => self.admit(hold).await?,
            failed => failed,
        };
        self.say("hold", hold);
        ensure!(!self.has_failed, "Nothing was ordered.");

        let answer = self.limited(self.place(&steps)).await;
        let placed = match &answer {
            Ok(answer) if steps.refused(answer) => Err(Failed::other("the upstream refused it")),
            Ok(_) => Ok(format!(
                "made with the key {}. Its answer is dropped",
                self.key
            )),
            Err(failed) => Err(failed.clone()),
        };
        self.say("call", placed);

        let mut orders = self.find(&steps).await?;
        if let (true, Ok(answer)) = (orders.is_empty(), answer)
            && !steps.refused(&answer)
        {
            print("Going on with the call's own answer, so that the order is not left behind.");
            orders.push(answer);
        }
        for order in &orders {
            self.appraise(&steps, order);
            self.undo(&steps, order).await?;
        }
        if self.recipe.fence.is_some() {
            let fenced = self.until(async || steps.fence().await, |it| *it).await;
            let fenced =
                fenced.and_then(|it| expect(it, "the key is barred", "it is not confirmed"));
            self.say("fence", fenced);
        } else if self.recipe.lease.is_none() {
            lacks(
                "fence",
                "with no `lease` either, an order that is not found is escalated",
            );
        }
        Ok(())
    }

    /// Whether `run` would hold this amount, with nothing spent yet: it may have more decimals than
    /// its currency, or be in another one than its budget.
    async fn admit(&self, hold: String) -> Result<Result<String, Failed>> {
        // A recipe may leave the budget to its callers.
        let mut callers = self
            .config
            .callers
            .iter()
            .filter(|(_, it)| it.budget.is_some());
        let route = Route {
            caller: callers.next().map(|it| it.0.clone()).unwrap_or_default(),
            upstream: self.front.upstream().name.clone(),
        };
        let call = guard::Call {
            terms: Terms {
                hold: hold.clone(),
                budget: self.recipe.budget.as_ref().map(|it| it.value.clone()),
                budgets: budgets::of_route(self.config, &route),
                ..Terms::default()
            },
            route,
            // The protocol has no bearing on the amount.
            plane: Plane::Http { refusals: vec![] },
            recipe: self.recipe.name.value.clone(),
            request: "{}".to_owned(),
            key: None,
            again: None,
            is_round: false,
            request_state: None,
            unreadable: None,
            repeat_within: 0,
            undo_uncollected: false,
        };
        let observe = Command::Observe(Box::new(Observed {
            tool: self.recipe.target().to_owned(),
            judged: Judged::Guarded(Box::new(call)),
            ending: Ending::Failed,
        }));
        let ask = async |host: &Host| Ok(host.guard(observe, Given::default()).await?);
        let Reply::Observations { records, .. } = in_scratch_store(self.config, ask).await? else {
            bail!("the engine gave no verdict");
        };
        Ok(
            match records.into_iter().find(|it| it.would == Would::Refuse) {
                Some(refused) => Err(Failed::other(refused.why.unwrap_or_default())),
                None => Ok(spelled(hold)),
            },
        )
    }

    async fn place(&self, steps: &Steps<'_>) -> Result<Json, Failed> {
        if self.front.upstream().config.protocol() != Protocol::A2a {
            return steps.call().await;
        }
        let call = a2a::with_key(&self.call, self.recipe, &self.key);
        Ok(self.front.step(call).await?.result)
    }

    /// A search is believed only if it gives exactly the order, and nothing for an unused key.
    async fn find(&mut self, steps: &Steps<'_>) -> Result<Vec<Json>> {
        if self.recipe.find.is_none() {
            lacks("find", "a lost answer is escalated");
            return Ok(Vec::new());
        }
        let strays = self.limited(self.steps(&fresh_key()?).find()).await;
        let is_blind = strays.as_ref().is_ok_and(|it| !it.is_empty());
        let (good, bad) = (
            "an unused key has no order",
            "it lists orders for an unused key",
        );
        self.say(
            "find",
            strays.and_then(|it| expect(it.is_empty(), good, bad)),
        );
        if is_blind {
            // They are someone else's, and must not be undone.
            return Ok(Vec::new());
        }
        let found = self
            .until(async || steps.find().await, |it| !it.is_empty())
            .await;
        let verdict = found.as_ref().map_err(Clone::clone).and_then(|it| {
            let bad = format!("it lists {} orders for the call's key", it.len());
            let bad = match it.is_empty() {
                true => bad + ". Is `key` an argument that the supplier files orders under?",
                false => bad,
            };
            expect(it.len() == 1, "the call's key has one order", &bad)
        });
        self.say("find", verdict);
        Ok(found.unwrap_or_default())
    }

    fn appraise(&mut self, steps: &Steps<'_>, order: &Json) {
        let reference = match &self.recipe.reference {
            Some(_) => steps.of_order(&self.recipe.reference, order),
            None => Ok(order.get("id").unwrap_or(order).clone()),
        };
        let unnamed = || Failed::other("the order has no reference that is text or a number");
        let reference = reference.and_then(|it| it.as_text().map(quote).ok_or_else(unnamed));
        self.say("ref", reference);
        if self.recipe.done.is_some() {
            let done = steps.of_order(&self.recipe.done, order);
            let good = "the order has gone through";
            let bad = &format!("it is not true of the order {}", excerpt(order));
            self.say("done", done.and_then(|it| expect(it.is_true(), good, bad)));
        }
        if let Some(price) = &self.recipe.price {
            let price = price.amount(&steps.scope().with("order", order));
            self.say("price", price.map(spelled).map_err(Failed::other));
        }
    }

    async fn undo(&mut self, steps: &Steps<'_>, order: &Json) -> Result<()> {
        if self.recipe.undo.is_empty() {
            lacks("undo", "the order stands");
            return Ok(());
        }
        let before = self.limited(steps.verify(order)).await;
        let (good, bad) = ("the order stands", "it reads as undone before any undo");
        self.say(
            "verify",
            before.and_then(|it| expect(stands(&it), good, bad)),
        );

        let mut previous = Json::Null;
        for index in 0..self.recipe.undo.len() {
            let own = self.steps(&fresh_key()?);
            let made = self.limited(own.undo(index, order, &previous)).await;
            let how = |it: &Option<_>| if it.is_some() { "made" } else { "not needed" };
            let verdict = made
                .as_ref()
                .map(|it| format!("step {} was {}", index + 1, how(it)));
            self.say("undo", verdict.map_err(Clone::clone));
            let Ok(answer) = made else { break };
            previous = answer.unwrap_or(previous);
        }

        let after = self.until(async || steps.verify(order).await, |it| !stands(it));
        let verdict = after.await.and_then(|it| match it {
            ReadBack::Stands(answer) => Err(Failed::other(format!(
                "the order still stands: undo it by hand, unless `undone` misreads {}",
                excerpt(&answer)
            ))),
            ReadBack::Undone { fee: None } => Ok("the order is undone".to_owned()),
            ReadBack::Undone { fee: Some(fee) } => {
                let good = format!("the order is undone, for a fee of {}", spelled(fee.clone()));
                let is_amount = fee.starts_with(|c: char| c.is_ascii_digit());
                expect(
                    is_amount,
                    &good,
                    "the order is undone, and its fee is no amount",
                )
            }
        });
        self.say("verify", verdict);
        Ok(())
    }

    fn steps(&self, key: &str) -> Steps<'a> {
        let mut steps = Steps::new(self.fronts, self.front, self.recipe, self.call.clone(), key);
        steps.sent_at = Json::Number(self.began.to_string());
        steps
    }

    async fn limited<T>(&self, step: impl Future<Output = Result<T, Failed>>) -> Result<T, Failed> {
        within(self.recipe.timeout.to_std(), step).await
    }

    /// Reads again until what is wanted shows, or the wait is over. A failure ends it at once.
    async fn until<T>(
        &self,
        read: impl AsyncFn() -> Result<T, Failed>,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<T, Failed> {
        let began = Instant::now();
        loop {
            let value = self.limited(read()).await?;
            if is_wanted(&value) || began.elapsed() >= self.wait {
                return Ok(value);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn say(&mut self, step: &str, verdict: Result<String, Failed>) {
        self.has_failed |= verdict.is_err();
        match verdict {
            Ok(words) => print(&format!("ok      {step:8}{}", printable(&words))),
            Err(failed) => print(&format!("FAILED  {step:8}{}", printable(&failed.why))),
        }
    }
}

/// With its currency's decimal places. Only a store knows those of its own units.
fn spelled(amount: String) -> String {
    let read = holdback::money::parse(&amount);
    (read.and_then(|it| holdback::money::format(&it))).unwrap_or(amount)
}

/// A reader that has gone, as `head` does, must not stop the trial with its order standing.
fn print(line: &str) {
    drop(writeln!(std::io::stdout(), "{line}"));
}

/// The beginning of what an expression was false of.
fn excerpt(answer: &Json) -> String {
    answer.to_string().chars().take(300).collect()
}

fn lacks(step: &str, consequence: &str) {
    print(&format!("absent  {step:8}{consequence}"));
}

fn expect(holds: bool, good: &str, bad: &str) -> Result<String, Failed> {
    match holds {
        true => Ok(good.to_owned()),
        false => Err(Failed::other(bad)),
    }
}

fn stands(read: &ReadBack) -> bool {
    matches!(read, ReadBack::Stands(_))
}
