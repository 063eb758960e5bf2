//! The table that a statement writes to.

use datafusion::common::{Column, DFSchema, ScalarValue, TableReference};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use sastrugi_spec::{Field, FormatVersion};

use crate::IcebergTable;
use crate::error::{Result, unsupported};
use crate::provider::ReadFilter;
use crate::write::Intent;

pub(crate) const HIDDEN_PREFIX: &str = "_sastrugi_";
const FILE: &str = "_file";
const POSITION: &str = "_pos";
const ROW_ID: &str = "_row_id";

/// Its scan has more columns than the table: where each row is, and a second copy of each value.
///
/// A column that an update leaves alone is carried over from the copy. So an analyzer rule that masks the column hides
/// it from the statement's expressions, but the mask is not written back. The copies' names cannot be guessed.
pub(crate) struct Target {
    table: IcebergTable,
    reference: TableReference,
    prefix: String,
    read: ReadFilter,
}

impl Target {
    pub(crate) fn new(table: IcebergTable, reference: TableReference) -> Result<Self> {
        let (prefix, read) =
            (format!("{HIDDEN_PREFIX}{:x}", uuid::Uuid::new_v4().as_u64_pair().1), ReadFilter::default());
        let copies =
            table.own_columns().fields().iter().map(|field| (format!("{prefix}_{}", field.id()), field.clone()));
        let mut hidden: Vec<_> = copies.collect();
        let positions = table.metadata_columns(&[FILE, POSITION, ROW_ID])?;
        hidden.extend(positions.into_iter().map(|(name, field)| (format!("{prefix}{name}"), field)));
        Ok(Self { table: table.with_columns(hidden).noting_reads(read.clone()), reference, prefix, read })
    }

    pub(crate) fn table(&self) -> &IcebergTable {
        &self.table
    }

    pub(super) fn reference(&self) -> &TableReference {
        &self.reference
    }

    pub(super) fn fields(&self) -> &[Field] {
        self.table.own_columns().fields()
    }

    /// A name that no other column of the statement has.
    pub(super) fn own_name(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.prefix)
    }

    fn hidden(&self, suffix: &str, schema: &DFSchema) -> Result<Expr> {
        match schema.qualified_field_with_unqualified_name(&self.own_name(suffix)) {
            Ok(found) => Ok(Expr::Column(Column::from(found))),
            Err(_) => unsupported(format_args!("changing rows by SQL in a table with a column named {suffix}")),
        }
    }

    pub(super) fn old_value(&self, field: &Field, schema: &DFSchema) -> Result<Expr> {
        self.hidden(&format!("_{}", field.id()), schema)
    }

    /// True of the rows of a join that have a row of the table.
    pub(super) fn is_present(&self, schema: &DFSchema) -> Result<Expr> {
        Ok(self.hidden(POSITION, schema)?.is_not_null())
    }

    /// Deletes the table's row of each of `rows`, and where `new` says so writes one in its place. `new` has a
    /// condition, and a value for each column.
    pub(super) fn change(
        &self,
        command: &'static str,
        rows: LogicalPlan,
        new: Option<(Expr, Vec<Expr>)>,
    ) -> Result<LogicalPlan> {
        let schema = rows.schema().clone();
        let mut columns = vec![self.hidden(FILE, &schema)?, self.hidden(POSITION, &schema)?];
        match new {
            None => columns.push(lit(ScalarValue::Boolean(Some(false)))),
            Some((comes, values)) => {
                columns.extend([comes].into_iter().chain(values));
                if self.table.table().metadata().format_version() >= FormatVersion::V3 {
                    columns.push(self.hidden(ROW_ID, &schema)?);
                }
            }
        }
        let names = ["file", "position", "is_written"].into_iter().chain(self.fields().iter().map(Field::name));
        let names = names.chain([ROW_ID]).enumerate().map(|(place, name)| format!("{place}:{name}"));
        let rows =
            LogicalPlanBuilder::from(rows).project(columns.into_iter().zip(names).map(|(it, name)| it.alias(name)))?;
        self.write(rows.build()?, Intent::Change { command, read: self.read.clone() })
    }

    pub(super) fn write(&self, rows: LogicalPlan, intent: Intent) -> Result<LogicalPlan> {
        self.table.destination()?.logical_plan(self.reference.clone(), rows, intent)
    }
}
