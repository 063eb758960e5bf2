//! What an import tells its caller while it runs.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// Keeps a file with ever new keys from filling memory with notes.
const MAX_NOTES: usize = 100;

/// A live view of an [`Import`](crate::Import): how far it is, and what it decided. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct ImportReport(Arc<State>);

#[derive(Debug, Default)]
struct State {
    bytes_read: AtomicU64,
    bytes_total: AtomicU64,
    rows_read: AtomicU64,
    notes: Mutex<Vec<String>>,
}

impl ImportReport {
    /// How many bytes of the files the current pass has read. Inferring and reading are a pass each.
    pub fn bytes_read(&self) -> u64 {
        self.0.bytes_read.load(Relaxed).min(self.bytes_total())
    }

    /// The size of all the files, once a pass has started.
    pub fn bytes_total(&self) -> u64 {
        self.0.bytes_total.load(Relaxed)
    }

    /// How many rows the current pass has returned.
    pub fn rows_read(&self) -> u64 {
        self.0.rows_read.load(Relaxed)
    }

    /// Decisions that a person should hear of, such as a title that was skipped. Each names its file.
    pub fn notes(&self) -> Vec<String> {
        self.0.notes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn start_pass(&self, bytes_total: u64) {
        self.0.bytes_read.store(0, Relaxed);
        self.0.rows_read.store(0, Relaxed);
        self.0.bytes_total.store(bytes_total, Relaxed);
    }

    pub(crate) fn add_bytes(&self, count: usize) {
        self.0.bytes_read.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn add_rows(&self, count: usize) {
        self.0.rows_read.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn note(&self, file: &str, note: impl Display) {
        let note = format!("{file}: {note}");
        let mut notes = self.0.notes.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }
}
