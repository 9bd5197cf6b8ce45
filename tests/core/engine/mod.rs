mod budgets;
mod opening;
mod operator;
mod recipes;
mod shop;
mod supplier;
mod wire;
mod worker;
