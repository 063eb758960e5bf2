//! Secrets that are fixed, or fetched when they are needed.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use sastrugi_spec::Result;
use secrecy::SecretString;

pub(crate) type Secrets = Vec<SecretString>;

/// A token or a password: a string, or a function that gives the current one. `Debug` does not show it.
///
/// White space around it, such as the line break at the end of a file, is ignored.
#[derive(Clone)]
pub struct Secret(Source);

#[derive(Clone)]
enum Source {
    Fixed(SecretString),
    Fetched(Arc<dyn Fn() -> BoxFuture<'static, Result<SecretString>> + Send + Sync>),
}

impl Secret {
    /// A secret that `fetch` gives each time it is used, such as a JWT that is signed on demand.
    pub fn from_fn<F: Future<Output = Result<String>> + Send + 'static>(
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Source::Fetched(Arc::new(move || fetch().map_ok(|secret| secret.trim().into()).boxed())))
    }

    pub(super) async fn get(&self) -> Result<SecretString> {
        match &self.0 {
            Source::Fixed(secret) => Ok(secret.clone()),
            Source::Fetched(fetch) => fetch().await,
        }
    }

    pub(super) fn can_change(&self) -> bool {
        matches!(self.0, Source::Fetched(_))
    }
}

impl From<&str> for Secret {
    fn from(secret: &str) -> Self {
        Self(Source::Fixed(secret.trim().into()))
    }
}

impl From<String> for Secret {
    fn from(secret: String) -> Self {
        secret.as_str().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
