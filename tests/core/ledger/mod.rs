mod message;
mod undo;
mod work;
