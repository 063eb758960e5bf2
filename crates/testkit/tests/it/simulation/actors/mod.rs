//! Those who use the tables at once. Each has a connection of its own, and versions that may be out of date.

mod keeper;
mod reader;
mod writer;

use std::error::Error as _;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use sastrugi_catalog::Table;
use sastrugi_spec::{Error, ErrorKind, Result};

pub(super) use self::reader::Read;
pub(super) use self::writer::Write;
use super::Verdict;
use super::catalog::Connection;
use super::setup::Lake;
use super::world::World;

const AWAITS_OF_A_RETRY: u32 = 12;

/// What the actors were told, for the audit to hold against what is there.
#[derive(Default)]
pub(super) struct Journal {
    pub(super) writes: Vec<Write>,
    pub(super) reads: Vec<Read>,
    steps: i64,
}

#[derive(Debug)]
pub(super) enum Outcome<T> {
    Done(T),
    Failed(ErrorKind),
    Unknown,
    Dropped,
}

pub(super) struct Actor {
    name: &'static str,
    lake: Arc<Lake>,
    world: Arc<World>,
    connection: Arc<Connection>,
    tables: Vec<Table>,
}

impl Actor {
    pub(super) async fn new(lake: &Arc<Lake>, name: &'static str) -> Self {
        let (connection, mut tables) = (lake.connect(name), Vec::new());
        for table in &lake.names {
            tables.push(Table::load(connection.clone(), table).await.unwrap());
        }
        Self { name, lake: lake.clone(), world: lake.world.clone(), connection, tables }
    }

    /// Waits, and then mostly looks for newer versions.
    async fn rest(&mut self) {
        self.world.pause(0..self.world.one_of(&[20, 300, 1500])).await;
        for table in &mut self.tables {
            if self.world.chance(0.7)
                && let Ok(newer) = table.refresh().await
            {
                *table = newer;
            }
        }
    }

    /// Runs one operation, and may drop it at any await. It usually has fewer than `awaits`.
    async fn attempt<T>(&self, what: &str, awaits: u32, work: impl Future<Output = Result<T>>) -> Verdict<Outcome<T>> {
        let _lease = self.connection.begin_operation();
        self.world.note(format_args!("{}: begins {what}", self.name));
        // Most awaits come before the commit, but those after it matter most.
        let from_commit = self.world.chance(0.5);
        let most = if from_commit { AWAITS_OF_A_RETRY } else { awaits };
        let mut patience = match self.world.chance(self.lake.drop_rate) {
            true => self.world.pick(0..self.world.pick(1..=most)),
            false => u32::MAX,
        };
        let mut work = pin!(work);
        let ending = poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Ready(result) => Poll::Ready(Some(result)),
            Poll::Pending if from_commit && !self.connection.has_sent_commit() => Poll::Pending,
            Poll::Pending if patience == 0 => Poll::Ready(None),
            Poll::Pending => {
                patience -= 1;
                Poll::Pending
            }
        });
        let (outcome, ending) = match ending.await {
            None => (Outcome::Dropped, "Dropped".to_owned()),
            Some(Ok(done)) => (Outcome::Done(done), "Done".to_owned()),
            Some(Err(error)) => {
                ensure!(is_explained(&error), "{what} failed with {:?}: {error}", error.kind());
                let is_unknown = error.kind() == ErrorKind::CommitStateUnknown;
                (
                    if is_unknown { Outcome::Unknown } else { Outcome::Failed(error.kind()) },
                    format!("{:?}", error.kind()),
                )
            }
        };
        self.world.note(format_args!("{}: ends with {ending}", self.name));
        Ok(outcome)
    }
}

/// Whether a fault or another actor can have caused it. A file is gone once its snapshot has expired.
fn is_explained(error: &Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let is_injected = |text: String| text.contains("injected fault") || text.contains("the store sent");
    match error.kind() {
        ErrorKind::Conflict | ErrorKind::RetriesExhausted | ErrorKind::CommitStateUnknown => true,
        ErrorKind::NotFound => error.file().is_some(),
        ErrorKind::Unavailable | ErrorKind::Unauthorized => {
            is_injected(error.to_string()) || causes.any(|cause| is_injected(cause.to_string()))
        }
        _ => false,
    }
}
