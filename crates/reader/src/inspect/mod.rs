//! A table's metadata as rows.

mod files;
mod history;
mod kind;
mod manifests;
pub(crate) mod partitions;
mod position_deletes;
mod rows;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{ManifestContent, ManifestFile};
use sastrugi_spec::table::Revision;
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result, SnapshotId};

use self::files::FileRows;
pub use self::kind::MetadataTable;
pub use self::rows::{Layout, Row, int, long};
use crate::entries::distinct_manifests;
use crate::plan::version_at;
use crate::{BatchStream, ScanMetrics};

/// A read of one of a table's [metadata tables](MetadataTable), which have the columns that Spark gives them.
///
/// ```
/// use sastrugi_reader::{Inspect, MetadataTable};
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let files = Inspect::new(&table, MetadataTable::Files).collect().await?;
/// assert_eq!(files[0].num_rows(), 1);
/// assert!(files[0].column_by_name("file_size_in_bytes").is_some());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "it reads nothing until it is streamed or collected"]
pub struct Inspect {
    table: Table,
    kind: MetadataTable,
    revision: Option<Revision>,
}

impl Inspect {
    /// A read of this metadata table, as of the current snapshot.
    pub fn new(table: &Table, kind: MetadataTable) -> Self {
        Self { table: table.clone(), kind, revision: None }
    }

    /// Describes this snapshot, in place of any that was chosen before.
    pub fn snapshot(self, id: impl Into<SnapshotId>) -> Self {
        self.at(Revision::Snapshot(id.into()))
    }

    /// Describes the snapshot that was current at this time, in milliseconds since 1970 UTC.
    pub fn as_of_ms(self, timestamp_ms: i64) -> Self {
        self.at(Revision::AsOfMs(timestamp_ms))
    }

    /// Describes the snapshot of this branch or tag.
    pub fn reference(self, name: impl Into<String>) -> Self {
        self.at(Revision::Reference(name.into()))
    }

    /// Describes the snapshot that `revision` names.
    pub fn at(self, revision: impl Into<Revision>) -> Self {
        Self { revision: Some(revision.into()), ..self }
    }

    /// The schema of the batches, which follows the table's current columns. It reads nothing.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.layout(self.table.metadata())?.arrow())
    }

    /// Starts reading. Files and entries come a manifest at a time.
    ///
    /// # Errors
    /// If the snapshot does not exist, or one was chosen for a metadata table that is of the whole history.
    pub async fn stream(mut self) -> Result<BatchStream> {
        let table = self.table.clone();
        let of_table = move |error: Error| error.with_table("inspect", &table);
        // A branch is where this version has it, though the history may be of a later one.
        let is_head = self.kind.is_of_one_snapshot() && matches!(self.revision, None | Some(Revision::Reference(_)));
        let head = is_head.then(|| self.snapshots());
        if !is_head || self.kind == MetadataTable::Partitions {
            self.table = self.table.with_history().await?;
        }
        let snapshots = head.unwrap_or_else(|| self.snapshots()).map_err(&of_table)?;
        let layout = self.layout(self.table.metadata()).map_err(&of_table)?;
        let batches = self.batches(snapshots, layout.clone()).await.map_err(&of_table)?;
        let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).map_err(of_table);
        Ok(BatchStream::new(layout.arrow(), ScanMetrics::default(), batches))
    }

    /// Reads everything into memory.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.stream().await?.try_collect().await
    }

    fn layout(&self, metadata: &TableMetadata) -> Result<Layout> {
        use MetadataTable as M;
        match self.kind {
            M::Snapshots => history::snapshots_layout(),
            M::History => history::history_layout(),
            M::Refs => history::refs_layout(),
            M::MetadataLogEntries => history::metadata_log_layout(),
            M::Manifests | M::AllManifests => manifests::layout(self.kind == M::AllManifests),
            M::Partitions => partitions::layout(metadata),
            M::PositionDeletes => position_deletes::layout(metadata),
            _ => FileRows::new(metadata, self.kind)?.layout(),
        }
    }

    async fn batches(
        &self,
        snapshots: Vec<Snapshot>,
        layout: Layout,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        use MetadataTable as M;
        let (table, metadata) = (&self.table, self.table.metadata());
        let rows = match self.kind {
            M::Snapshots => history::snapshots(metadata),
            M::History => history::history(metadata),
            M::Refs => history::refs(metadata),
            M::MetadataLogEntries => history::metadata_log(table),
            M::Manifests | M::AllManifests => {
                return Ok(manifests::batches(table, snapshots, self.kind == M::AllManifests, layout));
            }
            M::Partitions => partitions::rows(metadata, partitions::totals(table, snapshots.first()).await?)?,
            M::PositionDeletes => return position_deletes::batches(table, self.manifests(&snapshots).await?, layout),
            _ => {
                return Ok(FileRows::new(metadata, self.kind)?.batches(
                    table,
                    self.manifests(&snapshots).await?,
                    layout,
                ));
            }
        };
        Ok(stream::iter([layout.batch(rows)]).boxed())
    }

    fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let metadata = self.table.metadata();
        match &self.revision {
            revision if self.kind.is_of_one_snapshot() => {
                Ok(version_at(revision.as_ref(), metadata)?.0.into_iter().cloned().collect())
            }
            None => Ok(metadata.snapshots().to_vec()),
            _ => Err(Error::invalid(format_args!("{} is of the whole history, so it takes no snapshot", self.kind))),
        }
    }

    async fn manifests(&self, snapshots: &[Snapshot]) -> Result<Vec<ManifestFile>> {
        use MetadataTable as M;
        let only = match self.kind {
            M::DataFiles | M::AllDataFiles => Some(ManifestContent::Data),
            M::DeleteFiles | M::AllDeleteFiles | M::PositionDeletes => Some(ManifestContent::Deletes),
            _ => None,
        };
        let mut manifests = match snapshots {
            [snapshot] if self.kind.is_of_one_snapshot() => self.table.manifests(snapshot).await?.to_vec(),
            _ => distinct_manifests(&self.table, snapshots).await?,
        };
        manifests.retain(|manifest| only.is_none_or(|content| manifest.content() == content));
        Ok(manifests)
    }
}
