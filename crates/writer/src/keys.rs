//! The columns that identify a row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{Field as ArrowField, Fields};
use sastrugi_arrow::internal::{fold_columns, to_arrow_type};
use sastrugi_arrow::{ConformByName, StringLayout, nested_column};
use sastrugi_spec::{ColumnPath, Error, Field, FieldId, Result, Schema};

#[derive(Debug)]
pub(crate) struct Keys {
    ids: Vec<FieldId>,
    /// The keys, inside as much of their structs as leads to them.
    schema: Schema,
    /// All columns, since a name that one of the others has must not fold to a key.
    table: Schema,
    conform: ConformByName,
    encoder: RowConverter,
}

impl Keys {
    /// The named fields of `schema`, or its identifier fields if none is named.
    pub(crate) fn new(schema: &Schema, names: &[ColumnPath]) -> Result<Self> {
        let mut ids: Vec<_> = names.iter().map(|name| schema.resolve(name).map(Field::id)).collect::<Result<_>>()?;
        if ids.is_empty() {
            ids.extend(schema.identifier_field_ids());
        }
        if ids.is_empty() {
            return Err(Error::invalid("no key column was named, and the table has no identifier fields"));
        }
        ids.sort_unstable();
        ids.dedup();
        let fields = ids.iter().map(|&id| {
            let refuse = |why: &str| Err(Error::invalid(why).with_field(name_of(schema, id)));
            match schema.field(id).map(Field::ty).filter(|_| schema.positions(id).is_some()) {
                None => refuse("a key cannot lie inside a list or a map"),
                Some(ty) if ty.is_floating() || !ty.is_ordered() => refuse(&format!("a {ty} cannot be a key")),
                Some(ty) => Ok(SortField::new(to_arrow_type(ty, StringLayout::Plain))),
            }
        });
        let encoder = RowConverter::new(fields.collect::<Result<_>>()?).map_err(Error::invalid)?;
        let (table, schema) = (schema.clone(), schema.select(ids.iter().copied()));
        Ok(Self { ids, conform: ConformByName::new(&schema), schema, table, encoder })
    }

    pub(crate) fn ids(&self) -> &[FieldId] {
        &self.ids
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The values of each key in `rows`, which are of `schema`.
    pub(crate) fn columns(&self, schema: &Schema, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let column = |&id: &FieldId| {
            nested_column(rows, &schema.positions(id).ok_or_else(|| lacking(name_of(&self.schema, id)))?)
        };
        self.ids.iter().map(column).collect()
    }

    /// Bytes for each row that are equal just when the keys are, with null equal to null.
    pub(crate) fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        self.encoder.convert_columns(columns).map_err(Error::invalid)
    }

    /// The keys of a caller's batch, in the form of [`schema`](Self::schema). Its other columns are ignored.
    pub(crate) fn take_from(&self, batch: &RecordBatch, rows_before: u64) -> Result<RecordBatch> {
        let keys = self.only(&fold_columns(batch, &self.table)?.into(), self.schema.fields())?;
        self.conform.conform(&keys.into(), rows_before)
    }

    /// A missing key is an error, where conforming would fill in a null that deletes other rows.
    fn only(&self, input: &StructArray, wanted: &[Field]) -> Result<StructArray> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for field in wanted {
            let array = input.column_by_name(field.name()).ok_or_else(|| lacking(name_of(&self.schema, field.id())))?;
            let array = match array.as_struct_opt().filter(|_| field.ty().is_nested()) {
                Some(inner) => Arc::new(self.only(inner, field.ty().children())?),
                None => array.clone(),
            };
            fields.push(ArrowField::new(field.name(), array.data_type().clone(), true));
            arrays.push(array);
        }
        StructArray::try_new(Fields::from(fields), arrays, input.nulls().cloned()).map_err(Error::invalid)
    }
}

fn lacking(name: String) -> Error {
    Error::invalid("it is a key, but the input lacks it").with_field(name)
}

/// A field's full name, for errors.
pub(crate) fn name_of(schema: &Schema, id: FieldId) -> String {
    schema.path(id).map_or_else(|| id.to_string(), |path| path.to_string())
}
