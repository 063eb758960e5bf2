//! Changing a table's columns.

mod checks;
mod columns;
mod editor;
mod new_field;
mod properties;
mod union;

use sastrugi_catalog::Table;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ColumnPath, FieldId, Result, Schema, Type, Value};

use self::editor::Editor;
pub use self::new_field::NewField;
pub(super) use self::properties::per_column;
use super::edit::{Edit, Meaning, awaitable};

/// Changes a table's columns without rewriting any file. It runs when awaited, and gives the next [`Table`].
///
/// Steps apply in order, each to the result of the one before, and are committed together or not at all. Nested fields
/// have names such as `place.city`, `tags.element` and `scores.value.points`. The table's name mapping and its
/// per-column write properties follow the columns. If the result is the current schema, nothing is committed.
///
/// # Errors
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput), with the column, for a step that is not allowed.
/// - [`Conflict`](sastrugi_spec::ErrorKind::Conflict) if another writer changed the table so that a step no longer
///   applies, or a name now means another column. Other concurrent changes are kept.
///
/// ```
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::{ColumnPosition, UpdateSchema};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Int)])?)).await;
/// let table = UpdateSchema::new(&table)
///     .widen_column("id", Type::Long)
///     .rename_column("id", "order_id")
///     .add_column("note", Type::String)
///     .move_column("note", ColumnPosition::First)
///     .await?;
///
/// let names: Vec<_> = table.metadata().current_schema().fields().iter().map(Field::name).collect();
/// assert_eq!(names, ["note", "order_id"]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a schema update does nothing until it is awaited"]
pub struct UpdateSchema {
    table: Table,
    steps: Vec<Step>,
    columns: Meaning<Vec<FieldId>>,
}

/// A place among the fields of one struct, or among the table's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnPosition {
    /// Before all others.
    First,
    /// After all others.
    Last,
    /// Just before the field with this full name.
    Before(ColumnPath),
    /// Just after the field with this full name.
    After(ColumnPath),
}

#[derive(Clone, Debug)]
enum Step {
    Add(NewField),
    Rename(ColumnPath, String),
    Drop(ColumnPath),
    Move(ColumnPath, ColumnPosition),
    Widen(ColumnPath, Type),
    MakeOptional(ColumnPath),
    SetDoc(ColumnPath, String),
    SetDefault(ColumnPath, Option<Value>),
    SetIdentifiers(Vec<ColumnPath>),
    Union(Schema),
}

impl UpdateSchema {
    /// An update with no steps yet.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), steps: Vec::new(), columns: Meaning::default() }
    }

    /// Adds an optional field at the end of its struct. Existing rows read it as null.
    pub fn add_column(self, name: impl Into<ColumnPath>, ty: Type) -> Self {
        self.add_field(NewField::optional(name, ty))
    }

    /// Adds a field that is required, or has a default or a comment, at the end of its struct.
    pub fn add_field(self, field: NewField) -> Self {
        self.then(Step::Add(field))
    }

    /// Renames a field within its struct. `new_name` is taken as it is, dots and all.
    pub fn rename_column(self, name: impl Into<ColumnPath>, new_name: impl Into<String>) -> Self {
        self.then(Step::Rename(name.into(), new_name.into()))
    }

    /// Drops a field. One that is added later under the same name starts empty.
    ///
    /// The partition spec, the sort order and the identifier fields must have let go of it first.
    pub fn drop_column(self, name: impl Into<ColumnPath>) -> Self {
        self.then(Step::Drop(name.into()))
    }

    /// Moves a field within its struct.
    pub fn move_column(self, name: impl Into<ColumnPath>, position: ColumnPosition) -> Self {
        self.then(Step::Move(name.into(), position))
    }

    /// Widens `int` to `long`, `float` to `double`, or a decimal to more digits with the same scale. Format 3 also
    /// takes `unknown` to any type, and `date` to `timestamp` or `timestamp_ns` where that changes no partition value.
    pub fn widen_column(self, name: impl Into<ColumnPath>, ty: Type) -> Self {
        self.then(Step::Widen(name.into(), ty))
    }

    /// Allows nulls in a field. There is no way back, since any file may hold one from then on.
    pub fn make_optional(self, name: impl Into<ColumnPath>) -> Self {
        self.then(Step::MakeOptional(name.into()))
    }

    /// Sets a field's comment. An empty one removes it.
    pub fn set_doc(self, name: impl Into<ColumnPath>, doc: impl Into<String>) -> Self {
        self.then(Step::SetDoc(name.into(), doc.into()))
    }

    /// Sets what later writes store when they leave the field out, as [`NewField::with_default`] takes it. Existing
    /// rows do not change. It needs format 3.
    pub fn set_default(self, name: impl Into<ColumnPath>, value: impl Into<Value>) -> Self {
        self.then(Step::SetDefault(name.into(), Some(value.into())))
    }

    /// Removes the default for later writes. Existing rows do not change.
    pub fn drop_default(self, name: impl Into<ColumnPath>) -> Self {
        self.then(Step::SetDefault(name.into(), None))
    }

    /// Replaces the fields that together identify a row. Each must be a required primitive, and not a float.
    pub fn set_identifier_fields(self, names: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        self.then(Step::SetIdentifiers(names.into_iter().map(Into::into).collect()))
    }

    /// Makes room for rows of `other`, matching fields by name at every depth and ignoring its ids.
    ///
    /// Missing fields are added as optional. A field is widened, or made optional, where `other` needs that, and takes
    /// the comment that `other` has for it. Nothing is dropped, narrowed or moved.
    pub fn union_by_name(self, other: Schema) -> Self {
        self.then(Step::Union(other))
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

impl Edit for UpdateSchema {
    const VERB: &str = "change the schema of";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let mut editor = Editor::new(metadata);
        self.steps.iter().try_for_each(|step| editor.apply(step))?;
        let (schema, named) = editor.finish()?;
        self.columns.confirm(named, "the columns")?;
        if schema.same_columns(metadata.current_schema()) {
            return Ok(Vec::new());
        }
        checks::against_table(&schema, metadata)?;
        schema.validate(metadata.format_version())?;
        let following = properties::following(&schema, metadata)?;
        // To Java's catalogs, adding what the table has already does not make it the last one added.
        if let Some(known) = metadata.schemas().iter().find(|known| known.same_columns(&schema)) {
            return Ok([TableUpdate::SetCurrentSchema { schema_id: known.id() }]
                .into_iter()
                .chain(following)
                .collect());
        }
        let current = TableUpdate::SetCurrentSchema { schema_id: TableUpdate::LAST_ADDED.into() };
        // A catalog assigns the id, but some refuse one that the table has already.
        let id = metadata.schemas().iter().map(|known| known.id().0).max().unwrap_or(0).saturating_add(1);
        Ok([TableUpdate::AddSchema { schema: schema.with_id(id) }, current].into_iter().chain(following).collect())
    }
}

awaitable!(UpdateSchema);
