//! Doing an operation again after it has lost to a commit that changed its rows.

use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_spec::internal::new_uuid;
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{ErrorKind, Result};
use tokio::time::Instant;

use crate::commit::RetryPolicy;
use crate::properties::Properties;
use crate::snapshot::SnapshotOptions;

/// Each one follows another writer's commit, so this is how many may overtake us.
const DEFAULT_REPLANS: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Runs `attempt` on the table, and on its newest version for as long as the outcome is a conflict.
pub(super) async fn until_no_conflict<F>(
    table: Table,
    options: &SnapshotOptions,
    attempt: impl Fn(Table) -> F + Send,
) -> Result<Table>
where
    F: Future<Output = Result<Table>> + Send,
{
    let basis = |table: &Table| {
        let metadata = table.metadata();
        let head = options.head(metadata).map(|head| head.map(Snapshot::id));
        head.map(|head| (head, metadata.format_version(), metadata.current_schema().id()))
    };
    let unless_replayed = move |table: Table| {
        let attempt = attempt(table.clone());
        async move {
            match options.replayed(&table).await? {
                Some(replayed) => Ok(replayed),
                None => attempt.await,
            }
        }
    };
    replanning(table, basis, unless_replayed).await
}

/// Repeats `attempt` after each conflict, as long as the table's `basis` has changed: a plan made from the same would
/// meet the same conflict.
pub async fn replanning<T, B: PartialEq, F: Future<Output = Result<T>>>(
    mut table: Table,
    basis: impl Fn(&Table) -> Result<B>,
    attempt: impl Fn(Table) -> F,
) -> Result<T> {
    let (policy, started) = (RetryPolicy::new(Properties::of(table.metadata()))?, Instant::now());
    let mut replans = 0;
    loop {
        let conflict = match attempt(table.clone()).await {
            Err(error) if error.kind() == ErrorKind::Conflict => error,
            outcome => return outcome,
        };
        if replans >= policy.race_retries.unwrap_or(DEFAULT_REPLANS) || started.elapsed() >= policy.total_timeout {
            let gave_up = format!("gave up after planning {} times", replans + 1);
            return Err(conflict.with_kind(ErrorKind::RetriesExhausted).context(gave_up));
        }
        // The first conflict often means only that the caller's table was out of date.
        if replans > 0 {
            let longest = policy.min_wait.saturating_mul(1 << replans.min(16)).min(policy.max_wait).min(LONGEST_PAUSE);
            tokio::time::sleep(longest / 256 * new_uuid().as_bytes()[0].into()).await;
        }
        let newest = table.refresh().await?;
        if basis(&newest)? == basis(&table)? {
            return Err(conflict);
        }
        tracing::debug!(%conflict, "planning again");
        (table, replans) = (newest, replans + 1);
    }
}
