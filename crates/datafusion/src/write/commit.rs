//! The root of a write, which commits once every writer has finished.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, PlanProperties, execute_stream,
};
use futures::{TryFutureExt, TryStreamExt, stream};
use sastrugi_writer::internal::{ChangedRows, Replaced, commit_computed, discard};

use super::files::Takes;
use super::written::Written;
use super::{CommitFence, Destination, Intent};
use crate::error::Result;
use crate::provider::Columns;
use crate::scan::ScanExec;

#[derive(Clone)]
pub(super) struct CommitExec {
    destination: Destination,
    intent: Intent,
    input: Arc<dyn ExecutionPlan>,
    /// The session's, which decide where a further plan runs.
    optimizers: Optimizers,
    properties: Arc<PlanProperties>,
}

type Optimizers = Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>;

fn count_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("count", DataType::UInt64, false)]))
}

/// The result of a statement that writes.
pub(crate) fn count_batch(rows: u64) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new(count_schema(), vec![Arc::new(UInt64Array::from(vec![rows]))])?)
}

impl CommitExec {
    pub(super) fn new(
        destination: Destination,
        intent: Intent,
        input: Arc<dyn ExecutionPlan>,
        optimizers: Optimizers,
    ) -> Self {
        let (order, one) = (EquivalenceProperties::new(count_schema()), Partitioning::UnknownPartitioning(1));
        let properties = Arc::new(PlanProperties::new(order, one, EmissionType::Final, Boundedness::Bounded));
        Self { destination, intent, input, optimizers, properties }
    }

    async fn commit(self, context: Arc<TaskContext>) -> Result<RecordBatch> {
        let (Destination { table, branch, .. }, mut written) = (&self.destination, Written::default());
        match self.write(&mut written, &context).await {
            Ok((count, replaced)) => {
                CommitFence::cross(context.session_config());
                commit_computed(table, branch, written.files, replaced).await?;
                count_batch(count)
            }
            Err(fault) => {
                discard(table, &written.files).await;
                Err(fault)
            }
        }
    }

    /// Has all data files written. Returns the statement's count, and the rows that go.
    async fn write(&self, written: &mut Written, context: &Arc<TaskContext>) -> Result<(u64, Replaced)> {
        gather(self.input.clone(), written, context).await?;
        let count = written.rows_in_files() + written.rows_deleted();
        let (command, read) = match &self.intent {
            Intent::Append => return Ok((count, Replaced::Nothing)),
            Intent::Overwrite => return Ok((count, Replaced::Everything)),
            Intent::OverwritePartitions => return Ok((count, Replaced::Partitions)),
            Intent::Change { command, read } => (*command, read.get().into()),
        };
        let Destination { table, branch, origin } = &self.destination;
        let positions = Arc::new(written.take_positions()?);
        let rows = ChangedRows::locate(table, branch, command, read, positions.clone()).await?;
        // Only now is it known which files copy-on-write must copy. No analyzer rule sees this plan.
        let tasks = rows.rows_to_copy(table)?;
        if let Some(columns) = tasks.first().map(|task| Columns::of(task.projection().fields())) {
            let scan = ScanExec::copying(origin.clone(), table.storage(), columns, tasks, positions);
            let (plan, options) =
                (self.destination.files(Arc::new(scan), Takes::Copies), context.session_config().options());
            gather(self.optimizers.iter().try_fold(plan, |plan, rule| rule.optimize(plan, options))?, written, context)
                .await?;
        }
        Ok((count, Replaced::Rows(Box::new(rows))))
    }
}

async fn gather(writers: Arc<dyn ExecutionPlan>, written: &mut Written, context: &Arc<TaskContext>) -> Result<()> {
    // Every report is taken in, so that the files of all can be removed.
    let (mut reports, mut outcome) = (execute_stream(writers, context.clone())?, Ok(()));
    while let Some(report) = reports.try_next().await? {
        outcome = outcome.and(written.add(&report));
    }
    outcome
}

impl ExecutionPlan for CommitExec {
    fn name(&self) -> &str {
        "IcebergCommitExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![Distribution::SinglePartition])
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> datafusion::error::Result<TreeNodeRecursion>,
    ) -> datafusion::error::Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let same = Arc::unwrap_or_clone(self);
        Ok(Arc::new(Self { input: children.pop().unwrap_or(same.input), ..same }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> datafusion::error::Result<SendableRecordBatchStream> {
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            count_schema(),
            stream::once(self.clone().commit(context).err_into()),
        )))
    }
}

impl DisplayAs for CommitExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Destination { origin, branch, .. } = &self.destination;
        let operation = match self.intent {
            Intent::Append => "append",
            Intent::Overwrite => "overwrite",
            Intent::OverwritePartitions => "overwrite partitions",
            Intent::Change { command, .. } => command,
        };
        match format {
            DisplayFormatType::TreeRender => write!(f, "table={origin}\noperation={operation}"),
            _ => write!(f, "{}: table={origin}, branch={branch}, operation={operation}", self.name()),
        }
    }
}

impl fmt::Debug for CommitExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
