//! Parquet files as batches of a table's schema.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::Schema as ArrowSchema;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length, SerializedFileReader};
use sastrugi_arrow::{ConformByName, from_arrow_schema_for};
use sastrugi_spec::{Error, Field, FormatVersion, Result, Schema};

use crate::import::{BATCH_BYTES, BATCH_ROWS, Emit};
use crate::int96;
use crate::names::{Names, check_header};
use crate::source::InputFile;

pub(crate) fn schema(file: &InputFile) -> Result<Schema> {
    from_arrow_schema_for(footer(file, None)?.schema(), file.options().format_version.unwrap_or(FormatVersion::V2))
}

pub(crate) fn read(file: &InputFile, schema: &Schema, emit: &mut Emit<'_>) -> Result<()> {
    let footer = footer(file, Some(schema))?;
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

/// The footer, with the types to read for a table of this schema, if there is one.
fn footer(file: &InputFile, schema: Option<&Schema>) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(&Chunks(file.unreported()), ArrowReaderOptions::new()).map_err(damaged)?;
    let stored = footer.parquet_schema();
    let is_int96 = |leaf: &usize| stored.column(*leaf).physical_type() == PhysicalType::INT96;
    let leaves: Vec<_> = (0..stored.num_columns()).filter(is_int96).collect();
    if leaves.is_empty() {
        return Ok(footer);
    }
    let targets = schema.map_or(&[][..], Schema::fields);
    let known = Names::new(targets.iter().map(Field::name));
    let values = SerializedFileReader::new(Chunks(file.unreported())).map_err(damaged)?;
    let mut units = vec![None; stored.num_columns()];
    for leaf in leaves {
        if schema.is_none() || known.find(stored.get_column_root(leaf).name(), 0).is_some() {
            let problem = "it has both nanoseconds and times outside the years 1677 to 2262, and no type holds both";
            let unfit = || Error::invalid(problem).with_field(stored.column(leaf).path().string());
            units[leaf] = Some(int96::unit_of(&values, leaf).map_err(damaged)?.ok_or_else(unfit)?);
        }
    }
    let fields = int96::retype(footer.schema().fields(), targets, &mut units.into_iter());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(ArrowSchema::new(fields)));
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options).map_err(damaged)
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
