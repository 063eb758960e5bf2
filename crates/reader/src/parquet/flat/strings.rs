//! Strings and bytes.
//!
//! Their arrays are made without Arrow's own check, which looks at every row again and takes longer than all the rest
//! of decoding them. What it would check holds because every value comes from [`Source::spans`].

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use bytes::Bytes;
use sastrugi_spec::Result;

use super::column::Values;
use super::select::retain;
use super::{cut_short, damaged};

/// Where a value lies in its page. It is within the page, and for a string is valid UTF-8.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) length: u32,
}

/// A page of values, each after its length.
#[derive(Default)]
struct Source {
    bytes: Buffer,
    next: usize,
}

impl Source {
    fn new(bytes: Bytes) -> Self {
        Self { bytes: bytes.into(), next: 0 }
    }

    /// Passes `count` values, and puts in `spans` those that `mask` wants.
    fn spans(
        &mut self,
        count: usize,
        mask: Option<&BooleanBuffer>,
        is_text: bool,
        spans: &mut Vec<Span>,
    ) -> Result<()> {
        let (bytes, first) = (self.bytes.as_slice(), self.next);
        if count > (bytes.len() - first) / 4 || bytes.len() > i32::MAX as usize {
            return Err(cut_short());
        }
        spans.resize(count, Span::default());
        let mut next = first;
        for span in spans.iter_mut() {
            let length = bytes.get(next..).and_then(<[u8]>::first_chunk).ok_or_else(cut_short)?;
            *span = Span { start: (next + 4) as u32, length: u32::from_le_bytes(*length) };
            next = (next + 4).saturating_add(span.length as usize);
        }
        let passed = bytes.get(first..next).ok_or_else(cut_short)?;
        self.next = next;
        retain(spans, mask);
        if !is_text || passed.is_ascii() {
            return Ok(());
        }
        // Lengths below 128 are text too, so most pages can be checked in one go.
        let whole = simdutf8::basic::from_utf8(passed).ok();
        let is_valid = |span: &Span| {
            let range = span.start as usize - first..(span.start + span.length) as usize - first;
            whole.is_some_and(|text| text.get(range.clone()).is_some())
                || simdutf8::basic::from_utf8(&passed[range]).is_ok()
        };
        if spans.iter().all(is_valid) { Ok(()) } else { Err(damaged("a string is not valid UTF-8")) }
    }
}

/// One of Arrow's layouts for strings and bytes.
pub(super) trait Layout: Default + Send {
    fn set_dictionary(&mut self, page: &Buffer, spans: &[Span]);
    fn take_keys(&mut self, keys: &[u32]) -> Result<()>;
    fn take_spans(&mut self, page: &Buffer, spans: &[Span]) -> Result<()>;
    fn reserve(&mut self, count: usize);
    fn finish(&mut self, is_text: bool, nulls: Option<NullBuffer>) -> ArrayRef;
}

pub(super) struct Strings<L> {
    is_text: bool,
    plain: Source,
    spans: Vec<Span>,
    layout: L,
}

impl<L: Layout> Strings<L> {
    pub(super) fn new(is_text: bool) -> Self {
        Self { is_text, plain: Source::default(), spans: Vec::new(), layout: L::default() }
    }
}

impl<L: Layout> Values for Strings<L> {
    fn set_dictionary(&mut self, plain: Bytes, count: usize) -> Result<()> {
        let (mut source, mut spans) = (Source::new(plain), Vec::new());
        source.spans(count, None, self.is_text, &mut spans)?;
        self.layout.set_dictionary(&source.bytes, &spans);
        Ok(())
    }

    fn set_plain(&mut self, plain: Bytes) {
        self.plain = Source::new(plain);
    }

    fn skip_plain(&mut self, count: usize) -> Result<()> {
        self.plain.spans(count, None, false, &mut self.spans)
    }

    fn take_plain(&mut self, count: usize, mask: Option<&BooleanBuffer>) -> Result<()> {
        self.plain.spans(count, mask, self.is_text, &mut self.spans)?;
        self.layout.take_spans(&self.plain.bytes, &self.spans)
    }

    fn take_keys(&mut self, keys: &[u32]) -> Result<()> {
        self.layout.take_keys(keys)
    }

    fn reserve(&mut self, count: usize) {
        self.layout.reserve(count);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(self.layout.finish(self.is_text, nulls))
    }
}
