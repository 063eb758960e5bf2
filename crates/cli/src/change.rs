//! What the commands that change a table share.

use std::fmt::Display;
use std::task::Poll;

use clap::Args;
use futures::{Stream, StreamExt, stream};
use sastrugi::import::Import;
use sastrugi::prelude::*;
use sastrugi::spec::Schema;
use sastrugi::spec::table::MAIN_BRANCH;
use sastrugi::{Error, ErrorKind};

use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::progress::{Progress, Status};
use crate::target::{CatalogArguments, is_location};
use crate::terminal::{counted, tell};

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

#[derive(Args)]
#[command(next_help_heading = "The commit")]
pub(crate) struct CommitArguments {
    /// Commit to this branch; a missing one is made from main
    #[arg(long, value_name = "NAME", default_value = MAIN_BRANCH)]
    pub(crate) branch: String,
    /// Do nothing if the branch has a commit with this key, so that the command is safe to repeat
    #[arg(long, value_name = "KEY")]
    pub(crate) commit_key: Option<String>,
}

/// Gives an operation its [`CommitArguments`], and stops it short of its commit after an [`Interrupt`]. The operations
/// have these steps in common, but no trait.
macro_rules! committing {
    ($operation:expr, $commit:expr, $interrupt:expr) => {{
        let interrupt = $interrupt.clone();
        let operation = $operation.branch(&$commit.branch);
        let operation = $commit.commit_key.iter().fold(operation, |operation, key| operation.commit_key(key));
        operation.before_attempt(move |_| std::future::ready($crate::change::unless_interrupted(&interrupt)))
    }};
}
pub(crate) use committing;

/// Ctrl-C becomes an error inside the operation, which then removes its files as after any other. To drop the operation
/// instead could leave the outcome of its commit unknown.
pub(crate) fn unless_interrupted(interrupt: &Interrupt) -> sastrugi::Result<()> {
    if interrupt.has_come() { Err(Error::invalid("interrupted")) } else { Ok(()) }
}

/// The rows of the input, up to an error if Ctrl-C comes first.
pub(crate) fn input_rows(
    import: &Import,
    schema: &Schema,
    interrupt: &Interrupt,
) -> impl Stream<Item = sastrugi::Result<RecordBatch>> + Send + Unpin + use<> {
    let stopped = interrupt.clone();
    let end = stream::poll_fn(move |_| Poll::Ready(unless_interrupted(&stopped).err().map(Err)));
    import.read(schema).take_until(interrupt.signalled()).chain(end.take(1))
}

/// Runs an operation, and shows how far it has read its input.
pub(crate) async fn perform<T>(
    verb: &'static str,
    import: &Import,
    interrupt: &Interrupt,
    operation: impl IntoFuture<Output = sastrugi::Result<T>>,
) -> Outcome<T> {
    let progress = progress(verb, import);
    let outcome = operation.await;
    drop(progress);
    import.report().notes().iter().for_each(|note| tell(format_args!("note: {note}")));
    outcome.map_err(|error| match error.kind() {
        ErrorKind::InvalidInput if interrupt.has_come() => Failure::Interrupted,
        _ => error.into(),
    })
}

pub(crate) fn progress(verb: &'static str, import: &Import) -> Progress {
    let report = import.report();
    Progress::start(verb, move || Status {
        done: report.bytes_read(),
        total: report.bytes_total(),
        detail: Some(report.rows_read()).filter(|rows| *rows > 0).map(|rows| counted(rows, "row")).unwrap_or_default(),
    })
}

/// Says how many rows the commit added, updated and deleted.
pub(crate) fn tell_rows(table: &Table) {
    let Some(commit) = table.last_commit() else { return };
    let counts =
        [("added", commit.rows_added()), ("updated", commit.rows_updated()), ("deleted", commit.rows_removed())];
    let changes = counts.iter().filter(|(_, rows)| *rows > 0);
    let changes: Vec<_> = changes.map(|(verb, rows)| format!("{verb} {}", counted(*rows, "row"))).collect();
    let changes = if changes.is_empty() { "changed no row".to_owned() } else { changes.join(", ") };
    tell_change(table, format_args!("{changes} in {table}"));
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
