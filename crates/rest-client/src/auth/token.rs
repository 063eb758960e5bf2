//! Keeping an access token, and renewing it once for all who wait.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sastrugi_spec::{Error, Result};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

/// A token is renewed when a fifth of its life is left, but no earlier than this before its end.
const LONGEST_MARGIN: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct Token {
    value: SecretString,
    renew_at: Option<Instant>,
    expires_at: Option<Instant>,
}

impl Token {
    /// Its life counts from when it was asked for. One with no stated life is kept until it is refused.
    pub(super) fn new(value: SecretString, asked_at: Instant, lifetime: Option<Duration>) -> Self {
        let after = |span| asked_at.checked_add(span);
        let renew_at = lifetime.and_then(|life| after(life - (life / 5).min(LONGEST_MARGIN)));
        Self { value, renew_at, expires_at: lifetime.and_then(after) }
    }
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    renewals: u64,
    last_error: Option<Error>,
}

impl State {
    fn token_before(&self, limit: impl Fn(&Token) -> Option<Instant>) -> Option<SecretString> {
        let token = self.token.as_ref().filter(|token| limit(token).is_none_or(|limit| Instant::now() < limit));
        token.map(|token| token.value.clone())
    }
}

#[derive(Default)]
pub(super) struct TokenCache {
    state: Mutex<State>,
    renewing: tokio::sync::Mutex<()>,
}

impl TokenCache {
    /// A token that is not about to expire. `renew` is given the old one, if that is still valid.
    pub(super) async fn get<F: Future<Output = Result<Token>>>(
        &self,
        renew: impl FnOnce(Option<SecretString>) -> F,
    ) -> Result<SecretString> {
        let (fresh, valid, seen) = {
            let state = self.state();
            (state.token_before(|it| it.renew_at), state.token_before(|it| it.expires_at), state.renewals)
        };
        let _turn = match (fresh, &valid, self.renewing.try_lock()) {
            (Some(fresh), _, _) => return Ok(fresh),
            (_, _, Ok(turn)) => turn,
            (_, Some(valid), Err(_)) => return Ok(valid.clone()),
            (_, None, Err(_)) => self.renewing.lock().await,
        };
        if let Some(outcome) = self.outcome_since(seen) {
            return outcome;
        }

        let renewed = renew(valid).await;
        let mut state = self.state();
        state.renewals += 1;
        state.last_error = renewed.as_ref().err().cloned();
        match renewed {
            Ok(token) => Ok(state.token.insert(token).value.clone()),
            Err(error) => {
                tracing::warn!(%error, "could not renew the access token");
                state.token_before(|it| it.expires_at).ok_or(error)
            }
        }
    }

    /// Those who waited for a renewal share its outcome, a failure too, and do not each try again.
    fn outcome_since(&self, seen: u64) -> Option<Result<SecretString>> {
        let state = self.state();
        let outcome = state.last_error.clone().map(Err).or_else(|| state.token_before(|_| None).map(Ok));
        outcome.filter(|_| state.renewals != seen)
    }

    pub(super) fn set(&self, token: Token) {
        self.state().token = Some(token);
    }

    /// Forgets `refused`, unless it has been replaced already.
    pub(super) fn forget(&self, refused: &str) {
        self.state().token.take_if(|token| token.value.expose_secret() == refused);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
