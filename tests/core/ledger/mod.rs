mod door;
mod undo;
mod work;
