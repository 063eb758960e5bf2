//! Where statements run: in this process, or on a coordinator.

use std::pin::pin;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sastrugi::arrow::array::RecordBatch;
use sastrugi::arrow::schema::SchemaRef;
use sastrugi_cluster::Client;
use sastrugi_datafusion::internal::CommitFence;
use sastrugi_datafusion::{IcebergCatalog, Session, into_error};

use super::catalogs::named_catalogs;
use super::script::Statement;
use crate::commands::cluster::ClientOptions;
use crate::connection::FLUSH_TIMEOUT;
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;

pub(super) enum Engine {
    Local(Session),
    Remote(Box<Client>),
}

/// What a statement gives. One without a result has no columns.
pub(super) struct Answer {
    pub(super) schema: SchemaRef,
    pub(super) batches: BoxStream<'static, sastrugi::Result<RecordBatch>>,
}

impl Engine {
    pub(super) async fn start(catalog: &CatalogArguments, cluster: &ClientOptions) -> Outcome<Self> {
        if let Some(client) = cluster.connect().await? {
            return Ok(Self::Remote(Box::new(client)));
        }
        let session = Session::new();
        for (name, connect) in named_catalogs(catalog)? {
            session.attach_with(&name, IcebergCatalog::connecting(connect));
        }
        Ok(Self::Local(session))
    }

    /// Gives the catalogs' metrics reports time to leave.
    pub(super) async fn close(self) {
        if let Self::Local(session) = self {
            session.flush_reports(FLUSH_TIMEOUT).await;
        }
    }

    /// Stops at an interrupt, unless the statement has begun to commit: dropping it would leave the outcome unknown.
    pub(super) async fn run(&mut self, statement: &Statement<'_>, interrupt: &Interrupt) -> Outcome<Answer> {
        let fence = Arc::new(CommitFence::default());
        let is_beyond_reach = matches!(self, Self::Remote(_)) && !statement.is_query();
        let mut running = pin!(self.answer(statement.text, fence.clone()));
        match interrupt.unless_signalled(&mut running).await {
            Err(Failure::Interrupted) if fence.is_crossed() => running.await,
            Err(Failure::Interrupted) if is_beyond_reach => {
                Err(Failure::CutShort("interrupted; the coordinator may still have committed the statement".to_owned()))
            }
            outcome => outcome,
        }
    }

    async fn answer(&mut self, text: &str, fence: Arc<CommitFence>) -> Outcome<Answer> {
        match self {
            Self::Local(session) => {
                session.context().state_ref().write().config_mut().set_extension(fence);
                let frame = session.sql(text).await.map_err(into_error)?;
                let batches = frame.execute_stream().await.map_err(into_error)?;
                Ok(Answer { schema: batches.schema(), batches: batches.map_err(into_error).boxed() })
            }
            Self::Remote(client) => {
                let rows = client.sql(text).await?;
                Ok(Answer { schema: rows.schema(), batches: rows.boxed() })
            }
        }
    }
}
