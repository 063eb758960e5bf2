//! The loader's session and stage, which one job at a time holds.

use std::sync::Arc;

use sastrugi_spec::{Error, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};
use uuid::Uuid;

use super::table::{Table, TableName};
use crate::Config;
use crate::dialect::{Identifier, ObjectName};
use crate::sql::{Client, OnDrop, SqlError, StagePath, Transport};

pub(super) struct Shared {
    pub(super) config: Config,
    /// Empty while a job has the workspace, so only a job that gives it back leaves it for the next.
    idle: Arc<Mutex<Option<Workspace>>>,
}

pub(super) struct Workspace {
    pub(super) client: Client,
    /// With the dataset that holds it.
    pub(super) stage: Option<(Identifier, StagePath)>,
    has_current_schema: bool,
}

/// One job's hold on the workspace. Dropping it closes the session, before the next job may start.
///
/// A dropped job may have a statement on its way. After a `ROLLBACK`, that one would be committed by itself. The end of
/// the session undoes the transaction, drops the stage, and leaves nothing in which a late statement could run.
pub(super) struct Lease {
    pub(super) workspace: Workspace,
    closer: OnDrop,
    turn: Arc<OwnedMutexGuard<Option<Workspace>>>,
}

impl Shared {
    pub(super) fn new(config: Config) -> Self {
        Self { config, idle: Arc::default() }
    }

    /// Waits for this job's turn, and looks up its table, which also shows whether the session still exists.
    pub(super) async fn begin(&self, name: &TableName) -> Result<(Lease, Option<Table>)> {
        let mut turn = Arc::clone(&self.idle).lock_owned().await;
        let mut kept = turn.take();
        let turn = Arc::new(turn);
        loop {
            let is_new = kept.is_none();
            let workspace = match kept.take() {
                Some(workspace) => workspace,
                None => self.open().await?,
            };
            let lease = Lease::new(workspace, Arc::clone(&turn));
            match Table::describe(&lease.workspace.client, name).await {
                Ok(table) => return Ok((lease, table)),
                Err(error) => {
                    lease.discard().await;
                    if is_new || !ends_session(&error) {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// In UTC, a timestamp means the same instant whether Snowflake reads it from Parquet with its zone or without.
    async fn open(&self) -> Result<Workspace> {
        let connect = Client::connect(&self.config).transport(Transport::Session).without_relogin();
        let client = connect.parameter("TIMEZONE", "UTC").await?;
        Ok(Workspace { client, stage: None, has_current_schema: self.config.schema().is_some() })
    }

    pub(super) async fn close(&self) {
        if let Some(workspace) = self.idle.lock().await.take() {
            workspace.client.close().await;
        }
    }
}

impl Lease {
    fn new(workspace: Workspace, turn: Arc<OwnedMutexGuard<Option<Workspace>>>) -> Self {
        let (closing, held) = (workspace.client.close(), Arc::clone(&turn));
        let closer = OnDrop::spawn(async move {
            closing.await;
            drop(held);
        });
        Self { workspace, closer, turn }
    }

    /// Leaves the session, with no transaction open and nothing under way, to the next job.
    pub(super) fn give_back(self) {
        self.closer.disarm();
        if let Some(mut turn) = Arc::into_inner(self.turn) {
            *turn = Some(self.workspace);
        }
    }

    pub(super) async fn discard(self) {
        self.workspace.client.close().await;
        self.closer.disarm();
    }
}

impl Workspace {
    /// A new folder in the session's stage, which is made in the first dataset that needs it.
    pub(super) async fn new_folder(&mut self, name: &TableName) -> Result<StagePath> {
        if !self.has_current_schema {
            // fakesnow refuses `COPY INTO` in a session with no schema, although every name here is qualified.
            self.client.execute(format!("USE SCHEMA {}.{}", name.database, name.dataset)).await?;
            self.has_current_schema = true;
        }
        let (_, stage) = match &self.stage {
            Some(stage) => stage,
            None => {
                let own = Identifier::exact(format!("SASTRUGI_{:X}", Uuid::new_v4().simple()))?;
                let stage = ObjectName::new([name.database.clone(), name.dataset.clone(), own])?;
                let create = format!("CREATE TEMPORARY STAGE {stage} ENCRYPTION = (TYPE = 'SNOWFLAKE_SSE')");
                self.client.execute(create).await?;
                self.stage.insert((name.dataset.clone(), StagePath::new(stage)))
            }
        };
        stage.join(&Uuid::new_v4().simple().to_string())
    }
}

pub(super) fn ends_session(error: &Error) -> bool {
    SqlError::of(error).is_some_and(SqlError::ends_session)
}
