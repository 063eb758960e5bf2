//! What the commands that change a table share.

use std::fmt::Display;

use clap::Args;
use sastrugi::catalog::Table;

use crate::failure::{Failure, Outcome};
use crate::target::{CatalogArguments, is_location};
use crate::terminal::tell;

#[derive(Args)]
pub(crate) struct TableToChange {
    /// namespace.name
    table: String,
}

impl TableToChange {
    pub(crate) fn name(&self) -> Outcome<&str> {
        match &self.table {
            path if is_location(path) => {
                Err(Failure::Usage(format!("{path} is a path; name a table of the catalog, as namespace.name")))
            }
            name => Ok(name),
        }
    }

    pub(crate) async fn load(&self, catalog: &CatalogArguments) -> Outcome<Table> {
        let name = self.name()?;
        Ok(catalog.connect().existing().await?.load_table(name).await?)
    }
}

/// Says what was `done`, unless nothing had to be, and passes on the commit's warnings.
pub(crate) fn tell_change(table: &Table, done: impl Display) {
    let Some(commit) = table.last_commit() else { return };
    match commit.snapshot_id() {
        Some(id) if commit.was_skipped() => tell(format_args!("skipped: snapshot {id} of {table} has the commit key")),
        _ if commit.attempts() == 0 => tell(format_args!("nothing to change in {table}")),
        Some(id) => tell(format_args!("{done} (snapshot {id})")),
        None => tell(done),
    }
    commit.warnings().iter().for_each(|warning| tell(format_args!("warning: {warning}")));
}
