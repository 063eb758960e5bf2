//! Putting one table in another's place. It takes two statements, and between them the name is free.

use sastrugi_spec::{Error, ErrorKind, Result};

use super::table::{may_have_run, show};
use crate::dialect::ObjectName;
use crate::sql::Client;

pub(super) struct Swap {
    pub(super) client: Client,
    pub(super) table: ObjectName,
    pub(super) replacement: ObjectName,
    pub(super) backup: ObjectName,
}

impl Swap {
    /// After [`ErrorKind::CommitStateUnknown`], the message says how to finish. After any other error, each table has
    /// the name that it had.
    pub(super) async fn run(self) -> Result<()> {
        // On a task of its own, so that dropping the future does not stop it halfway.
        let finish = self.how_to_finish();
        let stopped = |error| Error::new(ErrorKind::CommitStateUnknown, "the swap was cut off").with_source(error);
        let outcome = tokio::spawn(async move { self.rename_both().await }).await.map_err(stopped).flatten();
        outcome.map_err(|error| match error.kind() {
            ErrorKind::CommitStateUnknown => error.with_hint(finish),
            _ => error,
        })
    }

    async fn rename_both(&self) -> Result<()> {
        self.rename(&self.table, &self.backup).await?;
        match self.rename(&self.replacement, &self.table).await {
            Err(error) if error.kind() != ErrorKind::CommitStateUnknown => {
                match self.rename(&self.backup, &self.table).await {
                    Ok(()) => Err(error.with_hint("the table has its name back")),
                    Err(_) => Err(error.with_kind(ErrorKind::CommitStateUnknown)),
                }
            }
            outcome => outcome,
        }
    }

    async fn rename(&self, from: &ObjectName, to: &ObjectName) -> Result<()> {
        match self.client.execute(rename(from, to)).await {
            Err(error) if may_have_run(&error) => match show(&self.client, "TABLES", to).await {
                Ok(Some(_)) => Ok(()),
                Ok(None) => Err(error),
                Err(_) => Err(error.with_kind(ErrorKind::CommitStateUnknown)),
            },
            outcome => outcome.map(drop),
        }
    }

    fn how_to_finish(&self) -> String {
        let Self { table, replacement, backup, .. } = self;
        let (forward, back) = (rename(replacement, table), rename(backup, table));
        format!("no rows are lost; if {table} is missing, finish with `{forward}`, or go back with `{back}`")
    }
}

fn rename(from: &ObjectName, to: &ObjectName) -> String {
    format!("ALTER ICEBERG TABLE {from} RENAME TO {to}")
}
