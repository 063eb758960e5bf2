//! How far an action has come.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A live view of an action, to poll from any thread. Take it from the action before awaiting that.
///
/// An action goes through steps, and the counts start again with each.
///
/// ```
/// # use sastrugi_maintenance::TableMaintenanceExt;
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let upgrade = table.upgrade(sastrugi_spec::FormatVersion::V3);
/// let progress = upgrade.progress();
/// upgrade.await?;
/// assert_eq!((progress.done(), progress.total()), (1, 1));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Progress(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    step: &'static str,
    done: u64,
    total: u64,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// What the action is doing, in a few words for a person. It is empty before the action starts.
    pub fn step(&self) -> &str {
        self.state().step
    }

    /// How many parts of the step are done.
    pub fn done(&self) -> u64 {
        self.state().done
    }

    /// How many parts the step has, or 0 if that is not known.
    pub fn total(&self) -> u64 {
        self.state().total
    }

    pub(crate) fn begin(&self, step: &'static str, total: usize) {
        *self.state() = State { step, done: 0, total: total as u64 };
    }

    pub(crate) fn expect(&self, total: usize) {
        self.state().total = total as u64;
    }

    pub(crate) fn advance(&self) {
        self.advance_by(1);
    }

    pub(crate) fn advance_by(&self, parts: usize) {
        self.state().done += parts as u64;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
