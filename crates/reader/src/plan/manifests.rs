//! Choosing a snapshot's manifests, and decoding them in parallel.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::expr::{BoundExpr, FileEvaluator};
use sastrugi_spec::manifest::{EntryView, ManifestContent, ManifestFile, ManifestReader};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Error, FieldId, PartitionSpec, Result, Schema, StructType};
use sastrugi_storage::internal::Workers;
use tracing::Instrument;

use super::columns::partition_type;
use crate::ScanMetrics;
use crate::metrics::Counter;
use crate::parallel::{self, Share};

/// The stored bytes of manifests that may be in flight, for each thread. Their tasks take a few times as much.
const PREFETCH_BYTES: u32 = 2 << 20;

/// What the manifests of one partition spec have in common.
struct SpecView {
    spec: PartitionSpec,
    partition_type: StructType,
    evaluator: FileEvaluator,
}

#[derive(Clone)]
pub(super) struct Manifest {
    file: ManifestFile,
    view: Arc<SpecView>,
}

impl Manifest {
    pub(super) fn spec(&self) -> &PartitionSpec {
        &self.view.spec
    }

    pub(super) fn evaluator(&self) -> &FileEvaluator {
        &self.view.evaluator
    }

    pub(super) fn for_each_live(
        &self,
        bytes: &[u8],
        metrics_of: &[FieldId],
        mut visit: impl FnMut(&EntryView<'_>) -> Result<()>,
    ) -> Result<()> {
        let read = ManifestReader::new(&self.file, &self.view.partition_type, bytes).and_then(|reader| {
            reader.for_each_live(metrics_of, |entry| match entry.is_encrypted() {
                true => Err(Error::unsupported("reading an encrypted file").with_file(entry.path())),
                false => visit(entry),
            })
        });
        read.map_err(|error| error.with_file(self.file.path()))
    }
}

/// The manifests of a snapshot in which a filter could match a file.
pub(super) struct Manifests {
    table: Table,
    matching: Vec<Manifest>,
    threads: usize,
    metrics: ScanMetrics,
}

impl Manifests {
    pub(super) async fn matching(
        table: &Table,
        snapshot: &Snapshot,
        schema: &Schema,
        filter: &BoundExpr,
        threads: usize,
        metrics: &ScanMetrics,
    ) -> Result<Self> {
        let mut views = HashMap::new();
        let mut matching = Vec::new();
        for file in table.manifests(snapshot).await?.iter() {
            let view = match views.entry(file.spec_id()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let spec = table.metadata().spec(file.spec_id()).cloned().ok_or_else(|| {
                        Error::corrupt(format_args!("the table has no partition spec {}", file.spec_id()))
                            .with_file(file.path())
                    })?;
                    let partition_type = partition_type(table.metadata(), schema, &spec);
                    new.insert(Arc::new(SpecView {
                        evaluator: FileEvaluator::new(filter, &spec),
                        partition_type,
                        spec,
                    }))
                }
            };
            if file.may_have_live_files() && view.evaluator.manifest_might_match(file) {
                matching.push(Manifest { file: file.clone(), view: view.clone() });
                continue;
            }
            metrics.add(Counter::ManifestsSkipped, 1);
            if file.content() == ManifestContent::Data {
                metrics.add(Counter::FilesSkipped, live_files(file));
            }
        }
        Ok(Self { table: table.clone(), matching, threads, metrics: metrics.clone() })
    }

    pub(super) fn without(mut self, paths: &HashSet<String>) -> Self {
        self.matching.retain(|manifest| !paths.contains(manifest.file.path()));
        self
    }

    /// The lowest sequence number of a data file of the scan, according to the manifest list. Writers have recorded
    /// too high a one. `None` if there is no data file.
    pub(super) fn lowest_data_sequence_number(&self) -> Option<i64> {
        let data = self.matching.iter().filter(|manifest| manifest.file.content() == ManifestContent::Data);
        data.map(|manifest| manifest.file.min_sequence_number()).min()
    }

    /// What `decode` makes of each manifest of one kind, in the order of the manifest list.
    pub(super) fn decode<T, F>(
        &self,
        content: ManifestContent,
        decode: F,
    ) -> impl Stream<Item = Result<(T, Share)>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Fn(&Manifest, &[u8]) -> Result<T> + Send + Sync + 'static,
    {
        let chosen: Vec<Manifest> =
            self.matching.iter().filter(|manifest| manifest.file.content() == content).cloned().collect();
        let (table, metrics, scan) = (self.table.clone(), self.metrics.clone(), tracing::Span::current());
        let (cpu, decode) = (Workers::new(self.threads), Arc::new(decode));
        let jobs = stream::iter(chosen).map(move |manifest| {
            let (table, metrics, cpu, decode) = (table.clone(), metrics.clone(), cpu.clone(), decode.clone());
            let span = tracing::debug_span!(parent: &scan, "manifest", path = manifest.file.path());
            let length = manifest.file.file_size();
            let job = async move {
                let bytes = table.manifest_bytes(&manifest.file).await?;
                metrics.add(Counter::ManifestsRead, 1);
                cpu.run(move || decode(&manifest, &bytes)).await
            };
            Ok((length, job.instrument(span)))
        });
        parallel::run_ahead(jobs, self.threads, PREFETCH_BYTES)
    }
}

fn live_files(manifest: &ManifestFile) -> u64 {
    [manifest.added_files_count(), manifest.existing_files_count()].into_iter().flatten().fold(0, u64::saturating_add)
}
