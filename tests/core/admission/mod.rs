mod card;
mod decision;
mod shared;
mod token;
