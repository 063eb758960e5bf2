//! A fast path beside the `parquet` crate's decoder, for top-level numbers and strings that are stored plain or in a
//! dictionary. The crate still finds, checks and decompresses the pages.
//!
//! It does less than the general decoder: no levels are spelled out for a page without nulls, a dictionary is converted
//! and checked once and not row by row, and unwanted rows are dropped as keys, before any value is copied.

mod column;
mod hybrid;
mod numbers;
mod offsets;
mod page;
mod select;
mod strings;
mod views;

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use parquet::basic::{Encoding, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;
use sastrugi_spec::{Error, Result};

use self::column::Column;
use self::numbers::Numbers;
use self::offsets::Offsets;
use self::strings::Strings;
use self::views::Views;
use super::pages::Pages;
use crate::read::Rows;

/// Decodes one column of one row group, from front to back.
pub(super) trait FlatColumn: Send {
    /// The values of the kept rows of these stretches, which lie after those of the last call and number `kept`.
    fn read(&mut self, stretches: &[Rows], kept: usize) -> Result<ArrayRef>;
}

/// Whether a chunk can be decoded here into `ty`, and is worth it.
pub(super) fn supports(chunk: &ColumnChunkMetaData, ty: &DataType) -> bool {
    #[allow(deprecated)]
    let is_known = |encoding| {
        use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED)
    };
    let column = chunk.column_descr();
    let has_decoder = match (column.physical_type(), ty) {
        (Physical::INT32, DataType::Int32 | DataType::Date32 | DataType::Decimal128(..)) => true,
        (
            Physical::INT64,
            DataType::Int64 | DataType::Time64(_) | DataType::Timestamp(..) | DataType::Decimal128(..),
        ) => true,
        (Physical::FLOAT, DataType::Float32) | (Physical::DOUBLE, DataType::Float64) => true,
        (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Decimal128(..)) => (1..=16).contains(&column.type_length()),
        (Physical::BYTE_ARRAY, DataType::Utf8 | DataType::Utf8View | DataType::Binary | DataType::BinaryView) => true,
        _ => false,
    };
    has_decoder && column.path().parts().len() == 1 && column.max_rep_level() == 0 && chunk.encodings().all(is_known)
}

/// The decoder for a chunk that it [`supports`]. `rows` are the positions of its row group.
pub(super) fn decoder(column: ColumnDescPtr, ty: &DataType, pages: Pages, rows: Range<u64>) -> Box<dyn FlatColumn> {
    use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
    use numbers::{BigEndian, Le};

    macro_rules! of {
        ($values:expr) => {
            Box::new(Column::new(column, pages, rows, $values))
        };
    }
    let (ty, width) = (ty.clone(), column.type_length().unsigned_abs() as usize);
    match (column.physical_type(), &ty) {
        (Physical::INT32, DataType::Decimal128(..)) => {
            of!(Numbers::<Decimal128Type, _>::new(ty, Le(|bytes| i128::from(i32::from_le_bytes(bytes)))))
        }
        (Physical::INT64, DataType::Decimal128(..)) => {
            of!(Numbers::<Decimal128Type, _>::new(ty, Le(|bytes| i128::from(i64::from_le_bytes(bytes)))))
        }
        (_, DataType::Decimal128(..)) => of!(Numbers::<Decimal128Type, _>::new(ty, BigEndian(width))),
        (Physical::INT32, _) => of!(Numbers::<Int32Type, _>::new(ty, Le(i32::from_le_bytes))),
        (Physical::INT64, _) => of!(Numbers::<Int64Type, _>::new(ty, Le(i64::from_le_bytes))),
        (Physical::FLOAT, _) => of!(Numbers::<Float32Type, _>::new(ty, Le(f32::from_le_bytes))),
        (Physical::DOUBLE, _) => of!(Numbers::<Float64Type, _>::new(ty, Le(f64::from_le_bytes))),
        (_, DataType::Utf8View | DataType::BinaryView) => of!(Strings::<Views>::new(ty == DataType::Utf8View)),
        _ => of!(Strings::<Offsets>::new(ty == DataType::Utf8)),
    }
}

#[cold]
fn damaged(what: &str) -> Error {
    Error::corrupt(format_args!("it cannot be decoded: {what}"))
}

#[cold]
fn cut_short() -> Error {
    damaged("a page has fewer values than its header says")
}
