//! Clean-up for futures that are dropped half way.

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

/// Spawns a future when dropped, unless it was disarmed.
pub(crate) struct OnDrop(Option<BoxFuture<'static, ()>>);

impl OnDrop {
    pub(crate) fn spawn(clean_up: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(Some(clean_up.boxed()))
    }

    pub(crate) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let (Some(clean_up), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(clean_up);
        }
    }
}
