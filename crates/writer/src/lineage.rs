//! The columns that carry a row's identity from one file to the next.

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Field, FieldId, FormatVersion, Result, Schema, Type};

/// The current schema, followed by `_row_id` and `_last_updated_sequence_number` if the table tracks them.
pub fn schema_with_lineage(metadata: &TableMetadata) -> Result<Schema> {
    let schema = metadata.current_schema();
    if metadata.format_version() < FormatVersion::V3 {
        return Ok(schema.clone());
    }
    let schema = with_metadata_column(schema, FieldId::ROW_ID, "_row_id")?;
    with_metadata_column(&schema, FieldId::LAST_UPDATED_SEQUENCE_NUMBER, "_last_updated_sequence_number")
}

/// Adds a `long` column at the end. Readers find it by id, so its name gives way to a column of the table's.
pub(crate) fn with_metadata_column(schema: &Schema, id: FieldId, name: &str) -> Result<Schema> {
    let mut name = name.to_owned();
    while schema.fields().iter().any(|field| field.name() == name) {
        name.push('_');
    }
    let column = Field::optional(id, name, Type::Long).with_required(id == FieldId::POS);
    let extended = Schema::new(schema.fields().iter().cloned().chain([column]))?;
    Ok(extended.with_id(schema.id()).with_identifier_case(schema.identifier_case()))
}
