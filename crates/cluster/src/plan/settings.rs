//! A session's settings, such as its time zone, on their way to workers.

use std::collections::BTreeMap;

use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use http::{HeaderMap, HeaderValue};
use sastrugi_datafusion::Session;
use sastrugi_spec::Error;
use url::form_urlencoded;

use crate::failure::external;

const HEADER: &str = "sastrugi-settings";
/// Their defaults depend on the machine.
const ALWAYS_SENT: [&str; 1] = ["datafusion.execution.target_partitions"];

fn entries(options: &ConfigOptions) -> BTreeMap<String, String> {
    let core = options.entries().into_iter().filter(|entry| entry.key.starts_with("datafusion."));
    let extensions = options.extensions.iter().flat_map(|(prefix, extension)| {
        extension.entries().into_iter().map(move |entry| {
            let key = entry.key.strip_prefix(&format!("{prefix}.")).unwrap_or(&entry.key);
            (format!("{prefix}.{key}"), entry.value)
        })
    });
    let all = core.map(|entry| (entry.key, entry.value)).chain(extensions);
    all.filter_map(|(key, value)| Some((key, value?))).collect()
}

/// Adds those that differ from the defaults.
pub(super) fn write(options: &ConfigOptions, headers: &mut HeaderMap) -> Result<()> {
    let defaults = entries(Session::default_config().options());
    let mut changed = entries(options);
    changed.retain(|key, value| defaults.get(key) != Some(value) || ALWAYS_SENT.contains(&key.as_str()));
    let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(changed).finish();
    headers.insert(HEADER, HeaderValue::try_from(text).map_err(|error| external(Error::invalid(error)))?);
    Ok(())
}

pub(crate) fn read(headers: &HeaderMap) -> Result<ConfigOptions> {
    let mut options = ConfigOptions::clone(Session::default_config().options());
    for (key, value) in form_urlencoded::parse(headers.get(HEADER).map_or(&[], HeaderValue::as_bytes)) {
        options.set(&key, &value)?;
    }
    Ok(options)
}
