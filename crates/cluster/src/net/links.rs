//! The engine's calls to workers for one query, watched for the loss of a worker.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    MaybeEncoded, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use sastrugi::storage::internal::compute;
use sastrugi_datafusion::into_error;
use sastrugi_spec::{Error, ErrorKind};
use tokio::sync::watch;
use tonic::Status;
use url::Url;

use super::Dialer;
use crate::failure::{cause, external, from_task_error};
use crate::lock;

/// The workers that a statement has lost, and how.
#[derive(Debug, Default)]
pub(crate) struct Losses(Mutex<BTreeMap<Url, Error>>);

impl Losses {
    pub(crate) fn all(&self) -> BTreeMap<Url, Error> {
        lock(&self.0).clone()
    }

    /// Makes an error of ours of what a call to `worker` gave, and notes any worker that it shows to be lost.
    fn examine(&self, worker: &Url, error: DataFusionError) -> Error {
        let status = match &error {
            DataFusionError::External(error) => error.downcast_ref::<Status>(),
            _ => None,
        };
        let (error, lost) = match (status, from_task_error(&error)) {
            (Some(status), _) => {
                let message = format!("lost the worker {worker}: {}", cause(status));
                (Error::new(ErrorKind::Unavailable, message), Some(worker.clone()))
            }
            (None, Some(reported)) => reported,
            (None, None) => (into_error(error).context(format_args!("the worker {worker} failed")), None),
        };
        lock(&self.0).extend(lost.map(|lost| (lost, error.clone())));
        error
    }
}

#[derive(Clone)]
pub(crate) struct Links {
    dialer: Arc<Dialer>,
    losses: Arc<Losses>,
    /// What goes with each plan: the caller, and the session's settings.
    headers: HeaderMap,
    /// How many plans have yet to be accepted, or why one was not.
    undelivered: watch::Sender<Result<usize, Error>>,
}

impl Links {
    /// For a worker, which only fetches rows.
    pub(crate) fn new(dialer: Arc<Dialer>, losses: Arc<Losses>) -> Self {
        Self { dialer, losses, headers: HeaderMap::new(), undelivered: watch::Sender::new(Ok(0)) }
    }

    /// For a coordinator. No task starts until all of them have their plans, since the engine's workers wait only ten
    /// seconds for a plan, and since a refusal should come before any work.
    pub(crate) fn delivering(self, plans: usize, headers: HeaderMap) -> Self {
        Self { headers, undelivered: watch::Sender::new(Ok(plans)), ..self }
    }
}

#[async_trait]
impl ChannelResolver for Links {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let channel = self.dialer.worker(url).await.map_err(external)?;
        Ok(Box::new(Link { links: self.clone(), worker: url.clone(), channel }))
    }
}

struct Link {
    links: Links,
    worker: Url,
    channel: Box<dyn WorkerChannel>,
}

impl Link {
    fn examine(&self, error: DataFusionError) -> Error {
        self.links.losses.examine(&self.worker, error)
    }

    fn watched<T: 'static>(&self, stream: BoxStream<'static, Result<T>>) -> BoxStream<'static, Result<T>> {
        let (losses, worker) = (Arc::clone(&self.links.losses), self.worker.clone());
        stream.map_err(move |error| external(losses.examine(&worker, error))).boxed()
    }
}

#[async_trait]
impl WorkerChannel for Link {
    async fn coordinator_channel(
        &mut self,
        mut headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        headers.extend(self.links.headers.clone());
        let (plan, encoding) = (request.plan, Arc::clone(context));
        let replies = match compute(move || plan.encode(&encoding).map_err(into_error)).await {
            Ok(plan) => {
                let request = SetPlanRequest { plan: MaybeEncoded::Encoded(plan), ..request };
                let replies = self.channel.coordinator_channel(headers, request, messages, metrics, context).await;
                replies.map_err(|error| self.examine(error))
            }
            Err(error) => Err(error),
        };
        self.links.undelivered.send_modify(|undelivered| match (&replies, undelivered.as_mut()) {
            (Ok(_), Ok(plans)) => *plans = plans.saturating_sub(1),
            (Err(error), Ok(_)) => *undelivered = Err(error.clone()),
            (_, Err(_)) => {}
        });
        Ok(self.watched(replies.map_err(external)?))
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let mut undelivered = self.links.undelivered.subscribe();
        let _ = undelivered.wait_for(|plans| !matches!(plans, Ok(1..))).await;
        undelivered.borrow().clone().map_err(external)?;
        let streams = self.channel.execute_task(headers, request, metrics, context).await;
        let streams = streams.map_err(|error| external(self.examine(error)))?;
        Ok(streams.into_iter().map(|stream| self.watched(stream)).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.channel.get_worker_info(request).await
    }
}
