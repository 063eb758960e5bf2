//! The decisions of a commit. This module does no I/O: it is told what happened, and says what to do next.

use std::time::Duration;

/// The shortest pause before a request is sent again to a catalog that spaces commits out.
const PACING_WAIT: Duration = Duration::from_millis(500);
/// The longest pause after a lost race. Waiting longer would only let newer writers starve this one.
const LONGEST_RACE_WAIT: Duration = Duration::from_secs(2);

/// How long and how often a commit is tried.
#[derive(Clone, Debug)]
pub(crate) struct RetryPolicy {
    pub(crate) min_wait: Duration,
    pub(crate) max_wait: Duration,
    pub(crate) total_timeout: Duration,
    /// Retries in a row during which nobody else commits either.
    pub(crate) stalled_retries: u32,
    /// Retries after losing to another writer. Without a number, only the timeout ends them.
    pub(crate) race_retries: Option<u32>,
}

/// What came back from sending a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    /// Refused, because a requirement failed or the catalog is pacing its writers.
    Conflict,
    /// Refused as invalid, which is also how some catalogs answer a stale sequence number or row id.
    Invalid,
    /// Not taken up, for a reason that may pass.
    Unavailable,
    /// Refused for good.
    Denied,
    /// It may have been applied, or may be yet.
    Lost,
}

/// What a reload of the table shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    /// The commit's effect is in the table.
    Applied,
    /// The table is as the commit would leave it, but the commit has no snapshot to prove that it did.
    Lookalike,
    /// Nobody has committed since the request was built.
    Unchanged,
    /// Others have committed, but the request is as valid as it was.
    StillValid,
    /// Its requirements hold, but its updates no longer fit, as when a snapshot that they name has expired.
    Unfit,
    /// The request can no longer apply, and the table's history proves that it never did.
    Overtaken,
    /// The request can no longer apply. There is no proof that it never did, but enough to believe a refusal.
    Unproven,
    /// The request can no longer apply, and the history has a gap in which it could hide, or shows a part of it.
    Untraceable,
    /// The name now belongs to another table, or to none.
    Gone,
    /// The reload failed.
    Unreadable,
}

impl Finding {
    /// What the reloads of all the tables of one request show together. It has landed in all of them or in none.
    pub(crate) fn of_all(findings: &[Self]) -> Self {
        use Finding::*;
        let first_of = |order: &[Self]| order.iter().copied().find(|finding| findings.contains(finding));
        match first_of(&[Applied, Gone, Unreadable, Overtaken, Untraceable, Unproven, Unfit, StillValid, Unchanged]) {
            None => Applied,
            // Another writer has made the same change to one table, or the request landed between two reloads.
            Some(Unchanged) if findings.contains(&Lookalike) => StillValid,
            Some(finding) => finding,
        }
    }
}

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Wait, reload the table, and report with [`Attempts::on_reload`].
    Reload { after: Duration },
    /// Send the last request again, unchanged.
    Repeat,
    /// Wait, and send the same change as a new request.
    Resend { after: Duration },
    /// Build the change again on the table just reloaded, and send that.
    Rebase,
    /// Stop.
    Finish(Outcome),
}

/// How a commit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Applied,
    /// It was not applied and never will be.
    Refused(Refusal),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The last error says why.
    Final,
    RetriesExhausted,
}

/// The state of one commit across its attempts. A reply of success needs no decision, and is not reported here.
#[derive(Debug)]
pub(crate) struct Attempts {
    policy: RetryPolicy,
    jitter: u64,
    last_reply: Reply,
    /// Whether a copy of the current request may still be on its way.
    in_doubt: bool,
    races: u32,
    stalls: u32,
}

impl Attempts {
    pub(crate) fn new(policy: RetryPolicy, seed: u64) -> Self {
        Self { policy, jitter: seed, last_reply: Reply::Conflict, in_doubt: false, races: 0, stalls: 0 }
    }

    /// Decides what follows a failed send, `elapsed` after the commit began.
    pub(crate) fn on_reply(&mut self, reply: Reply, elapsed: Duration) -> Step {
        self.last_reply = reply;
        self.in_doubt |= reply == Reply::Lost;
        match reply {
            _ if self.in_doubt => Step::Reload { after: self.stall_wait().max(PACING_WAIT) },
            // The pause comes before the reload, or the next attempt would start out stale. The first loss
            // has none, since it usually means only that the caller's view of the table was old.
            Reply::Conflict | Reply::Invalid if self.races > 0 => Step::Reload { after: self.race_wait() },
            Reply::Conflict | Reply::Invalid => Step::Reload { after: Duration::ZERO },
            Reply::Unavailable if self.may_stall(elapsed) => Step::Resend { after: self.stall_wait() },
            _ => Step::Finish(Outcome::Refused(Refusal::Final)),
        }
    }

    /// Decides what follows a reload, `elapsed` after the commit began.
    pub(crate) fn on_reload(&mut self, finding: Finding, elapsed: Duration) -> Step {
        match finding {
            Finding::Applied | Finding::Lookalike => Step::Finish(Outcome::Applied),
            Finding::Unproven | Finding::Gone if self.in_doubt => Step::Finish(Outcome::Unknown),
            Finding::Untraceable if self.may_have_landed() => Step::Finish(Outcome::Unknown),
            Finding::Gone => Step::Finish(Outcome::Refused(Refusal::Final)),
            Finding::Overtaken | Finding::Unproven | Finding::Untraceable => self.on_lost_race(elapsed),
            Finding::Unfit if !self.in_doubt => self.on_lost_race(elapsed),
            Finding::StillValid if !self.in_doubt && self.last_reply == Reply::Conflict => self.on_lost_race(elapsed),
            Finding::Unchanged | Finding::StillValid | Finding::Unfit => self.on_unchanged(elapsed),
            Finding::Unreadable if self.may_stall(elapsed) => Step::Reload { after: self.stall_wait() },
            Finding::Unreadable if self.may_have_landed() => Step::Finish(Outcome::Unknown),
            Finding::Unreadable => Step::Finish(Outcome::Refused(Refusal::Final)),
        }
    }

    /// A conflict may be the answer to a proxy's second copy of a request that was applied.
    fn may_have_landed(&self) -> bool {
        self.in_doubt || self.last_reply == Reply::Conflict
    }

    fn on_lost_race(&mut self, elapsed: Duration) -> Step {
        self.in_doubt = false;
        self.stalls = 0;
        self.races = self.races.saturating_add(1);
        if elapsed >= self.policy.total_timeout || self.policy.race_retries.is_some_and(|most| self.races > most) {
            return Step::Finish(Outcome::Refused(Refusal::RetriesExhausted));
        }
        Step::Rebase
    }

    fn on_unchanged(&mut self, elapsed: Duration) -> Step {
        if self.in_doubt {
            // At most one copy can apply, since applying breaks the requirements of the others.
            return if self.may_stall(elapsed) { Step::Repeat } else { Step::Finish(Outcome::Unknown) };
        }
        let reply = self.last_reply;
        match reply {
            Reply::Conflict if self.may_stall(elapsed) => Step::Resend { after: PACING_WAIT + self.stall_wait() },
            Reply::Conflict => Step::Finish(Outcome::Refused(Refusal::RetriesExhausted)),
            _ => Step::Finish(Outcome::Refused(Refusal::Final)),
        }
    }

    /// Counts a retry without progress, and tells whether it is allowed.
    fn may_stall(&mut self, elapsed: Duration) -> bool {
        self.stalls = self.stalls.saturating_add(1);
        self.stalls <= self.policy.stalled_retries && elapsed < self.policy.total_timeout
    }

    fn stall_wait(&mut self) -> Duration {
        self.backoff(self.stalls, self.policy.max_wait)
    }

    fn race_wait(&mut self) -> Duration {
        let longest = LONGEST_RACE_WAIT.max(self.policy.min_wait).min(self.policy.max_wait);
        self.backoff(self.races - 1, longest)
    }

    /// A random time in the upper half of a span that doubles with each retry.
    fn backoff(&mut self, retries: u32, longest: Duration) -> Duration {
        let span = self.policy.min_wait.saturating_mul(2 << retries.min(20)).min(longest);
        self.jitter = self.jitter.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        span - span / 2048 * (self.jitter >> 54) as u32
    }
}

#[cfg(test)]
mod tests;
