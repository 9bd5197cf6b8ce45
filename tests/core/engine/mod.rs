mod budgets;
mod operator;
mod wire;
