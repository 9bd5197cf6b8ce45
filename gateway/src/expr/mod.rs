//! CEL expressions, as a configuration writes them. They take JSON and give JSON.

mod money;
mod shape;
mod values;

use std::fmt;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program, RuntimeOptions};
use serde::Deserialize;

pub use money::Decimal;

use crate::json::{Json, quote};

/// The most bytes that an expression may have.
pub const LENGTH: usize = 4096;
/// How many items the loops of one evaluation may visit, together.
pub const ITERATIONS: u64 = 100_000;
const WRONG_TYPE: &str = "a value is of the wrong type";

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    (env.add_extension(cel::extensions::strings)).expect("the extension is added once");
    env.set_options(RuntimeOptions::default().with_max_iterations(ITERATIONS));
    Arc::new(env)
});

/// The variables of one evaluation. A later one hides an earlier one of the same name.
#[derive(Clone, Default)]
pub struct Scope<'a>(Vec<(&'static str, &'a Json)>);

impl<'a> Scope<'a> {
    pub fn with(&self, name: &'static str, value: &'a Json) -> Self {
        Self([self.0.as_slice(), &[(name, value)]].concat())
    }
}

/// A compiled expression. Its errors quote no value, so they may be logged and stored.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Expr {
    source: String,
    program: Arc<Program>,
    variables: Vec<String>,
}

impl Expr {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > LENGTH {
            return Err(format!("an expression may have at most {LENGTH} bytes"));
        }
        // `hold = "5.00 USD"` is allowed, although CEL would want `"'5.00 USD'"`.
        let constant = money::is_amount(source).then(|| format!("'{source}'"));
        let program = ENV
            .compile(constant.as_deref().unwrap_or(source))
            .map_err(|errors| match errors.errors.first() {
                Some(it) => format!("bad expression, at its column {}: {}", it.pos.1, it.msg),
                None => "bad expression".to_owned(),
            })?;
        let references = program.references();
        let is_named = |name: &&str| name.starts_with(|c: char| c.is_ascii_alphabetic());
        let is_known = |name: &&str| {
            ENV.function(name).is_some() || money::NAMES.contains(name) || *name == "uuid"
        };
        let mut functions = references.functions().into_iter().filter(is_named);
        if let Some(name) = functions.find(|name| !is_known(name)) {
            return Err(format!("there is no function {name}()"));
        }
        let mut variables: Vec<_> = (references.variables().into_iter())
            .filter(|name| ENV.types().find_type(name).is_none())
            .map(String::from)
            .collect();
        variables.sort();
        Ok(Self {
            source: source.to_owned(),
            program: Arc::new(program),
            variables,
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.variables.iter().any(|it| it == variable)
    }

    pub fn value(&self, scope: &Scope) -> Result<Json, String> {
        let mut context = Context::with_env(Arc::clone(&ENV));
        money::declare(&mut context);
        drop(context.add_function("uuid", uuid));
        for (name, value) in scope.0.iter().filter(|(name, _)| self.uses(name)) {
            context.add_variable_from_value(*name, values::to_cel(value));
        }
        let value = self.program.execute(&context).map_err(describe);
        (value.and_then(|it| values::to_json(&it))).map_err(|why| self.failure(&why))
    }

    /// A failure is neither true nor false.
    pub fn truth(&self, scope: &Scope) -> Result<bool, String> {
        match self.value(scope)? {
            Json::Bool(truth) => Ok(truth),
            _ => Err(self.failure("it is not true or false")),
        }
    }

    /// A string, or a number as it was written.
    pub fn text(&self, scope: &Scope) -> Result<String, String> {
        match self.value(scope)? {
            Json::String(text) | Json::Number(text) => Ok(text),
            _ => Err(self.failure("it is not text or a number")),
        }
    }

    /// A failure is not an empty list.
    pub fn list(&self, scope: &Scope) -> Result<Vec<Json>, String> {
        match self.value(scope)? {
            Json::Array(items) => Ok(items),
            _ => Err(self.failure("it is not a list")),
        }
    }

    /// An amount, as the engine reads them: "12.50 USD".
    pub fn amount(&self, scope: &Scope) -> Result<String, String> {
        let advise = |why: String| match why.starts_with(WRONG_TYPE) {
            true => why + ". An amount is made with money(), minor(), times() and sum()",
            false => why,
        };
        match self.value(scope).map_err(advise)? {
            Json::String(text) if money::is_amount(&text) => Ok(text),
            _ => Err(self.failure("it is not an amount, as money() and minor() give")),
        }
    }

    fn failure(&self, why: &str) -> String {
        format!("{why}, in {}", quote(&self.source))
    }
}

impl TryFrom<String> for Expr {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Self::compile(&source)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.source.fmt(f)
    }
}

/// A random one, for an API that wants an id with every request.
fn uuid() -> Result<Arc<String>, ExecutionError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| ExecutionError::function_error("uuid", error))?;
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex::encode(&bytes[range]));
    Ok(Arc::new(groups.join("-")))
}

/// Most of the library's messages quote their operands, which are an agent's arguments.
fn describe(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(name) => format!("{} is missing", quote(&name)),
        ExecutionError::UndeclaredReference(name) => format!("there is no {name} here"),
        ExecutionError::NoSuchOverload(types) => types.to_string(),
        ExecutionError::FunctionError { function, message } => {
            match money::NAMES.contains(&function.as_str()) {
                true => message,
                false => format!("{function}() failed"),
            }
        }
        ExecutionError::IterationBudgetExceeded { limit } => {
            format!("its loops visit more than {limit} items")
        }
        ExecutionError::IndexOutOfBounds(_) => "a list is too short".to_owned(),
        ExecutionError::Overflow(..) => "a number is too large".to_owned(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            "it divides by zero".to_owned()
        }
        _ => WRONG_TYPE.to_owned(),
    }
}
