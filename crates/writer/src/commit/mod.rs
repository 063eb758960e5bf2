//! Getting a change into a table exactly once, against other writers and an unreliable network.

mod attempts;

use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::time::Instant;
use uuid::Uuid;

pub(crate) use self::attempts::RetryPolicy;
use self::attempts::{Attempts, Finding, Outcome, Refusal, Reply, Step};
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

/// Something that can be committed, and built again when the table has moved on.
pub(crate) trait Change: Send {
    /// Builds the change on this version of the table. It fails if the change no longer makes sense there.
    fn propose(&mut self, table: &Table) -> impl Future<Output = Result<Proposal>> + Send;

    /// Whether any attempt has landed in `current`. The last was built on `base`.
    fn trace(&self, base: &TableMetadata, current: &TableMetadata) -> Trace;

    /// How a user can recognise the change in the table, should its outcome be unknown.
    fn describe(&self) -> String;
}

/// One attempt's request.
pub(crate) struct Proposal {
    /// These must fail once the updates have been applied, so that at most one copy of the request can land.
    pub(crate) requirements: Vec<TableRequirement>,
    pub(crate) updates: Vec<TableUpdate>,
    /// The new files that the table needs if this request lands.
    pub(crate) files: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trace {
    Present,
    Absent,
    CannotTell,
}

pub(crate) struct Committed {
    pub(crate) table: Table,
    /// How many requests were sent.
    pub(crate) attempts: u32,
}

impl RetryPolicy {
    pub(crate) fn new(table: Properties<'_>) -> Result<Self> {
        let millis = |key, default| table.number(key).map(|set| Duration::from_millis(set.unwrap_or(default)));
        let retries = table.number("commit.retry.num-retries")?;
        Ok(Self {
            min_wait: millis("commit.retry.min-wait-ms", 100)?,
            max_wait: millis("commit.retry.max-wait-ms", 60_000)?,
            total_timeout: millis("commit.retry.total-timeout-ms", 1_800_000)?,
            stalled_retries: retries.unwrap_or(4),
            race_retries: retries,
        })
    }
}

/// Commits `change`, and then removes those of `files` that no request can have put into the table.
pub(crate) async fn commit(
    table: &Table,
    change: &mut impl Change,
    policy: RetryPolicy,
    files: &Uncommitted,
) -> Result<Committed> {
    let outcome = try_until_settled(table.clone(), change, policy, files).await;
    files.remove().await;
    outcome
}

async fn try_until_settled(
    mut base: Table,
    change: &mut impl Change,
    policy: RetryPolicy,
    files: &Uncommitted,
) -> Result<Committed> {
    let start = Instant::now();
    let mut decisions = Attempts::new(policy, Uuid::new_v4().as_u64_pair().0);
    let mut proposal = change.propose(&base).await?;
    let mut attempts = 0_u32;
    loop {
        // From here the future may be dropped with a request under way, which is an unknown outcome too.
        let mut spared = files.spare(proposal.files.iter().map(String::as_str));
        attempts = attempts.saturating_add(1);
        let mut error = match base.commit(proposal.requirements.clone(), proposal.updates.clone()).await {
            Ok(table) => return Ok(Committed { table, attempts }),
            Err(error) => error,
        };
        tracing::debug!(attempts, %error, "a commit attempt failed");
        let reply = reply_of(&error);
        if reply == Reply::Lost {
            // These are never tracked again, whatever later attempts show.
            spared.clear();
        }

        let mut current = base.clone();
        let mut step = decisions.on_reply(reply, start.elapsed());
        while let Step::Reload { after } = step {
            pause(after).await;
            let finding = match base.refresh().await {
                Ok(reloaded) => {
                    current = reloaded;
                    examine(change, &proposal, &base, &current)
                }
                Err(gone) if gone.kind() == ErrorKind::NotFound => {
                    error = gone;
                    Finding::Gone
                }
                Err(error) => {
                    tracing::warn!(%error, "could not reload the table after a failed commit");
                    Finding::Unreadable
                }
            };
            step = decisions.on_reload(finding, start.elapsed());
        }

        if matches!(step, Step::Resend { .. } | Step::Rebase | Step::Finish(Outcome::Refused(_))) {
            files.track(spared);
        }
        match step {
            Step::Reload { .. } | Step::Repeat => {}
            Step::Resend { after } => pause(after).await,
            Step::Rebase => {
                base = current;
                proposal = change.propose(&base).await?;
            }
            Step::Finish(Outcome::Applied) => return Ok(Committed { table: current, attempts }),
            Step::Finish(Outcome::Refused(Refusal::Final)) => return Err(error),
            Step::Finish(Outcome::Refused(Refusal::RetriesExhausted)) => {
                let message = format!("gave up after {attempts} attempts in {:.1?}", start.elapsed());
                return Err(Error::new(ErrorKind::RetriesExhausted, message).with_source(error));
            }
            Step::Finish(Outcome::Unknown) => {
                let message = format!("the outcome is unknown, so look for {} before trying again", change.describe());
                return Err(Error::new(ErrorKind::CommitStateUnknown, message).with_source(error));
            }
        }
    }
}

fn reply_of(error: &Error) -> Reply {
    match error.kind() {
        ErrorKind::CommitStateUnknown => Reply::Lost,
        ErrorKind::Conflict | ErrorKind::RetriesExhausted => Reply::Conflict,
        ErrorKind::InvalidInput => Reply::Invalid,
        ErrorKind::Unavailable => Reply::Unavailable,
        _ => Reply::Denied,
    }
}

fn examine(change: &impl Change, proposal: &Proposal, base: &Table, current: &Table) -> Finding {
    let (before, now) = (base.metadata(), current.metadata());
    let counters = |table: &TableMetadata| (table.format_version(), table.last_sequence_number(), table.next_row_id());
    let adds_snapshot = proposal.updates.iter().any(|update| matches!(update, TableUpdate::AddSnapshot { .. }));
    let is_valid = proposal.requirements.iter().all(|requirement| requirement.check(Some(now)).is_ok())
        && (!adds_snapshot || counters(before) == counters(now));
    match change.trace(before, now) {
        Trace::Present => Finding::Applied,
        _ if is_valid && base.metadata_location() == current.metadata_location() => Finding::Unchanged,
        _ if is_valid => Finding::StillValid,
        Trace::Absent => Finding::Overtaken,
        Trace::CannotTell => Finding::Untraceable,
    }
}

async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}
