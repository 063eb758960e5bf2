//! The settings of a [`Config`] that concern SQL.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use sastrugi_spec::{Error, Result};

use super::Transport;
use crate::Config;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) transport: Option<Transport>,
    pub(super) app_id: String,
    pub(super) app_version: String,
    /// Snowflake's own parameters, by their upper-case names.
    pub(super) parameters: BTreeMap<String, String>,
    pub(super) heartbeat: Option<Duration>,
    pub(super) request_timeout: Duration,
    pub(super) max_retries: usize,
    pub(super) retry_wait: Duration,
    /// Whether a session that has ended gives way to a new one.
    pub(super) relogin: bool,
}

impl Settings {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let transport = match config.setting("transport").map(str::to_ascii_lowercase).as_deref() {
            None => None,
            Some("api") => Some(Transport::Api),
            Some("session") => Some(Transport::Session),
            Some(other) => return Err(Error::invalid(format_args!("transport must be api or session, not {other:?}"))),
        };
        let parameter = |key: &str| Some((key.to_ascii_uppercase(), config.setting(key)?.to_owned()));
        let millis =
            |key, default: u64| parse(config, key).map(|it| Duration::from_millis(it.unwrap_or(default).max(1)));
        let keep_alive = parse(config, "client_session_keep_alive")?.unwrap_or(false);
        Ok(Self {
            transport,
            app_id: config.setting("client_app_id").unwrap_or("Sastrugi").to_owned(),
            app_version: config.setting("client_app_version").unwrap_or(env!("CARGO_PKG_VERSION")).to_owned(),
            parameters: ["query_tag", "timezone"].into_iter().filter_map(parameter).collect(),
            heartbeat: Some(millis("heartbeat_ms", 900_000)?).filter(|_| keep_alive),
            // Snowflake holds a request for 45 s before it says "still running".
            request_timeout: millis("request_timeout_ms", 120_000)?,
            max_retries: parse(config, "max_retries")?.unwrap_or(7),
            retry_wait: millis("retry_wait_ms", 250)?,
            relogin: true,
        })
    }
}

fn parse<T: FromStr>(config: &Config, key: &str) -> Result<Option<T>> {
    let invalid = |text| Error::invalid(format_args!("the setting {key} cannot be {text:?}"));
    config.setting(key).map(|text| text.trim().to_ascii_lowercase().parse().map_err(|_| invalid(text))).transpose()
}
