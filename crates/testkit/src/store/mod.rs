//! Stores that stand between the code under test and its files.

mod counting;
mod faulty;
mod intercept;

use std::ops::Range;

pub use counting::CountingStore;
pub use faulty::{Effect, Fault, FaultyStore};

/// The kind of a request to a store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// Reads a file, or one range of it.
    Get,
    /// Asks for a file's size.
    Head,
    /// Writes a whole file.
    Put,
    /// Starts a multipart upload.
    BeginUpload,
    /// Sends one part.
    PutPart,
    /// Makes the parts a file.
    CompleteUpload,
    /// Discards the parts.
    AbortUpload,
    /// Deletes a file.
    Delete,
    /// Lists a folder.
    List,
    /// Copies a file.
    Copy,
}

/// One request to a store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// What was asked.
    pub verb: Verb,
    /// The key. That of a local file is its path without the first slash.
    pub key: String,
    /// The range, for a read of part of a file.
    pub range: Option<Range<u64>>,
    /// How many bytes of the file were read or written.
    pub bytes: u64,
}
