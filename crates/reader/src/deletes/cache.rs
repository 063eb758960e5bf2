//! Loading each shared group of delete files once.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::FutureExt;
use futures::future::{self, BoxFuture, WeakShared};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use sastrugi_spec::Result;
use uuid::Uuid;

use super::Loaded;

/// Loaded deletes are kept for later tasks within this many bytes.
const BUDGET: u64 = 64 << 20;
/// No group counts as larger than this, so that even a huge one is not loaded again for each task.
const LARGEST_WEIGHT: u64 = BUDGET / 8;

type Load = BoxFuture<'static, Result<Loaded>>;

/// The groups that a reader and its clones have loaded, or are loading.
#[derive(Clone, Default)]
pub(crate) struct DeleteCache(Arc<Groups>);

#[derive(Default)]
struct Groups {
    loaded: OnceLock<Option<Cache<Uuid, Loaded, ByBytes, ahash::RandomState>>>,
    /// Every task that waits for a load also drives it, so one that its engine has stopped polling holds up no other.
    loading: Mutex<HashMap<Uuid, WeakShared<Load>>>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Uuid, Loaded> for ByBytes {
    fn weight(&self, _: &Uuid, loaded: &Loaded) -> u64 {
        (loaded.memory_size() as u64).clamp(1024, LARGEST_WEIGHT)
    }
}

impl DeleteCache {
    pub(super) fn get_or_load(&self, id: Uuid, load: impl FnOnce() -> Load) -> Load {
        let mut loading = self.0.loading.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = self.0.loaded().and_then(|cache| cache.get(&id)) {
            return future::ok(loaded).boxed();
        }
        if let Some(under_way) = loading.get(&id).and_then(WeakShared::upgrade) {
            return under_way.boxed();
        }
        let (groups, load) = (self.0.clone(), load());
        let shared = async move {
            let outcome = load.await;
            let mut loading = groups.loading.lock().unwrap_or_else(PoisonError::into_inner);
            if let (Ok(loaded), Some(cache)) = (&outcome, groups.loaded()) {
                cache.insert(id, loaded.clone());
            }
            loading.remove(&id);
            outcome
        };
        let shared = shared.boxed().shared();
        loading.extend(shared.downgrade().map(|weak| (id, weak)));
        shared.boxed()
    }
}

impl Groups {
    fn loaded(&self) -> Option<&Cache<Uuid, Loaded, ByBytes, ahash::RandomState>> {
        let create = || {
            // With more shards, each would be too small for a large group.
            let options =
                OptionsBuilder::new().shards(1).estimated_items_capacity(1024).weight_capacity(BUDGET).build();
            Some(Cache::with_options(options.ok()?, ByBytes, ahash::RandomState::new(), DefaultLifecycle::default()))
        };
        self.loaded.get_or_init(create).as_ref()
    }
}

impl fmt::Debug for DeleteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeleteCache").finish_non_exhaustive()
    }
}
