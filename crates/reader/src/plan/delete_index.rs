//! Which delete files apply to which data files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::HashMap;
use futures::TryStreamExt;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::internal::DeleteGroup;
use sastrugi_spec::manifest::{EntryView, FileContent, ManifestContent};
use sastrugi_spec::{DeleteFile, Error, FieldId, FileFormat, Partition, Result, SpecId};

use super::manifests::{Manifest, Manifests};

/// The data files that a delete file can concern.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    /// A delete that names its data file applies to it whatever partition it was filed under, as it does in Spark.
    File(String),
    Partition(SpecId, Partition),
    Table,
}

type Groups = Vec<Arc<DeleteGroup>>;

#[derive(Default)]
pub(super) struct DeleteIndex {
    by_file: HashMap<String, Groups>,
    by_partition: HashMap<SpecId, HashMap<Partition, Groups>>,
    global: Groups,
    key_ids: BTreeSet<FieldId>,
}

impl DeleteIndex {
    pub(super) async fn build(manifests: &Manifests, filter: &BoundExpr, ignore_metrics: bool) -> Result<Self> {
        let Some(oldest_data) = manifests.lowest_data_sequence_number() else {
            return Ok(Self::default());
        };
        let metrics_of: Vec<FieldId> = filter.field_ids().into_iter().chain([FieldId::DELETE_FILE_PATH]).collect();
        let mut decoded = std::pin::pin!(manifests.decode(ManifestContent::Deletes, move |manifest, bytes| {
            let mut files = Vec::new();
            manifest.for_each_live(bytes, &metrics_of, |entry| {
                let (scope, file) = (scope(manifest, entry)?, DeleteFile::from_entry(entry));
                let residual = match ignore_metrics {
                    true => manifest.evaluator().partition_residual(entry.partition()),
                    false => manifest.evaluator().entry_residual(entry),
                };
                if residual != BoundExpr::False {
                    files.push((scope, file));
                }
                Ok(())
            })?;
            Ok(files)
        }));
        let mut scopes = HashMap::<Scope, Vec<DeleteFile>>::default();
        while let Some((files, _share)) = decoded.try_next().await? {
            for (scope, file) in files {
                scopes.entry(scope).or_default().push(file);
            }
        }
        let mut index = Self::default();
        for (scope, files) in scopes {
            index.add(scope, files, oldest_data);
        }
        Ok(index)
    }

    /// Files that are too old for `oldest_data` are grouped apart, so that they are loaded only if a data file turns out
    /// to be older than its manifest list says.
    fn add(&mut self, scope: Scope, files: Vec<DeleteFile>, oldest_data: i64) {
        let mut alike = BTreeMap::<(Vec<FieldId>, bool, bool), Vec<DeleteFile>>::new();
        for file in files {
            self.key_ids.extend(file.equality_ids());
            let kind = (file.equality_ids().to_vec(), is_vector(&file), file.applies_to(oldest_data));
            alike.entry(kind).or_default().push(file);
        }
        let group = if matches!(scope, Scope::File(_)) { DeleteGroup::for_one_file } else { DeleteGroup::shared };
        let groups = alike.into_values().map(group).map(Arc::new).collect();
        match scope {
            Scope::File(path) => drop(self.by_file.insert(path, groups)),
            Scope::Partition(spec, partition) => {
                drop(self.by_partition.entry(spec).or_default().insert(partition, groups))
            }
            Scope::Table => self.global = groups,
        }
    }

    /// Every column that some equality delete has as a key.
    pub(super) fn key_ids(&self) -> impl Iterator<Item = FieldId> {
        self.key_ids.iter().copied()
    }

    /// The groups in which at least one file applies to a data file.
    pub(super) fn groups_for(&self, spec: SpecId, data: &EntryView<'_>) -> Groups {
        let own = self.by_file.get(data.path());
        let partition = self.by_partition.get(&spec).and_then(|partitions| partitions.get(data.partition()));
        let candidates = own.into_iter().chain(partition).flatten().chain(&self.global);
        let mut groups: Groups =
            candidates.filter(|group| !group.applying_to(data.sequence_number()).is_empty()).cloned().collect();
        // A deletion vector holds all of its data file's earlier position deletes.
        let vectors = |group: &Arc<DeleteGroup>| group.files.first().is_some_and(is_vector);
        if groups.iter().any(vectors) {
            groups.retain(|group| vectors(group) || !group.equality_ids().is_empty());
        }
        groups
    }
}

fn is_vector(file: &DeleteFile) -> bool {
    file.format() == FileFormat::Puffin
}

fn scope(manifest: &Manifest, entry: &EntryView<'_>) -> Result<Scope> {
    let partition = || Scope::Partition(manifest.spec().id(), entry.partition().into());
    let paths = entry.metrics(FieldId::DELETE_FILE_PATH);
    let only_path = paths
        .lower_bound()
        .filter(|_| paths.lower_bound() == paths.upper_bound())
        .and_then(|path| str::from_utf8(path).ok());
    match (entry.content(), entry.referenced_data_file().or(only_path)) {
        (FileContent::EqualityDeletes, _) if manifest.spec().is_unpartitioned() => Ok(Scope::Table),
        (FileContent::EqualityDeletes, _) => Ok(partition()),
        (FileContent::PositionDeletes, Some(path)) => Ok(Scope::File(path.to_owned())),
        (FileContent::PositionDeletes, None) if entry.format() == FileFormat::Puffin => {
            Err(Error::corrupt(format_args!("the deletion vector in {} names no data file", entry.path())))
        }
        (FileContent::PositionDeletes, None) => Ok(partition()),
        _ => Err(Error::corrupt(format_args!("a delete manifest lists the data file {}", entry.path()))),
    }
}
