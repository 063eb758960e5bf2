//! A view, for a plain `SessionContext`. A [`Session`](crate::Session) puts a view's plan in its place instead.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use sastrugi_catalog::{LoadedView, TableName};

use super::IcebergCatalog;
use crate::error::unsupported;
use crate::sql::{Binder, view_columns, view_text};

#[derive(Debug)]
pub(super) struct ViewProvider {
    catalog: IcebergCatalog,
    name: TableName,
    view: LoadedView,
}

impl ViewProvider {
    pub(super) fn new(catalog: IcebergCatalog, name: TableName, view: LoadedView) -> Self {
        Self { catalog, name, view }
    }
}

#[async_trait]
impl TableProvider for ViewProvider {
    fn schema(&self) -> SchemaRef {
        view_columns(&self.view)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn get_table_definition(&self) -> Option<&str> {
        view_text(&self.view).map(|(_, text)| text)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(state) = session.as_any().downcast_ref::<SessionState>() else {
            return Ok(unsupported("reading a view in a session that is no SessionState")?);
        };
        let binder = Binder::new(state.clone());
        let plan = binder.view_plan(&binder.name_of(&self.catalog)?, &self.name, &self.view, &[]).await?;
        ViewTable::new(plan, None).scan(session, projection, filters, limit).await
    }
}
