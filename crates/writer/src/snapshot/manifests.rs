//! Writing the manifests of one snapshot.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{
    DataFile, ManifestCodec, ManifestContent, ManifestFile, ManifestReader, ManifestWriter, ManifestWriterBuilder,
};
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result, SnapshotId, SpecId, StructType, Type};
use sastrugi_storage::internal::compute;

use super::summary::Tally;
use crate::locations::Locations;
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

/// How many manifests are read or written at a time.
pub(super) const MANIFESTS_IN_FLIGHT: usize = 8;

/// The files that can share a manifest: those of one spec, and either data or deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Family {
    pub(super) spec_id: SpecId,
    deletes: bool,
}

impl Family {
    pub(super) fn of(manifest: &ManifestFile) -> Self {
        Self::new(manifest.spec_id(), manifest.content())
    }

    fn new(spec_id: SpecId, content: ManifestContent) -> Self {
        Self { spec_id, deletes: content != ManifestContent::Data }
    }
}

/// Where and how one snapshot's manifests are written.
#[derive(Clone)]
pub(super) struct ManifestOutput {
    snapshot_id: SnapshotId,
    locations: Arc<Locations>,
    files: Uncommitted,
    codec: ManifestCodec,
    target_bytes: u64,
}

impl ManifestOutput {
    pub(super) fn new(metadata: &TableMetadata, files: &Uncommitted) -> Result<Self> {
        let table = Properties::of(metadata);
        let codecs = "gzip, zstd, snappy or uncompressed";
        Ok(Self {
            snapshot_id: metadata.new_snapshot_id(),
            locations: Arc::new(Locations::for_metadata(metadata)),
            files: files.clone(),
            codec: table
                .read("write.manifest.compression-codec", codecs, |name| name.parse().ok())?
                .unwrap_or_default(),
            target_bytes: table.target_manifest_bytes()?,
        })
    }

    pub(super) fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    pub(super) fn files(&self) -> &Uncommitted {
        &self.files
    }

    pub(super) fn codec(&self) -> ManifestCodec {
        self.codec
    }

    pub(super) fn target_bytes(&self) -> u64 {
        self.target_bytes
    }

    pub(super) fn list_location(&self) -> String {
        self.locations.manifest_list(self.snapshot_id)
    }

    /// Writes manifests that add `files`.
    pub(super) async fn write_added(
        &self,
        metadata: &Arc<TableMetadata>,
        files: &Arc<[DataFile]>,
        sequence_number: Option<i64>,
    ) -> Result<Vec<ManifestFile>> {
        let (output, metadata, files) = (self.clone(), metadata.clone(), files.clone());
        let encoded = compute(move || {
            let mut families = BTreeMap::<Family, Vec<&DataFile>>::new();
            for file in files.iter() {
                families.entry(Family::new(file.spec_id(), file.content().into())).or_default().push(file);
            }
            let mut encoded = Vec::new();
            for (family, files) in families {
                let mut manifests = RollingManifests::new(&output, &metadata, family)?;
                for file in files {
                    manifests.write(|writer| match sequence_number {
                        Some(number) => writer.add_with_sequence_number(file, number),
                        None => writer.add(file),
                    })?;
                }
                encoded.extend(manifests.finish()?);
            }
            Ok(encoded)
        });
        self.store(encoded.await?).await
    }

    /// Writes the live entries of `inputs`, which are all of one family, into as few manifests as they need.
    pub(super) async fn write_merged(
        &self,
        table: &Table,
        family: Family,
        inputs: Vec<ManifestFile>,
        by_partition: bool,
    ) -> Result<Vec<ManifestFile>> {
        let inputs = stream::iter(inputs).map(|manifest| with_bytes(table.clone(), manifest));
        let inputs: Vec<_> = inputs.buffered(MANIFESTS_IN_FLIGHT).try_collect().await?;
        let mut manifests = RollingManifests::new(self, table.metadata(), family)?;
        let encoded = compute(move || {
            let mut waiting = Vec::new();
            for (manifest, bytes) in inputs {
                let entries = ManifestReader::new(&manifest, &manifests.partition_type, &bytes)?.entries()?;
                for entry in entries.into_iter().filter(|entry| entry.is_live()) {
                    if by_partition { waiting.push(entry) } else { manifests.write(|writer| writer.keep(&entry))? }
                }
            }
            waiting.sort_by(|a, b| a.data_file().partition().order(b.data_file().partition()));
            waiting.iter().try_for_each(|entry| manifests.write(|writer| writer.keep(entry)))?;
            manifests.finish()
        });
        self.store(encoded.await?).await
    }

    /// Writes `input` again, with the entries of `removed` (by path and vector offset) marked as deleted.
    pub(super) async fn write_without(
        &self,
        table: &Table,
        input: ManifestFile,
        removed: HashSet<(String, Option<u64>)>,
    ) -> Result<(Vec<ManifestFile>, Tally)> {
        if !can_rewrite(table.metadata(), Family::of(&input)) {
            let feature = "rewriting a manifest whose partition values are of an unknown type";
            return Err(Error::unsupported(feature).with_file(input.path()));
        }
        let mut manifests = RollingManifests::new(self, table.metadata(), Family::of(&input))?;
        let (input, bytes) = with_bytes(table.clone(), input).await?;
        let (encoded, tally) = compute(move || {
            let entries = ManifestReader::new(&input, &manifests.partition_type, &bytes)?.entries()?;
            let mut tally = Tally::default();
            for entry in entries.iter().filter(|entry| entry.is_live()) {
                let file = entry.data_file();
                let offset = file.content_offset().filter(|_| file.is_deletion_vector());
                if removed.contains(&(file.path().to_owned(), offset)) {
                    tally.add(file);
                    manifests.write(|writer| writer.delete(entry))?;
                } else {
                    manifests.write(|writer| writer.keep(entry))?;
                }
            }
            Ok((manifests.finish()?, tally))
        })
        .await?;
        Ok((self.store(encoded).await?, tally))
    }

    /// Waits for every write even after one has failed, so that none outlives the clean-up.
    async fn store(&self, encoded: Vec<(Vec<u8>, ManifestFile)>) -> Result<Vec<ManifestFile>> {
        let files = self.files.clone();
        let writes = stream::iter(encoded).map(move |(bytes, manifest)| {
            let files = files.clone();
            async move { files.write(manifest.path(), bytes.into()).await.map(|()| manifest) }
        });
        writes.buffered(MANIFESTS_IN_FLIGHT).collect::<Vec<_>>().await.into_iter().collect()
    }
}

/// Encodes entries of one family, and starts a new manifest at the target size.
struct RollingManifests {
    output: ManifestOutput,
    settings: ManifestWriterBuilder,
    partition_type: StructType,
    current: Option<ManifestWriter>,
    encoded: Vec<(Vec<u8>, ManifestFile)>,
}

impl RollingManifests {
    fn new(output: &ManifestOutput, metadata: &TableMetadata, family: Family) -> Result<Self> {
        let spec = metadata.spec(family.spec_id).ok_or_else(|| no_such_spec(family.spec_id))?;
        let partition_type = metadata.partition_type(spec);
        let settings = ManifestWriter::builder(metadata.format_version(), metadata.current_schema(), spec)
            .content(if family.deletes { ManifestContent::Deletes } else { ManifestContent::Data })
            .partition_type(partition_type.clone())
            .codec(output.codec);
        Ok(Self { output: output.clone(), settings, partition_type, current: None, encoded: Vec::new() })
    }

    fn write(&mut self, entry: impl FnOnce(&mut ManifestWriter) -> Result<()>) -> Result<()> {
        let mut writer = match self.current.take() {
            Some(writer) => writer,
            None => self.settings.build(self.output.locations.manifest(), self.output.snapshot_id)?,
        };
        entry(&mut writer)?;
        if writer.estimated_size() >= self.output.target_bytes {
            self.encoded.push(writer.finish()?);
        } else {
            self.current = Some(writer);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<(Vec<u8>, ManifestFile)>> {
        self.encoded.extend(self.current.map(ManifestWriter::finish).transpose()?);
        Ok(self.encoded)
    }
}

/// The manifests of `parent` that still list a file, with the counts that an old format 1 list may have left out.
pub(super) async fn live_manifests(table: &Table, parent: &Snapshot) -> Result<Vec<ManifestFile>> {
    let mut manifests = table.manifests(parent).await?.to_vec();
    for manifest in manifests.iter_mut().filter(|manifest| !manifest.is_complete()) {
        let ((partial, bytes), parent_id) = (with_bytes(table.clone(), manifest.clone()).await?, parent.id());
        *manifest = compute(move || partial.completed(&bytes, parent_id)).await?;
    }
    manifests.retain(ManifestFile::may_have_live_files);
    Ok(manifests)
}

/// The live files in the manifests that `snapshot` wrote.
pub(super) async fn paths_added_by(table: &Table, snapshot: &Snapshot) -> Result<HashSet<String>> {
    let mut own = table.manifests(snapshot).await?.to_vec();
    own.retain(|manifest| {
        manifest.added_snapshot_id() == Some(snapshot.id()) && manifest.added_files_count() != Some(0)
    });
    let mut paths = HashSet::new();
    for manifest in own {
        let (manifest, bytes) = with_bytes(table.clone(), manifest).await?;
        paths = compute(move || {
            ManifestReader::new(&manifest, &StructType::default(), &bytes)?.for_each_live(&[], |entry| {
                paths.insert(entry.path().to_owned());
                Ok(())
            })?;
            Ok(paths)
        })
        .await?;
    }
    Ok(paths)
}

pub(super) fn partition_type(metadata: &TableMetadata, spec: SpecId) -> Result<StructType> {
    metadata.spec(spec).map(|spec| metadata.partition_type(spec)).ok_or_else(|| no_such_spec(spec))
}

/// Partition values whose type is not known cannot be written back faithfully.
pub(super) fn can_rewrite(metadata: &TableMetadata, family: Family) -> bool {
    partition_type(metadata, family.spec_id)
        .is_ok_and(|ty| ty.fields().iter().all(|field| *field.ty() != Type::Unknown))
}

pub(super) async fn with_bytes(table: Table, manifest: ManifestFile) -> Result<(ManifestFile, Bytes)> {
    let bytes = table.manifest_bytes(&manifest).await?;
    Ok((manifest, bytes))
}

pub(super) fn no_such_spec(id: SpecId) -> Error {
    Error::invalid(format_args!("the table has no partition spec with id {id}"))
}
