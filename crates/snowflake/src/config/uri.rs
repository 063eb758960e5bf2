//! Settings in a `snowflake://` URI.

use percent_encoding::percent_decode_str;
use sastrugi_spec::{Error, Result};

use super::settings::Settings;

/// No error repeats the URI, which may hold a password.
pub(super) fn parse(uri: &str) -> Result<Settings> {
    let malformed = || Error::invalid("write the URI as snowflake://ACCOUNT/DATABASE");
    let (_, rest) =
        uri.trim().split_once("://").filter(|(it, _)| it.eq_ignore_ascii_case("snowflake")).ok_or_else(malformed)?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, account) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (database, schema) = path.trim_end_matches('/').split_once('/').unwrap_or((path.trim_end_matches('/'), ""));
    // A password with a bare slash or question mark in it would pass for the account and the database.
    if schema.contains('/') || path.contains('@') || (login.is_empty() && account.contains(':')) {
        return Err(malformed().with_hint("in a login, write @, / and ? as %40, %2F and %3F"));
    }

    let parts =
        [("account", account), ("user", user), ("password", password), ("database", database), ("schema", schema)];
    let parameters =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').ok_or_else(malformed));
    let mut settings = Settings::default();
    for entry in parts.into_iter().map(Ok).chain(parameters) {
        let (key, value) = entry?;
        settings.set(key, &percent_decode_str(value).decode_utf8().map_err(|_| malformed())?);
    }
    Ok(settings)
}
