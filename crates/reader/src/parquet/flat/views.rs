//! Strings and bytes as views.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use sastrugi_spec::Result;

use super::column::gather;
use super::select::spread;
use super::strings::{Layout, Span};

/// Views into the pages themselves. The first buffer is the dictionary's, or empty.
#[derive(Default)]
pub(super) struct Views {
    dictionary: Vec<u128>,
    dictionary_page: Buffer,
    /// Whether a view so far is of the dictionary.
    uses_dictionary: bool,
    plain_pages: Vec<Buffer>,
    out: Vec<u128>,
}

fn extend_views(out: &mut Vec<u128>, page: &[u8], buffer: usize, spans: &[Span]) {
    out.extend(spans.iter().map(|&Span { start, length }| {
        let rest = &page[start as usize..];
        match rest.first_chunk() {
            Some(prefix) if length > 12 => {
                let place = u64::from(start) << 32 | buffer as u64;
                u128::from(place) << 64 | u128::from(u64::from(u32::from_le_bytes(*prefix)) << 32 | u64::from(length))
            }
            _ => {
                let word = rest.first_chunk().map_or_else(
                    || rest.iter().rev().fold(0, |word, byte| word << 8 | u128::from(*byte)),
                    |word| u128::from_le_bytes(*word),
                );
                (word & ((1 << (8 * length)) - 1)) << 32 | u128::from(length)
            }
        }
    }));
}

impl Layout for Views {
    fn set_dictionary(&mut self, page: &Buffer, spans: &[Span]) {
        // Views of an earlier one would point into this one, but `Pages` refuses a second dictionary.
        extend_views(&mut self.dictionary, page, 0, spans);
        self.dictionary_page = page.clone();
    }

    fn take_keys(&mut self, keys: &[u32]) -> Result<()> {
        self.uses_dictionary = true;
        gather(&mut self.out, &self.dictionary, keys)
    }

    fn take_spans(&mut self, page: &Buffer, spans: &[Span]) -> Result<()> {
        if !self.plain_pages.last().is_some_and(|last| last.ptr_eq(page)) {
            self.plain_pages.push(page.clone());
        }
        extend_views(&mut self.out, page, self.plain_pages.len(), spans);
        Ok(())
    }

    fn reserve(&mut self, count: usize) {
        self.out.reserve_exact(count);
    }

    #[allow(unsafe_code)]
    fn finish(&mut self, is_text: bool, nulls: Option<NullBuffer>) -> ArrayRef {
        let views = spread(std::mem::take(&mut self.out), nulls.as_ref().map(NullBuffer::inner)).into();
        let first =
            if std::mem::take(&mut self.uses_dictionary) { self.dictionary_page.clone() } else { Buffer::default() };
        let buffers: Vec<Buffer> = [first].into_iter().chain(self.plain_pages.drain(..)).collect();
        // SAFETY: each view is empty or is of a `Span` in the buffer that it names, and `spread` made one for each row.
        match is_text {
            true => Arc::new(unsafe { StringViewArray::new_unchecked(views, buffers, nulls) }),
            false => Arc::new(unsafe { BinaryViewArray::new_unchecked(views, buffers, nulls) }),
        }
    }
}
