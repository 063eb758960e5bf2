//! Sets of rows, by their position in a file.

use std::ops::Range;

use arrow_array::Int64Array;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

/// The positions that a caller asked for: sorted ranges that do not touch.
#[derive(Debug)]
pub(crate) struct WantedRows(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for WantedRows {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut ranges: Vec<Range<u64>> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }
}

impl WantedRows {
    /// The ranges that overlap `span`.
    pub(crate) fn within(&self, span: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|range| range.end <= span.start);
        self.0.iter().skip(first).take_while(move |range| range.start < span.end).cloned()
    }
}

/// Which of a stretch of a file's rows are still to be returned.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    first: u64,
    length: usize,
    /// `None` keeps them all.
    mask: Option<BooleanBuffer>,
}

impl Rows {
    pub(crate) fn all(first: u64, length: usize) -> Self {
        Self { first, length, mask: None }
    }

    /// The positions of the whole stretch.
    pub(crate) fn span(&self) -> Range<u64> {
        self.first..self.first + self.length as u64
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn kept(&self) -> usize {
        self.mask.as_ref().map_or(self.length, BooleanBuffer::count_set_bits)
    }

    pub(crate) fn mask(&self) -> Option<&BooleanBuffer> {
        self.mask.as_ref()
    }

    /// Keeps only rows in these sorted ranges of positions.
    pub(crate) fn keep(&mut self, ranges: impl Iterator<Item = Range<u64>>) {
        self.intersect(self.paint(ranges, true));
    }

    /// Drops the rows in these sorted ranges of positions.
    pub(crate) fn remove(&mut self, ranges: impl Iterator<Item = Range<u64>>) {
        let mut ranges = ranges.peekable();
        if ranges.peek().is_some() {
            self.intersect(self.paint(ranges, false));
        }
    }

    fn paint(&self, ranges: impl Iterator<Item = Range<u64>>, inside: bool) -> BooleanBuffer {
        let offset = |position: u64| position.saturating_sub(self.first).min(self.length as u64) as usize;
        let mut mask = BooleanBufferBuilder::new(self.length);
        for range in ranges {
            mask.append_n(offset(range.start).saturating_sub(mask.len()), !inside);
            mask.append_n(offset(range.end).saturating_sub(mask.len()), inside);
        }
        mask.append_n(self.length - mask.len(), !inside);
        mask.finish()
    }

    /// Keeps only rows whose bit is set. `mask` has one for each row of the stretch.
    pub(crate) fn intersect(&mut self, mask: BooleanBuffer) {
        let mask = self.mask.as_ref().map_or_else(|| mask.clone(), |own| own & &mask);
        self.mask = (mask.count_set_bits() < self.length).then_some(mask);
    }

    /// The part of the stretch that starts `offset` rows in.
    pub(crate) fn slice(&self, offset: usize, length: usize) -> Self {
        Self {
            first: self.first + offset as u64,
            length,
            mask: self.mask.as_ref().map(|mask| mask.slice(offset, length)),
        }
    }

    /// The positions of the kept rows.
    pub(crate) fn kept_runs(&self) -> impl Iterator<Item = Range<u64>> {
        let runs = self.mask.iter().flat_map(BooleanBuffer::set_slices);
        let runs = runs.chain(self.mask.is_none().then_some((0, self.length)));
        runs.map(|(start, end)| self.first + start as u64..self.first + end as u64)
    }

    /// The runs of kept rows, as offsets into the stretch, joined across gaps shorter than `shortest_gap`.
    pub(crate) fn runs(&self, shortest_gap: usize) -> Vec<Range<usize>> {
        let Some(mask) = &self.mask else { return std::iter::once(0..self.length).collect() };
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (start, end) in mask.set_slices() {
            match runs.last_mut() {
                Some(last) if start - last.end < shortest_gap => last.end = end,
                None if start < shortest_gap => runs.push(0..end),
                _ => runs.push(start..end),
            }
        }
        runs
    }
}

/// The position of every kept row in these stretches.
pub(crate) fn kept_positions(stretches: &[Rows]) -> Int64Array {
    let mut positions = Vec::with_capacity(stretches.iter().map(Rows::kept).sum());
    stretches.iter().flat_map(Rows::kept_runs).for_each(|run| positions.extend(run.start as i64..run.end as i64));
    positions.into()
}
