//! Schemas and rows as short text.

use std::io::Cursor;

use arrow_array::RecordBatch;
use futures::TryStreamExt;
use sastrugi_arrow::value_at;
use sastrugi_import::Import;
use sastrugi_spec::{Field, Result, Schema};

pub(crate) fn file(name: &str, bytes: impl AsRef<[u8]>) -> Import {
    Import::new().reader(name, Cursor::new(bytes.as_ref().to_vec()))
}

pub(crate) fn csv(bytes: impl AsRef<[u8]>) -> Import {
    file("in.csv", bytes)
}

pub(crate) fn jsonl(bytes: impl AsRef<[u8]>) -> Import {
    file("in.jsonl", bytes)
}

/// `id!: long; name: string`, where `!` makes a column required.
pub(crate) fn schema(text: &str) -> Schema {
    let fields = text.split("; ").zip(1..).map(|(column, id)| {
        let (name, ty) = column.split_once(": ").unwrap();
        Field::optional(id, name.trim_end_matches('!'), ty.parse().unwrap()).with_required(name.ends_with('!'))
    });
    Schema::new(fields).unwrap()
}

pub(crate) async fn types(import: &Import) -> String {
    let schema = import.infer_schema().await.unwrap();
    schema.fields().iter().map(|field| format!("{}: {}", field.name(), field.ty())).collect::<Vec<_>>().join("; ")
}

/// Each row as its values between bars, with `~` for null.
pub(crate) async fn read(import: &Import, schema: &Schema) -> Result<Vec<String>> {
    let batches: Vec<RecordBatch> = import.read(schema).try_collect().await?;
    let row = |batch: &RecordBatch, row| {
        let values = batch.columns().iter().zip(schema.fields());
        let values = values.map(|(array, field)| value_at(array, row, field.ty()).unwrap());
        values.map(|value| value.map_or("~".to_owned(), |value| value.to_string())).collect::<Vec<_>>().join("|")
    };
    Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index))).collect())
}

pub(crate) async fn rows(import: &Import, columns: &str) -> Vec<String> {
    read(import, &schema(columns)).await.unwrap()
}

pub(crate) async fn inferred_rows(import: &Import) -> Vec<String> {
    read(import, &import.infer_schema().await.unwrap()).await.unwrap()
}

pub(crate) async fn refusal(import: &Import, columns: &str) -> String {
    read(import, &schema(columns)).await.unwrap_err().to_string()
}

#[track_caller]
pub(crate) fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}
