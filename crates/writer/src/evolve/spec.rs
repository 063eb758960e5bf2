//! Changing how new rows are partitioned.

use std::collections::HashMap;

use sastrugi_catalog::Table;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, FieldId, FormatVersion, PartitionField, PartitionSpec, Result, Transform};

use super::edit::{Edit, Meaning, awaitable};

/// Changes how new rows are partitioned. It runs when awaited, and gives the next [`Table`].
///
/// Existing files keep the spec that they were written with. Fields are given as [`PartitionSpec::parse`] reads them,
/// and steps apply in order. A field that the table had before gets its old id back. In format 1, which knows fields by
/// position, a removed field stays in its place as `void`, and new ones go at the end.
///
/// # Errors
/// Those of [`UpdateSchema`](crate::UpdateSchema).
///
/// ```
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::UpdateSpec;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("days", Schema::new([Field::required(1, "at", Type::Date)])?)).await;
/// let table = UpdateSpec::new(&table).add_field("year(at)").await?;
/// let table = UpdateSpec::new(&table).remove_field("year(at)").add_field("month(at)").await?;
/// assert_eq!(table.metadata().default_spec().fields()[0].name(), "at_month");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a spec update does nothing until it is awaited"]
pub struct UpdateSpec {
    table: Table,
    steps: Vec<Step>,
    sources: Meaning<Vec<FieldId>>,
}

#[derive(Clone, Debug)]
enum Step {
    Add { terms: String, name: Option<String> },
    Remove(String),
    Rename(String, String),
    Clear,
}

impl UpdateSpec {
    /// An update with no steps yet.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), steps: Vec::new(), sources: Meaning::default() }
    }

    /// Adds a field such as `month(placed_at)`, or several with commas between them.
    pub fn add_field(self, terms: impl Into<String>) -> Self {
        self.then(Step::Add { terms: terms.into(), name: None })
    }

    /// Adds one field under a name of the caller's choice.
    pub fn add_named_field(self, name: impl Into<String>, term: impl Into<String>) -> Self {
        self.then(Step::Add { terms: term.into(), name: Some(name.into()) })
    }

    /// Removes a field, given by its name or as it was added.
    pub fn remove_field(self, field: impl Into<String>) -> Self {
        self.then(Step::Remove(field.into()))
    }

    /// Renames a field, given by its name or as it was added.
    pub fn rename_field(self, field: impl Into<String>, new_name: impl Into<String>) -> Self {
        self.then(Step::Rename(field.into(), new_name.into()))
    }

    /// Removes every field, so that the spec is what the later steps add.
    pub fn clear(self) -> Self {
        self.then(Step::Clear)
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

impl Edit for UpdateSpec {
    const VERB: &str = "change the partitioning of";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let mut editor = Editor::new(metadata);
        let before = editor.fields.clone();
        self.steps.iter().try_for_each(|step| editor.apply(step))?;
        self.sources.confirm(std::mem::take(&mut editor.named), "the columns")?;
        let is_unchanged = editor.fields == before;
        let spec = editor.finish();
        if is_unchanged || spec.is_equivalent_to(metadata.default_spec()) {
            return Ok(Vec::new());
        }
        spec.validate(metadata.current_schema())?;
        let choose = |spec_id| TableUpdate::SetDefaultSpec { spec_id };
        // To Java's catalogs, adding what the table has already does not make it the last one added.
        Ok(match metadata.specs().iter().find(|known| known.is_equivalent_to(&spec)) {
            Some(known) => vec![choose(known.id())],
            None => vec![TableUpdate::AddSpec { spec }, choose(TableUpdate::LAST_ADDED.into())],
        })
    }
}

awaitable!(UpdateSpec);

struct Editor<'a> {
    table: &'a TableMetadata,
    /// The fields that are not void.
    fields: Vec<PartitionField>,
    /// Each id that a field may return to, with its latest name. Engines show the fields of all specs in one struct.
    known: HashMap<FieldId, &'a str>,
    /// The columns that the steps' terms stood for.
    named: Vec<FieldId>,
}

impl<'a> Editor<'a> {
    fn new(table: &'a TableMetadata) -> Self {
        let fields = table.default_spec().fields().iter().filter(|it| *it.transform() != Transform::Void).cloned();
        let mut specs: Vec<&PartitionSpec> = table.specs().iter().collect();
        specs.sort_by_key(|spec| spec.id());
        specs.retain(|_| table.format_version() > FormatVersion::V1);
        let known = specs.into_iter().flat_map(PartitionSpec::fields).map(|field| (field.id(), field.name()));
        Self { table, fields: fields.collect(), known: known.collect(), named: Vec::new() }
    }

    fn apply(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Add { terms, name } => {
                let parsed = PartitionSpec::parse(terms, self.table.current_schema())?;
                if name.is_some() && parsed.fields().len() != 1 {
                    return Err(Error::invalid(format_args!("a name is for one field, and `{terms}` is not one")));
                }
                parsed.fields().iter().try_for_each(|field| self.add(field, name.as_deref()))?;
            }
            Step::Remove(field) => {
                let id = self.find(field)?;
                self.fields.retain(|field| field.id() != id);
            }
            Step::Rename(field, name) => {
                let id = self.find(field)?;
                self.check_free(name, id)?;
                let found = self.fields.iter_mut().filter(|field| field.id() == id);
                found.for_each(|field| *field = field.clone().with_name(name));
            }
            Step::Clear => self.fields.clear(),
        }
        Ok(())
    }

    fn add(&mut self, term: &PartitionField, name: Option<&str>) -> Result<()> {
        let source = term.source_id().filter(|_| *term.transform() != Transform::Void);
        let source = source.ok_or_else(|| Error::invalid("a void field partitions nothing"))?;
        if let Some(field) = self.fields.iter().find(|field| same_term(field, term)) {
            return Err(Error::invalid(format_args!("the partition field {:?} is there already", field.name())));
        }
        self.named.push(source);
        let current = self.table.default_spec().fields().iter().find(|field| same_term(field, term));
        let id = match current.map(PartitionField::id).or(self.table.partition_field_id(source, term.transform())) {
            Some(id) => id,
            None => self.fresh_id()?,
        };
        let name = match name {
            Some(name) => self.check_free(name, id).map(|()| name.to_owned())?,
            None => self.free_name(term, id, current.map(PartitionField::name).or(self.known.get(&id).copied())),
        };
        self.fields.push(PartitionField::new(id, name, term.transform().clone(), source));
        Ok(())
    }

    fn fresh_id(&self) -> Result<FieldId> {
        let used = self.fields.iter().map(PartitionField::id).chain(self.known.keys().copied());
        let last = used.fold(self.table.last_partition_id(), FieldId::max).0.max(PartitionSpec::FIRST_FIELD_ID.0 - 1);
        last.checked_add(1).map(FieldId).ok_or_else(|| Error::invalid("the table has run out of partition field ids"))
    }

    /// The name that the field had before, or else the customary one, with a number after it if need be.
    fn free_name(&self, term: &PartitionField, id: FieldId, earlier: Option<&str>) -> String {
        let customary = match term.transform() {
            Transform::Bucket(number) | Transform::Truncate(number) => format!("{}_{number}", term.name()),
            _ => term.name().to_owned(),
        };
        let numbered = (2..).map(|number| format!("{customary}_{number}"));
        let mut names = earlier.map(str::to_owned).into_iter().chain([customary.clone()]).chain(numbered);
        let fits_columns = |name: &String| {
            let column = self.table.current_schema().find(&name.into());
            column.is_none_or(|it| *term.transform() == Transform::Identity && term.source_id() == Some(it.id()))
        };
        names.find(|name| fits_columns(name) && self.check_free(name, id).is_ok()).unwrap_or_default()
    }

    fn check_free(&self, name: &str, id: FieldId) -> Result<()> {
        let live = self.fields.iter().map(|field| (field.id(), field.name()));
        let retired = self.known.iter().filter(|(id, _)| self.fields.iter().all(|field| field.id() != **id));
        match live.chain(retired.map(|(id, name)| (*id, *name))).any(|other| other.1 == name && other.0 != id) {
            true => Err(Error::invalid(format_args!("another partition field, current or past, is called {name:?}"))),
            false => Ok(()),
        }
    }

    fn find(&mut self, text: &str) -> Result<FieldId> {
        let schema = self.table.current_schema();
        let by_term = || match PartitionSpec::parse(text, schema).ok()?.fields() {
            [term] => self.fields.iter().find(|field| same_term(field, term)),
            _ => None,
        };
        let Some(field) = self.fields.iter().find(|field| field.name() == text).or_else(by_term) else {
            let fields = PartitionSpec::new(0, self.fields.clone()).describe(schema);
            let fields = if fields.is_empty() { "none" } else { &fields };
            return Err(Error::invalid(format_args!("there is no partition field `{text}`: the table has {fields}")));
        };
        self.named.extend(field.source_ids());
        Ok(field.id())
    }

    fn finish(self) -> PartitionSpec {
        let id = self.table.specs().iter().map(|spec| spec.id().0).max().unwrap_or(0).saturating_add(1);
        if self.table.format_version() > FormatVersion::V1 {
            return PartitionSpec::new(id, self.fields);
        }
        let places = self.table.default_spec().fields();
        let kept = places.iter().map(|old| {
            self.fields.iter().find(|field| field.id() == old.id()).cloned().unwrap_or_else(|| {
                let is_taken = self.fields.iter().any(|field| field.name() == old.name());
                let name = if is_taken { format!("{}_{}", old.name(), old.id()) } else { old.name().to_owned() };
                PartitionField::new(old.id(), name, Transform::Void, old.source_id().unwrap_or_default())
            })
        });
        let added = self.fields.iter().filter(|field| places.iter().all(|old| old.id() != field.id()));
        let added = added.zip((PartitionSpec::FIRST_FIELD_ID.0..).skip(places.len())).map(|(field, id)| {
            PartitionField::new(id, field.name(), field.transform().clone(), field.source_id().unwrap_or_default())
        });
        PartitionSpec::new(id, kept.chain(added))
    }
}

pub(crate) fn same_term(a: &PartitionField, b: &PartitionField) -> bool {
    a.source_ids() == b.source_ids() && a.transform() == b.transform()
}
