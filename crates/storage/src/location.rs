//! Splitting a location into its parts. Nothing is decoded: a location is not a URL.

use std::path::{Component, Path, PathBuf, Prefix};

use sastrugi_spec::{Error, ErrorKind, Result};

use crate::failure;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Location<'a> {
    /// A path of this machine, absolute or relative.
    Local(&'a str),
    /// `rest` is the bucket and the key, without the slashes that follow the scheme.
    Object { scheme: &'a str, rest: &'a str },
}

impl<'a> Location<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        match text.split_once(':') {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => Self::Local(file_path(rest)),
            Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with('/') => {
                Self::Object { scheme, rest: rest.trim_start_matches('/') }
            }
            _ => Self::Local(text),
        }
    }
}

/// A single letter is a Windows drive.
fn is_scheme(text: &str) -> bool {
    text.len() > 1
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'))
}

/// The path in what follows `file:`. PyIceberg records a relative path as `file://data/t`, so that names no host.
fn file_path(rest: &str) -> &str {
    let path = match rest.strip_prefix("//") {
        Some(path) => path.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(path),
        None => rest,
    };
    match path.strip_prefix('/') {
        Some(with_drive) if cfg!(windows) && with_drive.get(1..2) == Some(":") => with_drive,
        _ => path,
    }
}

/// The usual name of a scheme that has several.
pub(crate) fn canonical_scheme(scheme: &str) -> String {
    match scheme.to_ascii_lowercase().as_str() {
        "s3a" | "s3n" => "s3",
        "gcs" => "gs",
        other => other,
    }
    .to_owned()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cloud {
    S3,
    Gcs,
    Azure,
}

impl Cloud {
    pub(crate) fn of(scheme: &str) -> Option<Self> {
        match canonical_scheme(scheme).as_str() {
            "s3" | "s3gov" | "s3china" | "s3compat" => Some(Self::S3),
            "gs" => Some(Self::Gcs),
            "abfs" | "abfss" | "wasb" | "wasbs" | "az" | "azure" => Some(Self::Azure),
            _ => None,
        }
    }

    /// The Cargo feature that builds it in, and whether that is on.
    pub(crate) fn feature(self) -> (&'static str, bool) {
        match self {
            Self::S3 => ("s3", cfg!(feature = "s3")),
            Self::Gcs => ("gcs", cfg!(feature = "gcs")),
            Self::Azure => ("azure", cfg!(feature = "azure")),
        }
    }
}

/// An absolute path without `.`, `..` or doubled slashes, worked out from the text alone.
pub(crate) fn normal_path(path: &str) -> Result<PathBuf> {
    if path.is_empty() {
        return Err(Error::new(ErrorKind::InvalidInput, "the location is empty"));
    }
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).map_err(failure::from_io)?.components() {
        match component {
            // Windows would sign in to the host of `\\host\share` as the user.
            Component::Prefix(prefix) if !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_)) => {
                return Err(Error::unsupported("a network or device path").with_hint("map the share to a drive"));
            }
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    Ok(normal)
}

/// An absolute path as the key of a store that is rooted at `/`.
pub(crate) fn path_key(path: &Path) -> Result<String> {
    let text = path.to_str().ok_or_else(|| Error::new(ErrorKind::InvalidInput, "the path is not valid UTF-8"))?;
    Ok(text.replace(std::path::MAIN_SEPARATOR, "/").trim_start_matches('/').to_owned())
}

/// The form of a location to record in metadata: a local path becomes `file:///…`, and trailing slashes go.
pub fn absolute(location: &str) -> Result<String> {
    match Location::parse(location) {
        Location::Local(path) => Ok(format!("file:///{}", path_key(&normal_path(path)?)?)),
        Location::Object { rest: "", .. } => Ok(location.to_owned()),
        Location::Object { .. } => Ok(location.trim_end_matches('/').to_owned()),
    }
}

/// Text that the spellings of one location share, as far as it shows without asking the storage. It is for comparing.
pub fn identity(location: &str) -> String {
    match Location::parse(location) {
        Location::Local(_) => absolute(location).unwrap_or_else(|_| location.to_owned()),
        Location::Object { scheme, rest } => format!("{}://{rest}", canonical_scheme(scheme)),
    }
}

/// The absolute path that a location stands for, or `None` if it is not on this machine.
pub fn local_path(location: &str) -> Result<Option<PathBuf>> {
    match Location::parse(location) {
        Location::Local(path) => normal_path(path).map(Some),
        Location::Object { .. } => Ok(None),
    }
}

/// The location of `name` inside `folder`, whether or not that ends in a slash.
pub fn join(folder: &str, name: &str) -> String {
    match folder.trim_end_matches('/') {
        scheme if scheme.ends_with(':') && folder.ends_with('/') => format!("{folder}{name}"),
        folder => format!("{folder}/{name}"),
    }
}
