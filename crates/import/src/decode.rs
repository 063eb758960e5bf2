//! Bytes to text: compression, encodings and line ends.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use sastrugi_spec::limits::MAX_INPUT_ROW_BYTES;
use sastrugi_spec::{Error, Result};

use crate::source::{InputFile, io_error};

const CHUNK_BYTES: usize = 64 << 10;
/// Ctrl-Z, which Windows' `copy` puts after the files that it joins.
pub(crate) const DOS_END: char = '\u{1a}';

/// A file's text, a chunk at a time, with a count of its lines.
pub(crate) struct Text {
    bytes: Box<dyn Read + Send>,
    chunk: Vec<u8>,
    decoder: Option<Decoder>,
    encoding: Option<&'static Encoding>,
    text: String,
    consumed: usize,
    end: Option<End>,
    line: u64,
    after_carriage_return: bool,
}

/// What follows the text that has been decoded.
#[derive(Clone, Copy)]
enum End {
    OfFile,
    Malformed(&'static Encoding),
}

impl Text {
    pub(crate) fn open(file: InputFile) -> Result<Self> {
        let mut magic = Vec::new();
        file.unreported().take(4).read_to_end(&mut magic).map_err(io_error)?;
        let encoding = file.options().encoding;
        let bytes: Box<dyn Read + Send> = match magic.as_slice() {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(file).map_err(io_error)?),
            [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => {
                return Err(Error::invalid("it is UTF-32 text; save it as UTF-8 or UTF-16"));
            }
            _ => Box::new(file),
        };
        Ok(Self {
            bytes,
            chunk: Vec::new(),
            decoder: None,
            encoding,
            text: String::new(),
            consumed: 0,
            end: None,
            line: 1,
            after_carriage_return: false,
        })
    }

    /// The line that the next character is on, from 1.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Some of the text that has not been consumed. Empty only at the end of the file.
    pub(crate) fn fill(&mut self) -> Result<&str> {
        while self.consumed >= self.text.len() {
            match self.end {
                None => self.decode_chunk()?,
                Some(End::OfFile) => break,
                Some(End::Malformed(encoding)) => {
                    return Err(Error::invalid(format_args!(
                        "line {} is not {} text; if the file is in a legacy code page, name it, as in \
                         --encoding windows-1252",
                        self.line,
                        encoding.name()
                    )));
                }
            }
        }
        Ok(self.text.get(self.consumed..).unwrap_or_default())
    }

    pub(crate) fn consume(&mut self, count: usize) {
        let bytes = self.text.as_bytes().get(self.consumed..self.consumed + count).unwrap_or_default();
        for at in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let after_return = at.checked_sub(1).map_or(self.after_carriage_return, |at| bytes.get(at) == Some(&b'\r'));
            self.line += u64::from(!(after_return && bytes.get(at) == Some(&b'\n')));
        }
        self.after_carriage_return = bytes.last().map_or(self.after_carriage_return, |last| *last == b'\r');
        self.consumed += count;
    }

    /// Appends the next line with its end, which is LF, CR LF or CR. False at the end of the file.
    pub(crate) fn read_line(&mut self, line: &mut String) -> Result<bool> {
        let (number, before) = (self.line, line.len());
        loop {
            let text = self.fill()?;
            let end = memchr::memchr2(b'\n', b'\r', text.as_bytes());
            let part = end.and_then(|end| text.get(..=end)).unwrap_or(text);
            let count = part.len();
            line.push_str(part);
            self.consume(count);
            if line.len() > MAX_INPUT_ROW_BYTES {
                return Err(row_too_long(number));
            }
            if end.is_some() && self.after_carriage_return && self.fill()?.starts_with('\n') {
                line.push('\n');
                self.consume(1);
            }
            if end.is_some() || count == 0 {
                return Ok(line.len() > before);
            }
        }
    }

    fn decode_chunk(&mut self) -> Result<()> {
        self.chunk.clear();
        self.bytes.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.chunk).map_err(io_error)?;
        let last = self.chunk.len() < CHUNK_BYTES;
        // The decoder itself honours a byte-order mark, over any encoding that it was made for.
        let decoder =
            self.decoder.get_or_insert_with(|| self.encoding.unwrap_or_else(|| guess(&self.chunk)).new_decoder());
        self.text.clear();
        self.consumed = 0;
        self.text.reserve(decoder.max_utf8_buffer_length_without_replacement(self.chunk.len()).unwrap_or_default());
        self.end = match decoder.decode_to_string_without_replacement(&self.chunk, &mut self.text, last).0 {
            DecoderResult::InputEmpty => last.then_some(End::OfFile),
            DecoderResult::Malformed(..) | DecoderResult::OutputFull => Some(End::Malformed(decoder.encoding())),
        };
        Ok(())
    }
}

/// UTF-16 without a mark shows in zero bytes, many and nearly all on one side of each pair.
fn guess(head: &[u8]) -> &'static Encoding {
    let zeros = |side: usize| head.iter().skip(side).step_by(2).filter(|byte| **byte == 0).count();
    let shows = |many: usize, few: usize| many >= 2 && many * 16 >= head.len() && few * 8 <= many;
    match (zeros(0), zeros(1)) {
        (even, odd) if shows(odd, even) => UTF_16LE,
        (even, odd) if shows(even, odd) => UTF_16BE,
        _ => UTF_8,
    }
}

pub(crate) fn row_too_long(line: u64) -> Error {
    Error::invalid(format_args!(
        "line {line}: the row is longer than the limit of {} MiB; is a quote or a bracket left open?",
        MAX_INPUT_ROW_BYTES >> 20
    ))
}
