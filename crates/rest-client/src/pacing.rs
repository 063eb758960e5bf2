//! Spacing out the commits to each table, for catalogs that refuse two in quick succession.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sastrugi_catalog::TableName;
use tokio::time::{Instant, sleep_until};

pub(crate) struct Pacing {
    interval: Duration,
    /// The earliest time for the next commit, for the tables that have one in the future.
    not_before: Mutex<HashMap<TableName, Instant>>,
}

impl Pacing {
    pub(crate) fn new(interval: Duration) -> Self {
        Self { interval, not_before: Mutex::default() }
    }

    pub(crate) async fn wait_for(&self, table: &TableName) {
        while let Some(turn) = self.try_claim(table) {
            sleep_until(turn).await;
        }
    }

    /// Counts the interval from now, when the server has answered a change to the table.
    pub(crate) fn answered(&self, table: &TableName) {
        if !self.interval.is_zero() {
            self.pending().insert(table.clone(), Instant::now() + self.interval);
        }
    }

    /// Takes the table's turn, or tells when to try again.
    fn try_claim(&self, table: &TableName) -> Option<Instant> {
        let mut pending = self.pending();
        let turn = pending.get(table).copied();
        if turn.is_none() && !self.interval.is_zero() {
            pending.insert(table.clone(), Instant::now() + self.interval);
        }
        turn
    }

    fn pending(&self) -> MutexGuard<'_, HashMap<TableName, Instant>> {
        let (mut pending, now) = (self.not_before.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        pending.retain(|_, turn| *turn > now);
        pending
    }
}
