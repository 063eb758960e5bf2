//! The real SQL catalog, as one actor reaches it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use sastrugi_catalog::{Catalog, CommitRequest, CreateTableRequest, Listing, LoadedTable, Namespace, TableName};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;

use super::network::Fate::{self, Delay, Deny, Echo, Fail, Late, LoseReply, LoseRequest, Pace, Pass, Twice};
use super::network::Line;
use super::world::Lease;

#[derive(Debug)]
pub(super) struct Connection {
    catalog: Arc<dyn Catalog>,
    commits: Line,
    loads: Line,
    storage: Storage,
    /// Whether the catalog is a server behind a proxy, and not a part of the actor's process.
    is_remote: bool,
    /// That of the actor's current operation.
    lease: Mutex<Weak<i64>>,
    has_sent_commit: AtomicBool,
}

impl Connection {
    pub(super) fn new(
        catalog: Arc<dyn Catalog>,
        [commits, loads]: [Line; 2],
        storage: Storage,
        is_remote: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            catalog,
            commits,
            loads,
            storage,
            is_remote,
            lease: Mutex::default(),
            has_sent_commit: false.into(),
        })
    }

    pub(super) fn begin_operation(&self) -> Lease {
        let lease = self.commits.world.lease();
        *self.lease.lock().unwrap() = Arc::downgrade(&lease);
        self.has_sent_commit.store(false, Ordering::Relaxed);
        lease
    }

    /// Whether the current operation has come so far.
    pub(super) fn has_sent_commit(&self) -> bool {
        self.has_sent_commit.load(Ordering::Relaxed)
    }

    fn with_own_storage(&self, loaded: LoadedTable) -> LoadedTable {
        LoadedTable::new(loaded.metadata().clone(), self.storage.clone())
            .with_metadata_location(loaded.metadata_location().unwrap())
    }

    async fn commit(&self, mut requests: Vec<CommitRequest>) -> Result<Option<LoadedTable>> {
        let faults: &[Fate] = match self.is_remote {
            true => &[Delay, Fail, Deny, Pace, LoseRequest, LoseReply, LoseReply, Late, Late, Twice, Twice, Echo],
            false => &[Delay, Fail, LoseRequest, LoseReply, Late],
        };
        let (fate, what) = (self.commits.fate("commit fault", faults), describe(&requests));
        self.has_sent_commit.store(true, Ordering::Relaxed);
        if self.is_remote {
            // The protocol has no field for the version that a commit was prepared on.
            let bare = |it: &CommitRequest| {
                CommitRequest::new(it.name().clone(), it.requirements().to_vec(), it.updates().to_vec())
            };
            requests = requests.iter().map(bare).collect();
        } else if fate == Pass {
            // Dropping the caller stops an embedded catalog wherever it is.
            let answer = apply(self.catalog.clone(), requests, None).await;
            self.commits.world.note(format_args!(
                "{}: {what}: {:?}",
                self.commits.actor,
                answer.as_ref().err().map(Error::kind)
            ));
            return answer;
        }
        let (catalog, lease) = (self.catalog.clone(), self.lease.lock().unwrap().upgrade());
        let reply =
            self.commits.send(what, fate, move || apply(catalog.clone(), requests.clone(), lease.clone())).await;
        match reply {
            Some(answer) if self.is_remote => answer.map_err(as_a_server_answers),
            reply => reply.unwrap_or_else(|| Err(injected(fate))),
        }
    }
}

async fn apply(
    catalog: Arc<dyn Catalog>,
    mut requests: Vec<CommitRequest>,
    _held: Option<Lease>,
) -> Result<Option<LoadedTable>> {
    match requests.len() {
        1 => catalog.commit_table(requests.remove(0)).await.map(Some),
        _ => catalog.commit_tables(requests).await.map(|()| None),
    }
}

fn describe(requests: &[CommitRequest]) -> String {
    let one = |request: &CommitRequest| {
        let added = request.updates().iter().filter_map(|update| match update {
            TableUpdate::AddSnapshot { snapshot } => Some(snapshot.id().to_string()),
            _ => None,
        });
        format!("commit to {} with snapshots [{}]", request.name(), added.collect::<Vec<_>>().join(", "))
    };
    requests.iter().map(one).collect::<Vec<_>>().join(" and ")
}

fn injected(fate: Fate) -> Error {
    let kind = match fate {
        Fail => ErrorKind::Unavailable,
        Deny => ErrorKind::Unauthorized,
        Pace => ErrorKind::Conflict,
        _ => ErrorKind::CommitStateUnknown,
    };
    Error::new(kind, "injected fault")
}

/// A failure of the server's own storage is a 500, and Java's servers answer a stale sequence number with a 400.
fn as_a_server_answers(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Unavailable => error.with_kind(ErrorKind::CommitStateUnknown),
        ErrorKind::Conflict if error.to_string().contains("cannot add snapshot") => {
            error.with_kind(ErrorKind::InvalidInput)
        }
        _ => error,
    }
}

#[async_trait]
impl Catalog for Connection {
    async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        let (what, fate) = (format!("load {name}"), self.loads.fate("load fault", &[Delay, Fail]));
        let (catalog, name) = (self.catalog.clone(), name.clone());
        let reply = self.loads.send(what, fate, move || {
            let (catalog, name) = (catalog.clone(), name.clone());
            async move { catalog.load_table(&name).await }
        });
        reply.await.unwrap_or_else(|| Err(injected(fate))).map(|loaded| self.with_own_storage(loaded))
    }

    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable> {
        Ok(self.with_own_storage(self.commit(vec![request]).await?.unwrap()))
    }

    async fn commit_tables(&self, requests: Vec<CommitRequest>) -> Result<()> {
        self.commit(requests).await.map(drop)
    }

    fn list_tables(&self, namespace: &Namespace) -> Listing<TableName> {
        self.catalog.list_tables(namespace)
    }

    fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace> {
        self.catalog.list_namespaces(parent)
    }

    async fn create_namespace(&self, namespace: &Namespace, properties: BTreeMap<String, String>) -> Result<()> {
        self.catalog.create_namespace(namespace, properties).await
    }

    async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        self.catalog.namespace_properties(namespace).await
    }

    async fn drop_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.catalog.drop_namespace(namespace).await
    }

    async fn create_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.catalog.create_table(request).await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.catalog.drop_table(name).await
    }
}
