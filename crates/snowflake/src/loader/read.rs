//! Reading a table by partition.

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_spec::{Error, Result};

use super::partition::Scope;
use super::plan::Plan;
use super::table::TableName;
use super::transaction::Failure;
use super::{Loader, Partition};
use crate::sql::{Rows, Statement};

/// A read of every column, which gives [`Rows`] when it is awaited.
///
/// It waits for the loader's earlier loads, so it never sees half of one. Reading the rows holds up nothing.
///
/// # Errors
/// [`NotFound`](sastrugi_spec::ErrorKind::NotFound) if there is no such table.
#[derive(Debug)]
#[must_use = "nothing happens until this is awaited"]
pub struct Read {
    loader: Loader,
    name: Result<TableName>,
    scope: Scope,
    microseconds: bool,
}

impl Read {
    pub(super) fn new(loader: &Loader, name: Result<TableName>) -> Self {
        Self { loader: loader.clone(), name, scope: Scope::Everything, microseconds: false }
    }

    /// Reads only the rows that lie in one of `partitions`.
    pub fn partitions(self, partitions: impl IntoIterator<Item = Partition>) -> Self {
        Self { scope: Scope::Partitions(partitions.into_iter().collect()), ..self }
    }

    /// As [`Statement::microsecond_timestamps`].
    pub fn microsecond_timestamps(self) -> Self {
        Self { microseconds: true, ..self }
    }

    async fn run(&self, name: &TableName) -> Result<Rows, Failure> {
        let (lease, table) = self.loader.shared.begin(name).await?;
        let rows = async {
            let table = table.ok_or_else(|| Error::not_found("it does not exist, or the role cannot see it"))?;
            let condition = Plan::new(&table, None, &self.scope)?.condition().unwrap_or_default();
            let select = Statement::new(format!("SELECT * FROM {name}{condition}"));
            lease.workspace.client.query(if self.microseconds { select.microsecond_timestamps() } else { select }).await
        };
        let rows = rows.await.map_err(Failure::from);
        match rows {
            Err(Failure::Unsettled(_)) => lease.discard().await,
            _ => lease.give_back(),
        }
        rows
    }
}

impl IntoFuture for Read {
    type Output = Result<Rows>;
    type IntoFuture = BoxFuture<'static, Result<Rows>>;

    fn into_future(self) -> Self::IntoFuture {
        async move {
            let name = self.name.clone()?;
            self.run(&name).await.map_err(|failure| failure.into_error().with_table("read", &name))
        }
        .boxed()
    }
}
