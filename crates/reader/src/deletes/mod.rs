//! Loading a task's deletes, and sharing them with the other tasks that they apply to.

mod cache;
mod equality;
mod position;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use sastrugi_spec::internal::DeleteGroup;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{DeleteFile, FieldId, NameMapping, Result, ScanTask, Schema};

pub(crate) use self::cache::DeleteCache;
use self::equality::DeletedKeys;
use self::position::DeletedPositions;
use crate::TaskReader;
use crate::metrics::Counter;
use crate::parallel::Cpu;
use crate::read::{Batches, FileJob, OpenFile, Role};

/// How many files of one group are fetched at once.
const FETCH_AHEAD: usize = 16;

/// The deletes of one data file, ready to apply.
#[derive(Default)]
pub(crate) struct Deletes {
    positions: DeletionVector,
    keys: Vec<Arc<DeletedKeys>>,
    sequence_number: i64,
}

impl Deletes {
    pub(crate) async fn load(reader: &TaskReader, cache: &DeleteCache, task: &ScanTask, cpu: &Cpu) -> Result<Self> {
        let groups = task.parts().deletes.iter().map(|group| {
            let load = || Loaded::load(reader.clone(), task.clone(), cpu.clone(), group.clone()).boxed();
            group.shared_as.map_or_else(load, |id| cache.get_or_load(id, load))
        });
        let mut deletes = Self { sequence_number: task.sequence_number(), ..Self::default() };
        for loaded in futures::future::try_join_all(groups).await? {
            match loaded {
                Loaded::Positions(positions) => positions.add_to(&mut deletes.positions, task),
                Loaded::Keys(keys) => deletes.keys.push(keys),
            }
        }
        Ok(deletes)
    }

    pub(crate) fn positions(&self) -> &DeletionVector {
        &self.positions
    }

    pub(crate) fn key_ids(&self) -> impl Iterator<Item = FieldId> {
        self.keys.iter().flat_map(|keys| keys.ids()).copied()
    }

    /// Clears the bits of the rows whose key was deleted. `batch` is of `schema`, which has the key columns.
    pub(crate) fn remove_by_key(
        &self,
        kept: BooleanBuffer,
        schema: &Schema,
        batch: &RecordBatch,
    ) -> Result<BooleanBuffer> {
        self.keys.iter().try_fold(kept, |kept, keys| keys.remove_from(kept, schema, batch, self.sequence_number))
    }
}

#[derive(Clone)]
enum Loaded {
    Positions(Arc<DeletedPositions>),
    Keys(Arc<DeletedKeys>),
}

impl Loaded {
    async fn load(reader: TaskReader, task: ScanTask, cpu: Cpu, group: Arc<DeleteGroup>) -> Result<Self> {
        let loader = Loader { reader: &reader, task: &task, cpu: &cpu };
        Ok(match group.equality_ids() {
            [] => Self::Positions(Arc::new(DeletedPositions::load(loader, &group).await?)),
            _ => Self::Keys(Arc::new(DeletedKeys::load(loader, &group).await?)),
        })
    }

    fn memory_size(&self) -> usize {
        match self {
            Self::Positions(positions) => positions.memory_size(),
            Self::Keys(keys) => keys.memory_size(),
        }
    }
}

/// Reads delete files on behalf of the first task that needs them.
#[derive(Clone, Copy)]
struct Loader<'a> {
    reader: &'a TaskReader,
    task: &'a ScanTask,
    cpu: &'a Cpu,
}

impl<'a> Loader<'a> {
    /// Feeds `columns` of every row of `files` to `add`, with the file that the rows are from.
    async fn fold<T: Send + 'static>(
        self,
        files: &'a [DeleteFile],
        columns: &Schema,
        name_mapping: Option<NameMapping>,
        mut state: T,
        add: fn(&mut T, &DeleteFile, &RecordBatch) -> Result<()>,
    ) -> Result<T> {
        // By index, as the compiler cannot prove a closure over references `Send` here.
        let opening = (0..files.len()).map(|at| self.open(&files[at], columns.clone(), name_mapping.clone()));
        let mut pieces = stream::iter(opening).buffered(FETCH_AHEAD).try_flatten().boxed();
        while let Some((file, mut batches)) = pieces.try_next().await? {
            let file = file.clone();
            let decode = move || {
                batches
                    .try_for_each(|batch| add(&mut state, &file, &batch?))
                    .map_err(|error| error.with_file(file.path()))?;
                Ok(state)
            };
            state = self.cpu.run(decode).await?;
        }
        Ok(state)
    }

    async fn open(
        self,
        file: &'a DeleteFile,
        columns: Schema,
        name_mapping: Option<NameMapping>,
    ) -> Result<impl Stream<Item = Result<(&'a DeleteFile, Batches)>> + Send> {
        let stored = self.reader.file(file.path(), file.file_size(), Role::Deletes);
        let job = FileJob::for_whole_file(
            self.reader,
            Role::Deletes,
            file.record_count(),
            &columns,
            name_mapping,
            self.cpu.clone(),
        );
        let pieces = OpenFile::new(stored, file.format()).await?.pieces(job).await?;
        self.reader.metrics().add(Counter::DeleteFilesRead, 1);
        Ok(pieces.and_then(move |piece| piece.load.map_ok(move |batches| (file, batches))))
    }
}
