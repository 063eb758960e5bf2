//! One version of a table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExecBuilder;
use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_reader::Scan;
use sastrugi_reader::internal::scan_version;
use sastrugi_spec::table::{Revision, Snapshot};
use sastrugi_spec::{ColumnPath, Field, Schema, SnapshotId, expr};

use super::Columns;
use crate::error::{Result, external, invalid, unsupported};
use crate::origin::Origin;
use crate::scan::{Filters, ScanExec};
use crate::write::{Destination, Intent, default_value};

/// `None` for the current snapshot.
pub(crate) type Version = Option<Revision>;

/// One snapshot of a table, as a DataFusion table. Later commits do not change what it shows.
///
/// Scans take the projection, filters, limit and dynamic filters. Strings and binaries come as views. `INSERT INTO`
/// and `INSERT OVERWRITE` each commit once.
///
/// ```
/// use std::sync::Arc;
///
/// use sastrugi_datafusion::IcebergTable;
/// use sastrugi_datafusion::datafusion::prelude::{SessionContext, col, lit};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let orders = SessionContext::new().read_table(Arc::new(IcebergTable::new(table)))?;
/// assert_eq!(orders.filter(col("status").eq(lit("paid")))?.count().await?, 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct IcebergTable {
    table: Table,
    origin: Origin,
    version: Version,
    snapshot: Option<SnapshotId>,
    /// The table's own columns in this version.
    schema: Schema,
    columns: Columns,
    defaults: HashMap<String, Expr>,
    read_filter: Option<ReadFilter>,
}

/// The rows that the scans of a statement's target may have read, which its commit must validate.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadFilter(Arc<Mutex<Vec<expr::Expr>>>);

impl ReadFilter {
    pub(crate) fn get(&self) -> expr::Expr {
        expr::Expr::any(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

impl IcebergTable {
    /// The table's current snapshot.
    pub fn new(table: Table) -> Self {
        let metadata = table.metadata().clone();
        Self::of(table, None, metadata.current_snapshot().map(Snapshot::id), metadata.current_schema().clone())
    }

    /// The table at a snapshot, a branch, a tag or a time. Only a branch can be written to.
    ///
    /// # Errors
    /// [`NotFound`](sastrugi_spec::ErrorKind::NotFound) if the table has no such version.
    pub async fn at(table: Table, revision: impl Into<Revision>) -> sastrugi_spec::Result<Self> {
        let version = Some(revision.into());
        let table = if matches!(version, Some(Revision::Reference(_))) { table } else { table.with_history().await? };
        let (snapshot, schema, _) = scan_version(&scan_at(&table, &version))?;
        Ok(Self::of(table, version, snapshot, schema))
    }

    fn of(table: Table, version: Version, snapshot: Option<SnapshotId>, schema: Schema) -> Self {
        let with_default = schema.fields().iter().filter(|field| field.write_default().is_some());
        let defaults = with_default.filter_map(|field| Some((field.name().to_owned(), default_value(field).ok()?)));
        Self {
            origin: Origin::new(None, &table),
            columns: Columns::of(schema.fields()),
            defaults: defaults.collect(),
            read_filter: None,
            table,
            version,
            snapshot,
            schema,
        }
    }

    /// The version of the table's metadata that it reads.
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub(crate) fn in_catalog(self, name: &str) -> Self {
        Self { origin: Origin::new(Some(name), &self.table), ..self }
    }

    pub(crate) fn own_columns(&self) -> &Schema {
        &self.schema
    }

    /// The metadata columns of these names, but for those whose name one of the table's has taken.
    pub(crate) fn metadata_columns(&self, names: &[&str]) -> Result<Vec<(String, Field)>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let (_, _, all) = scan_version(&self.new_scan())?;
        let paths = names.iter().map(|name| ColumnPath::new([*name])).filter(|path| self.schema.find(path).is_none());
        Ok(paths.filter_map(|path| all.find(&path)).map(|field| (field.name().to_owned(), field.clone())).collect())
    }

    pub(crate) fn with_columns(self, more: Vec<(String, Field)>) -> Self {
        Self { columns: Columns::new(self.columns.named().chain(more)), ..self }
    }

    /// Makes it the target of a statement that changes rows.
    pub(crate) fn noting_reads(self, read_filter: ReadFilter) -> Self {
        Self { read_filter: Some(read_filter), ..self }
    }

    pub(crate) fn filters(&self) -> Filters<'_> {
        Filters::new(&self.columns, &self.schema)
    }

    pub(crate) fn destination(&self) -> Result<Destination> {
        self.table.ensure_writable()?;
        let is_branch = |name: &str| {
            let reference = self.table.metadata().refs().get(name);
            reference.is_none_or(|reference| reference.kind() == sastrugi_spec::table::RefKind::Branch)
        };
        let branch = match &self.version {
            None => "main",
            Some(Revision::Reference(name)) if is_branch(name) => name,
            Some(_) => return invalid(format_args!("cannot write to {}: only a branch can change", self.table)),
        };
        Ok(Destination { table: self.table.clone(), origin: self.origin.clone(), branch: branch.to_owned() })
    }

    /// Whether the manifests prove that `filter` is true of all rows of each file, or of none.
    pub(crate) async fn has_only_whole_files(&self, filter: expr::Expr) -> Result<bool> {
        let tasks = self.new_scan().filter(filter).plan().await?;
        Ok(tasks.try_all(|task| std::future::ready(*task.residual() == expr::BoundExpr::True)).await?)
    }

    fn new_scan(&self) -> Scan {
        scan_at(&self.table, &self.version)
    }
}

fn scan_at(table: &Table, version: &Version) -> Scan {
    version.iter().cloned().fold(Scan::new(table), Scan::at)
}

#[async_trait]
impl TableProvider for IcebergTable {
    fn schema(&self) -> SchemaRef {
        self.columns.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.defaults.get(column)
    }

    fn statistics(&self) -> Option<Statistics> {
        let summary = self.table.metadata().snapshot(self.snapshot?)?.summary();
        let rows = Precision::Inexact(summary.count("total-records")?.try_into().ok()?);
        Some(Statistics::new_unknown(self.columns.schema()).with_num_rows(rows))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.filters().exact(filter) {
            Some(_) => TableProviderFilterPushDown::Exact,
            None if self.filters().implied(filter).is_some() => TableProviderFilterPushDown::Inexact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        // A filter that we took on may have been simplified since into one that we do not know.
        let rest = conjunction(filters.iter().filter(|filter| self.filters().exact(filter).is_none()).cloned());
        let mut indices = projection.cloned().unwrap_or_else(|| (0..self.columns.sources().len()).collect());
        let wanted = indices.len();
        for column in rest.iter().flat_map(Expr::column_refs) {
            indices.extend(Some(self.columns.schema().index_of(&column.name)?).filter(|it| !indices.contains(it)));
        }
        let columns = self.columns.project(&indices)?;
        let filter = expr::Expr::all(filters.iter().filter_map(|filter| self.filters().implied(filter)));
        if let Some(ReadFilter(reads)) = &self.read_filter {
            reads.lock().unwrap_or_else(PoisonError::into_inner).push(filter.clone());
        }
        let limit = limit.filter(|_| rest.is_none());
        let request = crate::scan::Request {
            table: &self.table,
            origin: self.origin.clone(),
            snapshot: self.snapshot,
            filter: filter.bind(&self.schema).map_err(external)?,
            scan: self.new_scan().filter(filter),
            columns,
            limit,
            partitions: state.config().target_partitions(),
            takes_dynamic_filters: crate::scan::CheckedRouting::is_among(state.physical_optimizers()),
        };
        let scan = Arc::new(ScanExec::plan(request).await?);
        let Some(rest) = rest else { return Ok(scan) };
        let predicate = state.create_physical_expr(unnormalize_col(rest), &scan.schema().try_into()?)?;
        Ok(Arc::new(FilterExecBuilder::new(predicate, scan).apply_projection(Some((0..wanted).collect()))?.build()?))
    }

    async fn insert_into(
        &self,
        state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let intent = match operation {
            InsertOp::Append => Intent::Append,
            InsertOp::Overwrite => Intent::overwrite(state.config_options()),
            InsertOp::Replace => unsupported("REPLACE INTO")?,
        };
        Ok(self.destination()?.plan(state, input, intent))
    }
}
