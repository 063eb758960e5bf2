//! Which files are rewritten together, and committed together. This module only decides.

use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::{PartitionSpec, ScanTask};

/// The most files in one commit, however small they are.
const GROUP_FILES: usize = 10_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Criteria {
    pub(crate) target_bytes: u64,
    pub(crate) group_bytes: u64,
    pub(crate) min_files: usize,
    pub(crate) min_deleted_fraction: f64,
    pub(crate) takes_all: bool,
}

/// Files whose rows go through one writer.
pub(crate) type Bin = Vec<ScanTask>;

impl Criteria {
    pub(crate) fn new(target_bytes: u64) -> Self {
        Self { target_bytes, group_bytes: 8 << 30, min_files: 2, min_deleted_fraction: 0.0, takes_all: false }
    }

    /// The bins of each commit.
    pub(crate) fn groups(&self, mut tasks: Vec<ScanTask>, spec: &PartitionSpec) -> Vec<Vec<Bin>> {
        tasks.retain(|task| self.is_due(task, spec) || task.file_size() < self.target_bytes / 4 * 3);
        // Rows of another spec may belong in any partition, so then all files are taken as one lot.
        let has_other_spec = tasks.iter().any(|task| task.spec_id() != spec.id());
        let mut lots = by_partition(tasks);
        if has_other_spec {
            lots = vec![lots.into_iter().flatten().collect()];
        }
        let bins = lots.into_iter().flat_map(|lot| self.pack(lot, |task| (1, task.file_size())));
        let bins =
            bins.filter(|bin| bin.len() >= self.min_files.max(2) || bin.iter().any(|task| self.is_due(task, spec)));
        self.pack(bins.collect(), |bin| (bin.len(), bytes_of(bin)))
    }

    /// Whether a file is worth rewriting even alone.
    fn is_due(&self, task: &ScanTask, spec: &PartitionSpec) -> bool {
        self.takes_all
            || task.spec_id() != spec.id()
            || (task.file_size() / 9 > self.target_bytes / 5 && task.record_count() > 1)
            || (task.deletes().next().is_some() && deleted_fraction(task) >= self.min_deleted_fraction)
    }

    /// Runs of items, each within the limits of a group unless one item alone is not.
    fn pack<T>(&self, items: Vec<T>, weight: fn(&T) -> (usize, u64)) -> Vec<Vec<T>> {
        let (mut runs, mut files, mut bytes) = (Vec::<Vec<T>>::new(), 0, 0_u64);
        for item in items {
            let (count, size) = weight(&item);
            (files, bytes) = (files + count, bytes.saturating_add(size));
            match runs.last_mut() {
                Some(run) if files <= GROUP_FILES && bytes <= self.group_bytes => run.push(item),
                _ => {
                    runs.push(vec![item]);
                    (files, bytes) = (count, size);
                }
            }
        }
        runs
    }
}

/// Each partition's files come oldest first, which keeps whatever order the rows were appended in.
pub(crate) fn by_partition(mut tasks: Vec<ScanTask>) -> Vec<Bin> {
    let order =
        |a: &ScanTask, b: &ScanTask| a.spec_id().cmp(&b.spec_id()).then_with(|| a.partition().order(b.partition()));
    tasks.sort_by(|a, b| order(a, b).then(a.sequence_number().cmp(&b.sequence_number())));
    let mut bins = Vec::<Bin>::new();
    for task in tasks {
        match bins.last_mut() {
            Some(bin) if order(&bin[0], &task).is_eq() => bin.push(task),
            _ => bins.push(vec![task]),
        }
    }
    bins
}

pub(crate) fn bytes_of(tasks: &Bin) -> u64 {
    tasks.iter().map(ScanTask::file_size).fold(0, u64::saturating_add)
}

/// At most this much of the file is deleted. Only reading it would tell what a shared delete file takes.
fn deleted_fraction(task: &ScanTask) -> f64 {
    let by_key = task.deletes().any(|file| file.content() == FileContent::EqualityDeletes);
    let rows = task.deletes().map(|file| file.record_count()).fold(0, u64::saturating_add);
    if by_key { 1.0 } else { (rows as f64 / task.record_count().max(1) as f64).min(1.0) }
}
