//! The small files that people save: credentials and certificates.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sastrugi_spec::limits::MAX_SETTINGS_FILE_BYTES;

/// The lines of a file, without the space around them. It may be in UTF-16, as PowerShell writes it. This blocks.
pub fn read_settings_file(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_settings_bytes(path)?).0.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

/// The bytes of a file, unless it is too large to hold settings. This blocks.
pub fn read_settings_bytes(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_SETTINGS_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_SETTINGS_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_SETTINGS_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
