//! The columns that a table shows to DataFusion.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use sastrugi_arrow::{StringLayout, to_arrow_field};
use sastrugi_spec::Field;

pub(crate) const METADATA_COLUMNS: [&str; 6] =
    ["_file", "_pos", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number"];

/// Each column with the field that it shows. A field may be shown twice, under two names.
#[derive(Clone, Debug)]
pub(crate) struct Columns {
    schema: SchemaRef,
    sources: Arc<[Field]>,
}

/// Without the field id, which would follow the values into results and other tables, and make schemas differ.
pub(crate) fn arrow_field(field: &Field) -> ArrowField {
    let mut field = to_arrow_field(field, StringLayout::View);
    field.metadata_mut().retain(|key, _| key.starts_with("ARROW:"));
    field
}

impl Columns {
    pub(crate) fn new(named: impl IntoIterator<Item = (String, Field)>) -> Self {
        let show = |(name, source): (String, Field)| (arrow_field(&source).with_name(name), source);
        let (fields, sources): (Vec<_>, Vec<_>) = named.into_iter().map(show).unzip();
        Self { schema: Arc::new(ArrowSchema::new(fields)), sources: sources.into() }
    }

    pub(crate) fn of(fields: &[Field]) -> Self {
        Self::new(fields.iter().map(|field| (field.name().to_owned(), field.clone())))
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn sources(&self) -> &[Field] {
        &self.sources
    }

    pub(crate) fn source_of(&self, name: &str) -> Option<&Field> {
        self.sources.get(self.schema.fields().find(name)?.0)
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = (String, Field)> + '_ {
        self.schema.fields().iter().map(|field| field.name().clone()).zip(self.sources.iter().cloned())
    }

    pub(crate) fn project(&self, indices: &[usize]) -> datafusion::error::Result<Self> {
        let schema = Arc::new(self.schema.project(indices)?);
        Ok(Self { schema, sources: indices.iter().filter_map(|index| self.sources.get(*index)).cloned().collect() })
    }
}
