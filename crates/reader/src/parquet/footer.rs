//! Finding and decoding a file's footer.

use bytes::Bytes;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use sastrugi_spec::{Error, Result};

use super::{thrift, undecodable};
use crate::read::{FileJob, StoredFile};

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";

/// A row group's rows are tracked in a bitmap, so the number that a footer claims needs a bound.
const MAX_ROW_GROUP_ROWS: i64 = 1 << 32;

pub(super) async fn fetch(file: &mut StoredFile) -> Result<Bytes> {
    let ends_well = file.fetch_tail(|tail| tail.ends_with(MAGIC) || tail.ends_with(ENCRYPTED_MAGIC)).await?;
    let Some(&[a, b, c, d, ..]) = file.tail().last_chunk::<8>().filter(|_| ends_well) else {
        return Err(Error::corrupt("it does not end in a Parquet footer, so it is truncated or of another format"));
    };
    if file.tail().ends_with(ENCRYPTED_MAGIC) {
        return Err(Error::unsupported("reading an encrypted Parquet file"));
    }
    let end = file.size() - 8;
    let start = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into());
    file.read(start.ok_or_else(|| Error::corrupt("its footer is longer than the file"))?..end).await
}

/// Decodes a footer, and checks the numbers in it that later steps compute with.
pub(super) fn decode(footer: &[u8], job: &FileJob) -> Result<ParquetMetaData> {
    let mut options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(true);
    if job.takes_every_row() {
        options.set_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    }
    let decode = |footer: &[u8]| ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options));
    let repaired = |error| thrift::without_foreign_fields(footer).and_then(|footer| decode(&footer).ok()).ok_or(error);
    let metadata = decode(footer).or_else(repaired).map_err(undecodable)?;
    let mut rows = 0;
    for group in metadata.row_groups() {
        if !(0..=MAX_ROW_GROUP_ROWS).contains(&group.num_rows()) {
            let rows = group.num_rows();
            return Err(Error::corrupt(format_args!(
                "a row group claims {rows} rows; the limit is {MAX_ROW_GROUP_ROWS}"
            )));
        }
        if group.columns().iter().any(|chunk| !(0..1 << 48).contains(&chunk.compressed_size())) {
            return Err(Error::corrupt("a column chunk has an impossible size"));
        }
        rows += group.num_rows() as u64;
    }
    job.check_footer_row_count(rows).map(|()| metadata)
}
