//! Bringing existing Parquet files into a table, without copying them.

mod columns;
mod inspect;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::{Table, WriteFeature};
use sastrugi_spec::expr::Literal;
use sastrugi_spec::table::properties::NAME_MAPPING;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ColumnPath, Error, ErrorKind, NameMapping, Result};
use sastrugi_storage::internal::identity;

use self::inspect::Inspector;
use crate::commit::commit_metadata;
use crate::rows::traced;
use crate::snapshot::{SnapshotOptions, snapshot_steps};
use crate::{ChangeFiles, Transaction};

const FILES_IN_FLIGHT: usize = 16;

/// Adds existing Parquet files to a table as one snapshot, where they are. It runs when awaited, and gives the next
/// [`Table`].
///
/// Each file's metrics come from its footer, and its partition from those. Columns are read only where the footer
/// leaves the partition open, or does not rule out a null in a required field. Folder names mean nothing. A file without
/// rows is left out. If the table has no name mapping it gets one in the same commit, by which files without field ids are read.
///
/// Nothing is deleted if this fails. Once it succeeds the files are the table's, and expiring snapshots may delete them.
///
/// # Errors
/// Those of [`Append`](crate::Append), and, naming the file:
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if it is listed twice, spans partitions, lacks a required
///   column, or has a column that the table lacks, has under another id, or has with a type that does not hold it.
///   Either all of its columns have field ids, or none.
/// - [`AlreadyExists`](sastrugi_spec::ErrorKind::AlreadyExists) if the branch has it already.
///
/// ```
/// # use futures::TryStreamExt;
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::AddFiles;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (warehouse, orders) = sastrugi_testkit::orders().await;
/// # let table = warehouse.create(warehouse.request("copy", orders.metadata().current_schema().clone())).await;
/// # let tasks: Vec<_> = orders.scan().plan().await?.try_collect().await?;
/// # let location = tasks[0].path();
/// let table = AddFiles::new(&table, [location]).await?;
/// assert_eq!(table.scan().filter("total > 100").count().await?, 2);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "no file is added until this is awaited"]
pub struct AddFiles {
    table: Table,
    locations: Vec<String>,
    partition_values: Vec<(ColumnPath, Literal)>,
    options: SnapshotOptions,
}

impl AddFiles {
    /// An addition of the files at these locations, which every reader of the table must be able to reach as written.
    pub fn new(table: &Table, locations: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let locations = locations.into_iter().map(Into::into).collect();
        Self { table: table.clone(), locations, partition_values: Vec::new(), options: SnapshotOptions::default() }
    }

    /// Gives the value that an identity partition's column has throughout these files, as Hive's files do not store it.
    /// A file that does store the column must agree.
    pub fn partition_value(mut self, column: impl Into<ColumnPath>, value: impl Into<Literal>) -> Self {
        self.partition_values.push((column.into(), value.into()));
        self
    }

    snapshot_steps!();

    async fn run(self) -> Result<Table> {
        let Self { table, locations, partition_values, options } = self;
        options.check(&table)?;
        if let Some(replayed) = options.replayed(&table).await? {
            return Ok(replayed);
        }
        let (mut seen, folder) = (HashSet::new(), identity(table.metadata().location()));
        for location in &locations {
            if !location.starts_with('/') && !location.contains(":/") && !std::path::Path::new(location).is_absolute() {
                return Err(Error::invalid("a table cannot record a relative path").with_file(location));
            }
            let place = identity(location);
            if !place.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/')) {
                table.ensure_allowed(WriteFeature::OutsideFiles).map_err(|error| error.with_file(location))?;
            }
            if !seen.insert(place) {
                return Err(Error::invalid("it is listed twice").with_file(location));
            }
        }
        let known = table.metadata().name_mapping()?;
        let mapping = known.clone().unwrap_or_else(|| NameMapping::from_schema(table.metadata().current_schema()));
        let inspector = Arc::new(Inspector::new(&table, mapping.clone(), &partition_values)?);
        let describing = stream::iter(locations).map(move |location| inspector.clone().describe(location));
        let files: Vec<_> = describing.buffered(FILES_IN_FLIGHT).boxed().try_collect().await?;
        let add = |table: &Table| ChangeFiles::new(table).options(options).add(files.into_iter().flatten()).run();
        if known.is_some() {
            return add(&table).await;
        }
        match Transaction::begin(&table).await {
            Ok(transaction) => {
                let _staged = add(&set_mapping(&transaction.table(), mapping).await?).await?;
                transaction.commit().await
            }
            // The table is a transaction's already.
            Err(error) if error.kind() == ErrorKind::Unsupported => add(&set_mapping(&table, mapping).await?).await,
            Err(error) => Err(error),
        }
    }
}

/// The files were checked against `mapping`, so one that another writer has set meanwhile must be the same.
async fn set_mapping(table: &Table, mapping: NameMapping) -> Result<Table> {
    commit_metadata(table, move |metadata| {
        let updates = BTreeMap::from([(NAME_MAPPING.to_owned(), mapping.to_string())]);
        match metadata.name_mapping()? {
            None => Ok((Vec::new(), vec![TableUpdate::SetProperties { updates }])),
            Some(other) if other == mapping => Ok((Vec::new(), Vec::new())),
            Some(_) => Err(Error::new(ErrorKind::Conflict, "the table has been given another name mapping")),
        }
    })
    .await
}

impl IntoFuture for AddFiles {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        traced("add files to", self.table.clone(), self.run())
    }
}
