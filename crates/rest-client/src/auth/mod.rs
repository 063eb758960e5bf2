//! Proving who a request is from.
//!
//! | Kind | Type | Settings that choose it |
//! |---|---|---|
//! | A token, sent as it is | [`Bearer`] | `token` |
//! | OAuth2 client credentials | [`OAuth2`] | `credential` |
//! | OAuth2 token exchange | [`OAuth2`] | a [`TokenType`]'s URN |
//! | AWS Signature Version 4 | [`SigV4`] | `rest.sigv4-enabled` |
//!
//! Anything else is an implementation of [`Auth`].

mod bearer;
mod configured;
mod oauth2;
mod request;
mod secret;
mod sigv4;
mod token;
mod token_type;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
pub use bearer::Bearer;
pub(crate) use configured::{for_table, from_settings, with_token_settings};
pub use oauth2::OAuth2;
pub use request::AuthRequest;
use sastrugi_spec::Result;
pub use secret::Secret;
pub(crate) use secret::Secrets;
pub use sigv4::{AwsCredentials, SigV4};
pub use token_type::TokenType;

/// Adds credentials to requests. Implement it with the `async-trait` crate, and keep secrets out of `Debug`.
///
/// ```
/// use sastrugi_rest_client::auth::{Auth, AuthRequest};
///
/// #[derive(Debug)]
/// struct Tenant(u32);
///
/// #[async_trait::async_trait]
/// impl Auth for Tenant {
///     async fn authorize(&self, request: &mut AuthRequest) -> sastrugi_spec::Result<()> {
///         request.set_header("X-Tenant", &self.0.to_string())
///     }
/// }
///
/// # futures::executor::block_on(async {
/// let mut request = AuthRequest::new("GET", "https://catalog.example/v1/config", "")?;
/// Tenant(7).authorize(&mut request).await?;
/// assert_eq!(request.header("x-tenant"), Some("7"));
/// # Ok::<(), sastrugi_spec::Error>(()) }).unwrap();
/// ```
#[async_trait]
pub trait Auth: fmt::Debug + Send + Sync + 'static {
    /// Called before every attempt, once the request has all its other headers. An error ends the call.
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()>;

    /// Called when the server answers `request` with 401 or 419, so that a kept credential can be forgotten.
    ///
    /// Many requests may be refused for one credential, so forget only the one that `request` carries.
    fn refused(&self, _request: &AuthRequest) -> Refusal {
        Refusal::Final
    }
}

/// What follows when the server refuses a credential.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The call fails.
    Final,
    /// The request is authorised and sent once more.
    Renewable,
}

#[async_trait]
impl<T: Auth + ?Sized> Auth for Arc<T> {
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()> {
        T::authorize(self, request).await
    }

    fn refused(&self, request: &AuthRequest) -> Refusal {
        T::refused(self, request)
    }
}
