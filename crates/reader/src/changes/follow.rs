//! Following a table as commits arrive.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use sastrugi_spec::table::Revision;
use sastrugi_spec::{Error, Result, SnapshotId};

use super::Changes;
use crate::parallel::until_error;
use crate::plan::version_at;

/// What a [`ChangeStream`] yields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ChangeEvent {
    /// Changed rows of one commit.
    Rows(RecordBatch),
    /// Every change up to this snapshot has been yielded. Save it, and give it to [`Changes::after`] to go on.
    Position(SnapshotId),
}

impl ChangeEvent {
    pub(super) fn into_rows(self) -> Option<RecordBatch> {
        if let Self::Rows(rows) = self { Some(rows) } else { None }
    }
}

/// The changes of a branch, without end, from [`Changes::follow`]. It ends after its first error.
#[must_use = "a stream does nothing unless it is polled"]
pub struct ChangeStream(BoxStream<'static, Result<ChangeEvent>>);

impl Changes {
    /// Yields the changes so far, and then those of each new commit to the branch, which it looks for this often.
    ///
    /// The batches follow the table's schema as that changes. The stream fails if its position expires, or if the
    /// branch is rolled back past it.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use futures::TryStreamExt;
    /// use sastrugi_reader::{ChangeEvent, TableScanExt};
    ///
    /// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
    /// # let (_warehouse, table) = sastrugi_testkit::orders().await;
    /// let mut events = table.changes().follow(Duration::from_secs(5));
    /// assert!(matches!(events.try_next().await?, Some(ChangeEvent::Rows(rows)) if rows.num_rows() == 3));
    /// assert!(matches!(events.try_next().await?, Some(ChangeEvent::Position(_))));
    /// # Ok(()) }
    /// ```
    pub fn follow(self, interval: Duration) -> ChangeStream {
        let rounds = stream::try_unfold((self, 0, Duration::ZERO), move |(mut changes, ordinal, wait)| async move {
            if matches!(changes.end, Revision::Snapshot(_)) {
                return Err(changes.named(Error::invalid("a stream that follows a branch has no last snapshot")));
            }
            tokio::time::sleep(wait).await;
            changes.table = changes.table.refresh().await?;
            let (events, ordinal) = changes.events(changes.bind()?, changes.table.metadata(), ordinal)?;
            let head = version_at(Some(&changes.end), changes.table.metadata())?.0.map(|head| head.id());
            let wait = if head == changes.after { interval } else { Duration::ZERO };
            changes.after = head;
            Ok(Some((events, (changes, ordinal, wait))))
        });
        ChangeStream(until_error(rounds.try_flatten()).boxed())
    }
}

impl Stream for ChangeStream {
    type Item = Result<ChangeEvent>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for ChangeStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeStream").finish_non_exhaustive()
    }
}
