//! What a buyer says to its suppliers, and what it makes of their answers.

mod a2a;
mod cards;
mod credentials;
mod mcp;
mod streams;
mod workflows;
