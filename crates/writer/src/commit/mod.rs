//! Getting a change into a table exactly once, against other writers and an unreliable network.

mod attempts;
mod gap;
mod metadata;
mod party;
mod trace;

use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use sastrugi_catalog::Table;
use sastrugi_catalog::internal::CommitFacts;
use sastrugi_spec::internal::new_uuid;
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::time::Instant;

pub(crate) use self::attempts::RetryPolicy;
use self::attempts::{Attempts, Finding, Outcome, Refusal, Reply, Step};
pub use self::metadata::commit_metadata;
use self::party::Party;
use crate::properties::Properties;
use crate::transaction::Stage;
use crate::uncommitted::Uncommitted;

/// Something that can be committed, and built again when the table has moved on.
pub(crate) trait Change: Send {
    /// Builds the change on this version of the table. It fails if the change no longer makes sense there.
    ///
    /// A snapshot must have the same id in every proposal, since that is how it is found after a lost reply.
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>>;

    /// The files that were written for it. Those that no request can have put into the table are removed at the end.
    fn files(&self) -> &Uncommitted;

    /// Tells it that its last proposal is part of `table`.
    fn landed(&mut self, _table: &Table) {}
}

/// One attempt's request. Without updates there is nothing to do, and nothing is sent.
#[derive(Default)]
pub(crate) struct Proposal {
    pub(crate) requirements: Vec<TableRequirement>,
    pub(crate) updates: Vec<TableUpdate>,
    /// The new files that the table needs if this request lands.
    pub(crate) files: Vec<String>,
    pub(crate) facts: CommitFacts,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            min_wait: Duration::from_millis(100),
            max_wait: Duration::from_secs(60),
            total_timeout: Duration::from_secs(30 * 60),
            stalled_retries: 4,
            race_retries: None,
        }
    }
}

impl RetryPolicy {
    pub(crate) fn new(table: Properties<'_>) -> Result<Self> {
        let millis = |key, default| table.number(key).map(|set| set.map_or(default, Duration::from_millis));
        let (retries, default) = (table.number("commit.retry.num-retries")?, Self::default());
        Ok(Self {
            min_wait: millis("commit.retry.min-wait-ms", default.min_wait)?,
            max_wait: millis("commit.retry.max-wait-ms", default.max_wait)?,
            total_timeout: millis("commit.retry.total-timeout-ms", default.total_timeout)?,
            stalled_retries: retries.unwrap_or(default.stalled_retries),
            race_retries: retries,
        })
    }
}

/// Commits `change`, and returns the next version with its [`last_commit`](Table::last_commit).
///
/// On a transaction's table the change is only staged, and is built again when the transaction commits.
pub(crate) async fn commit(table: &Table, change: impl Change + 'static) -> Result<Table> {
    table.ensure_writable()?;
    if let Some(stage) = Stage::of(table) {
        return stage.push(Box::new(change)).await;
    }
    let mut tables = commit_together(vec![(table.clone(), Box::new(change))]).await?;
    Ok(tables.pop().unwrap_or_else(|| table.clone()))
}

/// Commits a change to each of several tables of one catalog, atomically. The first table's retry settings apply.
pub(crate) async fn commit_together(changes: Vec<(Table, Box<dyn Change>)>) -> Result<Vec<Table>> {
    // An unreadable setting must not stop the commit that mends it.
    let policy = changes.first().and_then(|(table, _)| RetryPolicy::new(Properties::of(table.metadata())).ok());
    let mut parties: Vec<Party> = changes.into_iter().map(|(table, change)| Party::new(table, change)).collect();
    let outcome = try_until_settled(&mut parties, policy.unwrap_or_default()).await;
    join_all(parties.iter_mut().map(Party::remove_unused_files)).await;
    outcome.map(|attempts| parties.into_iter().map(|party| party.into_table(attempts)).collect())
}

/// Returns how many requests were sent.
async fn try_until_settled(parties: &mut [Party], policy: RetryPolicy) -> Result<u32> {
    let start = Instant::now();
    let mut decisions = Attempts::new(policy, new_uuid().as_u64_pair().0);
    let mut attempts = 0_u32;
    propose(parties).await?;
    loop {
        // From here the future may be dropped with a request under way, which is an unknown outcome too.
        parties.iter_mut().for_each(Party::spare_files);
        if !parties.iter().any(Party::has_updates) {
            return Ok(attempts);
        }
        attempts = attempts.saturating_add(1);
        let Err(mut error) = party::send(parties).await else { return Ok(attempts) };
        tracing::debug!(attempts, %error, "a commit attempt failed");
        let reply = reply_of(&error);
        if reply == Reply::Lost {
            parties.iter_mut().for_each(Party::keep_files_for_good);
        }

        let mut step = decisions.on_reply(reply, start.elapsed());
        let mut outage = None;
        while let Step::Reload { after } = step {
            pause(after).await;
            outage = None;
            let mut findings = Vec::new();
            for reloaded in join_all(parties.iter_mut().filter(|it| it.has_updates()).map(Party::reload)).await {
                findings.push(reloaded.unwrap_or_else(|failure| {
                    if matches!(failure.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) {
                        error = failure;
                        return Finding::Gone;
                    }
                    tracing::warn!(error = %failure, "could not reload the table after a failed commit");
                    outage = Some(failure);
                    Finding::Unreadable
                }));
            }
            step = decisions.on_reload(Finding::of_all(&findings), start.elapsed());
        }

        if matches!(step, Step::Resend { .. } | Step::Rebase | Step::Finish(Outcome::Refused(_))) {
            parties.iter_mut().for_each(Party::reclaim_files);
        }
        match step {
            Step::Reload { .. } | Step::Repeat => {}
            Step::Resend { after } => pause(after).await,
            Step::Rebase => propose(parties).await?,
            Step::Finish(Outcome::Applied) => {
                // Of several tables, some may have been read just before the request landed, or not at all.
                if parties.len() > 1 {
                    join_all(parties.iter_mut().filter(|it| it.has_updates()).map(Party::catch_up)).await;
                }
                return Ok(attempts);
            }
            Step::Finish(Outcome::Refused(Refusal::Final)) => {
                // Only a reload could have told a request that is invalid from one that lost a race.
                let Some(outage) = outage.filter(|_| error.kind() == ErrorKind::InvalidInput) else {
                    return Err(error);
                };
                return Err(outage.context(format_args!("{error}; cannot tell whether another writer caused that")));
            }
            Step::Finish(Outcome::Refused(Refusal::RetriesExhausted)) => {
                let message = format!("gave up after {attempts} attempts in {:.1?}", start.elapsed());
                return Err(Error::new(ErrorKind::RetriesExhausted, message).with_source(error));
            }
            Step::Finish(Outcome::Unknown) => {
                let effect = parties.iter().find(|it| it.has_updates()).map(Party::describe).unwrap_or_default();
                let message = format!("the outcome is unknown, so look for {effect} before trying again");
                return Err(Error::new(ErrorKind::CommitStateUnknown, message).with_source(error));
            }
        }
    }
}

/// Waits for all even after one has failed, so that no write outlives the clean-up.
async fn propose(parties: &mut [Party]) -> Result<()> {
    join_all(parties.iter_mut().map(Party::propose)).await.into_iter().collect()
}

fn reply_of(error: &Error) -> Reply {
    match error.kind() {
        ErrorKind::CommitStateUnknown => Reply::Lost,
        // A table that exists already may be the work of a proxy's first copy of this very request.
        ErrorKind::Conflict | ErrorKind::RetriesExhausted | ErrorKind::AlreadyExists => Reply::Conflict,
        ErrorKind::InvalidInput => Reply::Invalid,
        ErrorKind::Unavailable => Reply::Unavailable,
        _ => Reply::Denied,
    }
}

async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}
