//! Fitting a caller's batches to a table's schema by name.

mod containers;
mod exact;
mod misfit;
pub(crate) mod variant;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StructArray, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Fields, SchemaRef};
use sastrugi_spec::internal::name_hint;
use sastrugi_spec::{Error, Field, IdentifierCase, Result, Schema, Type};

use self::misfit::{Fit, Misfit};
use crate::schema::{StringLayout, to_arrow_schema};
use crate::values::{complete_default, repeat_value};

/// Turns a caller's batches into the plain Arrow form of a table's schema, matching by name at every depth.
///
/// Names are compared exactly, and their order does not matter. Where the schema folds names, a column that it lacks
/// stands for the one of its folded name. A missing field takes its write default, or else
/// null. Nullability in the Arrow schema is ignored: the values decide. A column of another type is converted as
/// long as no value changes:
///
/// | Into | From |
/// |---|---|
/// | `int`, `long` | any integer, float or decimal that is whole and in range |
/// | `float`, `double` | any float or integer that it holds exactly |
/// | `decimal` | any integer, decimal or text whose digits fit |
/// | `date`, `time`, timestamps | any unit, or ISO text, if no digit is lost. Any zone stands for its instant, but a timestamp neither gains nor loses a zone |
/// | `string`, `binary` | any layout of text or bytes; bytes must be UTF-8 to become a `string` |
/// | `fixed`, `uuid` | bytes of the right length; for a `uuid`, also text |
/// | `geometry`, `geography` | bytes that are valid ISO WKB |
/// | `variant` | a struct of `metadata` and `value`, shredded or not, that is validly encoded |
/// | `list` | any layout of list |
/// | any type | `Null`; dictionary and run-end encodings of the above |
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// use sastrugi_arrow::ConformByName;
/// use sastrugi_spec::{Field, Schema, Type};
///
/// let conform = ConformByName::new(&Schema::new([Field::required(1, "n", Type::Int)])?);
/// let batch = RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![1, 1 << 40])) as ArrayRef)])?;
/// let error = conform.conform(&batch, 0).unwrap_err();
/// assert_eq!(error.to_string(), "column n: row 2: 1099511627776 does not fit int exactly");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ConformByName {
    schema: Schema,
    output: SchemaRef,
}

impl ConformByName {
    /// Prepares to produce batches of `schema`.
    pub fn new(schema: &Schema) -> Self {
        Self { schema: schema.clone(), output: Arc::new(to_arrow_schema(schema, StringLayout::Plain)) }
    }

    /// The Arrow schema of every batch that comes out.
    pub fn output_schema(&self) -> &SchemaRef {
        &self.output
    }

    /// Converts one batch. Columns that already have the right type are not copied.
    ///
    /// `rows_before` is how many rows of the same input came earlier. Errors count rows from 1 across all of it.
    ///
    /// # Errors
    /// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput), naming the column, for one that the table lacks, that
    /// is required and missing, or that has an unrelated type; and naming the row too for a null in a required column
    /// or a value that would change.
    pub fn conform(&self, batch: &RecordBatch, rows_before: u64) -> Result<RecordBatch> {
        let columns = children(&fold_columns(batch, &self.schema)?.into(), self.schema.fields(), self.output.fields())
            .map_err(|misfit| misfit.into_error(rows_before))?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(self.output.clone(), columns, &options).map_err(Error::invalid)
    }
}

/// For the name of a column that `schema` has only under its folded name, gives that.
pub fn folded_names(schema: &Schema) -> impl Fn(&str) -> Option<String> {
    let (case, known) = (schema.identifier_case(), schema.fields().iter().map(Field::name).collect::<HashSet<_>>());
    move |name| Some(case.fold(name)).filter(|it| !known.contains(name) && known.contains(&**it)).map(Into::into)
}

/// The batch with its top-level columns under their [`folded_names`].
pub fn fold_columns(batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
    if schema.identifier_case() == IdentifierCase::Exact {
        return Ok(batch.clone());
    }
    let folded = folded_names(schema);
    let fields = batch.schema_ref().fields().iter().map(|field| {
        folded(field.name()).map_or_else(|| field.clone(), |name| Arc::new(field.as_ref().clone().with_name(name)))
    });
    let renamed = Arc::new(arrow_schema::Schema::new(fields.collect::<Fields>()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(renamed, batch.columns().to_vec(), &options).map_err(Error::invalid)
}

/// The arrays for `fields`, from those of `input` with the same names.
fn children(input: &StructArray, fields: &[Field], targets: &Fields) -> Fit<Vec<ArrayRef>> {
    let mut given = HashMap::with_capacity(input.num_columns());
    let known: HashSet<&str> = fields.iter().map(Field::name).collect();
    for (name, array) in input.column_names().into_iter().zip(input.columns()) {
        if !known.contains(name) {
            let hint = name_hint(name, fields.iter().map(Field::name));
            return Err(Misfit::of_column(format_args!("the table has no such column{hint}")).within(name));
        }
        if given.insert(name, array).is_some() {
            return Err(Misfit::of_column("the input has it twice").within(name));
        }
    }
    let child = |field: &Field, target: &DataType| match given.get(field.name()) {
        Some(array) => column(array, input.nulls(), field, target),
        None => absent(field, target, input.len()),
    };
    let arrays = fields.iter().zip(targets);
    arrays.map(|(field, target)| child(field, target.data_type()).map_err(|it| it.within(field.name()))).collect()
}

fn absent(field: &Field, target: &DataType, len: usize) -> Fit<ArrayRef> {
    let default = complete_default(field, Field::write_default);
    if default.is_none() && field.is_required() {
        return Err(Misfit::of_column("it is required and has no default, but the input lacks it"));
    }
    repeat_value(default.as_ref(), target, len).map_err(Misfit::of_column)
}

/// Converts one field. What lies under the nulls of its `parent` is not part of the data, and is not judged.
fn column(input: &ArrayRef, parent: Option<&NullBuffer>, field: &Field, target: &DataType) -> Fit<ArrayRef> {
    let input = mask(plain(input)?, parent)?;
    let nulls = input.logical_null_count();
    if field.is_required() && nulls > parent.map_or(0, NullBuffer::null_count) {
        let is_stray = |row| input.data_type().is_null() || input.is_null(row);
        let row = (0..input.len()).find(|&row| is_stray(row) && parent.is_none_or(|parent| parent.is_valid(row)));
        return Err(Misfit::at(row.unwrap_or(0), "the value is null, but the column is required"));
    }
    match (field.ty(), target, input.as_struct_opt()) {
        _ if input.data_type().is_null() => Ok(new_null_array(target, input.len())),
        (Type::Unknown, ..) => match first_rejected(&input, |_| false) {
            Some(row) => Err(Misfit::at(row, "a column of type unknown holds only nulls")),
            None => Ok(new_null_array(target, input.len())),
        },
        (Type::Struct(ty), DataType::Struct(targets), Some(input)) => {
            let children = children(input, ty.fields(), targets)?;
            let nulls = input.nulls().cloned();
            Ok(Arc::new(StructArray::try_new_with_length(targets.clone(), children, nulls, input.len())?))
        }
        (Type::Variant, DataType::Struct(targets), Some(input)) => variant::conform(input, targets),
        (Type::List(ty), DataType::List(element), _) => containers::list(&input, ty, element),
        (Type::Map(ty), DataType::Map(entry, _), _) => containers::map(&input, ty, entry),
        (ty, ..) => exact::cast(&input, ty, target),
    }
}

fn mismatch(input: &dyn Array, ty: &Type) -> Misfit {
    Misfit::of_column(format_args!("Arrow type {} cannot be written as {ty}", input.data_type()))
}

/// The first row that is not null and that `accept` turns down.
fn first_rejected(array: &dyn Array, accept: impl Fn(usize) -> bool) -> Option<usize> {
    (0..array.len()).find(|&row| array.is_valid(row) && !accept(row))
}

/// The same values without dictionary or run-end encoding at the top level.
pub(crate) fn plain(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match array.data_type() {
        DataType::Dictionary(_, values) if array.null_count() == array.len() => {
            plain(&new_null_array(values, array.len()))
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            plain(&arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?)
        }
        DataType::RunEndEncoded(_, values) => plain(&arrow_cast::cast(array, values.data_type())?),
        _ => Ok(array.clone()),
    }
}

/// The same array, null also wherever `parent` is, and so are the fields of a struct at any depth.
pub fn mask_throughout(array: ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    let array = mask(array, parent)?;
    let Some(outer) = array.as_struct_opt() else { return Ok(array) };
    let columns = outer.columns().iter().map(|column| mask_throughout(column.clone(), parent));
    let (fields, columns) = (outer.fields().clone(), columns.collect::<Result<_, _>>()?);
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, outer.nulls().cloned(), outer.len())?))
}

/// The same array, null also wherever `parent` is.
pub(crate) fn mask(array: ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    let can_be_masked = !matches!(array.data_type(), DataType::Null | DataType::Union(..));
    match parent.filter(|parent| parent.null_count() > 0 && can_be_masked) {
        Some(parent) => arrow_select::nullif::nullif(&array, &BooleanArray::new(!parent.inner(), None)),
        None => Ok(array),
    }
}
