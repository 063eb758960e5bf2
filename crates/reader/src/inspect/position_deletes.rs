//! The table `position_deletes`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::DataType;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt, future};
use sastrugi_arrow::repeat_value;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{DataFile, FileContent, ManifestFile};

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Field, FormatVersion, NameMapping, Result, Schema, Type};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::Workers;

use super::partitions::UnifiedPartition;
use super::rows::{Layout, long, optional, required, some};
use crate::TaskReader;
use crate::entries::live_entries;
use crate::read::assemble;
use crate::stored_rows::{StoredRows, position_delete_columns, stored_vector};

const BATCH_ROWS: usize = 8192;

/// The columns that are the same for every row of one delete file.
fn file_fields(metadata: &TableMetadata, partition: &UnifiedPartition) -> Vec<Field> {
    let mut fields = Vec::from_iter(partition.field());
    fields.extend([required("spec_id", Type::Int), required("delete_file_path", Type::String)]);
    if metadata.format_version() >= FormatVersion::V3 {
        fields.extend(["content_offset", "content_size_in_bytes"].map(|name| optional(name, Type::Long)));
    }
    fields
}

pub(super) fn layout(metadata: &TableMetadata) -> Result<Layout> {
    let stored = position_delete_columns(metadata.current_schema().fields())?;
    Layout::new(stored.fields().iter().cloned().chain(file_fields(metadata, &UnifiedPartition::of(metadata)?)))
}

pub(super) fn batches(
    table: &Table,
    manifests: Vec<ManifestFile>,
    layout: Layout,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let (metadata, storage, workers) = (table.metadata(), table.storage().clone(), Workers::default());
    let stored = position_delete_columns(metadata.current_schema().fields())?;
    let partition = UnifiedPartition::of(metadata)?;
    let constants = Layout::new(file_fields(metadata, &partition))?;
    let files = live_entries(table, manifests).map_ok(|entry| entry.into_data_file());
    let files = files.try_filter(|file| future::ready(file.content() == FileContent::PositionDeletes));
    let batches = files.map(move |file| {
        let file = file?;
        let place = [some(file.spec_id().0), some(file.path())];
        let range = [long(file.content_offset()), long(file.content_size())];
        let constants =
            constants.batch(vec![partition.column_of(&file).into_iter().chain(place).chain(range).collect()])?;
        let layout = layout.clone();
        Ok::<_, Error>(positions(file, &storage, &workers, &stored).map(move |rows| joined(&layout, rows?, &constants)))
    });
    Ok(batches.try_flatten().boxed())
}

/// The columns `file_path` and `pos`, and `row` if the file can have it.
fn positions(
    file: DataFile,
    storage: &Storage,
    workers: &Workers,
    columns: &Schema,
) -> BoxStream<'static, Result<Vec<ArrayRef>>> {
    if !file.is_deletion_vector() {
        let mapping = Some(NameMapping::from_schema(columns));
        let rows = StoredRows::of(&file).read(&TaskReader::new(storage.clone()), workers, columns, mapping);
        return rows.map_ok(|batch| batch.into_parts().1).boxed();
    }
    let storage = storage.clone();
    let decoded = async move {
        let vector = stored_vector(&storage, &file).await?;
        let path = some(file.referenced_data_file().unwrap_or_default());
        let mut next = 0;
        Ok(stream::iter(std::iter::from_fn(move || {
            let positions: Vec<i64> =
                vector.runs_in(next..u64::MAX).flatten().take(BATCH_ROWS).map(u64::cast_signed).collect();
            next = positions.last()?.cast_unsigned().saturating_add(1);
            let paths = repeat_value(path.as_ref(), &DataType::Utf8, positions.len());
            Some(paths.map(|paths| vec![paths, Arc::new(Int64Array::from(positions)) as ArrayRef]))
        })))
    };
    decoded.try_flatten_stream().boxed()
}

/// The layout has field ids of its own, which nested arrays carry in their types.
fn joined(layout: &Layout, stored: Vec<ArrayRef>, constants: &RecordBatch) -> Result<RecordBatch> {
    let (schema, rows) = (layout.arrow(), stored.first().map_or(0, |column| column.len()));
    let repeated = arrow_select::take::take_arrays(constants.columns(), &UInt32Array::from(vec![0; rows]), None);
    let mut columns: Vec<_> = stored.into_iter().map(Some).collect();
    columns.resize(schema.fields().len() - constants.num_columns(), None);
    columns.extend(repeated.map_err(Error::corrupt)?.into_iter().map(Some));
    let typed = columns.into_iter().zip(schema.fields()).map(|(column, field)| match column {
        Some(column) if column.null_count() < rows => {
            arrow_cast::cast(&column, field.data_type()).map_err(Error::corrupt)
        }
        _ => Ok(new_null_array(field.data_type(), rows)),
    });
    assemble(schema.clone(), typed.collect::<Result<_>>()?, rows)
}
