//! Tasks on the caller's runtime.

use sastrugi_spec::{Error, ErrorKind, Result};
pub(crate) use sastrugi_storage::internal::CORES;
use tokio::runtime::Handle;
use tokio::task::{JoinError, JoinHandle};
use tracing::Instrument;

/// Starts `work` in the caller's tracing span. Dropping the handle does not stop it.
pub(crate) fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<JoinHandle<T>> {
    let runtime = Handle::try_current().map_err(|_| Error::unsupported("writing outside a Tokio runtime"))?;
    Ok(runtime.spawn(work.in_current_span()))
}

pub(crate) fn joined<T>(outcome: Result<Result<T>, JoinError>) -> Result<T> {
    outcome.map_err(|error| Error::new(ErrorKind::Unavailable, "a task of the write ended early").with_source(error))?
}
