//! Matching the input to the table: the statements of a load, and each batch as it is staged. No I/O.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use sastrugi_arrow::{ConformByName, evaluate_filter, from_arrow_schema};
use sastrugi_spec::expr::{BoundExpr, Expr};
use sastrugi_spec::{Error, Result, Schema};

use super::column::{Column, Route};
use super::partition::Scope;
use super::table::{Table, TableName};
use super::{Partition, Warning};
use crate::dialect::{self, Identifier, Loss};
use crate::sql::StagePath;

/// Each default would change values: bytes read as text, timestamps misread, null elements dropped, `\N` taken for NULL.
const FILE_FORMAT: &str =
    "TYPE = PARQUET USE_VECTORIZED_SCANNER = TRUE USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ()";

pub(super) struct Plan {
    /// Each with the input's name for it.
    columns: Vec<(String, Column)>,
    input_width: usize,
    schema: Schema,
    conform: ConformByName,
    scope: Bounds,
    pub(super) warnings: Vec<Warning>,
}

enum Bounds {
    Nothing,
    /// One filter, as SQL for the delete and bound for checking rows, so that the two cannot differ.
    Partitions(String, BoundExpr),
    Everything,
}

impl Plan {
    /// With no `input`, the plan serves only to delete or to read.
    pub(super) fn new(table: &Table, input: Option<&SchemaRef>, scope: &Scope) -> Result<Self> {
        let (mut columns, mut fields, mut warnings) = (Vec::<(String, Column)>::new(), Vec::new(), Vec::new());
        for source in input.map_or_else(|| placeholders(table), |schema| schema.fields().to_vec()) {
            let Some(target) = table.find(source.name())? else {
                warnings.push(Warning::DroppedColumn(source.name().clone()));
                continue;
            };
            if let Some((other, _)) = columns.iter().find(|(_, column)| column.name == target.name) {
                let clash = format_args!("columns {other} and {} both stand for {}", source.name(), target.name);
                return Err(Error::invalid(clash));
            }
            let ty = target.ty.clone().map_err(|error| error.with_field(source.name()))?;
            let column = Column::new(target.name.clone(), ty, &source);
            if column.route == Route::Variant {
                warnings.push(Warning::Lossy(source.name().clone(), Loss::AsText));
            }
            fields.push(column.checked_field(&source));
            columns.push((source.name().clone(), column));
        }
        if columns.is_empty() && input.is_some() {
            return Err(Error::invalid("the input has none of the table's columns"));
        }

        let schema = from_arrow_schema(&arrow_schema::Schema::new(fields))?;
        let (conform, input_width) = (ConformByName::new(&schema), input.map_or(0, |schema| schema.fields().len()));
        let mut plan = Self { columns, input_width, schema, conform, scope: Bounds::Nothing, warnings };
        plan.scope = match scope {
            Scope::Nothing => Bounds::Nothing,
            Scope::Partitions(partitions) => plan.bind(table, partitions)?,
            Scope::Everything => Bounds::Everything,
        };
        Ok(plan)
    }

    fn bind(&self, table: &Table, partitions: &[Partition]) -> Result<Bounds> {
        let resolve = |name: &str| self.partition_column(table, name).map_err(|error| error.with_field(name));
        let any = Expr::any(partitions.iter().map(|partition| partition.to_expr(resolve)).collect::<Result<Vec<_>>>()?);
        Ok(Bounds::Partitions(dialect::filter(any.clone(), &self.schema)?, any.bind(&self.schema)?))
    }

    fn partition_column(&self, table: &Table, name: &str) -> Result<Identifier> {
        let target = table.find(name)?.ok_or_else(|| Error::invalid("it names a partition, but the table lacks it"))?;
        match self.columns.iter().find(|(_, column)| column.name == target.name) {
            Some((_, Column { route: Route::Exact(_), .. })) => Ok(target.name.clone()),
            Some(_) => Err(Error::unsupported("a partition by a column of this type")),
            None => Err(Error::invalid("it names a partition, but the input lacks it")),
        }
    }

    /// What follows the table's name in `DELETE` or `SELECT`. `None` if there are no such rows.
    pub(super) fn condition(&self) -> Option<String> {
        match &self.scope {
            Bounds::Nothing => None,
            Bounds::Partitions(sql, _) => Some(format!(" WHERE {sql}")),
            Bounds::Everything => Some(String::new()),
        }
    }

    /// Naming the columns leaves the others their defaults, where `MATCH_BY_COLUMN_NAME` would fill them with NULL.
    pub(super) fn copy(&self, table: &TableName, folder: &StagePath) -> String {
        let names = Vec::from_iter(self.columns.iter().map(|(_, column)| column.name.to_string())).join(", ");
        let values = self.columns.iter().enumerate().map(|(index, (_, column))| column.projection(&staged_name(index)));
        let values = Vec::from_iter(values).join(", ");
        format!(
            "COPY INTO {table} ({names}) FROM (SELECT {values} FROM {folder}) FILE_FORMAT = ({FILE_FORMAT}) \
             ON_ERROR = ABORT_STATEMENT FORCE = TRUE PURGE = TRUE"
        )
    }

    /// A batch as the file holds it, once its values fit the table and its rows lie in the partitions.
    pub(super) fn stage(&self, batch: &RecordBatch, rows_before: u64) -> Result<RecordBatch> {
        let differs =
            || Error::invalid(format_args!("the batch at row {} has other columns than the first", rows_before + 1));
        if batch.num_columns() != self.input_width {
            return Err(differs());
        }
        let prepared = self.columns.iter().map(|(source, column)| {
            let input = batch.column_by_name(source).ok_or_else(differs)?;
            Ok((column.name.as_str().to_owned(), column.prepare(input).map_err(|error| error.with_field(source))?))
        });
        let checked = self.conform.conform(&nullable_batch(prepared)?, rows_before)?;

        if let Bounds::Partitions(_, filter) = &self.scope
            && let Some(row) = evaluate_filter(filter, &self.schema, &checked)?.values().iter().position(|is_in| !is_in)
        {
            let row = rows_before + row as u64 + 1;
            return Err(Error::invalid(format_args!("row {row} lies outside the partitions that are being replaced")));
        }
        nullable_batch(self.columns.iter().zip(checked.columns()).enumerate().map(
            |(index, ((source, column), array))| {
                Ok((staged_name(index), column.finish(array).map_err(|error| error.with_field(source))?))
            },
        ))
    }
}

/// The files have names of their own, so that no name of the caller's has to be written as a path into a variant.
fn staged_name(index: usize) -> String {
    format!("c{index}")
}

/// An input with each of the table's columns whose type is known.
fn placeholders(table: &Table) -> Vec<Arc<Field>> {
    let known = table.0.iter().filter(|column| column.ty.is_ok());
    known.map(|column| Arc::new(Field::new(column.name.as_str(), DataType::Null, true))).collect()
}

fn nullable_batch(columns: impl Iterator<Item = Result<(String, ArrayRef)>>) -> Result<RecordBatch> {
    let columns = columns.map(|column| column.map(|(name, array)| (name, array, true))).collect::<Result<Vec<_>>>()?;
    RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::invalid)
}
