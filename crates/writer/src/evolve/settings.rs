//! Changing a table's sort order, properties and location.

use std::collections::BTreeMap;

use sastrugi_catalog::Table;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, FieldId, Result, SortField, SortOrder};

use super::edit::{Edit, Meaning, awaitable};
use super::property_checks;

/// Sets the order in which writers sort new files. It runs when awaited, and gives the next [`Table`].
///
/// # Errors
/// Those of [`UpdateSchema`](crate::UpdateSchema). [`UpdateProperties`] has an example.
#[derive(Clone, Debug)]
#[must_use = "a sort order is set only when this is awaited"]
pub struct SetSortOrder {
    table: Table,
    keys: String,
    sources: Meaning<Vec<FieldId>>,
}

impl SetSortOrder {
    /// Takes keys such as `day(at) DESC, id`, as [`SortOrder::parse`] reads them. No keys mean no order.
    pub fn new(table: &Table, keys: impl Into<String>) -> Self {
        Self { table: table.clone(), keys: keys.into(), sources: Meaning::default() }
    }
}

impl Edit for SetSortOrder {
    const VERB: &str = "change the sort order of";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let order = SortOrder::parse(&self.keys, metadata.current_schema())?;
        self.sources.confirm(order.fields().iter().filter_map(SortField::source_id).collect(), "the columns")?;
        let choose = |sort_order_id| TableUpdate::SetDefaultSortOrder { sort_order_id };
        Ok(match metadata.sort_orders().iter().find(|known| known.fields() == order.fields()) {
            _ if metadata.default_sort_order().fields() == order.fields() => Vec::new(),
            Some(known) => vec![choose(known.id())],
            None => {
                let last = metadata.sort_orders().iter().map(|known| known.id().0).max().unwrap_or(0);
                let id = if order.is_unsorted() { 0 } else { last.saturating_add(1) };
                vec![
                    TableUpdate::AddSortOrder { sort_order: order.with_id(id) },
                    choose(TableUpdate::LAST_ADDED.into()),
                ]
            }
        })
    }
}

awaitable!(SetSortOrder);

/// Sets and removes table properties. It runs when awaited, and gives the next [`Table`].
///
/// The last step for a key counts. Removing a key that is not set is no error.
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for a reserved key such as `format-version`, a per-column
/// setting of a column that the table lacks, or a value that would make later reads or writes fail.
///
/// ```
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::{SetLocation, SetSortOrder, UpdateProperties};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// # let folder = format!("{}-moved", table.metadata().location());
/// let table = UpdateProperties::new(&table).set("write.delete.mode", "merge-on-read").remove("owner").await?;
/// let table = SetSortOrder::new(&table, "id DESC").await?;
/// let table = SetLocation::new(&table, &folder).await?;
/// assert_eq!(table.metadata().property("write.delete.mode"), Some("merge-on-read"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "properties change only when this is awaited"]
pub struct UpdateProperties {
    table: Table,
    values: BTreeMap<String, Option<String>>,
}

impl UpdateProperties {
    /// An update with no steps yet.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), values: BTreeMap::new() }
    }

    /// Sets a property.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.values.insert(key.into(), Some(value.into()));
        self
    }

    /// Removes a property.
    pub fn remove(mut self, key: impl Into<String>) -> Self {
        self.values.insert(key.into(), None);
        self
    }
}

impl Edit for UpdateProperties {
    const VERB: &str = "change the properties of";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        if self.values.iter().all(|(key, value)| metadata.property(key) == value.as_deref()) {
            return Ok(Vec::new());
        }
        // Every key is sent, since no requirement would notice that another writer has changed one.
        let set: BTreeMap<_, _> = self.values.iter().filter_map(|(key, it)| Some((key.clone(), it.clone()?))).collect();
        let removals: Vec<_> = self.values.keys().filter(|key| !set.contains_key(*key)).cloned().collect();
        let mut updates = Vec::from_iter((!removals.is_empty()).then_some(TableUpdate::RemoveProperties { removals }));
        updates.extend((!set.is_empty()).then(|| TableUpdate::SetProperties { updates: set.clone() }));
        property_checks::check(metadata, &metadata.apply(&updates)?, &set)?;
        Ok(updates)
    }
}

awaitable!(UpdateProperties);

/// Changes the folder under which a table's new files go. It runs when awaited, and gives the next [`Table`].
///
/// No file moves, and the table goes on reading its old files where they are. [`UpdateProperties`] has an example.
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for a location that is neither absolute nor a URL.
#[derive(Clone, Debug)]
#[must_use = "the location changes only when this is awaited"]
pub struct SetLocation {
    table: Table,
    location: String,
}

impl SetLocation {
    /// A change to this folder.
    pub fn new(table: &Table, location: impl Into<String>) -> Self {
        Self { table: table.clone(), location: location.into() }
    }
}

impl Edit for SetLocation {
    const VERB: &str = "change the location of";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let location = self.location.trim_end_matches('/');
        if !location.contains(":/") && !std::path::Path::new(location).is_absolute() {
            return Err(Error::invalid(format_args!("{:?} is neither an absolute path nor a URL", self.location)));
        }
        let update = (location != metadata.location()).then(|| TableUpdate::SetLocation { location: location.into() });
        Ok(update.into_iter().collect())
    }
}

awaitable!(SetLocation);
