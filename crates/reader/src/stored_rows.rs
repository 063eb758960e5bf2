//! What one file holds, whatever its manifest says of it, and whether or not it has one.

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{Field, FieldId, FileFormat, NameMapping, Result, Schema, StructType, Type};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::{Workers, compute};

use crate::TaskReader;
use crate::parallel::Cpu;
use crate::read::{Batches, FileJob, OpenFile, Role};

/// The column in which a position delete file may repeat the deleted row.
const DELETED_ROW: FieldId = FieldId(2_147_483_544);

/// The deletion vector that a manifest describes so.
pub async fn stored_vector(storage: &Storage, file: &DataFile) -> Result<DeletionVector> {
    let (start, size) = (file.content_offset().unwrap_or(0), file.content_size().unwrap_or(0));
    let blob = storage.read_range(file.path(), start..start.saturating_add(size)).await?;
    compute(move || DeletionVector::decode(&blob)).await.map_err(|error| error.with_file(file.path()))
}

/// A file to look into.
#[derive(Clone, Debug)]
pub struct StoredRows {
    /// Its location.
    pub path: String,
    /// Its format.
    pub format: FileFormat,
    /// Its size, which may be wrong.
    pub size: u64,
}

impl StoredRows {
    /// The file that a manifest describes so.
    pub fn of(file: &DataFile) -> Self {
        Self { path: file.path().to_owned(), format: file.format(), size: file.file_size() }
    }

    /// Every row, in order, with no delete applied. A column that the file lacks is null, whatever its default.
    pub fn read(
        self,
        reader: &TaskReader,
        workers: &Workers,
        columns: &Schema,
        mapping: Option<NameMapping>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let (reader, cpu, columns) =
            (reader.clone(), Cpu::Pool(workers.clone()), Schema::new(loosened(columns.fields())));
        let decoder = cpu.clone();
        let pieces = async move {
            let job = FileJob::for_whole_file(&reader, Role::Unlisted, u64::MAX, &columns?, mapping, cpu);
            OpenFile::new(reader.file(&self.path, self.size, Role::Unlisted), self.format).await?.pieces(job).await
        };
        let decode = move |batches: Batches| {
            stream::try_unfold((batches, decoder.clone()), async |(mut batches, cpu)| {
                let next = cpu.run(move || Ok(batches.next().transpose()?.map(|batch| (batch, batches)))).await?;
                Ok(next.map(|(batch, batches)| (batch, (batches, cpu))))
            })
        };
        pieces.try_flatten_stream().and_then(|piece| piece.load).map_ok(decode).try_flatten().boxed()
    }
}

/// The columns of a position delete file: `file_path`, `pos`, and `row` with these fields if there are any.
pub fn position_delete_columns(row: &[Field]) -> Result<Schema> {
    let row =
        (!row.is_empty()).then(|| Field::optional(DELETED_ROW, "row", Type::Struct(StructType::new(loosened(row)))));
    let place = [
        Field::required(FieldId::DELETE_FILE_PATH, "file_path", Type::String),
        Field::required(FieldId::DELETE_POS, "pos", Type::Long),
    ];
    Schema::new(place.into_iter().chain(row))
}

fn loosened(fields: &[Field]) -> Vec<Field> {
    let loosen = |field: &Field| {
        let ty = match field.ty() {
            Type::Struct(inner) => Type::Struct(StructType::new(loosened(inner.fields()))),
            other => other.clone(),
        };
        Field::optional(field.id(), field.name(), ty)
    };
    fields.iter().map(loosen).collect()
}
