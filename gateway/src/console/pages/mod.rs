//! One module for each page.

pub mod act;
pub mod budgets;
pub mod hold;
pub mod holds;
pub mod inbox;
pub mod journal;
pub mod observed;
pub mod plot;

const PAGE_SIZE: usize = 50;
const DOWNLOAD_PAGE_SIZE: usize = 500;
