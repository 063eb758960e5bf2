//! Server-side scan planning: submitting a scan, waiting for its plan, and fetching the pieces.

mod files;
pub(crate) mod filter;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use sastrugi_catalog::{PlannedFile, PlannedScan, ScanRequest};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::{compute, without_remote_signer};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;

use self::files::{ContentFile, FileScanTask};
use crate::access::{VendedCredential, Vendor, storage_credentials};
use crate::operation::Operation;
use crate::routes::Target;
use crate::session::Session;
use crate::tables::Tables;
use crate::transport::{Reply, ServerError};

/// How many pieces of a plan are fetched at once.
const FETCH_AHEAD: usize = 4;

/// Any reply about a plan. Which fields it has depends on the operation and the status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct PlanReply {
    #[serde(alias = "plan-status")]
    status: Option<String>,
    plan_id: Option<String>,
    error: Option<Json>,
    plan_tasks: Option<Vec<String>>,
    file_scan_tasks: Option<Vec<FileScanTask>>,
    delete_files: Option<Vec<ContentFile>>,
    storage_credentials: Option<Vec<VendedCredential>>,
}

struct Scan {
    session: Session,
    request: ScanRequest,
    /// The filter as it was sent.
    filter: Json,
}

/// The files of one reply, and the further pieces that it names.
struct Piece {
    files: Vec<PlannedFile>,
    further: Vec<String>,
}

/// A plan for which the server holds state. Dropping it before its end cancels it.
struct Plan {
    scan: Arc<Scan>,
    id: Option<String>,
    waiting: VecDeque<String>,
    seen: HashSet<String>,
    fetching: FuturesOrdered<BoxFuture<'static, Result<Piece>>>,
}

impl Tables {
    pub(crate) async fn plan(&self, request: ScanRequest) -> Result<PlannedScan> {
        let session = self.session_for(request.name(), Some(request.table()));
        let filter = filter::inclusive(request.filter(), request.schema());
        let scan = Arc::new(Scan { session, request, filter });
        let (waiting, seen, fetching) = Default::default();
        let mut plan = Plan { scan: Arc::clone(&scan), id: None, waiting, seen, fetching };

        let timeout = scan.session.server.settings.planning_timeout;
        let (reply, mut completed) = tokio::time::timeout(timeout, plan.complete()).await.map_err(|_| {
            Error::new(ErrorKind::Unavailable, format_args!("the catalog did not plan the scan within {timeout:?}"))
        })??;

        let mut storage = scan.request.table().storage().clone();
        let vended = storage_credentials(completed.storage_credentials.take());
        if !vended.is_empty() {
            let source = Vendor::new(scan.session.clone(), scan.request.name().clone(), plan.id.clone());
            storage = without_remote_signer(storage).with_vended_credentials(vended);
            storage = storage.with_credential_source(Arc::new(source));
        }
        plan.fetching.push_back(scan.piece(reply, completed).boxed());
        let pieces = stream::try_unfold(plan, |mut plan| async move {
            Ok::<_, Error>(plan.next_files().await?.map(|files| (stream::iter(files).map(Ok), plan)))
        });
        Ok(PlannedScan::new(storage, pieces.try_flatten().boxed()))
    }
}

impl Scan {
    fn body(&self) -> Json {
        let (request, schema) = (&self.request, self.request.schema());
        let names: Vec<String> = request.columns().iter().filter_map(|id| filter::field_name(schema, *id)).collect();
        let mut body = json!({
            "snapshot-id": request.snapshot_id(),
            "select": names,
            "case-sensitive": true,
            "use-snapshot-schema": schema.id() != request.table().metadata().current_schema().id(),
        });
        if self.filter != Json::Bool(true) {
            body["filter"] = self.filter.clone();
        }
        // Under a filter, the server could count rows that we then drop.
        if let Some(rows) = request.limit().filter(|_| request.filter().predicates().next().is_none()) {
            body["min-rows-requested"] = json!(i64::try_from(rows).unwrap_or(i64::MAX));
        }
        body
    }

    async fn fetch(self: Arc<Self>, task: String) -> Result<Piece> {
        let request = self.session.request(Operation::FETCH_TASKS, Target::Object(self.request.name()))?;
        let reply = request.json(&json!({ "plan-task": task }))?.send().await?;
        let parsed: PlanReply = reply.json().await?;
        if parsed.error.is_some() {
            return Err(failed(&reply, &parsed.error.unwrap_or_default()));
        }
        self.piece(reply, parsed).await
    }

    async fn piece(self: Arc<Self>, reply: Reply, parsed: PlanReply) -> Result<Piece> {
        let (tasks, deletes) = (parsed.file_scan_tasks.unwrap_or_default(), parsed.delete_files.unwrap_or_default());
        let files = compute(move || files::resolve(&self.request, &self.filter, &tasks, &deletes)).await;
        Ok(Piece { files: files.map_err(|error| reply.locate(error))?, further: parsed.plan_tasks.unwrap_or_default() })
    }
}

impl Plan {
    /// Submits the scan, and polls until the server has planned it.
    async fn complete(&mut self) -> Result<(Reply, PlanReply)> {
        let scan = Arc::clone(&self.scan);
        let (session, name) = (&scan.session, scan.request.name());
        let waits = ExponentialBuilder::new().with_min_delay(Duration::from_millis(20)).with_jitter();
        let mut waits = waits.with_max_delay(Duration::from_secs(2)).without_max_times().build();
        let mut request = session.request(Operation::PLAN_SCAN, Target::Object(name))?.json(&scan.body())?;
        loop {
            let reply = request.send().await?;
            let mut parsed: PlanReply = reply.json().await?;
            self.id = parsed.plan_id.take().or(self.id.take());
            match (parsed.status.as_deref().map(str::to_ascii_lowercase).as_deref(), &self.id) {
                (Some("completed"), _) => return Ok((reply, parsed)),
                (Some("submitted"), Some(id)) => {
                    request = session.request(Operation::FETCH_PLAN, Target::Plan(name, id))?
                }
                (Some("failed"), _) => {
                    self.id = None;
                    return Err(failed(&reply, &parsed.error.unwrap_or_default()));
                }
                (Some("cancelled"), _) => {
                    self.id = None;
                    return Err(reply.unusable("the catalog cancelled the plan"));
                }
                _ => return Err(reply.unusable("the reply has no known status, or no plan-id to ask about")),
            }
            tokio::time::sleep(waits.next().unwrap_or_default()).await;
        }
    }

    async fn next_files(&mut self) -> Result<Option<Vec<PlannedFile>>> {
        while self.fetching.len() < FETCH_AHEAD
            && let Some(task) = self.waiting.pop_front()
        {
            self.fetching.push_back(Arc::clone(&self.scan).fetch(task).boxed());
        }
        let Some(piece) = self.fetching.next().await.transpose()? else {
            self.id = None;
            return Ok(None);
        };
        for task in piece.further {
            if !self.seen.insert(task.clone()) {
                let message = "the catalog repeated a plan task, whose rows would be read twice";
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            self.waiting.push_back(task);
        }
        Ok(Some(piece.files))
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.id.take(), Handle::try_current()) else { return };
        let scan = Arc::clone(&self.scan);
        runtime.spawn(async move {
            let target = Target::Plan(scan.request.name(), &id);
            if let Err(error) = async { scan.session.request(Operation::CANCEL_PLAN, target)?.send().await }.await {
                tracing::debug!(%error, "a plan was not cancelled");
            }
        });
    }
}

fn failed(reply: &Reply, error: &Json) -> Error {
    let code = error.get("code").and_then(Json::as_u64).and_then(|code| u16::try_from(code).ok());
    let words = ServerError::parse(error).map_or("no reason was given".to_owned(), |said| said.to_string());
    let message = format!("planning failed: {}", reply.redactor.clean(&words));
    reply.locate(Error::new(ServerError::kind_of(code.unwrap_or(500)), message))
}
