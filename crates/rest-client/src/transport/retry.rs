//! Whether a failed request is sent again, and when. This module does no I/O.

use std::time::Duration;

use backon::ExponentialBuilder;
use sastrugi_spec::{Result, limits};

use crate::properties::Properties;

/// Retries after failures that seldom pass: a refused connection, an internal error.
const FEW_RETRIES: u32 = 3;
/// A server that throttles without saying for how long is left alone this many times as long as one that fails.
const THROTTLE_FACTOR: u32 = 4;

/// What a request does on the server, which decides whether it may arrive twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Nothing that a second copy would harm.
    None,
    /// Nothing that anyone waits for. It is sent once.
    Notice,
    /// A create, a drop or the like.
    Change,
    /// A commit, whose caller resolves an unknown outcome by looking at the table.
    Commit,
}

/// Why an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It was not carried out, and trying again will not help.
    Refused,
    /// There was no connection, so nothing was sent.
    Unsent,
    /// 429.
    Throttled { retry_after: Option<Duration> },
    /// 503.
    Overloaded { retry_after: Option<Duration> },
    /// The connection broke, or a gateway lost it.
    Lost,
    /// Any other 5xx.
    Crashed,
    /// The server fell silent.
    Stalled,
    /// The reply has no end, or makes no sense.
    Unusable,
}

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub(crate) request_timeout: Duration,
    pub(crate) socket_timeout: Duration,
    pub(crate) max_reply_bytes: usize,
    total_timeout: Duration,
    max_retries: u32,
    min_wait: Duration,
    max_wait: Duration,
}

impl Limits {
    /// A server has no say in how much of its replies is kept in memory.
    pub(crate) fn new(own: &Properties, settings: &Properties) -> Result<Self> {
        Ok(Self {
            request_timeout: settings.millis("rest.client.request-timeout-ms", 60_000)?,
            socket_timeout: settings.millis("rest.client.socket-timeout-ms", 30_000)?,
            max_reply_bytes: own.number("rest.client.max-reply-bytes")?.unwrap_or(limits::MAX_CATALOG_REPLY_BYTES),
            total_timeout: settings.millis("rest.client.total-timeout-ms", 120_000)?,
            max_retries: settings.number("rest.client.max-retries")?.unwrap_or(10),
            min_wait: settings.millis("rest.client.min-wait-ms", 50)?.max(Duration::from_millis(1)),
            max_wait: settings.millis("rest.client.max-wait-ms", 1000)?.max(Duration::from_millis(1)),
        })
    }

    /// The waits. [`Retries`] decides when they end.
    pub(crate) fn backoff(&self) -> ExponentialBuilder {
        let waits = ExponentialBuilder::new().with_min_delay(self.min_wait).with_max_delay(self.max_wait);
        waits.with_jitter().without_max_times()
    }
}

/// The state of one call across its attempts.
pub(crate) struct Retries<'a> {
    limits: &'a Limits,
    effect: Effect,
    /// For how long after the first attempt the server recognises a copy by its idempotency key.
    replay_window: Option<Duration>,
    attempts: u32,
    failures: u32,
    hard_failures: u32,
    stalls: u32,
    in_doubt: bool,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(limits: &'a Limits, effect: Effect, replay_window: Option<Duration>) -> Self {
        Self { limits, effect, replay_window, attempts: 0, failures: 0, hard_failures: 0, stalls: 0, in_doubt: false }
    }

    /// How long to wait before the next attempt, or `None` if there is to be none.
    pub(crate) fn after(&mut self, cause: Cause, backoff: Duration, elapsed: Duration) -> Option<Duration> {
        self.attempts = self.attempts.saturating_add(1);
        let may_have_run = !matches!(cause, Cause::Refused | Cause::Unsent | Cause::Throttled { .. });
        self.in_doubt |= may_have_run && matches!(self.effect, Effect::Change | Effect::Commit);

        let wait = match cause {
            Cause::Refused | Cause::Unusable => return None,
            Cause::Throttled { retry_after: None } => backoff.saturating_mul(THROTTLE_FACTOR),
            Cause::Throttled { retry_after: Some(asked) } | Cause::Overloaded { retry_after: Some(asked) } => {
                asked.saturating_add(backoff)
            }
            _ => backoff,
        };
        let next = elapsed.saturating_add(wait);
        (self.is_safe(cause, next) && self.count(cause) && next < self.limits.total_timeout).then_some(wait)
    }

    fn is_safe(&self, cause: Cause, next: Duration) -> bool {
        match (self.effect, cause) {
            (Effect::None, _) => true,
            (Effect::Notice, _) => false,
            (Effect::Commit, _) => matches!(cause, Cause::Throttled { .. }),
            (Effect::Change, _) => match self.replay_window {
                Some(window) => !self.in_doubt || next < window,
                // With `Retry-After`, the protocol lets even a change be sent again.
                None => matches!(
                    cause,
                    Cause::Unsent | Cause::Throttled { .. } | Cause::Overloaded { retry_after: Some(_) }
                ),
            },
        }
    }

    /// Counts a failure, and tells whether it is within the limits. Only time limits throttling.
    fn count(&mut self, cause: Cause) -> bool {
        match cause {
            Cause::Throttled { .. } => return true,
            Cause::Unsent | Cause::Crashed => self.hard_failures += 1,
            Cause::Stalled => self.stalls += 1,
            _ => {}
        }
        self.failures = self.failures.saturating_add(1);
        self.failures <= self.limits.max_retries && self.hard_failures <= FEW_RETRIES && self.stalls <= 1
    }

    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Whether a change may have been applied, given the last failure.
    ///
    /// A refusal of a second copy may be the work of the first, unless the server replayed it by its key. A refused
    /// credential never got as far as the key.
    pub(crate) fn is_unknown(&self, cause: Cause, status: Option<u16>) -> bool {
        let answered = cause == Cause::Refused && status.is_some_and(|status| !matches!(status, 401 | 403 | 419));
        self.in_doubt && !(answered && self.replay_window.is_some())
    }
}
