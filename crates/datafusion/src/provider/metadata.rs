//! A table's metadata as a table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_reader::{Inspect, MetadataTable};

use super::Version;
use crate::error::external;

#[derive(Debug)]
pub(crate) struct MetadataProvider {
    inspect: Inspect,
    schema: SchemaRef,
}

impl MetadataProvider {
    pub(crate) fn new(table: &Table, kind: MetadataTable, version: Version) -> sastrugi_spec::Result<Self> {
        let inspect = version.into_iter().fold(Inspect::new(table, kind), Inspect::at);
        let with_ids = inspect.schema()?;
        let fields = with_ids.fields().iter().map(|field| field.as_ref().clone().with_metadata(Default::default()));
        Ok(Self { schema: Arc::new(datafusion::arrow::datatypes::Schema::new(fields.collect::<Vec<_>>())), inspect })
    }
}

#[async_trait]
impl TableProvider for MetadataProvider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    /// The rows are read while planning, so that they can travel to a worker in the plan.
    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let indices = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let mut stream = self.inspect.clone().stream().await.map_err(external)?;
        let (mut batches, mut rows) = (Vec::new(), 0);
        while limit.is_none_or(|limit| rows < limit)
            && let Some(batch) = stream.try_next().await.map_err(external)?
        {
            rows += batch.num_rows();
            batches.push(RecordBatch::try_new(self.schema.clone(), batch.into_parts().1)?.project(&indices)?);
        }
        Ok(MemorySourceConfig::try_new_exec(&[batches], Arc::new(self.schema.project(&indices)?), None)?)
    }
}
