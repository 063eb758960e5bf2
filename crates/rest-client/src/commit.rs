//! Commits. Each is sent once, and its outcome is applied, refused or unknown.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use sastrugi_catalog::{CommitRequest, LoadedTable, TableName};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{ErrorKind, Result, SortOrderId};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::access::{Grant, TableAccess};
use crate::operation::Operation;
use crate::routes::Target;
use crate::session::{IdempotencyKey, Session};
use crate::settings::Snapshots;
use crate::tables::{Tables, Version, applied_but_unreadable};
use crate::transport::Reply;

#[derive(Serialize)]
struct TableChange<'a> {
    identifier: &'a TableName,
    requirements: &'a [TableRequirement],
    updates: Cow<'a, [TableUpdate]>,
}

impl<'a> TableChange<'a> {
    fn of(request: &'a CommitRequest) -> Self {
        let updates = without_known_sort_order(request).map_or(Cow::Borrowed(request.updates()), Cow::Owned);
        Self { identifier: request.name(), requirements: request.requirements(), updates }
    }
}

/// The last commit to a table whose outcome is not known. If it is sent again, it must have the same key.
#[derive(Default)]
pub(crate) struct InDoubt(Mutex<Option<(Bytes, IdempotencyKey)>>);

impl InDoubt {
    /// Recorded before the request is sent, since the caller may drop the future.
    fn key_for(&self, body: &Bytes, session: &Session) -> Option<IdempotencyKey> {
        let mut last = self.last();
        let same = last.take().filter(|(sent, key)| sent == body && Instant::now() < key.expires_at);
        *last = same.or_else(|| Some((body.clone(), session.new_key()?)));
        last.as_ref().map(|(_, key)| *key)
    }

    fn settled(&self, body: &Bytes) {
        self.last().take_if(|(sent, _)| sent == body);
    }

    fn last(&self) -> MutexGuard<'_, Option<(Bytes, IdempotencyKey)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tables {
    pub(crate) async fn commit(&self, request: &CommitRequest) -> Result<LoadedTable> {
        let (name, pacing) = (request.name(), &self.session.server.pacing);
        let (access, session) = (self.access_of(name, request.base()), self.session_for(name, request.base()));
        let mut commit =
            session.request(Operation::COMMIT_TABLE, Target::Object(name))?.json(&TableChange::of(request))?;
        let body = commit.call.body.clone();
        if let Some(access) = &access {
            commit = commit.key(access.in_doubt.key_for(&body, &session));
        }

        pacing.wait_for(name).await;
        self.forget(name);
        let start = Instant::now();
        let outcome = commit.send().await;
        pacing.answered(name);
        let unsettled = [ErrorKind::CommitStateUnknown, ErrorKind::Unavailable];
        if let Some(access) = &access
            && !outcome.as_ref().is_err_and(|error| unsettled.contains(&error.kind()))
        {
            access.in_doubt.settled(&body);
        }
        let reply = outcome?;
        session.report_commit(request, start.elapsed());
        self.committed(request, access, &reply).await
    }

    /// The table after a commit that was applied. It fails only if there is no way at all to tell.
    async fn committed(
        &self,
        request: &CommitRequest,
        access: Option<Arc<TableAccess>>,
        reply: &Reply,
    ) -> Result<LoadedTable> {
        let (name, base) = (request.name(), request.base());
        let answered = Version::read(reply).await.map(|(version, _)| version);
        let stayed = |version: &Version| base.is_some_and(|it| it.metadata().location() == version.metadata.location());
        let answered = match (answered, &access) {
            (Ok(version), Some(access)) if stayed(&version) => return Ok(Arc::clone(access).attach(version)),
            (answered, _) => answered,
        };

        // The reply to a commit grants nothing, so a table that is new to us or has moved is loaded for its storage.
        let loaded = self.load(name, Snapshots::All).await;
        let access = self.access_of(name, loaded.as_ref().ok()).or(access);
        let version = match (answered, loaded) {
            (Ok(version), _) => version,
            (Err(_), Ok(loaded)) => return Ok(loaded),
            (Err(error), Err(_)) => {
                let applied = base.and_then(|base| base.metadata().apply(request.updates()).ok());
                let version =
                    Version { metadata: applied.ok_or_else(|| applied_but_unreadable(error))?, location: None };
                // Others may have added snapshots that this guess lacks.
                return Ok(self.granted(name, access)?.attach(version).without_history());
            }
        };
        Ok(self.granted(name, access)?.attach(version))
    }

    fn granted(&self, name: &TableName, access: Option<Arc<TableAccess>>) -> Result<Arc<TableAccess>> {
        let plain = || TableAccess::new(self, name, Grant::default()).map(Arc::new).map_err(applied_but_unreadable);
        access.map_or_else(plain, Ok)
    }

    pub(crate) async fn commit_all(&self, requests: &[CommitRequest]) -> Result<()> {
        if requests.is_empty() {
            return Ok(());
        }
        let changes: Vec<TableChange<'_>> = requests.iter().map(TableChange::of).collect();
        let body = json!({ "table-changes": changes });
        let commit = self.session.request(Operation::COMMIT_TABLES, Target::Catalog)?.json(&body)?;
        let pacing = &self.session.server.pacing;
        for request in requests {
            pacing.wait_for(request.name()).await;
            self.forget(request.name());
        }
        let start = Instant::now();
        let outcome = commit.send().await;
        for request in requests {
            pacing.answered(request.name());
            if outcome.is_ok() {
                self.session.report_commit(request, start.elapsed());
            }
        }
        outcome.map(drop).map_err(|error| error.context(format_args!("cannot commit to {} tables", requests.len())))
    }
}

/// Some servers refuse a sort order that the table has already, so the commit names the existing one.
/// `None` if there is nothing to change.
fn without_known_sort_order(request: &CommitRequest) -> Option<Vec<TableUpdate>> {
    let base = request.base().filter(|_| !request.requirements().contains(&TableRequirement::AssertCreate))?;
    let known = |update: &TableUpdate| match update {
        TableUpdate::AddSortOrder { sort_order } => {
            let same = base.metadata().sort_orders().iter().find(|order| order.fields() == sort_order.fields())?;
            Some((sort_order.id(), same.id()))
        }
        _ => None,
    };
    request.updates().iter().find_map(known)?;

    let (mut updates, mut replaced) = (Vec::new(), None);
    for update in request.updates() {
        match (update, replaced) {
            (TableUpdate::AddSortOrder { .. }, _) => {
                replaced = known(update);
                updates.extend(replaced.is_none().then(|| update.clone()));
            }
            (TableUpdate::SetDefaultSortOrder { sort_order_id }, Some((added, existing)))
                if [added, SortOrderId::from(TableUpdate::LAST_ADDED)].contains(sort_order_id) =>
            {
                updates.push(TableUpdate::SetDefaultSortOrder { sort_order_id: existing });
            }
            _ => updates.push(update.clone()),
        }
    }
    Some(updates)
}
