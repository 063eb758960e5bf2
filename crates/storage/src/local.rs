//! Blocking reads of local files.
//!
//! Scans spend their I/O time here, so these bypass `LocalFileSystem`, which changes threads twice for a read, and
//! allocates and zeroes a range before it knows that the file is that long.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::failure::{buffer_for, from_io, past_the_end, too_large};

/// Also keeps callers from opening a pipe or a device, which could block or never end.
pub(crate) fn size(path: &Path) -> Result<u64> {
    let metadata = std::fs::metadata(path).map_err(from_io)?;
    if metadata.is_file() {
        Ok(metadata.len())
    } else {
        let what = if metadata.is_dir() { "a folder" } else { "a device or a pipe" };
        Err(Error::new(ErrorKind::NotFound, format!("this is {what}, not a file")))
    }
}

pub(crate) fn read(path: &Path, limit: u64) -> Result<Bytes> {
    let size = size(path)?;
    if size > limit {
        return Err(too_large(size, limit));
    }
    read_span(&File::open(path).map_err(from_io)?, &(0..size))
}

/// Each range gets its own buffer, so that dropping one frees its memory and no gap is read.
pub(crate) fn read_ranges(path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    let size = size(path)?;
    if let Some(range) = ranges.iter().find(|range| range.end > size) {
        return Err(past_the_end(range, size));
    }
    let file = File::open(path).map_err(from_io)?;
    if !overlap(ranges) {
        return ranges.iter().map(|range| read_span(&file, range)).collect();
    }
    // Overlapping ranges share buffers, or a crafted list of them could take many times the size of the file.
    let fetch = |range| std::future::ready(read_span(&file, &range));
    futures::executor::block_on(object_store::coalesce_ranges(ranges, fetch, 0))
}

fn overlap(ranges: &[Range<u64>]) -> bool {
    let mut sorted: Vec<_> = ranges.iter().collect();
    sorted.sort_unstable_by_key(|range| range.start);
    sorted.iter().zip(sorted.iter().skip(1)).any(|(before, after)| after.start < before.end)
}

fn read_span(mut file: &File, range: &Range<u64>) -> Result<Bytes> {
    let length = range.end.saturating_sub(range.start);
    let mut buffer = buffer_for(length)?;
    file.seek(SeekFrom::Start(range.start)).map_err(from_io)?;
    // `read_to_end` fills spare capacity without zeroing it first.
    let read = file.take(length).read_to_end(&mut buffer).map_err(from_io)? as u64;
    if read < length {
        return Err(past_the_end(range, range.start + read));
    }
    Ok(buffer.into())
}
