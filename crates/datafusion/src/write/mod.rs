//! Writing a query's rows: files wherever the rows are, and then one commit.

mod commit;
mod files;
mod values;
mod wire;
mod written;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::TableReference;
use datafusion::common::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::prelude::SessionConfig;
use sastrugi_catalog::Table;

use self::commit::CommitExec;
pub(crate) use self::commit::count_batch;
use self::files::Takes;
pub use self::files::WriteExec;
pub(crate) use self::values::{assigned, default_value, loosened};
pub(crate) use self::wire::SentWrite;
use crate::error::{Result, unsupported};
use crate::origin::Origin;
use crate::provider::ReadFilter;
use crate::settings::Settings;

/// Tells whether a statement has begun to change a catalog, after which running it again could do its work twice.
#[derive(Debug, Default)]
pub struct CommitFence(AtomicBool);

impl CommitFence {
    /// Whether any statement has, in the session that has this among its config's extensions.
    pub fn is_crossed(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub(crate) fn cross(config: &SessionConfig) {
        if let Some(fence) = config.get_extension::<Self>() {
            fence.0.store(true, Ordering::SeqCst);
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub(crate) table: Table,
    pub(crate) origin: Origin,
    pub(crate) branch: String,
}

/// What the rows of a write are for.
#[derive(Clone, Debug)]
pub(crate) enum Intent {
    Append,
    Overwrite,
    OverwritePartitions,
    /// They are [changes](Takes::Changes).
    Change {
        command: &'static str,
        read: ReadFilter,
    },
}

impl Intent {
    pub(crate) fn overwrite(options: &ConfigOptions) -> Self {
        if Settings::of(options).dynamic_overwrite { Self::OverwritePartitions } else { Self::Overwrite }
    }
}

impl Destination {
    pub(crate) fn plan(
        self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        intent: Intent,
    ) -> Arc<dyn ExecutionPlan> {
        let files =
            self.files(input, if matches!(intent, Intent::Change { .. }) { Takes::Changes } else { Takes::Rows });
        Arc::new(CommitExec::new(self, intent, files, session.physical_optimizers().to_vec()))
    }

    fn files(&self, input: Arc<dyn ExecutionPlan>, takes: Takes) -> Arc<dyn ExecutionPlan> {
        Arc::new(CoalescePartitionsExec::new(Arc::new(WriteExec::new(self, input, takes))))
    }

    /// The same as a logical plan, which needs no planner of ours, and so suits any session.
    pub(crate) fn logical_plan(self, name: TableReference, rows: LogicalPlan, intent: Intent) -> Result<LogicalPlan> {
        let operation = match intent {
            Intent::Overwrite | Intent::OverwritePartitions => InsertOp::Overwrite,
            _ => InsertOp::Append,
        };
        let sink = Arc::new(Sink { schema: rows.schema().inner().clone(), destination: self, intent });
        Ok(LogicalPlanBuilder::insert_into(rows, name, provider_as_source(sink), operation)?.build()?)
    }
}

#[derive(Debug)]
struct Sink {
    schema: SchemaRef,
    destination: Destination,
    intent: Intent,
}

#[async_trait]
impl TableProvider for Sink {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        Ok(unsupported("reading the destination of a write")?)
    }

    async fn insert_into(
        &self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        Ok(self.destination.clone().plan(session, input, self.intent.clone()))
    }
}
