//! The small files that people save: keys, tokens and connection settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sastrugi_spec::limits::MAX_SETTINGS_FILE_BYTES;
use sastrugi_spec::{Error, ErrorKind, Result};

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome =
        File::open(path).and_then(|file| file.take(MAX_SETTINGS_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let error = match outcome {
        Ok(length) if length <= MAX_SETTINGS_FILE_BYTES => return Ok(bytes),
        Ok(_) => Error::invalid(format_args!("it is larger than the limit of {} MiB", MAX_SETTINGS_FILE_BYTES >> 20)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Error::not_found("there is no such file"),
        Err(error) => Error::new(ErrorKind::InvalidInput, "cannot read it").with_source(error),
    };
    Err(error.with_file(path.display()))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    decode(&read(path)?).ok_or_else(|| Error::invalid("it is not text in UTF-8").with_file(path.display()))
}

/// PowerShell and Notepad write UTF-16, or UTF-8 with a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (!is_damaged).then(|| text.into_owned())
}
