//! Keeping a table's vended credentials fresh.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use sastrugi_spec::Error;
use sastrugi_spec::internal::now_ms;

use crate::{CredentialSource, StorageCredential};

const MAX_MARGIN_MS: i64 = 300_000;
/// Keeps a catalog that fails, or that vends what has all but expired, from being asked before every request.
const MIN_INTERVAL_MS: i64 = 1_000;
/// For this long after a renewal, a credential that has never worked is taken to lack the right, not to be stale.
const DENIAL_INTERVAL_MS: i64 = 30_000;

/// What the catalog last vended.
pub(super) struct Grant {
    pub(super) credentials: Vec<StorageCredential>,
    /// Why the last renewal brought nothing new.
    pub(super) failure: Option<Error>,
    /// Whether this came from a renewal, and not with the table.
    is_renewal: bool,
    obtained_at_ms: i64,
    has_worked: AtomicBool,
}

impl Grant {
    /// Whether a credential of this grant is near enough to its end: within five minutes, and past half its life.
    pub(super) fn is_due(&self, expires_at_ms: i64) -> bool {
        let margin = (expires_at_ms.saturating_sub(self.obtained_at_ms) / 2).clamp(0, MAX_MARGIN_MS);
        now_ms() >= expires_at_ms.saturating_sub(margin) && self.is_older_than(MIN_INTERVAL_MS)
    }

    /// Whether a refusal could mean that the credential has run out.
    pub(super) fn may_be_stale(&self) -> bool {
        self.has_worked.load(Ordering::Relaxed) || self.may_be_incomplete()
    }

    /// Whether to ask for a credential that the grant lacks.
    pub(super) fn may_be_incomplete(&self) -> bool {
        self.is_older_than(if self.failure.is_some() { MIN_INTERVAL_MS } else { DENIAL_INTERVAL_MS })
    }

    pub(super) fn note_success(&self) {
        self.has_worked.store(true, Ordering::Relaxed);
    }

    /// What came with the table may have been cached anywhere on its way, so it is of any age.
    fn is_older_than(&self, interval_ms: i64) -> bool {
        !self.is_renewal || now_ms().saturating_sub(self.obtained_at_ms) >= interval_ms
    }
}

pub(super) struct Grants {
    current: Mutex<Arc<Grant>>,
    source: Option<Arc<dyn CredentialSource>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Grants {
    pub(super) fn new(credentials: Vec<StorageCredential>, source: Option<Arc<dyn CredentialSource>>) -> Self {
        let first =
            Grant { credentials, failure: None, is_renewal: false, obtained_at_ms: now_ms(), has_worked: false.into() };
        Self { current: Mutex::new(Arc::new(first)), source, renewing: Default::default() }
    }

    pub(super) fn current(&self) -> Arc<Grant> {
        Arc::clone(&self.current.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The grant that follows `stale`, if there is a source. Callers who hold the same one share a single fetch.
    pub(super) async fn renew(&self, stale: &Arc<Grant>) -> Option<Arc<Grant>> {
        let source = self.source.as_ref()?;
        let _turn = self.renewing.lock().await;
        let current = self.current();
        if !Arc::ptr_eq(&current, stale) {
            return Some(current);
        }
        let (credentials, failure) = match source.credentials().await {
            Ok(credentials) if credentials.is_empty() => (stale.credentials.clone(), None),
            Ok(credentials) => (credentials, None),
            Err(error) => {
                tracing::debug!(%error, "could not renew storage credentials");
                (stale.credentials.clone(), Some(error))
            }
        };
        let next = Grant { credentials, failure, is_renewal: true, obtained_at_ms: now_ms(), has_worked: false.into() };
        let next = Arc::new(next);
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&next);
        Some(next)
    }
}
