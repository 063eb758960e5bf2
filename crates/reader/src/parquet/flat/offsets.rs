//! Strings and bytes end to end.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use sastrugi_spec::{Error, Result};

use super::column::gather;
use super::strings::{Layout, Span};

/// The most that one copy of a fixed width takes, and so the slack that a source and a target need.
const SLACK: usize = 64;

/// Values end to end, and where each ends.
#[derive(Default)]
pub(super) struct Offsets {
    dictionary: Vec<Span>,
    /// With slack after it.
    dictionary_page: Vec<u8>,
    chosen: Vec<Span>,
    out: Joined,
}

#[derive(Default)]
struct Joined {
    bytes: Vec<u8>,
    /// Starts with a zero.
    ends: Vec<i32>,
    /// The size of the last array's values, which the next is likely to have.
    expected: usize,
}

impl Joined {
    fn push(&mut self, page: &[u8], spans: &[Span]) -> Result<()> {
        let total = self.bytes.len() + spans.iter().map(|span| span.length as usize).sum::<usize>();
        if total > i32::MAX as usize {
            return Err(Error::unsupported(
                "a batch with over 2 GiB in one column (read it as views, or in smaller batches)",
            ));
        }
        match spans.iter().fold(0, |bits, span| bits | span.length) {
            0..8 => self.copy::<8>(page, spans, total),
            8..32 => self.copy::<32>(page, spans, total),
            _ => self.copy::<SLACK>(page, spans, total),
        }
        Ok(())
    }

    /// A call of `memcpy` for each short value would cost several times as much as a copy of a fixed width.
    fn copy<const WIDTH: usize>(&mut self, page: &[u8], spans: &[Span], total: usize) {
        let mut end = self.bytes.len();
        self.bytes.resize(total + WIDTH, 0);
        let bytes = self.bytes.as_mut_slice();
        self.ends.extend(spans.iter().map(move |span| {
            let (from, length) = (&page[span.start as usize..], span.length as usize);
            match (from.first_chunk::<WIDTH>(), bytes[end..].first_chunk_mut()) {
                (Some(from), Some(to)) if length <= WIDTH => *to = *from,
                _ => bytes[end..end + length].copy_from_slice(&from[..length]),
            }
            end += length;
            end as i32
        }));
        self.bytes.truncate(total);
    }
}

impl Layout for Offsets {
    fn set_dictionary(&mut self, page: &Buffer, spans: &[Span]) {
        (self.dictionary, self.dictionary_page) = (spans.to_vec(), [page.as_slice(), &[0; SLACK]].concat());
    }

    fn take_keys(&mut self, keys: &[u32]) -> Result<()> {
        self.chosen.clear();
        gather(&mut self.chosen, &self.dictionary, keys)?;
        self.out.push(&self.dictionary_page, &self.chosen)
    }

    fn take_spans(&mut self, page: &Buffer, spans: &[Span]) -> Result<()> {
        self.out.push(page, spans)
    }

    fn reserve(&mut self, count: usize) {
        self.out.bytes.reserve_exact(self.out.expected + self.out.expected / 16 + SLACK);
        self.out.ends.reserve_exact(count + 1);
        self.out.ends.push(0);
    }

    #[allow(unsafe_code)]
    fn finish(&mut self, is_text: bool, nulls: Option<NullBuffer>) -> ArrayRef {
        let expected = self.out.bytes.len();
        let Joined { bytes, mut ends, .. } = std::mem::replace(&mut self.out, Joined { expected, ..Joined::default() });
        if let Some(nulls) = &nulls {
            let mut values = 0;
            let each = nulls.iter().map(|is_valid| {
                values += usize::from(is_valid);
                ends[values]
            });
            ends = [0].into_iter().chain(each).collect();
        }
        // SAFETY: the offsets start at 0, never fall, and mark off whole `Span`s, and there is one more than rows.
        let offsets = unsafe { OffsetBuffer::new_unchecked(ends.into()) };
        match is_text {
            true => Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes.into(), nulls) }),
            false => Arc::new(unsafe { BinaryArray::new_unchecked(offsets, bytes.into(), nulls) }),
        }
    }
}
