mod budgets;
mod operator;
