//! Work that must stay off the threads of the async runtime.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sastrugi_spec::internal::is_simulated;
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tracing::Span;

/// Runs `work` on a blocking thread, in the caller's tracing span, once the future is first polled.
///
/// A panic becomes a [`ErrorKind::CorruptFile`] error, since some third-party decoders panic on damaged input.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let span = Span::current();
    let outcome = spawn_blocking(&runtime()?, move || span.in_scope(|| contain_panic(work)));
    outcome.await.unwrap_or_else(|_| Err(shutting_down()))
}

/// In a simulation the work is a task like any other, since a thread would finish at a different point in each run.
pub(crate) fn spawn_blocking<T: Send + 'static>(
    runtime: &Handle,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    if is_simulated() { runtime.spawn(async { work() }) } else { runtime.spawn_blocking(work) }
}

/// Runs `work` here, and turns a panic into an [`ErrorKind::CorruptFile`] error.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Error::corrupt(format_args!("decoding failed: {}", describe(&*panic)))))
}

pub(crate) fn shutting_down() -> Error {
    Error::new(ErrorKind::Unavailable, "the async runtime is shutting down")
}

pub(crate) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| Error::unsupported("running outside a Tokio runtime"))
}

fn describe(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic with no message")
}
