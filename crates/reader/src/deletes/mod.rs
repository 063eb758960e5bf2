//! Loading a task's deletes, and sharing them with the other tasks that they apply to.

mod equality;
mod position;

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use sastrugi_spec::internal::DeleteGroup;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{DeleteFile, FieldId, NameMapping, Result, ScanTask, Schema};
use uuid::Uuid;

use self::equality::DeletedKeys;
use self::position::DeletedPositions;
use crate::TaskReader;
use crate::metrics::Counter;
use crate::parallel::Cpu;
use crate::read::{Batches, FileJob, OpenFile, Role};

/// Loaded deletes are kept for later tasks within this many bytes.
const CACHE_BYTES: u64 = 64 << 20;
/// The cache counts no group as larger than this, so that even a huge one is not loaded again for each task.
const LARGEST_WEIGHT: u64 = CACHE_BYTES / 8;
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

#[derive(Clone)]
struct ByBytes;

impl Weighter<Uuid, Loaded> for ByBytes {
    fn weight(&self, _: &Uuid, loaded: &Loaded) -> u64 {
        let bytes = match loaded {
            Loaded::Positions(positions) => positions.memory_size(),
            Loaded::Keys(keys) => keys.memory_size(),
        };
        (bytes as u64).clamp(1024, LARGEST_WEIGHT)
    }
}

type Groups = Cache<Uuid, Loaded, ByBytes, ahash::RandomState>;

/// The groups of delete files that a reader and its clones have loaded.
#[derive(Clone, Default)]
pub(crate) struct DeleteCache(Arc<OnceLock<Option<Groups>>>);

impl DeleteCache {
    pub(crate) async fn load(&self, reader: &TaskReader, task: &ScanTask, cpu: &Cpu) -> Result<Deletes> {
        let groups = task.parts().deletes.iter().map(|group| self.group(Loader { reader, task, cpu }, group));
        let mut deletes = Deletes { sequence_number: task.sequence_number(), ..Deletes::default() };
        for loaded in futures::future::try_join_all(groups).await? {
            match loaded {
                Loaded::Positions(positions) => positions.add_to(&mut deletes.positions, task),
                Loaded::Keys(keys) => deletes.keys.push(keys),
            }
        }
        Ok(deletes)
    }

    fn group<'a>(&'a self, loader: Loader<'a>, group: &'a DeleteGroup) -> BoxFuture<'a, Result<Loaded>> {
        let load = async move {
            Ok(match group.equality_ids() {
                [] => Loaded::Positions(Arc::new(DeletedPositions::load(loader, group).await?)),
                _ => Loaded::Keys(Arc::new(DeletedKeys::load(loader, group).await?)),
            })
        };
        match group.shared_as.as_ref().and_then(|id| Some((id, self.0.get_or_init(new_cache).as_ref()?))) {
            Some((id, cache)) => cache.get_or_insert_async(id, load).boxed(),
            None => load.boxed(),
        }
    }
}

fn new_cache() -> Option<Groups> {
    // With more shards, each would be too small for a large group.
    let options =
        OptionsBuilder::new().shards(1).estimated_items_capacity(1024).weight_capacity(CACHE_BYTES).build().ok()?;
    Some(Cache::with_options(options, ByBytes, ahash::RandomState::new(), DefaultLifecycle::default()))
}

impl fmt::Debug for DeleteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeleteCache").finish_non_exhaustive()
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
        let opening: Vec<_> = files.iter().map(|file| self.open(file, columns.clone(), name_mapping.clone())).collect();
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
        let job = FileJob::for_delete_file(self.reader, file, &columns, name_mapping, self.cpu.clone());
        let pieces = OpenFile::new(stored, file.format()).await?.pieces(job).await?;
        self.reader.metrics().add(Counter::DeleteFilesRead, 1);
        Ok(pieces.and_then(move |piece| piece.load.map_ok(move |batches| (file, batches))))
    }
}
