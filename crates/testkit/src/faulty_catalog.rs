//! A catalog whose commits go wrong on request.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use futures::future::BoxFuture;
use sastrugi_catalog::{
    Catalog, CommitRequest, CommitViewRequest, CreateTableRequest, CreateViewRequest, Listing, LoadedTable, LoadedView,
    Namespace, PlannedScan, RegisterRequest, ScanReport, ScanRequest, TableName, UpdateNamespaceRequest,
};
use sastrugi_spec::{Error, ErrorKind, IdentifierCase, Result};

/// What happens to one commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitFault {
    /// Nothing: it reaches the catalog, and so does the answer come back.
    Pass,
    /// It is not applied, and fails with this kind.
    Refuse(ErrorKind),
    /// It is not applied, and its outcome is unknown.
    LoseRequest,
    /// It reaches the catalog, and its outcome is unknown.
    LoseReply,
    /// Its outcome is unknown, and it reaches the catalog only on [`FaultyCatalog::deliver_delayed`].
    Delay,
    /// It reaches the catalog twice, as when a proxy resends it, and the second answer comes back.
    SendTwice,
}

/// Wraps a catalog, and spoils commits to tables in the order that faults were injected.
pub struct FaultyCatalog {
    inner: Arc<dyn Catalog>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    faults: VecDeque<CommitFault>,
    rivals: VecDeque<BoxFuture<'static, ()>>,
    delayed: Vec<Vec<CommitRequest>>,
    seen: Vec<CommitRequest>,
    failing_loads: usize,
}

impl FaultyCatalog {
    /// A catalog that behaves as `inner` until told otherwise.
    pub fn new(inner: Arc<dyn Catalog>) -> Arc<Self> {
        Arc::new(Self { inner, state: Mutex::default() })
    }

    /// Queues one fault for each of the next commits.
    pub fn inject(&self, faults: impl IntoIterator<Item = CommitFault>) {
        self.state().faults.extend(faults);
    }

    /// Queues work, such as another writer's commit, that runs just before the next commit is passed on.
    pub fn before_next_commit(&self, rival: impl Future<Output = ()> + Send + 'static) {
        self.state().rivals.push_back(Box::pin(rival));
    }

    /// Makes this many loads of tables fail as unavailable.
    pub fn fail_loads(&self, count: usize) {
        self.state().failing_loads = count;
    }

    /// Passes on the commits that were [delayed](CommitFault::Delay), and gives the catalog's answers.
    pub async fn deliver_delayed(&self) -> Vec<Result<()>> {
        let (delayed, mut answers) = (std::mem::take(&mut self.state().delayed), Vec::new());
        for requests in delayed {
            answers.push(match <[CommitRequest; 1]>::try_from(requests) {
                Ok([request]) => self.inner.commit_table(request).await.map(drop),
                Err(requests) => self.inner.commit_tables(requests).await,
            });
        }
        answers
    }

    /// Every commit that was attempted, whatever became of it.
    pub fn commits(&self) -> Vec<CommitRequest> {
        self.state().seen.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn commit<T, F: Future<Output = Result<T>>>(
        &self,
        requests: &[CommitRequest],
        send: impl Fn() -> F,
    ) -> Result<T> {
        let (fault, rival) = {
            let mut state = self.state();
            state.seen.extend_from_slice(requests);
            (state.faults.pop_front(), state.rivals.pop_front())
        };
        if let Some(rival) = rival {
            rival.await;
        }
        match fault.unwrap_or(CommitFault::Pass) {
            CommitFault::Pass => return send().await,
            CommitFault::Refuse(kind) => return Err(Error::new(kind, "injected refusal")),
            CommitFault::SendTwice => {
                drop(send().await);
                return send().await;
            }
            CommitFault::LoseRequest => {}
            CommitFault::LoseReply => drop(send().await),
            CommitFault::Delay => self.state().delayed.push(requests.to_vec()),
        }
        Err(Error::new(ErrorKind::CommitStateUnknown, "injected loss of the reply"))
    }
}

impl fmt::Debug for FaultyCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FaultyCatalog").field(&self.inner).finish()
    }
}

#[async_trait]
impl Catalog for FaultyCatalog {
    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable> {
        self.commit(std::slice::from_ref(&request), || self.inner.commit_table(request.clone())).await
    }

    async fn commit_tables(&self, requests: Vec<CommitRequest>) -> Result<()> {
        self.commit(&requests, || self.inner.commit_tables(requests.clone())).await
    }

    async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        if let left @ 1.. = &mut self.state().failing_loads {
            *left -= 1;
            return Err(Error::new(ErrorKind::Unavailable, "injected outage"));
        }
        self.inner.load_table(name).await
    }

    fn ensure_allowed(&self, feature: sastrugi_catalog::WriteFeature) -> Result<()> {
        self.inner.ensure_allowed(feature)
    }

    fn identifier_case(&self) -> IdentifierCase {
        self.inner.identifier_case()
    }

    fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace> {
        self.inner.list_namespaces(parent)
    }

    async fn create_namespace(&self, namespace: &Namespace, properties: BTreeMap<String, String>) -> Result<()> {
        self.inner.create_namespace(namespace, properties).await
    }

    async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        self.inner.namespace_properties(namespace).await
    }

    async fn namespace_exists(&self, namespace: &Namespace) -> Result<bool> {
        self.inner.namespace_exists(namespace).await
    }

    async fn update_namespace(&self, request: UpdateNamespaceRequest) -> Result<()> {
        self.inner.update_namespace(request).await
    }

    async fn drop_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.inner.drop_namespace(namespace).await
    }

    fn list_tables(&self, namespace: &Namespace) -> Listing<TableName> {
        self.inner.list_tables(namespace)
    }

    async fn create_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.inner.create_table(request).await
    }

    async fn stage_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.inner.stage_table(request).await
    }

    async fn register_table(&self, request: RegisterRequest) -> Result<LoadedTable> {
        self.inner.register_table(request).await
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        self.inner.table_exists(name).await
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.inner.rename_table(from, to).await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.inner.drop_table(name).await
    }

    async fn purge_table(&self, name: &TableName) -> Result<()> {
        self.inner.purge_table(name).await
    }

    async fn plan_scan(&self, request: ScanRequest) -> Result<PlannedScan> {
        self.inner.plan_scan(request).await
    }

    fn report_scan(&self, report: ScanReport) {
        self.inner.report_scan(report);
    }

    fn list_views(&self, namespace: &Namespace) -> Listing<TableName> {
        self.inner.list_views(namespace)
    }

    async fn create_view(&self, request: CreateViewRequest) -> Result<LoadedView> {
        self.inner.create_view(request).await
    }

    async fn register_view(&self, request: RegisterRequest) -> Result<LoadedView> {
        self.inner.register_view(request).await
    }

    async fn load_view(&self, name: &TableName) -> Result<LoadedView> {
        self.inner.load_view(name).await
    }

    async fn view_exists(&self, name: &TableName) -> Result<bool> {
        self.inner.view_exists(name).await
    }

    async fn commit_view(&self, request: CommitViewRequest) -> Result<LoadedView> {
        self.inner.commit_view(request).await
    }

    async fn rename_view(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.inner.rename_view(from, to).await
    }

    async fn drop_view(&self, name: &TableName) -> Result<()> {
        self.inner.drop_view(name).await
    }
}
