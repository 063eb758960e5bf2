//! Cutting a JSON file into its objects, whether they stand one to a line, indented, or in one array.

use sastrugi_spec::limits::MAX_INPUT_ROW_BYTES;
use sastrugi_spec::{Error, Result};

use crate::cell::{self, Entry, shown};
use crate::decode::{DOS_END, Text, row_too_long};
use crate::source::InputFile;

pub(crate) fn for_each_row(file: &InputFile, mut visit: impl FnMut(u64, &[Entry<'_>]) -> Result<()>) -> Result<()> {
    let mut text = Text::open(file.clone())?;
    let mut object = String::new();
    let (mut open_array, mut is_empty) = (None, true);
    loop {
        let line = text.line();
        let rest = text.fill()?;
        match rest.chars().next() {
            Some('{') => {
                read_object(&mut text, &mut object)?;
                let entries = cell::entries(&object).map_err(|error| error.context(format_args!("line {line}")))?;
                visit(line, &entries)?;
                is_empty = false;
            }
            Some(next) => {
                match (next, open_array) {
                    ('[', None) => open_array = Some(line),
                    (']', Some(_)) => open_array = None,
                    // Files that were joined end to end keep their marks.
                    (',' | '\u{feff}' | DOS_END, _) => {}
                    _ if next.is_whitespace() => {}
                    _ => {
                        let found = shown(rest.split(['\n', '\r']).next().unwrap_or_default());
                        let advice = if is_empty { "; for delimited text, add --input-format csv" } else { "" };
                        return Err(Error::invalid(format_args!("line {line}: {found} is not a JSON object{advice}")));
                    }
                }
                text.consume(next.len_utf8());
            }
            None => break,
        }
    }
    if is_empty {
        file.note("it has no rows");
    }
    open_array.map_or(Ok(()), |line| Err(never_closed(line, "array")))
}

fn read_object(text: &mut Text, object: &mut String) -> Result<()> {
    let line = text.line();
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    object.clear();
    loop {
        let rest = text.fill()?;
        if rest.is_empty() {
            return Err(never_closed(line, "object"));
        }
        let end = rest.bytes().position(|byte| {
            match (in_string, byte) {
                // No string may hold one, so the parser will say what is wrong with the text so far.
                (true, b'\n' | b'\r') => return true,
                (true, _) if escaped => escaped = false,
                (true, b'\\') => escaped = true,
                (_, b'"') => in_string = !in_string,
                (false, b'{') => depth += 1,
                (false, b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0
        });
        let part = end.and_then(|end| rest.get(..=end)).unwrap_or(rest);
        let count = part.len();
        object.push_str(part);
        text.consume(count);
        if object.len() > MAX_INPUT_ROW_BYTES {
            return Err(row_too_long(line));
        }
        if end.is_some() {
            return Ok(());
        }
    }
}

fn never_closed(line: u64, what: &str) -> Error {
    Error::invalid(format_args!("line {line}: the JSON {what} that starts here is never closed; is it cut short?"))
}
