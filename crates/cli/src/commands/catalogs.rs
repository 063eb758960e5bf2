//! `sastrugi catalogs`.

use std::io::Write;

use clap::Args;

use crate::config::{Config, folded};
use crate::failure::Outcome;
use crate::output::Destination;
use crate::terminal::{escape, tell};

/// List the named catalogs of the config file and the environment, with the names of their properties
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
The file is ~/.config/sastrugi/config.toml, or the one that SASTRUGI_CONFIG names:
  default-catalog = \"prod\"

  [catalog.prod]
  uri = \"https://catalog.example.com\"
  warehouse = \"sales\"

Variables come before the file: SASTRUGI_CATALOG__PROD__S3__ACCESS_KEY_ID sets s3.access-key-id.

Examples:
  sastrugi catalogs")]
pub(crate) struct Arguments {}

pub(crate) fn run(Arguments {}: Arguments) -> Outcome {
    let config = Config::load()?;
    if let Some(name) = config.default.as_ref().filter(|name| config.find(name).is_none()) {
        tell(format_args!("note: default-catalog is {name}, which is not among the catalogs"));
    }
    let mut out = Destination::stdout();
    for (name, properties) in &config.catalogs {
        let mark = if config.default.as_deref().map(folded).as_ref() == Some(name) { " (default)" } else { "" };
        let uri = properties.get("uri").map_or_else(|| "(no uri)".to_owned(), |uri| without_secrets(uri));
        let others: Vec<&str> = properties.keys().map(String::as_str).filter(|key| *key != "uri").collect();
        writeln!(out, "{}{mark}\t{}\t{}", escape(name), escape(&uri), escape(&others.join(", ")))?;
    }
    out.finish()
}

/// A password can stand before an `@` or in the query, and either can hold the other's mark.
fn without_secrets(uri: &str) -> String {
    let Some((scheme, rest)) = uri.split_once("://") else { return uri.to_owned() };
    let (start, end) = (rest.rfind('@').map_or(0, |at| at + 1), rest.find('?').unwrap_or(rest.len()));
    format!("{scheme}://{}", rest.get(start..end).unwrap_or("…"))
}
