//! New values for some fields of a row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StructArray};
use arrow_schema::{DataType, Field as ArrowField};
use arrow_select::nullif::nullif;
use sastrugi_arrow::internal::to_arrow_type;
use sastrugi_arrow::{ConformByName, StringLayout, repeat_value};
use sastrugi_spec::expr::{BoundExpr, Literal};
use sastrugi_spec::internal::literal_value;
use sastrugi_spec::{ColumnPath, Error, Field, Result, ScanTask, Schema, Value};

use super::edit::{Edit, Fate};
use crate::input::{AnyError, failure_of};
use crate::keys::name_of;

pub(super) type Computation = Arc<dyn Fn(&RecordBatch) -> Result<RecordBatch, AnyError> + Send + Sync>;

/// Replaces every row within the filter. All new values are worked out from the old row.
pub(super) struct Assignments {
    literals: Vec<Constant>,
    computations: Vec<Computation>,
    conform: ConformByName,
}

struct Constant {
    place: Place,
    value: Option<Value>,
    data_type: DataType,
}

/// A field, and the way to it through structs.
#[derive(Clone)]
struct Place {
    name: String,
    positions: Vec<usize>,
}

impl Place {
    fn of<'a>(schema: &'a Schema, path: &ColumnPath) -> Result<(Self, &'a Field)> {
        let field = schema.resolve(path)?;
        let name = name_of(schema, field.id());
        match schema.positions(field.id()) {
            Some(positions) => Ok((Self { name, positions }, field)),
            None => Err(Error::invalid("an assignment cannot reach inside a list or a map").with_field(name)),
        }
    }
}

/// In sorted order, a field comes right before those within it.
fn refuse_overlaps<'a>(places: impl Iterator<Item = &'a Place>) -> Result<()> {
    let mut places: Vec<_> = places.collect();
    places.sort_by_key(|place| &place.positions);
    match places.iter().zip(places.iter().skip(1)).find(|(outer, inner)| inner.positions.starts_with(&outer.positions))
    {
        Some((_, inner)) => Err(Error::invalid("it is assigned twice").with_field(&inner.name)),
        None => Ok(()),
    }
}

impl Assignments {
    pub(super) fn new(
        schema: &Schema,
        literals: &[(ColumnPath, Literal)],
        computations: &[Computation],
    ) -> Result<Self> {
        if literals.is_empty() && computations.is_empty() {
            return Err(Error::invalid("an update needs at least one assignment"));
        }
        let bind = |(path, literal): &(ColumnPath, Literal)| {
            let (place, field) = Place::of(schema, path)?;
            let value = literal_value(literal, field.ty()).map_err(|error| error.with_field(&place.name))?;
            if value.is_none() && field.is_required() {
                return Err(Error::invalid("the value is null, but the column is required").with_field(place.name));
            }
            Ok(Constant { place, value, data_type: to_arrow_type(field.ty(), StringLayout::Plain) })
        };
        let literals: Vec<_> = literals.iter().map(bind).collect::<Result<_>>()?;
        refuse_overlaps(literals.iter().map(|literal| &literal.place))?;
        Ok(Self { literals, computations: computations.to_vec(), conform: ConformByName::new(schema) })
    }
}

impl Edit for Assignments {
    fn fate_of_file(&self, task: &ScanTask) -> Option<Fate> {
        (*task.residual() == BoundExpr::True).then_some(Fate::Replace)
    }

    fn fates(&self, _: &Schema, rows: &RecordBatch) -> Result<Vec<Fate>> {
        Ok(vec![Fate::Replace; rows.num_rows()])
    }

    fn replace(&self, schema: &Schema, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut values = Vec::new();
        for Constant { place, value, data_type } in &self.literals {
            values.push((place.clone(), repeat_value(value.as_ref(), data_type, rows.num_rows())?));
        }
        for computation in &self.computations {
            let computed = computation(rows).map_err(|error| failure_of("computing the new values", error))?;
            if computed.num_rows() != rows.num_rows() {
                let (got, wanted) = (computed.num_rows(), rows.num_rows());
                return Err(Error::invalid(format_args!("{got} rows of new values were computed for {wanted} rows")));
            }
            for (field, array) in computed.schema_ref().fields().iter().zip(computed.columns()) {
                // A batch's name is a column's own before it is one to fold.
                let exact = ColumnPath::new([field.name()]);
                let path = if schema.find(&exact).is_some() { exact } else { field.name().into() };
                values.push((Place::of(schema, &path)?.0, array.clone()));
            }
        }
        refuse_overlaps(values.iter().map(|(place, _)| place))?;
        values.sort_by(|(a, _), (b, _)| a.positions.cmp(&b.positions));
        let row = with_fields(&rows.clone().into(), &values, 0)?;
        self.conform.conform(&row.into(), 0).map_err(|error| error.context("in a batch of updated rows"))
    }
}

/// The struct, which lies `depth` levels down, with fields at any depth replaced. `values` are sorted by their places.
///
/// A struct on the way that was null now has null in its other fields. Nothing is checked here: the result is yet to be
/// conformed.
fn with_fields(parent: &StructArray, values: &[(Place, ArrayRef)], depth: usize) -> Result<StructArray> {
    let mut children = parent.columns().to_vec();
    if let Some(nulls) = parent.nulls().filter(|nulls| nulls.null_count() > 0) {
        let was_null = BooleanArray::new(!nulls.inner(), None);
        for child in children.iter_mut().filter(|child| !child.data_type().is_null()) {
            *child = nullif(child, &was_null).map_err(Error::invalid)?;
        }
    }
    for within in values.chunk_by(|(a, _), (b, _)| a.positions[depth] == b.positions[depth]) {
        let (Place { positions, .. }, value) = &within[0];
        let child = &mut children[positions[depth]];
        *child = match child.as_struct_opt().filter(|_| positions.len() > depth + 1) {
            Some(inner) => Arc::new(with_fields(inner, within, depth + 1)?),
            None => value.clone(),
        };
    }
    let fields = parent.fields().iter().zip(&children);
    let fields = fields.map(|(field, child)| ArrowField::new(field.name(), child.data_type().clone(), true));
    StructArray::try_new(fields.collect(), children, None).map_err(Error::invalid)
}
