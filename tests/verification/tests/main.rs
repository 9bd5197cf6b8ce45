//! One program for all of these tests, so that it is linked once and they share the cores.

mod finance;
mod growth;
mod recipes;
mod verification;
