pub mod authority;
mod claims;
mod evidence;
mod replies;
mod schedule;
mod settlement;
mod terms;
