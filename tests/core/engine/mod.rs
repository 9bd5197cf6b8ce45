mod budgets;
mod opening;
mod operator;
mod shop;
mod supplier;
mod wire;
mod worker;
