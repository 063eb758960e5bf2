//! Finding the files of a table that was copied away from the location that it records.

use crate::location::{Location, join};

#[derive(Debug, Clone)]
pub(crate) struct Relocation {
    recorded: String,
    actual: String,
}

impl Relocation {
    pub(crate) fn new(recorded: &str, actual: &str) -> Self {
        Self { recorded: recorded.to_owned(), actual: actual.to_owned() }
    }

    /// Where `location` is now, if it lies in the recorded folder.
    pub(crate) fn apply(&self, location: &str) -> Option<String> {
        let (folder, file) = (Location::parse(&self.recorded), Location::parse(location));
        let rest = strip_folder(whole(folder), whole(file)).or_else(|| match (folder, file) {
            // Hadoop writers leave out the default file system: `/warehouse/t` is `hdfs://host:8020/warehouse/t`.
            (Location::Local(folder), Location::Object { rest, .. }) => strip_folder(folder, after_host(rest)?),
            (Location::Object { rest, .. }, Location::Local(file)) => strip_folder(after_host(rest)?, file),
            _ => None,
        })?;
        Some(if rest.is_empty() { self.actual.clone() } else { join(&self.actual, rest) })
    }
}

fn whole(location: Location<'_>) -> &str {
    match location {
        Location::Local(rest) | Location::Object { rest, .. } => rest,
    }
}

fn after_host(rest: &str) -> Option<&str> {
    rest.split_once('/').map(|(_, path)| path).filter(|path| !path.is_empty())
}

/// What is left of `path` inside `folder`, comparing whole segments and passing over empty ones and `.`.
fn strip_folder<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let mut rest = skip_separators(path);
    for expected in folder.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        let (segment, after) = rest.split_once('/').unwrap_or((rest, ""));
        if segment != expected {
            return None;
        }
        rest = skip_separators(after);
    }
    Some(rest)
}

fn skip_separators(mut path: &str) -> &str {
    while let Some(rest) = path.strip_prefix('/').or_else(|| path.strip_prefix("./")) {
        path = rest;
    }
    path
}
