//! Running one statement, and running it again while that is safe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future, stream};
use sastrugi_datafusion::internal::{CommitFence, is_setting};
use sastrugi_datafusion::{IcebergCatalog, Session, into_error, split_statements};
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::sync::OnceCell;
use url::Url;

use super::roster::Roster;
use crate::activity::Activity;
use crate::caller::Caller;
use crate::catalogs::Named;
use crate::net::{Links, Losses};
use crate::plan::Placement;

pub(super) struct Runner {
    pub(super) named: Named,
    /// For callers without a token. Those with one get connections of their own, for one statement.
    pub(super) own: Vec<(String, IcebergCatalog)>,
    pub(super) requires_token: bool,
    pub(super) partitions: usize,
    pub(super) roster: Arc<Roster>,
}

pub(super) struct Answer {
    pub(super) schema: SchemaRef,
    pub(super) batches: BoxStream<'static, Result<RecordBatch>>,
}

/// One try at a statement.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub(crate) caller: Caller,
    pub(crate) roster: Arc<Roster>,
    pub(crate) activity: Activity,
    /// Of the earlier tries too.
    losses: Arc<Losses>,
    workers: OnceCell<Vec<Url>>,
    is_analyzed: AtomicBool,
}

impl Attempt {
    /// The roll is called only for a statement that needs workers.
    pub(crate) async fn workers(&self) -> Result<Vec<Url>> {
        self.workers.get_or_try_init(|| self.roster.call(self.losses.all())).await.cloned()
    }

    /// Whether the statement is an `EXPLAIN ANALYZE`, which the physical optimiser is not told.
    pub(crate) fn is_analyzed(&self) -> bool {
        self.is_analyzed.load(Ordering::Relaxed)
    }

    pub(crate) fn links(&self) -> Links {
        Links::new(Arc::clone(&self.roster.dialer), Arc::clone(&self.losses))
    }
}

pub(super) fn catalogs(named: &Named, caller: &Caller) -> Vec<(String, IcebergCatalog)> {
    let connects = named.signed_in(caller.token.as_ref());
    connects.map(|(name, connect)| (name, IcebergCatalog::connecting(connect))).collect()
}

impl Runner {
    pub(super) fn admit(&self, caller: &Caller) -> Result<()> {
        match (self.requires_token, &caller.token) {
            (true, None) => Err(Error::new(ErrorKind::Unauthorized, "this coordinator needs the caller's token")),
            _ => Ok(()),
        }
    }

    /// Returns with the first rows, so that until then nothing has been sent that another try would send again.
    pub(super) async fn run(&self, caller: Caller, text: &str) -> Result<Answer> {
        let catalogs = if caller.token.is_some() { catalogs(&self.named, &caller) } else { self.own.clone() };
        let losses = Arc::<Losses>::default();
        loop {
            let (lost_before, fence) = (losses.all().len(), Arc::<CommitFence>::default());
            let attempt = Arc::new(Attempt {
                caller: caller.clone(),
                roster: Arc::clone(&self.roster),
                activity: Activity::new(&caller),
                losses: Arc::clone(&losses),
                workers: OnceCell::new(),
                is_analyzed: AtomicBool::new(false),
            });
            let session = self.session(&attempt, &fence, &catalogs);
            let mut record = Record::new(Arc::clone(&attempt));
            match first_rows(&session, &attempt, text).await {
                Ok(answer) => return Ok(record.follow(answer)),
                // Each try has fewer workers than the last, so they come to an end.
                Err(error) if losses.all().len() > lost_before && !fence.is_crossed() => {
                    record.end("running the statement again", Some(&error));
                }
                Err(error) => {
                    record.end("statement failed", Some(&error));
                    return Err(error);
                }
            }
        }
    }

    fn session(&self, attempt: &Arc<Attempt>, fence: &Arc<CommitFence>, all: &[(String, IcebergCatalog)]) -> Session {
        let config = Session::default_config().with_target_partitions(self.partitions);
        let state = SessionStateBuilder::new()
            .with_default_features()
            .with_config(config.with_extension(Arc::clone(fence)))
            .with_physical_optimizer_rule(Arc::new(Placement(Arc::clone(attempt))));
        let session = Session::from_context(SessionContext::new_with_state(state.build()));
        for (name, catalog) in all {
            session.attach_with(name, catalog.clone());
        }
        session.confined()
    }
}

/// `text` is a statement, after any number of settings.
async fn first_rows(session: &Session, attempt: &Attempt, text: &str) -> Result<Answer> {
    let statements = split_statements(text).map_err(into_error)?;
    let (statement, settings) =
        statements.split_last().ok_or_else(|| Error::invalid("the request has no statement"))?;
    if !settings.iter().all(|setting| is_setting(setting)) {
        return Err(Error::invalid("a request has one statement, and only USE, SET and RESET may come before it"));
    }
    for setting in settings {
        let _ = session.sql(setting).await.map_err(into_error)?;
    }
    let frame = session.sql(statement).await.map_err(into_error)?;
    attempt.is_analyzed.store(matches!(frame.logical_plan(), LogicalPlan::Analyze(_)), Ordering::Relaxed);
    let batches = frame.execute_stream().await.map_err(into_error)?;
    let schema = batches.schema();
    let mut batches = batches.map_err(into_error).try_filter(|batch| future::ready(batch.num_rows() > 0)).fuse();
    let first = batches.try_next().await?;
    Ok(Answer { schema, batches: stream::iter(first.map(Ok)).chain(batches).boxed() })
}

/// The log's line for a try. The statement's text is left out, since it may hold secrets.
struct Record {
    attempt: Option<Arc<Attempt>>,
    started: Instant,
    rows: usize,
}

impl Record {
    fn new(attempt: Arc<Attempt>) -> Self {
        Self { attempt: Some(attempt), started: Instant::now(), rows: 0 }
    }

    fn follow(self, Answer { schema, batches }: Answer) -> Answer {
        let batches = stream::try_unfold((self, batches), |(mut record, mut batches)| async move {
            let next = batches.try_next().await;
            match &next {
                Ok(Some(batch)) => record.rows += batch.num_rows(),
                Ok(None) => record.end("statement finished", None),
                Err(error) => record.end("statement failed", Some(error)),
            }
            Ok(next?.map(|batch| (batch, (record, batches))))
        });
        Answer { schema, batches: batches.boxed() }
    }

    fn end(&mut self, outcome: &str, error: Option<&Error>) {
        let Some(attempt) = self.attempt.take() else { return };
        attempt.activity.report();
        for (worker, loss) in attempt.losses.all() {
            attempt.roster.note(&worker, Some(&loss.to_string()));
        }
        let (Caller { query, label, .. }, rows, elapsed) = (&attempt.caller, self.rows, self.started.elapsed());
        let error = error.map(|error| tracing::field::debug(error.to_string()));
        tracing::info!(rows, ?elapsed, %query, ?label, error, "{outcome}");
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.end("statement cancelled", None);
    }
}
