//! Text that is safe and easy for a person to read.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

/// Whether a terminal would act on the character, or reorder the text around it.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text on one line, with control characters as `\n` or `\u{1b}`.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) });
    escaped.into()
}

/// Writes one line to standard error. If that fails, there is nowhere left to say so.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape(&message.to_string()));
}

/// `1 row`, `1,200 rows`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
