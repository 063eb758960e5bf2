//! Secrets come from files and variables. As arguments, other users of the machine would see them.

use std::env::{self, VarError};
use std::io;
use std::path::Path;

use sastrugi::storage::internal::{read_settings_bytes, read_settings_file};

use crate::failure::{Failure, Outcome};
use crate::text_file;

pub(super) const SECRET: &str = "SASTRUGI_CLUSTER_SECRET";
pub(super) const WORKER_SECRET: &str = "SASTRUGI_CLUSTER_WORKER_SECRET";
pub(super) const TOKEN: &str = "SASTRUGI_CLUSTER_TOKEN";

pub(super) fn read_pem(path: &Path) -> Outcome<String> {
    read_settings_file(path).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, error: io::Error) -> Failure {
    Failure::io(format_args!("read {}", path.display()), error)
}

/// An empty one is kept, and refused later: a script that lost its secret must not run without one.
pub(super) fn read_secret(file: Option<&Path>, variable: &str) -> Outcome<Option<String>> {
    let text = match (file, env::var(variable)) {
        (Some(path), _) => {
            text_file::decode(&read_settings_bytes(path).map_err(|error| unreadable(path, error))?, path.display())?
        }
        (None, Ok(text)) => text,
        (None, Err(VarError::NotPresent)) => return Ok(None),
        (None, Err(VarError::NotUnicode(_))) => return Err(Failure::Failed(format!("{variable} must hold text"))),
    };
    Ok(Some(text.trim().to_owned()))
}
