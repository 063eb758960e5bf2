//! Counting requests and bytes.

use std::sync::{Arc, Mutex};

use object_store::ObjectStore;
use sastrugi_storage::Storage;

use super::intercept::Observer;
use super::{Request, Verb};

/// Records every request that passes through it. Clones share the record.
///
/// Files behind it are treated as remote ones, so reads of nearby ranges count as one request, gaps included.
#[derive(Debug, Clone, Default)]
pub struct CountingStore(Arc<Mutex<Vec<Request>>>);

impl CountingStore {
    /// A store that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// A storage whose local files and new, empty `memory://` are counted.
    pub fn storage(&self) -> Storage {
        self.intercept_storage()
    }

    /// Counts the requests to another store.
    pub fn wrap(&self, store: Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> {
        self.intercept(store)
    }

    /// The requests so far, failed ones included, in the order that they ended.
    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().unwrap().clone()
    }

    /// The number of requests of one kind.
    pub fn count(&self, verb: Verb) -> usize {
        self.count_on(verb, "")
    }

    /// The number of requests of one kind whose key contains `fragment`.
    pub fn count_on(&self, verb: Verb, fragment: &str) -> usize {
        self.requests().iter().filter(|request| request.verb == verb && request.key.contains(fragment)).count()
    }

    /// The bytes that reads returned.
    pub fn bytes_read(&self) -> u64 {
        self.bytes(&[Verb::Get])
    }

    /// The bytes that writes sent.
    pub fn bytes_written(&self) -> u64 {
        self.bytes(&[Verb::Put, Verb::PutPart])
    }

    /// Forgets the requests so far.
    pub fn reset(&self) {
        self.0.lock().unwrap().clear();
    }

    fn bytes(&self, verbs: &[Verb]) -> u64 {
        self.requests().iter().filter(|request| verbs.contains(&request.verb)).map(|request| request.bytes).sum()
    }
}

impl Observer for CountingStore {
    fn after(&self, request: Request) {
        self.0.lock().unwrap().push(request);
    }
}
