//! The ORC read path.
//!
//! `orc-rust` supplies the messages of the footers. Streams are decoded here, because its decoders take a damaged stream
//! of null flags for one with no nulls, allocate whatever a length claims, and misread some timestamps before 1970.

mod column;
mod compression;
mod encodings;
mod footer;
mod schema;
mod stats;
mod strings;
mod stripe;
mod timestamp;
mod zone_names;

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::{Error, Result};

use self::compression::Compression;
use self::footer::Tail;
use self::schema::Node;
use self::stats::Statistics;
use crate::read::plain::{Part, Plan};
use crate::read::{FileJob, Pieces, StoredFile};

/// An ORC file whose footer has been fetched.
pub(crate) struct OrcFile {
    stored: StoredFile,
    tail: Tail,
}

/// What the stripes of one file share.
struct FileScan {
    plan: Arc<Plan>,
    compression: Compression,
    /// The columns to decode.
    root: Node,
    /// Whether each column, by its number, is one of them.
    is_read: Vec<bool>,
    is_from_java: bool,
}

impl OrcFile {
    pub(crate) async fn open(mut stored: StoredFile) -> Result<Self> {
        Ok(Self { tail: Tail::fetch(&mut stored).await?, stored })
    }

    /// A piece for each stripe that the job may have rows in.
    pub(crate) async fn pieces(self, job: FileJob) -> Result<Pieces> {
        let Self { stored, tail } = self;
        let statistics = match job.filter {
            BoundExpr::True => Default::default(),
            _ => stored.read(tail.statistics.clone()).await?,
        };
        let cpu = job.cpu.clone();
        let pieces = cpu.run(move || {
            let footer = tail.footer()?;
            let stripes = footer::stripes(&footer, tail.statistics.start)?;
            job.check_footer_row_count(stripes.last().map_or(0, |last| last.positions.end), footer.number_of_rows)?;

            let whole = Node::root(&footer.types)?;
            let plan = Plan::new(stored, &whole.fields(), job)?;
            let statistics = Statistics::new(statistics, &tail, &footer, &whole);
            let root = whole.keep_only(&mut plan.leaves());
            let mut is_read = vec![false; footer.types.len()];
            root.mark(&mut is_read);
            let columns_read = is_read.iter().filter(|is_read| **is_read).count() as u64;
            let is_from_java = footer::is_from_java(&footer);
            let file = Arc::new(FileScan { plan, compression: tail.compression, root, is_read, is_from_java });

            let stripes = stripes.into_iter().enumerate();
            let own = stripes.filter(|(_, stripe)| file.plan.job.byte_range.contains(&stripe.streams.start));
            let pieces = own.filter_map(|(index, stripe)| {
                file.plan.piece(Part {
                    positions: stripe.positions.clone(),
                    bytes: (stripe.streams.end - stripe.streams.start) / footer.types.len() as u64 * columns_read,
                    filter: statistics.residual(&file.plan, index, stripe.rows()),
                    load: stripe::load(file.clone(), stripe).boxed(),
                })
            });
            Ok(pieces.collect::<Vec<_>>())
        });
        Ok(stream::iter(pieces.await?).map(Ok).boxed())
    }
}

fn ends_too_soon() -> Error {
    Error::corrupt("a stream ends too soon")
}
