//! What all actions have in common.

use sastrugi_catalog::Table;
use sastrugi_spec::internal::name_hint;
use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result};

/// Makes an action of a builder with the fields `table` and `progress`, and a method `run`.
macro_rules! action {
    ($action:ident, $span:literal, $verb:literal, $report:ty) => {
        impl $action {
            /// A view of how far the action has come.
            pub fn progress(&self) -> $crate::Progress {
                self.progress.clone()
            }
        }

        impl IntoFuture for $action {
            type Output = sastrugi_spec::Result<$report>;
            type IntoFuture = futures::future::BoxFuture<'static, Self::Output>;

            fn into_future(self) -> Self::IntoFuture {
                let table = self.table.clone();
                let span = tracing::info_span!($span, %table);
                let work = futures::TryFutureExt::map_err(self.run(), move |error| error.with_table($verb, table));
                Box::pin(tracing::Instrument::instrument(work, span))
            }
        }
    };
}
pub(crate) use action;

/// The methods of a report that has the fields `table` and `is_dry_run`.
macro_rules! report_basics {
    () => {
        /// The table after the action, or after a dry run the version that was looked at.
        pub fn table(&self) -> &sastrugi_catalog::Table {
            &self.table
        }

        /// Takes the [`table`](Self::table).
        pub fn into_table(self) -> sastrugi_catalog::Table {
            self.table
        }

        /// Whether nothing was changed, so that this tells what would be.
        pub fn is_dry_run(&self) -> bool {
            self.is_dry_run
        }
    };
}
pub(crate) use report_basics;

/// The newest version with all its snapshots, which must be writable unless this is a dry run.
pub(crate) async fn newest(table: &Table, is_dry_run: bool) -> Result<Table> {
    if !is_dry_run {
        table.ensure_writable()?;
    }
    table.refresh().await
}

/// `None` for the main branch of a table that was never written to.
pub(crate) fn head<'a>(metadata: &'a TableMetadata, branch: &str) -> Result<Option<&'a Snapshot>> {
    match metadata.refs().get(branch) {
        Some(reference) if reference.kind() != RefKind::Branch => {
            Err(Error::invalid(format_args!("{branch:?} is a tag, not a branch")))
        }
        None if branch != MAIN_BRANCH => {
            let hint = name_hint(branch, metadata.refs().keys().map(String::as_str));
            Err(Error::not_found(format_args!("there is no branch {branch:?}{hint}")))
        }
        _ => Ok(metadata.snapshot_by_ref(branch)),
    }
}

/// `main` comes first, even in a table without a snapshot.
pub(crate) fn branches(metadata: &TableMetadata) -> Vec<String> {
    let others = metadata.refs().iter().filter(|(name, it)| it.kind() == RefKind::Branch && *name != MAIN_BRANCH);
    [MAIN_BRANCH.to_owned()].into_iter().chain(others.map(|(name, _)| name.clone())).collect()
}
