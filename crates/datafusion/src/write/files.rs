//! The node that turns rows into data files.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::{EmptyRecordBatchStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties, execute_stream,
};
use futures::{FutureExt, TryFutureExt, TryStreamExt, future, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::Schema;
use sastrugi_spec::table::TableMetadata;
use sastrugi_writer::DataWriter;
use sastrugi_writer::internal::schema_with_lineage;
use serde::{Deserialize, Serialize};

use super::Destination;
use super::written::{Written, changed_twice};
use crate::error::{Result, invalid};
use crate::origin::{Loading, Origin};

/// The file, the position and the flag that a change starts with.
const CHANGE_COLUMNS: usize = 3;

/// What the input of a write has.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Takes {
    /// The table's columns in order, whatever it calls them.
    Rows,
    /// The same, and then their lineage if the table has any.
    Copies,
    /// The file and the position of a row that goes, or nulls, and whether a row comes. The columns of that row follow
    /// with its row id, unless the statement only deletes.
    Changes,
}

/// Writes its input as data files, and returns their descriptions.
///
/// Its first partition takes all of the input's: one writer uses every core, and makes fewer files than one for each.
/// It has the others only so that a distributed planner can run it wherever the input is.
#[derive(Clone)]
pub struct WriteExec {
    pub(super) origin: Origin,
    pub(super) metadata: Arc<TableMetadata>,
    pub(super) takes: Takes,
    table: Loading<Table>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl WriteExec {
    pub(super) fn new(to: &Destination, input: Arc<dyn ExecutionPlan>, takes: Takes) -> Self {
        let table = future::ok(to.table.clone()).boxed().shared();
        Self::loading(to.origin.clone(), to.table.metadata().clone(), table, input, takes)
    }

    pub(super) fn loading(
        origin: Origin,
        metadata: Arc<TableMetadata>,
        table: Loading<Table>,
        input: Arc<dyn ExecutionPlan>,
        takes: Takes,
    ) -> Self {
        let partitioning = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count().max(1));
        let order = EquivalenceProperties::new(Written::schema());
        let properties = Arc::new(PlanProperties::new(order, partitioning, EmissionType::Final, Boundedness::Bounded));
        Self { origin, metadata, takes, table, input, properties, metrics: ExecutionPlanMetricsSet::new() }
    }

    async fn write(self, context: Arc<TaskContext>) -> Result<Vec<RecordBatch>> {
        let table = self.table.clone().await?;
        let (mut writer, columns) = match self.takes {
            Takes::Changes | Takes::Copies => {
                (DataWriter::new(&table).with_row_lineage(), schema_with_lineage(&self.metadata)?)
            }
            Takes::Rows => (DataWriter::new(&table), self.metadata.current_schema().clone()),
        };
        let mut written = Written::default();
        let writing = async {
            let mut input = execute_stream(self.input.clone(), context)?;
            while let Some(batch) = input.try_next().await? {
                let rows = if self.takes == Takes::Changes { note_changes(&batch, &mut written)? } else { Some(batch) };
                if let Some(rows) = rows.filter(|rows| rows.num_rows() > 0) {
                    writer
                        .write(named(&rows, &columns)?)
                        .await
                        .map_err(|it| it.with_table("write to", &self.origin))?;
                }
            }
            Result::Ok(())
        };
        if let Err::<_, crate::error::Fault>(fault) = writing.await {
            writer.abort().await;
            return Err(fault);
        }
        written.files = writer.finish().await.map_err(|error| error.with_table("write to", &self.origin))?;
        let count = |name, amount: u64| MetricBuilder::new(&self.metrics).global_counter(name).add(amount as usize);
        count("files_written", written.files.len() as u64);
        count("rows_written", written.rows_in_files());
        count("bytes_written", written.files.iter().map(|file| file.file_size()).sum());
        written.to_batches()
    }
}

/// Notes the rows that go, and returns those that come.
fn note_changes(batch: &RecordBatch, written: &mut Written) -> Result<Option<RecordBatch>> {
    let [files, positions, comes, ..] = batch.columns() else { return invalid("a change lacks its row's position") };
    let (files, positions) = (cast(files, &DataType::Utf8View)?, cast(positions, &DataType::Int64)?);
    let comes = cast(comes, &DataType::Boolean)?;
    let (files, positions, comes) = (files.as_string_view(), positions.as_primitive::<Int64Type>(), comes.as_boolean());
    let mut rows = files.iter().zip(comes.values()).zip(positions.values()).peekable();
    while let Some((kind @ (file, is_update), _)) = rows.peek().copied() {
        let by_file = if is_update { &mut written.updated } else { &mut written.deleted };
        let mut gone = file.map(|file| by_file.entry(file.to_owned()).or_default());
        while let Some((_, position)) = rows.next_if(|(next, _)| *next == kind) {
            if gone.as_mut().is_some_and(|gone| !gone.insert(position.cast_unsigned())) && is_update {
                return changed_twice();
            }
        }
    }
    if batch.num_columns() == CHANGE_COLUMNS {
        return Ok(None);
    }
    Ok(Some(filter_record_batch(&batch.project(&Vec::from_iter(CHANGE_COLUMNS..batch.num_columns()))?, comes)?))
}

fn named(rows: &RecordBatch, columns: &Schema) -> Result<RecordBatch> {
    let named = columns.fields().iter().zip(rows.columns()).map(|(field, values)| (field.name(), values.clone()));
    Ok(RecordBatch::try_from_iter(named)?)
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "IcebergWriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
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
        let Self { origin, metadata, table, input, takes, .. } = Arc::unwrap_or_clone(self);
        Ok(Arc::new(Self::loading(origin, metadata, table, children.pop().unwrap_or(input), takes)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        if partition > 0 {
            return Ok(Box::pin(EmptyRecordBatchStream::new(self.schema())));
        }
        let batches = self.clone().write(context).map_ok(|batches| stream::iter(batches.into_iter().map(Ok)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.err_into().try_flatten_stream())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "table={}", self.origin),
            _ => write!(f, "{}: table={}", self.name(), self.origin),
        }
    }
}

impl fmt::Debug for WriteExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
