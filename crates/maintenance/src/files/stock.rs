//! What is in storage, beside what the table needs.

use std::collections::HashSet;

use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_storage::internal::{Found, identity};

use super::{InUse, Named, Neighbours, Roots, metadata_files, statistics_files};
use crate::Progress;

pub(crate) struct Stock {
    /// Loaded after the listing, so that it names every listed file that had been committed.
    pub(crate) table: Table,
    pub(crate) retained: Named,
    pub(crate) in_use: InUse,
    pub(crate) neighbours: Neighbours,
    /// The listed files that the table does not name.
    pub(crate) strays: Vec<Found>,
}

impl Stock {
    pub(crate) async fn take(table: &Table, roots: &Roots, progress: &Progress) -> Result<Self> {
        let mut listing = roots.list(progress).await?;
        let table = table.refresh().await?;
        let retained = Named::by_retained(&table, table.metadata().snapshots().to_vec(), progress).await?;
        let listed: HashSet<_> = listing.iter().map(|file| identity(&file.location)).collect();
        let named = retained.all().chain(metadata_files(&table)).chain(statistics_files(table.metadata(), |_| true));
        let mut in_use = InUse::new(named, |location| listed.contains(location));
        for file in &listing {
            file.stands_for.iter().for_each(|name| in_use.add_link(&file.location, name));
        }
        listing.retain(|file| !in_use.has(&file.location));
        let neighbours = Neighbours::find(&table, &listing, &in_use, progress).await?;
        Ok(Self { table, retained, in_use, neighbours, strays: listing })
    }
}
