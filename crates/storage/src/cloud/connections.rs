//! What the clones of a storage share, whichever table they serve: connections, and the user's own identities.

use std::any::Any;
use std::collections::HashMap;

use sastrugi_spec::Result;
use tokio::sync::Mutex;

use crate::blocking::compute;

#[derive(Default)]
pub(super) struct Connections {
    made: Mutex<HashMap<Vec<String>, Box<dyn Any + Send>>>,
    /// The regions that buckets turned out to be in.
    #[cfg(feature = "s3")]
    pub(super) regions: std::sync::Mutex<HashMap<String, String>>,
}

impl Connections {
    /// Makes a client or a source of tokens once for each `key`, off the async threads, since that reads files.
    pub(super) async fn shared<T: Clone + Send + 'static>(
        &self,
        key: Vec<String>,
        make: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut made = self.made.lock().await;
        if let Some(found) = made.get(&key).and_then(|found| found.downcast_ref::<T>()) {
            return Ok(found.clone());
        }
        let new = compute(make).await?;
        made.insert(key, Box::new(new.clone()));
        Ok(new)
    }
}
