//! From names to URLs. Everything is percent-encoded exactly once.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;
use sastrugi_catalog::{Namespace, TableName};
use sastrugi_spec::{Error, Result};

use crate::properties::Properties;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A prefix is already a piece of a path: its slashes, its escapes and the colons of an ARN stay.
const RESERVED_IN_PREFIX: &AsciiSet = &RESERVED.remove(b'/').remove(b'%').remove(b':').remove(b'@').remove(b'=');
const UNIT_SEPARATOR: &str = "\u{1f}";

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Parses a URL from the settings. The error does not repeat it, as it may hold a password.
pub(crate) fn parse_url(setting: &str, text: &str) -> Result<Url> {
    let wrong = |reason: &str| Error::invalid(format_args!("the setting {setting} {reason}"));
    let url = Url::parse(text).map_err(|error| wrong("is not a URL").with_source(error))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(wrong("must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(wrong("must not hold a user name or password: set `credential` or `token`"));
    }
    Ok(url)
}

/// `path`, which is already encoded, below `base`.
pub(crate) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/')));
    url
}

/// What fills the blanks of an operation's path.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Catalog,
    Namespace(&'a Namespace),
    Object(&'a TableName),
    Plan(&'a TableName, &'a str),
}

#[derive(Debug)]
pub(crate) struct Routes {
    root: Url,
    separator: String,
    encoded_separator: String,
}

impl Routes {
    pub(crate) fn new(base: &Url, properties: &Properties) -> Self {
        let as_given = |text| utf8_percent_encode(text, RESERVED_IN_PREFIX).to_string();
        let prefix = as_given(properties.get("prefix").unwrap_or_default().trim_matches('/'));
        let separator = properties.0.get("namespace-separator").filter(|it| !it.is_empty()).map_or("%1F", |it| it);
        Self {
            root: below(base, &format!("v1/{prefix}")),
            separator: percent_decode_str(separator).decode_utf8_lossy().into_owned(),
            encoded_separator: as_given(separator),
        }
    }

    pub(crate) fn url(&self, template: &str, target: Target<'_>) -> Result<Url> {
        let segments = template.split('/').map(|part| match (part, target) {
            ("{namespace}", Target::Namespace(namespace)) => segment(self.namespace(namespace)?),
            ("{namespace}", Target::Object(name) | Target::Plan(name, _)) => segment(self.namespace(name.namespace())?),
            ("{table}" | "{view}", Target::Object(name) | Target::Plan(name, _)) => segment(encode(name.name())),
            ("{plan-id}", Target::Plan(_, id)) => segment(encode(id)),
            _ => Ok(part.to_owned()),
        });
        Ok(below(&self.root, &segments.collect::<Result<Vec<_>>>()?.join("/")))
    }

    /// A namespace as one encoded string, for a path or for `parent=`.
    pub(crate) fn namespace(&self, namespace: &Namespace) -> Result<String> {
        let levels = namespace.levels();
        if levels.iter().any(|level| level.contains(&self.separator) || level.contains(UNIT_SEPARATOR)) {
            return Err(Error::invalid(format_args!(
                "a level of the namespace {namespace} holds the character that this catalog puts between levels"
            )));
        }
        Ok(levels.iter().map(|level| encode(level)).collect::<Vec<_>>().join(&self.encoded_separator))
    }
}

/// URLs resolve `.` and `..` even when they are escaped, so such a name would address something else.
fn segment(encoded: String) -> Result<String> {
    match encoded.as_str() {
        "" | "." | ".." => Err(Error::invalid(format_args!("the name {encoded:?} cannot be part of a URL"))),
        _ => Ok(encoded),
    }
}
