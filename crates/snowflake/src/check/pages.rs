//! The values of a Parquet file as they are stored, against Snowflake's limits and the file's own statistics.

use std::collections::BTreeSet;

use parquet::basic::{ColumnOrder, ConvertedType, SortOrder};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{chunk_range, parquet_pages};
use sastrugi_spec::{Error, FieldId, Result, Type};
use sastrugi_storage::internal::compute;

use super::footer::id_of;
use super::{FindingKind as Kind, Findings};
use crate::dialect::limits::{MAX_BINARY_BYTES, MAX_VARCHAR_BYTES};

const BATCH_ROWS: usize = 8192;

/// Returns the data files that the file names, if it is a position delete file.
pub(super) async fn check(
    table: &Table,
    path: &str,
    size: u64,
    footer: &ParquetMetaData,
    findings: &mut Findings,
) -> Result<BTreeSet<String>> {
    let mut targets = BTreeSet::new();
    for group in footer.row_groups() {
        let ranges = group.columns().iter().map(chunk_range).collect::<Result<Vec<_>>>()?;
        if ranges.iter().any(|range| range.end > size) {
            return Err(Error::corrupt("a column chunk lies outside it"));
        }
        for (at, bytes) in table.storage().read_ranges(path, &ranges).await?.into_iter().enumerate() {
            let (chunk, rows) = (group.column(at).clone(), group.num_rows().unsigned_abs());
            let (column, id) = (chunk.column_path().string(), id_of(chunk.column_descr().self_type()));
            let is_text = chunk.column_descr().converted_type() == ConvertedType::UTF8
                || id.and_then(|id| table.metadata().find_field(id)).is_some_and(|field| *field.ty() == Type::String);
            let order = footer.file_metadata().column_order(at);
            let undecodable = |error| Error::corrupt("its pages cannot be decoded").with_source(error);
            let read = compute(move || {
                let pages = parquet_pages(&chunk, bytes, rows as usize)?;
                read_chunk(pages, &chunk, rows, order, is_text).map_err(undecodable)
            });
            let read = read.await?;
            for (kind, what) in read.faults {
                findings.add_file(kind, format!("the column {column} {what}"), path);
            }
            targets.extend(read.targets);
        }
    }
    Ok(targets)
}

#[derive(Default)]
struct Read {
    faults: BTreeSet<(Kind, &'static str)>,
    targets: BTreeSet<String>,
}

fn read_chunk(
    pages: Box<dyn PageReader>,
    chunk: &ColumnChunkMetaData,
    rows: u64,
    order: ColumnOrder,
    is_text: bool,
) -> Result<Read, ParquetError> {
    let (mut read, statistics) = (Read::default(), chunk.statistics());
    let names_files = id_of(chunk.column_descr().self_type()) == Some(FieldId::DELETE_FILE_PATH);
    // Bounds in any other order are left to the comparison with the manifest, which knows the column's type.
    let signed = statistics.filter(|_| chunk.column_descr().sort_order() == SortOrder::SIGNED);
    let bytewise = statistics.filter(|it| order.sort_order() == SortOrder::UNSIGNED && !it.is_min_max_deprecated());
    let mut strays = false;
    macro_rules! numbers {
        ($reader:ident, $variant:ident) => {
            each_value($reader, |value| {
                strays |= matches!(signed, Some(Statistics::$variant(bounds)) if is_outside(bounds, value, |it| it));
            })
        };
    }
    let (records, nulls) = match get_column_reader(chunk.column_descr_ptr(), pages) {
        ColumnReader::Int32ColumnReader(reader) => numbers!(reader, Int32),
        ColumnReader::Int64ColumnReader(reader) => numbers!(reader, Int64),
        ColumnReader::FloatColumnReader(reader) => numbers!(reader, Float),
        ColumnReader::DoubleColumnReader(reader) => numbers!(reader, Double),
        ColumnReader::BoolColumnReader(reader) => each_value(reader, |_| {}),
        ColumnReader::Int96ColumnReader(reader) => each_value(reader, |_| {}),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => each_value(reader, |_| {}),
        ColumnReader::ByteArrayColumnReader(reader) => each_value(reader, |value| {
            strays |= matches!(bytewise, Some(Statistics::ByteArray(it)) if is_outside(it, value, AsBytes::as_bytes));
            read.look_at(value.as_bytes(), is_text, names_files);
        }),
    }?;
    // Writers disagree on whether an empty list is a null.
    let stated_nulls =
        statistics.and_then(Statistics::null_count_opt).filter(|_| chunk.column_descr().max_rep_level() == 0);
    if strays || records != rows || stated_nulls.is_some_and(|stated| stated != nulls) {
        read.faults.insert((Kind::WrongStatistics, "contradicts the statistics in its file's footer"));
    }
    Ok(read)
}

impl Read {
    fn look_at(&mut self, value: &[u8], is_text: bool, names_files: bool) {
        let most_bytes = if is_text { MAX_VARCHAR_BYTES } else { MAX_BINARY_BYTES };
        if value.len() > most_bytes as usize {
            self.faults.insert((Kind::OversizedValue, "has a value that is longer than Snowflake's type can hold"));
        }
        match is_text.then(|| str::from_utf8(value)) {
            Some(Err(_)) => drop(self.faults.insert((Kind::InvalidUtf8, "has a string that is not UTF-8"))),
            Some(Ok(path)) if names_files && !self.targets.contains(path) => drop(self.targets.insert(path.to_owned())),
            _ => {}
        }
    }
}

/// A NaN is outside no bounds.
fn is_outside<T, K: PartialOrd + ?Sized>(bounds: &ValueStatistics<T>, value: &T, key: impl Fn(&T) -> &K) -> bool {
    bounds.min_opt().is_some_and(|min| key(value) < key(min))
        || bounds.max_opt().is_some_and(|max| key(value) > key(max))
}

/// Returns the numbers of rows and of nulls.
fn each_value<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    mut visit: impl FnMut(&T::T),
) -> Result<(u64, u64), ParquetError> {
    let (mut rows, mut nulls) = (0, 0);
    loop {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (records, present, levels) =
            reader.read_records(BATCH_ROWS, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        if records == 0 && levels == 0 {
            return Ok((rows, nulls));
        }
        values.iter().for_each(&mut visit);
        (rows, nulls) = (rows + records as u64, nulls + levels.saturating_sub(present) as u64);
    }
}
