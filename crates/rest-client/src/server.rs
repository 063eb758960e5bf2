//! What is known of a server once it has given its configuration. All sessions share it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sastrugi_spec::Result;
use sastrugi_storage::Storage;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::metrics::Reporter;
use crate::operation::Operation;
use crate::pacing::Pacing;
use crate::properties::Properties;
use crate::routes::Routes;
use crate::settings::Settings;
use crate::transport::Transport;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(crate) defaults: Properties,
    pub(crate) overrides: Properties,
    endpoints: Option<Vec<Json>>,
    idempotency_key_lifetime: Option<String>,
}

pub(crate) struct Server {
    pub(crate) transport: Arc<Transport>,
    pub(crate) routes: Routes,
    pub(crate) settings: Settings,
    /// The user's settings alone.
    pub(crate) own: Properties,
    /// The server's settings, where they prevail over the user's.
    pub(crate) served: Properties,
    /// With the user's settings, and nothing that the server gave.
    pub(crate) storage: Storage,
    pub(crate) key_lifetime: Option<Duration>,
    /// Only the user can ask for this.
    pub(crate) purges_on_drop: bool,
    pub(crate) pacing: Pacing,
    pub(crate) reporter: Reporter,
    endpoints: Option<HashSet<String>>,
}

impl Server {
    pub(crate) fn new(
        transport: Arc<Transport>,
        config: Config,
        own: Properties,
        merged: Properties,
        storage: Storage,
    ) -> Result<Self> {
        let settings = Settings::new(&merged)?;
        let endpoints = config.endpoints.filter(|listed| !listed.is_empty());
        Ok(Self {
            routes: Routes::new(transport.base(), &merged),
            transport,
            served: config.defaults.keeping(|key| !own.0.contains_key(key)).overlaid(&config.overrides),
            storage: storage.with_properties(own.0.clone()),
            purges_on_drop: own.flag("purge-on-drop")?.unwrap_or(false),
            own,
            key_lifetime: config.idempotency_key_lifetime.as_deref().and_then(iso_duration),
            pacing: Pacing::new(settings.commit_interval),
            reporter: Reporter::default(),
            settings,
            endpoints: endpoints.map(|listed| listed.iter().filter_map(Json::as_str).map(str::to_owned).collect()),
        })
    }

    /// Whether the server lists the operation, if it has a list. Lists are wrong both ways, so this is only a hint.
    pub(crate) fn advertises(&self, operation: &Operation) -> Option<bool> {
        self.endpoints.as_ref().map(|listed| listed.contains(&operation.endpoint()))
    }
}

/// Reads an ISO 8601 duration such as `PT30M`. Months and years count as their shortest.
fn iso_duration(text: &str) -> Option<Duration> {
    const DAY: f64 = 86_400.0;
    let text = text.trim().strip_prefix('P')?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let seconds = |text: &str, units: &[(char, f64)]| {
        let each = |part: &str| {
            units.iter().find_map(|(unit, size)| Some(part.strip_suffix(*unit)?.parse::<f64>().ok()? * size))
        };
        text.split_inclusive(char::is_alphabetic).map(each).sum::<Option<f64>>()
    };
    let days = seconds(date, &[('Y', 365.0 * DAY), ('M', 28.0 * DAY), ('W', 7.0 * DAY), ('D', DAY)])?;
    let total = days + seconds(time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)])?;
    Duration::try_from_secs_f64(total).ok().filter(|lifetime| !lifetime.is_zero())
}
