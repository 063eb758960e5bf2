//! The results of statements that are no queries.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::DataFrame;

use super::Run;
use crate::error::Result;
use crate::write::count_batch;

impl Run<'_> {
    pub(super) fn nothing(&self) -> Result<DataFrame> {
        Ok(DataFrame::new(self.state.clone(), LogicalPlanBuilder::empty(false).build()?))
    }

    pub(super) fn count(&self, rows: u64) -> Result<DataFrame> {
        Ok(self.context.read_batch(count_batch(rows)?)?)
    }

    pub(super) fn columns<'a>(&self, columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<DataFrame> {
        Ok(self.context.read_batch(RecordBatch::try_from_iter(columns)?)?)
    }
}

pub(super) fn texts(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}
