//! How `object_store` reaches the services that issue the user's own keys and tokens.

use std::fmt;
use std::time::Duration;

use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientOptions, RetryConfig};
use sastrugi_spec::{Error, ErrorKind};

use super::transport::Network;
use crate::failure::own_cause;

const TIMEOUT: Duration = Duration::from_secs(30);

/// For an issuer on the internet, which lies behind the same proxy as the store. One on this machine's link does not.
impl HttpConnector for Network {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = self.client(|builder| builder.https_only(true).timeout(TIMEOUT));
        client.map_err(|error| object_store::Error::Generic { store: "tokens", source: error.into() })
    }
}

/// The URL of a proxy may hold a password.
impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}

/// A missing service should fail soon.
pub(super) fn token_retries() -> RetryConfig {
    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() }
}

pub(super) fn no_token(error: object_store::Error) -> Error {
    let refused = || Error::new(ErrorKind::Unauthorized, format_args!("cannot get a storage credential: {error}"));
    own_cause(&error).unwrap_or_else(refused)
}
