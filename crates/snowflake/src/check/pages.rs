//! The values of a Parquet file as they are stored, against Snowflake's limits and the file's own statistics.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::{ColumnOrder, ConvertedType, SortOrder};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::{Statistics, ValueStatistics};
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, FieldId, Result, Type};
use sastrugi_storage::internal::compute;

use super::definition::MAX_BINARY_BYTES;
use super::footer::id_of;
use super::{FindingKind as Kind, Findings};

const MAX_STRING_BYTES: usize = 128 << 20;
const BATCH_ROWS: usize = 8192;

/// Returns the data files that the file names, if it is a position delete file.
pub(super) async fn check(
    table: &Table,
    path: &str,
    size: u64,
    footer: &Arc<ParquetMetaData>,
    findings: &mut Findings,
) -> Result<BTreeSet<String>> {
    let mut targets = BTreeSet::new();
    for group in footer.row_groups() {
        let range = |chunk: &ColumnChunkMetaData| {
            let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
            Some(start..start.checked_add(chunk.compressed_size().try_into().ok()?).filter(|end| *end <= size)?)
        };
        let ranges: Option<Vec<_>> = group.columns().iter().map(range).collect();
        let ranges = ranges.ok_or_else(|| Error::corrupt("a column chunk lies outside it"))?;
        for (at, bytes) in table.storage().read_ranges(path, &ranges).await?.into_iter().enumerate() {
            let (chunk, rows) = (group.column(at).clone(), group.num_rows().unsigned_abs());
            let (column, id) = (chunk.column_path().string(), id_of(chunk.column_descr().self_type()));
            let is_text = chunk.column_descr().converted_type() == ConvertedType::UTF8
                || id.and_then(|id| table.metadata().find_field(id)).is_some_and(|field| *field.ty() == Type::String);
            let order = footer.file_metadata().column_order(at);
            let pages = Pages { start: ranges[at].start, bytes };
            let undecodable = |error| Error::corrupt("its pages cannot be decoded").with_source(error);
            let read = compute(move || read_chunk(pages, &chunk, rows, order, is_text).map_err(undecodable)).await?;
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
    pages: Pages,
    chunk: &ColumnChunkMetaData,
    rows: u64,
    order: ColumnOrder,
    is_text: bool,
) -> Result<Read, ParquetError> {
    let pages = SerializedPageReader::new(Arc::new(pages), chunk, rows as usize, None)?;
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
    let (records, nulls) = match get_column_reader(chunk.column_descr_ptr(), Box::new(pages)) {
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
        if value.len() > if is_text { MAX_STRING_BYTES } else { MAX_BINARY_BYTES } {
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

/// One column chunk, addressed by its place in the file.
struct Pages {
    start: u64,
    bytes: Bytes,
}

impl Pages {
    fn offset(&self, position: u64) -> Result<u64, ParquetError> {
        position
            .checked_sub(self.start)
            .ok_or_else(|| ParquetError::EOF("a page is before its column chunk".to_owned()))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.start + self.bytes.remaining() as u64
    }
}

impl ChunkReader for Pages {
    type T = <Bytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.bytes.get_read(self.offset(start)?)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.bytes.get_bytes(self.offset(start)?, length)
    }
}
