//! Loading many tables at once.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, StreamExt};
use sastrugi_spec::Result;

use crate::{Catalog, Table, TableName};

const DEFAULT_CONCURRENCY: usize = 16;

/// Loads of several tables, from [`Table::load_many`]. Every name comes back once, with its table or its error.
///
/// Await it for all of them in the order given, or [`stream`](Self::stream) them as they arrive.
#[derive(Debug)]
#[must_use = "nothing is loaded until this is awaited or streamed"]
pub struct LoadTables {
    catalog: Arc<dyn Catalog>,
    names: Vec<TableName>,
    concurrency: usize,
}

impl Table {
    /// Loads the current versions of many tables, 16 at a time. One that fails does not stop the others.
    pub fn load_many(catalog: Arc<dyn Catalog>, names: impl IntoIterator<Item = TableName>) -> LoadTables {
        LoadTables { catalog, names: names.into_iter().collect(), concurrency: DEFAULT_CONCURRENCY }
    }
}

impl LoadTables {
    /// Has at most this many loads under way.
    pub fn concurrency(self, loads: usize) -> Self {
        Self { concurrency: loads.max(1), ..self }
    }

    /// Each outcome as soon as it is known.
    pub fn stream(self) -> BoxStream<'static, (TableName, Result<Table>)> {
        self.numbered().map(|(_, outcome)| outcome).boxed()
    }

    /// Out of order, so that one throttled table does not hold up the rest.
    fn numbered(self) -> BoxStream<'static, (usize, (TableName, Result<Table>))> {
        let loads = stream::iter(self.names).enumerate().map(move |(place, name)| {
            let catalog = Arc::clone(&self.catalog);
            async move {
                let table = Table::load(catalog, &name).await;
                (place, (name, table))
            }
        });
        loads.buffer_unordered(self.concurrency).boxed()
    }
}

impl IntoFuture for LoadTables {
    type Output = Vec<(TableName, Result<Table>)>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut outcomes: Vec<_> = self.numbered().collect().await;
            outcomes.sort_unstable_by_key(|(place, _)| *place);
            outcomes.into_iter().map(|(_, outcome)| outcome).collect()
        })
    }
}
