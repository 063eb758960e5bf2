//! The trait that every catalog implements.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use sastrugi_spec::{Error, ErrorKind, IdentifierCase, Result};

use crate::{
    CommitRequest, CommitViewRequest, CreateTableRequest, CreateViewRequest, LoadedTable, LoadedView, Namespace,
    PlannedScan, RegisterRequest, ScanReport, ScanRequest, TableName, UpdateNamespaceRequest, WriteFeature,
};

/// Names from a catalog, in no set order. A catalog that pages fetches each page as the stream reaches it.
pub type Listing<T> = BoxStream<'static, Result<T>>;

/// Maps names to the current metadata of tables and views, and changes that atomically.
///
/// Applications mostly use [`Table`](crate::Table); this is the side that implementers see. Implement it with the
/// `async-trait` crate. A method that has a default is optional, and unless it says otherwise, the default fails with
/// [`ErrorKind::Unsupported`].
///
/// # Errors
///
/// A name that is missing gives [`ErrorKind::NotFound`], and one that is taken [`ErrorKind::AlreadyExists`]. Tables
/// and views share the names of a namespace, but neither is found by the other's methods.
///
/// A change has one of three outcomes, which an implementation must keep apart, because writers delete their files
/// after a refusal:
///
/// | Outcome | Result |
/// |---|---|
/// | Applied | `Ok`, whatever fails after the change took effect. |
/// | Refused | Any error but the one below: nothing changed, and nothing will. [`ErrorKind::Conflict`] says that a requirement failed or another writer came first. |
/// | Unknown | [`ErrorKind::CommitStateUnknown`]: the change may have taken effect, or still may. The same holds when the future is dropped. |
#[async_trait]
pub trait Catalog: Debug + Send + Sync + 'static {
    /// How the unquoted parts of a name fold when text is parsed for this catalog, or for the columns of its tables.
    /// By default they do not.
    fn identifier_case(&self) -> IdentifierCase {
        IdentifierCase::Exact
    }

    /// Fails with [`ErrorKind::Unsupported`], and says what to do instead, if the catalog's tables must not be written
    /// in this way. By default everything is allowed.
    fn ensure_allowed(&self, _feature: WriteFeature) -> Result<()> {
        Ok(())
    }

    /// Lists the namespaces directly inside `parent`, or those at the top.
    fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace>;

    /// Creates a namespace.
    async fn create_namespace(&self, namespace: &Namespace, properties: BTreeMap<String, String>) -> Result<()>;

    /// Loads the properties of a namespace.
    async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>>;

    /// Whether a namespace exists. By default, whether its properties load.
    async fn namespace_exists(&self, namespace: &Namespace) -> Result<bool> {
        found(self.namespace_properties(namespace).await)
    }

    /// Sets and removes properties of a namespace.
    async fn update_namespace(&self, _request: UpdateNamespaceRequest) -> Result<()> {
        Err(lacks("changing the properties of a namespace"))
    }

    /// Drops a namespace. One that is not empty is refused with [`ErrorKind::Conflict`].
    async fn drop_namespace(&self, namespace: &Namespace) -> Result<()>;

    /// Lists the tables directly inside a namespace.
    fn list_tables(&self, namespace: &Namespace) -> Listing<TableName>;

    /// Creates a table. The catalog assigns the ids and may choose the location, so write only with what it returns.
    async fn create_table(&self, request: CreateTableRequest) -> Result<LoadedTable>;

    /// Prepares a table's metadata without creating the table. A commit that requires
    /// [`AssertCreate`](sastrugi_spec::update::TableRequirement::AssertCreate) then creates it, data and all.
    async fn stage_table(&self, _request: CreateTableRequest) -> Result<LoadedTable> {
        Err(lacks("staged creation of tables"))
    }

    /// Gives a name to a table whose metadata file exists.
    async fn register_table(&self, _request: RegisterRequest) -> Result<LoadedTable> {
        Err(lacks("registering tables"))
    }

    /// Loads the current version of a table. This is never older than a commit that was applied before the call.
    async fn load_table(&self, name: &TableName) -> Result<LoadedTable>;

    /// Like [`load_table`](Self::load_table), but never [without history](LoadedTable::without_history). Only a
    /// catalog that leaves snapshots out of a load needs to implement it.
    async fn load_table_with_history(&self, name: &TableName) -> Result<LoadedTable> {
        self.load_table(name).await
    }

    /// Whether a table exists. By default, whether it loads.
    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        found(self.load_table(name).await)
    }

    /// Checks the requirements and applies the updates, as one atomic step.
    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable>;

    /// Commits to several tables, each named once: all of them change, or none.
    async fn commit_tables(&self, _requests: Vec<CommitRequest>) -> Result<()> {
        Err(lacks("commits to several tables at once"))
    }

    /// Renames a table, within a namespace or into another. Its files stay where they are.
    async fn rename_table(&self, _from: &TableName, _to: &TableName) -> Result<()> {
        Err(lacks("renaming tables"))
    }

    /// Removes a table from the catalog, and leaves its files.
    async fn drop_table(&self, name: &TableName) -> Result<()>;

    /// Removes a table from the catalog, and has the catalog delete its files.
    async fn purge_table(&self, _name: &TableName) -> Result<()> {
        Err(lacks("deleting the files of a dropped table"))
    }

    /// Lists the files of a scan, in place of the reader, which then applies their deletes and the filter.
    async fn plan_scan(&self, _request: ScanRequest) -> Result<PlannedScan> {
        Err(lacks("planning scans"))
    }

    /// Takes note of a scan that was planned. It must return at once, and by default does nothing.
    fn report_scan(&self, _report: ScanReport) {}

    /// Waits up to `timeout` for the metrics reports that are under way. A program that exits without it loses them.
    async fn flush_reports(&self, _timeout: Duration) {}

    /// Lists the views directly inside a namespace.
    fn list_views(&self, _namespace: &Namespace) -> Listing<TableName> {
        stream::iter([Err(lacks("views"))]).boxed()
    }

    /// Creates a view.
    async fn create_view(&self, _request: CreateViewRequest) -> Result<LoadedView> {
        Err(lacks("views"))
    }

    /// Gives a name to a view whose metadata file exists.
    async fn register_view(&self, _request: RegisterRequest) -> Result<LoadedView> {
        Err(lacks("registering views"))
    }

    /// Loads the current metadata of a view.
    async fn load_view(&self, _name: &TableName) -> Result<LoadedView> {
        Err(lacks("views"))
    }

    /// Whether a view exists. By default, whether it loads.
    async fn view_exists(&self, name: &TableName) -> Result<bool> {
        found(self.load_view(name).await)
    }

    /// Checks the requirements and applies the updates to a view, as one atomic step.
    async fn commit_view(&self, _request: CommitViewRequest) -> Result<LoadedView> {
        Err(lacks("views"))
    }

    /// Renames a view.
    async fn rename_view(&self, _from: &TableName, _to: &TableName) -> Result<()> {
        Err(lacks("views"))
    }

    /// Removes a view from the catalog.
    async fn drop_view(&self, _name: &TableName) -> Result<()> {
        Err(lacks("views"))
    }
}

fn lacks(feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("this catalog does not support {feature}"))
}

fn found<T>(loaded: Result<T>) -> Result<bool> {
    match loaded {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}
