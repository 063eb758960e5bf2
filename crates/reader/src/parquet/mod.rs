//! The Parquet read path.
//!
//! The `parquet` crate decodes pages, but for the commonest columns, which `flat` does. Which row groups, pages and bytes
//! they are given is decided here, column by column, since the crate's readers need a page index for every column or none.

mod bloom;
mod chunks;
mod claims;
mod columns;
mod decode;
mod flat;
mod footer;
mod int96;
mod packed_levels;
mod page_index;
mod pages;
mod row_group;
mod stats;
mod thrift;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use futures::{FutureExt, StreamExt, stream};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::{Error, Result};

use self::columns::ColumnPlan;
pub use self::footer::parquet_footer;
pub use self::pages::parquet_pages;
use self::row_group::RowGroup;
use crate::metrics::Counter;
use crate::read::{FileJob, Piece, Pieces, StoredFile};

/// A Parquet file whose footer has been fetched.
pub(crate) struct ParquetFile {
    stored: StoredFile,
    footer: bytes::Bytes,
}

/// What the row groups of one file share.
struct FileScan {
    stored: StoredFile,
    metadata: ParquetMetaData,
    job: FileJob,
    columns: ColumnPlan,
    /// Worked out for the first bloom filter that has no recorded length.
    part_starts: OnceLock<Vec<u64>>,
}

impl ParquetFile {
    pub(crate) async fn open(mut stored: StoredFile) -> Result<Self> {
        Ok(Self { footer: footer::fetch(&mut stored).await?, stored })
    }

    /// A piece for each row group that the job may have rows in.
    pub(crate) async fn pieces(self, job: FileJob) -> Result<Pieces> {
        let cpu = job.cpu.clone();
        let pieces = cpu.run(move || {
            let metadata = footer::decode_for(&self.footer, &job)?;
            let columns = ColumnPlan::new(&metadata, &job)?;
            self.stored.limit_to(&job.byte_range);
            Arc::new(FileScan { stored: self.stored, metadata, job, columns, part_starts: OnceLock::new() }).pieces()
        });
        Ok(stream::iter(pieces.await?).map(Ok).boxed())
    }
}

impl FileScan {
    fn pieces(self: Arc<Self>) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut next_position = 0;
        for (index, group) in self.metadata.row_groups().iter().enumerate() {
            let positions = next_position..next_position + group.num_rows() as u64;
            next_position = positions.end;
            if !self.job.byte_range.contains(&start_of(group)?) {
                continue;
            }
            let filter = stats::row_group_residual(&self, group);
            if filter == BoundExpr::False || !self.job.may_return(positions.clone()) {
                self.stored.count(Counter::RowGroupsSkipped, 1);
                continue;
            }
            pieces.push(Piece {
                bytes: self.columns.all_leaves().map(|leaf| group.column(leaf).compressed_size() as u64).sum(),
                certain_rows: self.job.certain_rows(&filter, positions.clone()),
                load: RowGroup::new(self.clone(), index, positions.start).load(filter).boxed(),
            });
        }
        Ok(pieces)
    }
}

/// Where a row group's first byte lies, which decides the one split that it belongs to.
fn start_of(group: &RowGroupMetaData) -> Result<u64> {
    group.columns().first().map_or(Ok(0), |chunk| Ok(chunk_range(chunk)?.start))
}

/// The bytes of a column chunk. Some writers give 0 for a dictionary page, or a data page, that is not there.
pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Result<Range<u64>> {
    let offsets = [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())];
    let start = offsets.into_iter().flatten().filter(|offset| *offset > 0).min().unwrap_or(0);
    match start.checked_add(chunk.compressed_size()) {
        Some(end) if end >= start => Ok(start as u64..end as u64),
        _ => Err(Error::corrupt("its chunk has an impossible size").with_field(chunk.column_path().string())),
    }
}

fn undecodable(error: impl Into<ParquetError>) -> Error {
    Error::corrupt("it cannot be decoded").with_source(error.into())
}
