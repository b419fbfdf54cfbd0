mod memory;
mod protocol;
