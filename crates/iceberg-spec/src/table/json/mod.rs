//! Table metadata as a file.

mod read;
mod write;
