//! A token that somebody else obtained.

use async_trait::async_trait;
use sastrugi_spec::Result;
use secrecy::ExposeSecret;

use super::{Auth, AuthRequest, Refusal, Secret};

/// Sends a token as it is. It is never parsed, exchanged or renewed, so it may be opaque.
///
/// A [`Secret::from_fn`] is asked before every request, and once more after a 401.
#[derive(Debug, Clone)]
pub struct Bearer(Secret);

impl Bearer {
    /// Sends `Authorization: Bearer <token>`, or no such header if the token is empty.
    pub fn new(token: impl Into<Secret>) -> Self {
        Self(token.into())
    }
}

#[async_trait]
impl Auth for Bearer {
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()> {
        match self.0.get().await?.expose_secret() {
            "" => Ok(()),
            token => request.set_bearer(token),
        }
    }

    fn refused(&self, _request: &AuthRequest) -> Refusal {
        if self.0.can_change() { Refusal::Renewable } else { Refusal::Final }
    }
}
