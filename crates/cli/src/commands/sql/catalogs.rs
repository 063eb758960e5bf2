//! The catalogs that SQL can name.

use sastrugi::Connect;

use crate::config::{Config, folded};
use crate::failure::Outcome;
use crate::target::CatalogArguments;

/// The one that `--catalog` chose, which is the current one, and then the other named ones. None is connected yet.
///
/// Options such as `--warehouse` and `--set` belong to the first alone.
pub(crate) fn named_catalogs(chosen: &CatalogArguments) -> Outcome<Vec<(String, Connect)>> {
    let current = sql_name(chosen.name.as_deref().unwrap_or("default"));
    let others = Config::load()?.catalogs.into_iter().filter_map(|(name, mut properties)| {
        let uri = properties.remove("uri").filter(|uri| !uri.is_empty())?;
        Some((sql_name(&name), sastrugi::connect(uri).properties(properties))).filter(|(name, _)| *name != current)
    });
    Ok(std::iter::once((current.clone(), chosen.settings())).chain(others).collect())
}

/// The spelling that needs no quotes.
fn sql_name(name: &str) -> String {
    folded(name).replace('-', "_")
}
