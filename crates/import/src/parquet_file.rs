//! Parquet files as batches of a table's schema.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, FieldRef, Schema as ArrowSchema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use sastrugi_arrow::{ConformByName, from_arrow_schema_for};
use sastrugi_spec::{Error, Field, FormatVersion, Result, Schema};

use crate::import::{BATCH_BYTES, BATCH_ROWS, Emit};
use crate::names::{Names, check_header};
use crate::source::InputFile;

pub(crate) fn schema(file: &InputFile) -> Result<Schema> {
    from_arrow_schema_for(footer(file)?.schema(), file.options().format_version.unwrap_or(FormatVersion::V2))
}

pub(crate) fn read(file: &InputFile, schema: &Schema, emit: &mut Emit<'_>) -> Result<()> {
    let footer = footer(file)?;
    let known = Names::new(schema.fields().iter().map(Field::name));
    let header = known.respell(&footer.schema().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>());
    check_header(file, &header.iter().map(String::as_str).collect::<Vec<_>>(), &known, schema)?;
    let wanted = || header.iter().enumerate().filter(|(index, name)| known.find(name, *index).is_some());

    let groups = footer.metadata().row_groups();
    let row_bytes = groups.iter().filter_map(|group| group.total_byte_size().checked_div(group.num_rows())).max();
    let batch_rows = (BATCH_BYTES as i64 / row_bytes.unwrap_or(1).max(1)).clamp(1, BATCH_ROWS as i64) as usize;
    let expected_rows = groups.iter().fold(0u64, |rows, group| rows.saturating_add(group.num_rows() as u64));
    let mask = ProjectionMask::roots(footer.parquet_schema(), wanted().map(|(index, _)| index));
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(Chunks(file.clone()), footer.clone());
    let reader = builder.with_projection(mask).with_batch_size(batch_rows).build().map_err(damaged)?;

    let fields = reader.schema().fields().clone();
    let fields = fields.iter().zip(wanted()).map(|(field, (_, name))| field.as_ref().clone().with_name(name));
    let renamed = Arc::new(ArrowSchema::new(fields.collect::<Vec<_>>()));
    let conform = ConformByName::new(schema);
    let mut rows = 0;
    for batch in reader {
        let batch = batch.and_then(|batch| RecordBatch::try_new(renamed.clone(), batch.columns().to_vec()));
        let batch = conform.conform(&batch.map_err(damaged)?, rows)?;
        rows += batch.num_rows() as u64;
        emit(batch)?;
    }
    if rows != expected_rows {
        return Err(damaged(format_args!("its footer promises {expected_rows} rows, but it holds {rows}")));
    }
    Ok(())
}

fn footer(file: &InputFile) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(&Chunks(file.unreported()), ArrowReaderOptions::new()).map_err(damaged)?;
    let mut leaves = footer.parquet_schema().columns().iter().map(|leaf| leaf.physical_type() == PhysicalType::INT96);
    if !leaves.clone().any(|is_int96| is_int96) {
        return Ok(footer);
    }
    let fields: Vec<_> = footer.schema().fields().iter().map(|field| int96_in_micros(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(ArrowSchema::new(fields)));
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options).map_err(damaged)
}

/// INT96 is read as nanoseconds by default, which wrap around for dates such as 9999-12-31.
fn int96_in_micros(field: &FieldRef, leaves: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|f| int96_in_micros(f, leaves)).collect()),
        DataType::List(element) => DataType::List(int96_in_micros(element, leaves)),
        DataType::LargeList(element) => DataType::LargeList(int96_in_micros(element, leaves)),
        DataType::FixedSizeList(element, size) => DataType::FixedSizeList(int96_in_micros(element, leaves), *size),
        DataType::Map(entries, sorted) => DataType::Map(int96_in_micros(entries, leaves), *sorted),
        leaf => match (leaves.next(), leaf) {
            (Some(true), DataType::Timestamp(_, zone)) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("it is not a Parquet file, or is damaged or cut short: {cause}"))
}

struct Chunks(InputFile);

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Chunks {
    type T = BufReader<InputFile>;

    // Page headers are read through this, with more than they need, so it does not count as progress.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.0.unreported().at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.0.size() {
            return Err(ParquetError::EOF(format!("{length} bytes at offset {start} lie past its end")));
        }
        let mut bytes = vec![0; length];
        self.0.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
