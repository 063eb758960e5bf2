//! INT96 timestamps, which the `parquet` crate wraps around if nanoseconds cannot hold them.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::claims::values_of;

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// Fails if a value in the page is beyond the reach of nanoseconds since 1970.
pub(super) fn check_fits_nanos(page: &Page, column: &ColumnDescriptor) -> Result<()> {
    let values = match page {
        Page::DictionaryPage { buf, .. } => &buf[..],
        // The only other encoding of this type is keys into the dictionary.
        _ if page.encoding() == Encoding::PLAIN => values_of(page, column).unwrap_or_default(),
        _ => return Ok(()),
    };
    let fits = |&[nanos @ .., a, b, c, d]: &[u8; 12]| {
        let days = i128::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY_OF_1970;
        i64::try_from(days * NANOS_PER_DAY + i128::from(i64::from_le_bytes(nanos))).is_ok()
    };
    if values.as_chunks().0.iter().take(page.num_values() as usize).all(fits) {
        return Ok(());
    }
    let name = column.path().string();
    Err(ParquetError::General(format!("{name} has a time outside the years 1677 to 2262, which nanoseconds span")))
}
