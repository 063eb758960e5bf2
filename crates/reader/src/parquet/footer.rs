//! Finding and decoding a file's footer.

use bytes::Bytes;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use sastrugi_spec::limits::MAX_ROW_GROUP_ROWS;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

use super::{thrift, undecodable};
use crate::ScanMetrics;
use crate::read::{FileJob, Role, StoredFile};

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";

/// The whole footer of a file that has `size` bytes. `None` if it is encrypted.
pub async fn parquet_footer(storage: &Storage, path: &str, size: u64) -> Result<Option<ParquetMetaData>> {
    let mut file = StoredFile::new(storage.clone(), path, size, Role::Unlisted, ScanMetrics::default());
    file.fetch_last_bytes().await?;
    let Some(footer) = before_tail(&file).await? else { return Ok(None) };
    compute(move || decode(&footer, &ParquetMetaDataOptions::new()).map(Some)).await
}

pub(super) async fn fetch(file: &mut StoredFile) -> Result<Bytes> {
    file.fetch_tail(ends_well).await?;
    before_tail(file).await?.ok_or_else(|| Error::unsupported("reading an encrypted Parquet file"))
}

fn ends_well(tail: &[u8]) -> bool {
    tail.ends_with(MAGIC) || tail.ends_with(ENCRYPTED_MAGIC)
}

/// The footer that the file's last eight bytes describe, unless it is encrypted.
async fn before_tail(file: &StoredFile) -> Result<Option<Bytes>> {
    let Some(&[a, b, c, d, ..]) = file.tail().last_chunk::<8>().filter(|last| ends_well(*last)) else {
        return Err(Error::corrupt("it does not end in a Parquet footer, so it is truncated or of another format"));
    };
    if file.tail().ends_with(ENCRYPTED_MAGIC) {
        return Ok(None);
    }
    let end = file.size() - 8;
    let start = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into());
    file.read(start.ok_or_else(|| Error::corrupt("its footer is longer than the file"))?..end).await.map(Some)
}

/// As much of a footer as the job needs.
pub(super) fn decode_for(footer: &[u8], job: &FileJob) -> Result<ParquetMetaData> {
    let mut options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(true);
    if job.takes_every_row() {
        options.set_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    }
    let metadata = decode(footer, &options)?;
    let rows = metadata.row_groups().iter().map(|group| group.num_rows() as u64).sum();
    job.check_footer_row_count(rows, Some(metadata.file_metadata().num_rows() as u64))?;
    Ok(metadata)
}

/// Decodes a footer, and checks the numbers in it that later steps compute with.
fn decode(footer: &[u8], options: &ParquetMetaDataOptions) -> Result<ParquetMetaData> {
    let footer = thrift::checked_footer(footer).map_err(|error| error.context("its footer cannot be decoded"))?;
    let attempt = |options: &_| ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(options));
    // The crate refuses a whole footer for one faulty statistic, such as a negative count.
    let without_statistics = |_| attempt(&options.clone().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll));
    let metadata = attempt(options).or_else(without_statistics).map_err(undecodable)?;
    for group in metadata.row_groups() {
        let rows = group.num_rows();
        // Its rows are tracked in a bitmap.
        if !(0..=MAX_ROW_GROUP_ROWS).contains(&rows) {
            let problem = format!("a row group claims {rows} rows; the limit is {MAX_ROW_GROUP_ROWS}");
            return Err(Error::corrupt(problem));
        }
        if group.columns().iter().any(|chunk| !(0..1 << 48).contains(&chunk.compressed_size())) {
            return Err(Error::corrupt("a column chunk has an impossible size"));
        }
    }
    Ok(metadata)
}
