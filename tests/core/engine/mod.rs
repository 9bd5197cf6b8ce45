mod budgets;
mod operator;
mod supplier;
mod wire;
