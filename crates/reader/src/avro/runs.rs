//! Cutting a file into runs of whole blocks, as it is fetched.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use sastrugi_spec::{Error, Result};

use super::{FileScan, is_truncation, undecodable};

const WINDOW_BYTES: u64 = 2 << 20;
const WINDOWS_IN_FLIGHT: usize = 3;
/// Past the end of a split, only the rest of its last block is needed.
const OVERHANG_BYTES: u64 = 128 << 10;
const SYNC_MARKER_BYTES: usize = 16;

/// Whole blocks, still compressed.
pub(super) struct Run {
    pub(super) bytes: Bytes,
    /// Where the first block starts in the file.
    pub(super) offset: u64,
    pub(super) positions: Range<u64>,
}

/// Where reading begins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// At the file's first block, as the only way to a row's position is to count the rows before it.
    File,
    /// At the first sync marker of the job's byte range. Positions then count from there.
    Split,
}

/// The runs that make up the blocks which start in the job's byte range.
pub(super) fn runs(file: Arc<FileScan>, head: Bytes, start: Start) -> impl Stream<Item = Result<Run>> + Send {
    let (first_block, size) = (file.header.size() as u64, file.plan.stored.size());
    let own = file.plan.job.byte_range.clone();
    let start = if own.start > first_block { start } else { Start::File };
    let offset = match start {
        Start::File => first_block,
        Start::Split => own.start.saturating_sub(SYNC_MARKER_BYTES as u64).min(size),
    };
    let buffer = BytesMut::from(usize::try_from(offset).ok().and_then(|at| head.get(at..)).unwrap_or_default());
    let fetched = offset + buffer.len() as u64;
    let end = own.end.clamp(fetched, size);
    let windows = windows(file.clone(), fetched..end, WINDOW_BYTES)
        .buffered(WINDOWS_IN_FLIGHT)
        .chain(windows(file.clone(), end..size, OVERHANG_BYTES).buffered(1));
    let cutter = Cutter { file, windows: windows.boxed(), buffer, offset, position: 0, start };
    stream::once(cutter.find_first_block()).map_ok(|cutter| stream::try_unfold(cutter, Cutter::next_run)).try_flatten()
}

fn windows(
    file: Arc<FileScan>,
    range: Range<u64>,
    size: u64,
) -> impl Stream<Item: Future<Output = Result<Bytes>> + Send> {
    stream::iter(range.clone().step_by(size as usize)).map(move |start| {
        let (file, end) = (file.clone(), range.end.min(start.saturating_add(size)));
        async move { file.plan.stored.read(start..end).await }
    })
}

struct Cutter {
    file: Arc<FileScan>,
    windows: BoxStream<'static, Result<Bytes>>,
    buffer: BytesMut,
    /// Where the buffer starts in the file.
    offset: u64,
    /// The position of the buffer's first row.
    position: u64,
    start: Start,
}

impl Cutter {
    async fn find_first_block(mut self) -> Result<Self> {
        while self.start == Start::Split {
            if let Some(block) = self.file.header.find_block(&self.buffer) {
                self.discard(block);
                break;
            }
            // The last bytes may be the first of a marker.
            self.discard(self.buffer.len().saturating_sub(SYNC_MARKER_BYTES - 1));
            if self.offset >= self.file.plan.job.byte_range.end || !self.fetch().await? {
                self.discard(self.buffer.len());
                break;
            }
        }
        Ok(self)
    }

    async fn next_run(mut self) -> Result<Option<(Run, Self)>> {
        loop {
            let run = self.cut()?;
            let at_end_of_file = self.offset == self.file.plan.stored.size();
            if at_end_of_file && self.start == Start::File {
                self.file.plan.job.check_row_count(self.position)?;
            }
            if !run.bytes.is_empty() {
                return Ok(Some((run, self)));
            }
            if at_end_of_file || self.offset >= self.file.plan.job.byte_range.end {
                return Ok(None);
            }
            let offset = self.offset;
            if self.buffer.len() > MAX_BLOCK_BYTES {
                return Err(Error::corrupt(format_args!(
                    "the block at byte {offset} is longer than the limit of {MAX_BLOCK_BYTES} bytes"
                )));
            }
            if !self.fetch().await? {
                return Err(Error::corrupt(format_args!("it is truncated inside the block at byte {offset}")));
            }
        }
    }

    /// Takes the whole blocks out of the buffer, and returns those that are the job's.
    fn cut(&mut self) -> Result<Run> {
        let job = &self.file.plan.job;
        let (mut bytes, mut positions) = (self.offset..self.offset, self.position..self.position);
        let mut blocks = self.file.header.blocks_at(&self.buffer, self.offset);
        while bytes.end < job.byte_range.end {
            let block = match blocks.next() {
                Some(Ok(block)) => block,
                Some(Err(error)) if !is_truncation(&error) => return Err(undecodable(error)),
                _ => break,
            };
            (bytes.end, positions.end) = (block.range().end, positions.end.saturating_add(block.record_count() as u64));
            if block.range().start < job.byte_range.start {
                (bytes.start, positions.start) = (bytes.end, positions.end);
            }
        }
        if positions.end > job.record_count {
            let recorded = job.record_count;
            return Err(Error::corrupt(format_args!("it has more rows than the {recorded} that its manifest records")));
        }
        self.discard((bytes.start - self.offset) as usize);
        (self.offset, self.position) = (bytes.end, positions.end);
        let blocks = self.buffer.split_to((bytes.end - bytes.start) as usize).freeze();
        Ok(Run { bytes: blocks, offset: bytes.start, positions })
    }

    fn discard(&mut self, bytes: usize) {
        self.buffer.advance(bytes);
        self.offset += bytes as u64;
    }

    /// Adds the next window to the buffer, if the file has one.
    async fn fetch(&mut self) -> Result<bool> {
        Ok(self.windows.try_next().await?.inspect(|window| self.buffer.extend_from_slice(window)).is_some())
    }
}
