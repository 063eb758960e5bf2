//! Finding, among a snapshot's live files, those that a change removes, needs or collides with.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{
    DataFile, EntryView, FieldSummary, FileContent, ManifestContent, ManifestFile, ManifestReader,
};
use sastrugi_spec::{Error, ErrorKind, FieldId, FileFormat, Partition, Result, SpecId, StructType, Type, Value};
use sastrugi_storage::internal::{compute, identity};

use super::file_ref::{FileRef, Listing};
use super::manifests::{MANIFESTS_IN_FLIGHT, partition_type, with_bytes};

/// Beyond this many partitions, testing a manifest's summary against each costs more than it is likely to save.
const MOST_PARTITIONS_TO_PRUNE_BY: usize = 1024;

/// A live entry that concerns the change.
#[derive(Clone, Debug)]
pub(super) struct Hit {
    pub(super) path: String,
    pub(super) vector_offset: Option<u64>,
    pub(super) content: FileContent,
    pub(super) partition: (SpecId, Partition),
    pub(super) sequence_number: i64,
    pub(super) first_row_id: Option<i64>,
    pub(super) is_removed: bool,
}

/// The files that a change is about.
#[derive(Default)]
struct Targets {
    /// By path, the offset of each vector, or `None` for a whole file.
    removed: HashMap<String, HashSet<Option<u64>>>,
    /// The data files that must be in the table.
    required: HashSet<String>,
    /// The data files that get a new deletion vector.
    vectored: HashSet<String>,
    /// The new files that must not be in the table yet, each by its [`identity`].
    unique: HashSet<String>,
    /// The partitions that hold the data files sought. `None` if they could be anywhere.
    partitions: Option<HashMap<SpecId, HashSet<Partition>>>,
}

pub(super) struct Search {
    targets: Arc<Targets>,
    /// What earlier attempts found. A transaction's manifests keep their path when their numbers change.
    searched: HashMap<String, (ManifestFile, Vec<Hit>)>,
}

impl Search {
    pub(super) fn new(
        added: &[DataFile],
        removed: Vec<FileRef>,
        required: Vec<FileRef>,
        unique: HashSet<String>,
    ) -> Self {
        let mut targets = Targets { partitions: unique.is_empty().then(HashMap::new), unique, ..Targets::default() };
        for file in removed {
            targets.look_in(file.listing);
            targets.removed.entry(file.path).or_default().insert(file.vector_offset);
        }
        let new: HashSet<_> = added.iter().map(DataFile::path).collect();
        for file in required.into_iter().filter(|file| !new.contains(file.path.as_str())) {
            targets.look_in(file.listing);
            targets.required.insert(file.path);
        }
        for (delete, data_file) in added.iter().filter_map(|file| Some((file, sole_data_file(file)?))) {
            if !new.contains(data_file) && targets.required.insert(data_file.to_owned()) {
                targets.look_in(Listing::Data(delete.spec_id(), delete.partition().clone()));
            }
            if delete.is_deletion_vector() {
                targets.vectored.insert(data_file.to_owned());
            }
        }
        Self { targets: Arc::new(targets), searched: HashMap::new() }
    }

    /// Searches `manifests`, and fails unless they hold all that the change takes for granted.
    pub(super) async fn run(&mut self, table: &Table, manifests: &[ManifestFile]) -> Result<()> {
        let mut earlier = std::mem::take(&mut self.searched);
        let mut unread = Vec::new();
        for manifest in manifests.iter().filter(|manifest| self.targets.may_be_in(table, manifest)) {
            match earlier.remove_entry(manifest.path()).filter(|(_, (then, _))| then == manifest) {
                Some((path, result)) => drop(self.searched.insert(path, result)),
                None => unread.push(search(table.clone(), manifest.clone(), self.targets.clone())),
            }
        }
        let mut results = stream::iter(unread).buffer_unordered(MANIFESTS_IN_FLIGHT);
        while let Some((manifest, hits)) = results.try_next().await? {
            self.searched.insert(manifest.path().to_owned(), (manifest, hits));
        }
        self.check_all_found()
    }

    pub(super) fn hits(&self) -> impl Iterator<Item = &Hit> {
        self.searched.values().flat_map(|(_, hits)| hits)
    }

    pub(super) fn removals_from(&self, manifest: &ManifestFile) -> impl Iterator<Item = &Hit> {
        self.searched.get(manifest.path()).into_iter().flat_map(|(_, hits)| hits).filter(|hit| hit.is_removed)
    }

    fn check_all_found(&self) -> Result<()> {
        let found: HashSet<_> = self.hits().map(|hit| (hit.path.as_str(), hit.vector_offset)).collect();
        let gone = |what, path| Err(Error::new(ErrorKind::Conflict, what).with_file(path));
        for (path, offsets) in &self.targets.removed {
            if offsets.iter().any(|offset| !found.contains(&(path, *offset))) {
                return gone("the file to remove is not in the table, or no longer", path);
            }
        }
        match self.targets.required.iter().find(|path| !found.contains(&(path, None))) {
            Some(path) => gone("a data file that the change refers to is not in the table, or no longer", path),
            None => Ok(()),
        }
    }
}

async fn search(table: Table, manifest: ManifestFile, targets: Arc<Targets>) -> Result<(ManifestFile, Vec<Hit>)> {
    let partition_type = partition_type(table.metadata(), manifest.spec_id())?;
    let (manifest, bytes) = with_bytes(table, manifest).await?;
    compute(move || {
        let (mut hits, mut refusal) = (Vec::new(), None);
        let metrics_of: &[_] =
            if manifest.content() == ManifestContent::Data { &[] } else { &[FieldId::DELETE_FILE_PATH] };
        ManifestReader::new(&manifest, &partition_type, &bytes)?.for_each_live(metrics_of, |entry| {
            match targets.judge(manifest.spec_id(), entry) {
                Ok(hit) => hits.extend(hit),
                Err(error) => refusal = Some(error),
            }
            Ok(())
        })?;
        refusal.map_or(Ok((manifest, hits)), Err)
    })
    .await
}

impl Targets {
    fn look_in(&mut self, listing: Listing) {
        match (listing, &mut self.partitions) {
            (Listing::Data(spec, partition), Some(known)) => drop(known.entry(spec).or_default().insert(partition)),
            (Listing::Unknown, _) => self.partitions = None,
            _ => {}
        }
    }

    fn may_be_in(&self, table: &Table, manifest: &ManifestFile) -> bool {
        if manifest.content() != ManifestContent::Data {
            return !(self.removed.is_empty() && self.vectored.is_empty() && self.unique.is_empty());
        }
        let Some(by_spec) = &self.partitions else { return true };
        by_spec.get(&manifest.spec_id()).is_some_and(|partitions| {
            partitions.len() > MOST_PARTITIONS_TO_PRUNE_BY
                || partition_type(table.metadata(), manifest.spec_id())
                    .map_or(true, |ty| partitions.iter().any(|partition| may_hold(manifest, &ty, partition)))
        })
    }

    fn judge(&self, spec: SpecId, entry: &EntryView<'_>) -> Result<Option<Hit>> {
        let (path, is_vector) = (entry.path(), entry.format() == FileFormat::Puffin);
        if !self.unique.is_empty() && self.unique.contains(&identity(path)) {
            return Err(Error::new(ErrorKind::AlreadyExists, "the file is in the table already").with_file(path));
        }
        let vector_offset = entry.content_offset().filter(|_| is_vector);
        let offsets = self.removed.get(path);
        if is_vector && offsets.is_some_and(|offsets| offsets.contains(&None)) {
            return Err(Error::invalid("a deletion vector is removed by its path and its offset").with_file(path));
        }
        let mut is_removed = offsets.is_some_and(|offsets| offsets.contains(&vector_offset));
        if let Some(data_file) = sole_data_file_of_entry(entry) {
            is_removed |= self.removed.contains_key(data_file);
            if self.vectored.contains(data_file) && is_vector && !is_removed {
                let message = "the data file has a deletion vector that the new one does not replace";
                return Err(Error::new(ErrorKind::Conflict, message).with_file(data_file));
            }
            // Readers ignore position delete files once their data file has a vector.
            is_removed |= self.vectored.contains(data_file);
        }
        Ok((is_removed || self.required.contains(path)).then(|| Hit {
            path: path.to_owned(),
            vector_offset,
            content: entry.content(),
            partition: (spec, entry.partition().into()),
            sequence_number: entry.sequence_number(),
            first_row_id: entry.first_row_id(),
            is_removed,
        }))
    }
}

fn may_hold(manifest: &ManifestFile, partition_type: &StructType, partition: &Partition) -> bool {
    let (summaries, fields) = (manifest.partitions(), partition_type.fields());
    let mut columns = summaries.iter().zip(fields).zip(partition.values());
    summaries.len() != fields.len()
        || columns.all(|((summary, field), value)| spans(summary, field.ty(), value.as_ref()))
}

fn spans(summary: &FieldSummary, ty: &Type, value: Option<&Value>) -> bool {
    // Old writers got the flags for null and NaN wrong, and the order of signed zeros and of uuids.
    let Some(value) = value.filter(|_| !ty.is_floating() && *ty != Type::Uuid) else { return true };
    let order = |bound: Option<&[u8]>| Value::from_bytes(bound?, ty).ok()?.compare(&value.clone().promote(ty).ok()?);
    order(summary.lower_bound()).is_none_or(|it| it.is_le()) && order(summary.upper_bound()).is_none_or(|it| it.is_ge())
}

/// The one data file that a file of position deletes is for, by its own word or by the bounds of its paths.
pub(super) fn sole_data_file(file: &DataFile) -> Option<&str> {
    let paths = file.metrics(FieldId::DELETE_FILE_PATH);
    sole(file.content(), file.referenced_data_file(), paths.lower_bound(), paths.upper_bound())
}

pub(super) fn sole_data_file_of_entry<'a>(entry: &EntryView<'a>) -> Option<&'a str> {
    let paths = entry.metrics(FieldId::DELETE_FILE_PATH);
    sole(entry.content(), entry.referenced_data_file(), paths.lower_bound(), paths.upper_bound())
}

fn sole<'a>(
    content: FileContent,
    named: Option<&'a str>,
    lower: Option<&'a [u8]>,
    upper: Option<&[u8]>,
) -> Option<&'a str> {
    let bounded = || str::from_utf8(lower.filter(|_| lower == upper)?).ok();
    named.or_else(bounded).filter(|_| content == FileContent::PositionDeletes)
}
