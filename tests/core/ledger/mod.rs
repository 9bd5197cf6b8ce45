mod format1;
mod message;
mod undo;
mod work;
