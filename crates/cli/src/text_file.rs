//! Small files that people write: the config, scripts, schemas and secrets.

use std::path::Path;

use crate::failure::{Failure, Outcome};

pub(crate) fn read(path: &Path) -> Outcome<String> {
    let bytes = std::fs::read(path).map_err(|error| Failure::io(format_args!("read {}", path.display()), error))?;
    decode(&bytes, path.display())
}

/// No error quotes the text, which may hold secrets.
pub(crate) fn decode(bytes: &[u8], name: impl std::fmt::Display) -> Outcome<String> {
    // PowerShell and Notepad write UTF-16, or UTF-8 with a byte-order mark.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // Where only carriage returns end the lines, the first comment would swallow the rest.
    let text = if text.trim_end().contains('\n') { text.into_owned() } else { text.replace('\r', "\n") };
    match text.split_once(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text),
        Some((before, _)) => {
            let line = before.matches('\n').count() + 1;
            Err(Failure::Failed(format!("cannot read {name}: line {line} is not text in UTF-8; save it as that")))
        }
    }
}
