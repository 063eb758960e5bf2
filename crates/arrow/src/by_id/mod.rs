//! Conforming what a data file holds to a table's schema, by field id.

mod apply;
mod bind;
mod promote;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use sastrugi_spec::{Error, FieldId, NameMapping, Result, Schema, Value};

pub use self::promote::nanos_per_unit;
use crate::{StringLayout, to_arrow_schema};

/// What decides a column's values, other than the file's own field ids.
#[derive(Clone, Debug, Default)]
pub struct FileContext {
    /// The layout that strings come out in.
    pub strings: StringLayout,
    /// Gives ids to the columns that have none.
    pub name_mapping: Option<NameMapping>,
    /// Fields that have one value throughout the file, whatever it stores: identity partitions and metadata columns.
    pub constants: HashMap<FieldId, Option<Value>>,
    /// With no ids and no mapping, top-level columns are matched by name instead of by position.
    pub falls_back_to_names: bool,
}

/// A plan for turning one file's batches into batches of a schema, made once for each file.
#[derive(Debug)]
pub struct ConformById {
    schema: SchemaRef,
    columns: Vec<Child>,
    leaves: Vec<Leaf>,
    /// For each field that one of the leaves gives the values of, its place among them.
    places: HashMap<FieldId, usize>,
    constants: HashMap<FieldId, Option<Value>>,
}

/// A primitive column of the file that the plan reads.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// Its place among the file's primitive columns, counted depth first.
    pub index: usize,
    /// The place of the top-level column that holds it.
    pub column: usize,
    /// Its type in the file.
    pub stored: DataType,
    /// The field that it gives the values of, with that field's Arrow type. `None` for the parts of a variant, and for a
    /// column that is read only to tell which of its parents are null.
    pub target: Option<(FieldId, DataType)>,
}

/// Where one field of a struct, or one top-level column, comes from.
#[derive(Debug)]
struct Child {
    field: FieldRef,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Constant(Option<Value>),
    /// `rank` is where the column stands if the file's reader leaves out just those that the plan does not read.
    Stored {
        name: String,
        rank: usize,
        step: Step,
    },
}

#[derive(Debug)]
enum Step {
    Promote,
    Variant,
    /// Every value is null, whatever type the file gave the column.
    Null,
    Struct(Vec<Child>),
    List(Box<Step>),
    Map(Box<[Step; 2]>),
}

impl ConformById {
    /// Plans reading `target` from a file whose columns, all of them, are `stored`.
    ///
    /// A field is matched by its id in the file, or else through the name mapping. If the file has no ids and there is no
    /// mapping, top-level columns are matched as `context` says, and what is nested in them by name.
    ///
    /// # Errors
    /// If a stored type cannot become the table's, or a required field is missing and has no default.
    pub fn new(stored: &Fields, target: &Schema, context: &FileContext) -> Result<Self> {
        let schema = Arc::new(to_arrow_schema(target, context.strings));
        let mut binder = bind::Binder::new(target, context);
        let columns = binder.bind_columns(stored, schema.fields())?;
        let (leaves, constants) = binder.finish();
        let places = leaves.iter().zip(0..).filter_map(|(leaf, place)| Some((leaf.target.as_ref()?.0, place)));
        Ok(Self { schema, columns, places: places.collect(), leaves, constants })
    }

    /// The schema of the batches that come out.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The columns to read from the file, in the file's order.
    pub fn leaves(&self) -> &[Leaf] {
        &self.leaves
    }

    /// The column that stores a primitive field, if one does.
    pub fn leaf_of(&self, id: FieldId) -> Option<&Leaf> {
        self.leaves.get(*self.places.get(&id)?)
    }

    /// The value that a field has wherever its parents are not null, if it does not come from the file.
    pub fn constant_of(&self, id: FieldId) -> Option<Option<&Value>> {
        self.constants.get(&id).map(Option::as_ref)
    }

    /// Conforms a batch that holds at least the [`leaves`](Self::leaves).
    pub fn conform(&self, stored: &RecordBatch) -> Result<RecordBatch> {
        let rows = stored.num_rows();
        let columns = apply::children(&self.columns, stored.schema_ref().fields(), stored.columns(), rows)?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options).map_err(Error::corrupt)
    }
}
