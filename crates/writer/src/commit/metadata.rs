//! Commits that change a table's metadata and write no files.

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::{TableRequirement, TableUpdate};

use super::{Change, Proposal, commit};
use crate::uncommitted::Uncommitted;

/// Commits what `plan` makes of the table's metadata. It runs again on the new metadata after a lost race, and
/// when a transaction that holds it commits. If it gives no updates, nothing is sent.
///
/// The requirements that the updates imply are added, so `plan` gives only those for whatever else it has read.
pub async fn commit_metadata(
    table: &Table,
    plan: impl FnMut(&TableMetadata) -> Result<(Vec<TableRequirement>, Vec<TableUpdate>)> + Send + 'static,
) -> Result<Table> {
    commit(table, MetadataChange { plan, no_files: Uncommitted::new(table.storage()) }).await
}

struct MetadataChange<F> {
    plan: F,
    no_files: Uncommitted,
}

impl<F> Change for MetadataChange<F>
where
    F: FnMut(&TableMetadata) -> Result<(Vec<TableRequirement>, Vec<TableUpdate>)> + Send,
{
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>> {
        let proposal = (self.plan)(table.metadata()).and_then(|(further, updates)| {
            // Catalogs differ in what they check, and some answer an illegal update with a bare 500.
            table.metadata().apply(&updates)?;
            let mut requirements = TableRequirement::for_updates(table.metadata(), &updates);
            for requirement in further {
                if !requirements.contains(&requirement) {
                    requirements.push(requirement);
                }
            }
            Ok(Proposal { requirements, updates, ..Proposal::default() })
        });
        ready(proposal).boxed()
    }

    fn files(&self) -> &Uncommitted {
        &self.no_files
    }
}
