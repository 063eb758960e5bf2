//! The table properties that name columns, and so must change with them.

use std::collections::BTreeMap;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::table::properties::NAME_MAPPING;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Result, Schema};

/// Splits a key such as `write.metadata.metrics.column.place.city` before the column's name.
pub(crate) fn per_column(key: &str) -> Option<(&str, &str)> {
    const MARK: &str = ".column.";
    key.split_at_checked(key.find(MARK).filter(|_| key.starts_with("write."))? + MARK.len())
}

/// The updates that keep the properties of `table` true of the same columns once `schema` is current.
pub(super) fn following(schema: &Schema, table: &TableMetadata) -> Result<Vec<TableUpdate>> {
    let old = table.current_schema();
    let (mut updates, mut removals) = (BTreeMap::new(), Vec::new());
    for (key, value) in table.properties() {
        let Some((prefix, name)) = per_column(key) else { continue };
        let Some(id) = old.find(&name.into()).map(|field| field.id()) else { continue };
        if schema.path(id) != old.path(id) {
            removals.push(key.clone());
            updates.extend(schema.path(id).map(|path| (format!("{prefix}{}", path.parts().join(".")), value.clone())));
        }
    }
    // Columns may have swapped names.
    removals.retain(|key| !updates.contains_key(key));
    if let Some(mapping) = table.name_mapping()? {
        let extended = mapping.extended_to(schema);
        updates.extend((extended != mapping).then(|| (NAME_MAPPING.to_owned(), extended.to_string())));
    }
    let removals = (!removals.is_empty()).then_some(TableUpdate::RemoveProperties { removals });
    Ok(removals.into_iter().chain((!updates.is_empty()).then_some(TableUpdate::SetProperties { updates })).collect())
}
