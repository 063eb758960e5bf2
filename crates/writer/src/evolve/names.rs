//! Column names with which Iceberg Java cannot load a table.

use std::collections::HashMap;

use sastrugi_spec::{Error, Field, FieldId, PartitionSpec, Result, Schema, Transform};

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
