//! The Avro read path.
//!
//! A file has no index, so it is fetched from front to back, a window at a time. Only the frames around its blocks are
//! read on the way; each run of blocks is then decompressed and decoded on its own.

mod batches;
mod column;
mod runs;
mod schema;

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, future};
use sastrugi_avro::{Header, Schema};
use sastrugi_spec::internal::avro_limits as limits;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use sastrugi_spec::{Error, Result};

use self::batches::RunDecoder;
use crate::read::plain::{Part, Plan};
use crate::read::{Batches, FileJob, Pieces, StoredFile};

/// How much of a file is fetched on opening it.
const HEAD_BYTES: u64 = 512 << 10;

/// An Avro file whose header has been fetched.
pub(crate) struct AvroFile {
    stored: StoredFile,
    header: Header,
    /// The first bytes of the file.
    head: Bytes,
    has_recorded_size: bool,
}

/// What the runs of one file share.
struct FileScan {
    plan: Arc<Plan>,
    header: Header,
    schema: Schema,
}

impl AvroFile {
    pub(crate) async fn open(mut stored: StoredFile) -> Result<Self> {
        let recorded_size = stored.size();
        stored.fetch_size().await?;
        let mut length = HEAD_BYTES;
        loop {
            let head = stored.read(0..length.min(stored.size())).await?;
            match Header::parse(&head) {
                Ok(header) => {
                    return Ok(Self { has_recorded_size: stored.size() == recorded_size, stored, header, head });
                }
                Err(error) if is_truncation(&error) && length < stored.size().min(MAX_BLOCK_BYTES as u64) => {
                    length *= 2;
                }
                Err(error) => return Err(undecodable(error)),
            }
        }
    }

    /// A piece for each run of blocks that the job may have rows in.
    pub(crate) async fn pieces(self, job: FileJob) -> Result<Pieces> {
        let Self { stored, header, head, has_recorded_size } = self;
        // A file of another size than was recorded may have been cut, which only a count of all its rows will show.
        let start = if has_recorded_size && !job.uses_positions() { runs::Start::Split } else { runs::Start::File };
        let cpu = job.cpu.clone();
        let file = cpu.run(move || {
            let schema = header.schema(limits()).map_err(undecodable)?;
            let plan = Plan::new(stored, &schema::columns(&schema)?, job)?;
            Ok(Arc::new(FileScan { plan, header, schema }))
        });
        let file = file.await?;
        let pieces = runs::runs(file.clone(), head, start).try_filter_map(move |run| {
            let (positions, bytes, scan) = (run.positions.clone(), run.bytes.len() as u64, file.clone());
            let load = async move { Ok(Box::new(RunDecoder::new(scan, run)) as Batches) };
            future::ok(file.plan.piece(Part {
                positions,
                bytes,
                filter: file.plan.job.filter.clone(),
                load: load.boxed(),
            }))
        });
        Ok(pieces.boxed())
    }
}

fn is_truncation(error: &sastrugi_avro::Error) -> bool {
    error.kind() == sastrugi_avro::ErrorKind::Truncated
}

fn undecodable(error: sastrugi_avro::Error) -> Error {
    match error.kind() {
        sastrugi_avro::ErrorKind::Unsupported => Error::new(sastrugi_spec::ErrorKind::Unsupported, error),
        _ => Error::corrupt(error),
    }
}
