//! The table metadata that callers still hold, so that a commit does not read and parse its base again.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use sastrugi_spec::table::TableMetadata;

/// Metadata by the location of its file, which never changes. It keeps nothing alive, so it needs no budget.
#[derive(Default)]
pub(crate) struct InUse(Mutex<HashMap<String, Weak<TableMetadata>>>);

impl InUse {
    pub(crate) fn get(&self, location: &str) -> Option<Arc<TableMetadata>> {
        self.lock().get(location)?.upgrade()
    }

    pub(crate) fn insert(&self, location: &str, metadata: &Arc<TableMetadata>) {
        let mut entries = self.lock();
        if entries.len() == entries.capacity() {
            entries.retain(|_, metadata| metadata.strong_count() > 0);
        }
        entries.insert(location.to_owned(), Arc::downgrade(metadata));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Weak<TableMetadata>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for InUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InUse").finish_non_exhaustive()
    }
}
