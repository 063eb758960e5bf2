//! The files that a write must remove if it goes no further.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures::StreamExt;
use sastrugi_spec::Result;
use sastrugi_storage::Storage;

use crate::tasks::{joined, spawn};

const DELETES_IN_FLIGHT: usize = 16;

/// Files that no commit names. They are deleted when the last clone is dropped.
///
/// Each task that writes a file holds a clone, so a deletion never overtakes the write that it undoes.
#[derive(Clone, Debug)]
pub(crate) struct Uncommitted(Arc<Tracked>);

#[derive(Debug)]
struct Tracked {
    storage: Storage,
    locations: Mutex<BTreeSet<String>>,
}

impl Uncommitted {
    pub(crate) fn new(storage: &Storage) -> Self {
        Self(Arc::new(Tracked { storage: storage.clone(), locations: Mutex::default() }))
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    /// Call this before writing: a write that reports a failure may still have made the file.
    pub(crate) fn track(&self, locations: impl IntoIterator<Item = String>) {
        self.0.locations().extend(locations);
    }

    /// Stops tracking these files, and returns those that were tracked.
    pub(crate) fn spare<'a>(&self, locations: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let mut tracked = self.0.locations();
        locations.into_iter().filter_map(|location| tracked.take(location)).collect()
    }

    /// Moves all the files of `other` here.
    pub(crate) fn take_over(&self, other: &Self) {
        let locations = std::mem::take(&mut *other.0.locations());
        self.track(locations);
    }

    pub(crate) fn tracked(&self) -> Vec<String> {
        self.0.locations().iter().cloned().collect()
    }

    /// Writes and tracks a whole file. The write runs to its end even if the future is dropped.
    pub(crate) async fn write(&self, location: &str, bytes: Bytes) -> Result<()> {
        let (files, location) = (self.clone(), location.to_owned());
        files.track([location.clone()]);
        joined(spawn(async move { files.storage().write(&location, bytes).await })?.await)
    }

    /// Deletes the tracked files now, as far as the storage allows.
    pub(crate) async fn remove(&self) {
        if let Some(removal) = self.0.start_removal() {
            // The only failure is a runtime that is shutting down.
            let _ = removal.await;
        }
    }
}

impl Tracked {
    fn locations(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.locations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_removal(&self) -> Option<tokio::task::JoinHandle<()>> {
        let locations = std::mem::take(&mut *self.locations());
        if locations.is_empty() {
            return None;
        }
        let storage = self.storage.clone();
        let removal = futures::stream::iter(locations).for_each_concurrent(DELETES_IN_FLIGHT, move |location| {
            let storage = storage.clone();
            async move {
                if let Err(error) = storage.delete(&location).await {
                    tracing::warn!(%error, "could not remove an uncommitted file");
                }
            }
        });
        spawn(removal).inspect_err(|error| tracing::warn!(%error, "could not remove uncommitted files")).ok()
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.start_removal();
    }
}
