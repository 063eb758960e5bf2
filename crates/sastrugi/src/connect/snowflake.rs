//! From a `snowflake://` URI to Horizon.

use std::sync::Arc;

use sastrugi_snowflake::horizon::Horizon;
use sastrugi_snowflake::{Config, ConfigBuilder};
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;

use super::Connect;
use crate::Lake;

const SCHEME: &str = "snowflake:";

impl Connect {
    /// The Snowflake account that this connection would use, for SQL and loads under the same settings.
    ///
    /// They come from the URI if it is a `snowflake://` one, then from the properties that start with `snowflake.`, and
    /// then from [the environment](ConfigBuilder::environment).
    ///
    /// # Errors
    /// As [`ConfigBuilder::build`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> sastrugi::Result<()> {
    /// let connect = sastrugi::connect("snowflake://myorg-myaccount/analytics").property("snowflake.token", "…");
    /// let config = connect.snowflake_config().await?;
    /// assert_eq!(config.database().map(|database| database.as_str()), Some("ANALYTICS"));
    /// # Ok(()) }
    /// ```
    pub fn snowflake_config(&self) -> impl Future<Output = Result<Config>> + Send + use<> {
        let is_ours = |uri: &&str| uri.get(..SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(SCHEME));
        let mut builder = self.uri.to_str().filter(is_ours).into_iter().fold(Config::builder(), ConfigBuilder::uri);
        for (key, value) in &self.properties {
            if key == "warehouse" || key.starts_with("snowflake.") {
                builder = builder.property(key, value);
            }
        }
        let builder = self.bearer_token.iter().fold(builder, ConfigBuilder::oauth_token);
        // The URI's settings outrank all others, so a key among them would stand in for the token.
        let has_settings = self.uri.to_str().is_some_and(|uri| uri.contains('?'));
        let is_ambiguous = self.bearer_token.as_ref().is_some_and(|token| has_settings || token.trim().is_empty());
        compute(move || match is_ambiguous {
            true => Err(Error::invalid("a bearer token must not be empty, and needs a URI without ?SETTING=VALUE")),
            false => builder.environment().build(),
        })
    }

    pub(super) async fn horizon(&self) -> Result<Lake> {
        let builder = Horizon::builder(self.snowflake_config().await?).storage(self.storage.clone());
        let others = self.properties.iter().filter(|(key, _)| !key.starts_with("snowflake."));
        let horizon = others.fold(builder, |builder, (key, value)| builder.property(key, value)).connect().await?;
        Ok(Lake::new(Arc::new(horizon)))
    }
}
