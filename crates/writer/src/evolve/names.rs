//! The names in a new schema: which columns they stand for, and those with which Iceberg Java cannot load a table.

use std::collections::{HashMap, HashSet};

use sastrugi_arrow::internal::folded_names;
use sastrugi_spec::{Error, Field, FieldId, PartitionSpec, Result, Schema, Transform};

/// `given`, with each column that `table` has only under its folded name renamed to that, as a batch's would be.
pub fn with_table_names(given: &Schema, table: &Schema) -> Result<Schema> {
    let (folded, taken) = (folded_names(table), given.fields().iter().map(Field::name).collect::<HashSet<_>>());
    let columns = given.fields().iter().map(|column| match folded(column.name()) {
        Some(name) if !taken.contains(&*name) => column.clone().with_name(name),
        _ => column.clone(),
    });
    Ok(Schema::new(columns)?.with_identifier_field_ids(given.identifier_field_ids().iter().copied()))
}

/// Judges the names that `schema` has and `old` has not. Every spec counts, however old.
pub(crate) fn check(schema: &Schema, old: Option<&Schema>, specs: &[PartitionSpec]) -> Result<()> {
    let refuse =
        |id: FieldId, problem| Err(schema.path(id).into_iter().fold(Error::invalid(problem), Error::with_field));
    for field in specs.iter().flat_map(PartitionSpec::fields) {
        let namesake = |schema: &Schema| schema.find(&field.name().into()).map(Field::id);
        if let Some(id) = namesake(schema).filter(|id| Some(*id) != old.and_then(namesake))
            && !(field.source_id() == Some(id) && matches!(field.transform(), Transform::Identity | Transform::Void))
        {
            return refuse(id, "a partition field, current or past, has this name and holds other values");
        }
    }
    // A column `"a.b"` beside a field `b` of a struct `a`.
    let mut full_names = HashMap::new();
    for (id, path) in schema.all_fields().filter_map(|field| Some((field.id(), schema.path(field.id())?))) {
        if let Some(other) = full_names.insert(path.parts().join("."), id)
            && [id, other].iter().any(|id| schema.path(*id) != old.and_then(|old| old.path(*id)))
        {
            return refuse(id, "another column has the same full name, and other engines cannot tell them apart");
        }
    }
    Ok(())
}
