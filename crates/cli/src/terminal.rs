//! Text that is safe and easy for a person to read.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

pub(crate) use sastrugi::maintenance::internal::counted;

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

/// Writes a report of several lines to standard output.
pub(crate) fn print_lines(report: impl Display) -> io::Result<()> {
    report.to_string().lines().try_for_each(|line| writeln!(io::stdout(), "{}", escape(line)))
}

/// Writes one line to standard error. If that fails, there is nowhere left to say so.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape(&message.to_string()));
}

/// Standard error for the log, which writes each event whole. Names and paths in it come from other people.
pub(crate) struct Log;

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        tell(String::from_utf8_lossy(event).trim_end_matches('\n'));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
