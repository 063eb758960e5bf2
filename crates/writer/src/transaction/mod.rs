//! Several operations as one commit.

mod catalog;
mod replace;
mod replay;
mod stage;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use sastrugi_catalog::{Catalog, CreateTableRequest, Table, WriteFeature};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, ErrorKind, Result};
use tracing::instrument;

use self::replay::{Replay, Start};
pub(crate) use self::stage::Stage;
use crate::commit::{Change, commit_metadata, commit_together};

/// Operations of any kind that reach the table together, or not at all.
///
/// Run them on [`table`](Self::table), whose commits stay in memory. Each sees the results of those before it, and so
/// do scans. An operation that fails leaves the transaction as it was.
///
/// If others commit first, [`commit`](Self::commit) builds each operation again on top of them, with its own
/// validations and without writing data. A transaction that fails or is dropped removes its files, unless its outcome
/// is unknown.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::{TableWriteExt, Transaction};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// # let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)])?;
/// let transaction = Transaction::begin(&table).await?;
/// let staged = transaction.table().append([batch.clone()]).await?;
/// let staged = staged.append([batch]).await?;
/// assert_eq!(staged.metadata().snapshots().len(), 2);
/// assert_eq!(table.refresh().await?.metadata().snapshots().len(), 0);
///
/// let table = transaction.commit().await?;
/// assert_eq!(table.last_commit().map(|commit| commit.rows_added()), Some(4));
/// # Ok(())
/// # }
/// ```
#[must_use = "a transaction that is dropped commits nothing"]
pub struct Transaction {
    stage: Arc<Stage>,
    start: Start,
    commit_key: Option<String>,
}

impl Transaction {
    /// Starts from this version of a table.
    ///
    /// # Errors
    /// [`Unsupported`](ErrorKind::Unsupported) for a table that is read-only, or is itself a transaction's.
    pub fn begin(table: &Table) -> BoxFuture<'static, Result<Self>> {
        let table = table.with_history();
        Box::pin(async move { Self::new(table.await?, Start::Existing) })
    }

    /// Starts a table that appears, with all that the transaction puts in it, when it commits.
    ///
    /// A catalog that cannot stage a table creates it at once, and it stays there, empty, if the transaction fails.
    ///
    /// # Errors
    /// [`AlreadyExists`](ErrorKind::AlreadyExists), here or from the commit, if the name is taken.
    pub async fn create(catalog: Arc<dyn Catalog>, request: CreateTableRequest) -> Result<Self> {
        let name = request.name().clone();
        match catalog.stage_table(request.clone()).await {
            Ok(staged) => Self::new(Table::from_loaded(catalog, name, staged), Start::Staged),
            // Snowflake's Horizon calls staging a bad request. A request that is bad will be refused again.
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => {
                Self::new(Table::create(catalog, request).await?, Start::Existing)
            }
            Err(error) => Err(error),
        }
    }

    /// Starts by emptying `table` and giving it the schema, partition spec and sort order of `definition`.
    ///
    /// The table keeps its name, uuid, snapshots, other branches and tags, and the properties, location and format
    /// version that `definition` does not set. A column keeps its id if its name stays and its type stays or widens.
    /// `main` starts a new line of history, so rows that others commit to it before this commits are replaced too.
    pub fn replace(table: &Table, definition: CreateTableRequest) -> BoxFuture<'static, Result<Self>> {
        let table = table.clone();
        Box::pin(async move {
            let transaction = Self::begin(&table).await?;
            let mut kept = None;
            let plan = move |metadata: &TableMetadata| replace::plan(metadata, &definition, &mut kept);
            let staged = commit_metadata(&transaction.table(), plan).await.and_then(|staged| {
                let is_upgrade = staged.metadata().format_version() > table.metadata().format_version();
                if is_upgrade { table.ensure_allowed(WriteFeature::FormatUpgrade) } else { Ok(()) }
            });
            staged.map(|()| transaction).map_err(|error| error.with_table("replace", &table))
        })
    }

    fn new(table: Table, start: Start) -> Result<Self> {
        table.ensure_writable()?;
        if Stage::of(&table).is_some() {
            return Err(Error::unsupported("a transaction inside another").with_table("write to", &table));
        }
        Ok(Self { stage: Stage::new(table), start, commit_key: None })
    }

    /// The table with every operation so far. What is committed to it, or to a version that follows, is staged.
    pub fn table(&self) -> Table {
        self.stage.table()
    }

    /// Makes the whole transaction safe to repeat: if the history of any branch has this key, it commits nothing,
    /// and [`was_skipped`](sastrugi_catalog::CommitInfo::was_skipped) says so.
    ///
    /// The key is kept in the transaction's last snapshot, so one that makes no snapshot leaves none. These keys
    /// are apart from those of single operations, which skip only their own operation.
    pub fn commit_key(mut self, key: impl Into<String>) -> Self {
        self.commit_key = Some(key.into());
        self
    }

    /// Whether the [key](Self::commit_key) was in the table at the start, so that the operations need not be run.
    pub fn is_replay(&self) -> bool {
        self.commit_key.as_ref().is_some_and(|key| replay::find_key(self.stage.base().metadata(), key).is_some())
    }

    /// Commits every operation in one request. [`last_commit`](Table::last_commit) has their sums, and the last snapshot.
    ///
    /// # Errors
    /// Those of [`ChangeFiles`](crate::ChangeFiles). [`Conflict`](ErrorKind::Conflict) also means that another writer
    /// has taken column, spec or row ids that the transaction's data files hold.
    pub async fn commit(self) -> Result<Table> {
        let base = self.stage.base().clone();
        Ok(Self::commit_all([self]).await?.pop().unwrap_or(base))
    }

    /// Commits transactions on several tables as one, and gives the tables in the same order.
    ///
    /// A [commit key](Self::commit_key) skips only its own transaction, so give one to each.
    ///
    /// # Errors
    /// Those of [`commit`](Self::commit), [`InvalidInput`](ErrorKind::InvalidInput) unless the tables are distinct and
    /// come from one catalog object, and [`Unsupported`](ErrorKind::Unsupported) if that cannot commit to several.
    #[instrument(name = "commit_transaction", skip_all)]
    pub async fn commit_all(transactions: impl IntoIterator<Item = Self>) -> Result<Vec<Table>> {
        let transactions: Vec<Self> = transactions.into_iter().collect();
        let names: Vec<String> = transactions.iter().map(|it| it.stage.base().to_string()).collect();
        let named = |error: Error| error.with_table("commit a transaction to", names.join(", "));
        check(&transactions).map_err(named)?;
        let mut changes: Vec<(Table, Box<dyn Change>)> = Vec::new();
        for transaction in transactions {
            let (base, staged) = (transaction.stage.base().clone(), transaction.stage.finish().await?);
            let replay = Replay::new(staged, transaction.start, transaction.commit_key.clone());
            changes.push((base, Box::new(replay)));
        }
        commit_together(changes).await.map_err(named)
    }
}

/// Whether `table` is a transaction's, so that commits to it are only staged.
pub fn is_staged(table: &Table) -> bool {
    Stage::of(table).is_some()
}

fn check(transactions: &[Transaction]) -> Result<()> {
    let (mut names, mut catalogs) = (HashSet::new(), HashSet::new());
    for transaction in transactions {
        let table = transaction.stage.base();
        catalogs.insert(table.catalog().map(|catalog| Arc::as_ptr(catalog).cast::<()>()));
        if transaction.commit_key.as_deref() == Some("") {
            return Err(Error::invalid("a commit key cannot be empty"));
        } else if catalogs.len() > 1 {
            return Err(Error::invalid(format_args!("{table} was loaded through another catalog")));
        } else if !names.insert(table.name()) {
            return Err(Error::invalid(format_args!("{table} has two transactions")));
        }
    }
    Ok(())
}

/// The tables that were handed out may live on, but they do not keep the files.
impl Drop for Transaction {
    fn drop(&mut self) {
        self.stage.abandon();
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("table", self.stage.base()).finish_non_exhaustive()
    }
}
