//! The catalog behind a transaction's table, for its refreshes and for commits made of bare updates.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{BoxFuture, ready};
use futures::{FutureExt, StreamExt, stream};
use sastrugi_catalog::{
    Catalog, CommitRequest, CreateTableRequest, Listing, LoadedTable, Namespace, PlannedScan, ScanRequest, Table,
    TableName, WriteFeature,
};
use sastrugi_spec::table::SnapshotRef;
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, IdentifierCase, Result, SnapshotId};

use super::Stage;
use crate::commit::{Change, Proposal};
use crate::uncommitted::Uncommitted;

#[derive(Debug)]
pub(super) struct StagingCatalog(pub(super) Arc<Stage>);

impl StagingCatalog {
    fn check(&self, name: &TableName) -> Result<()> {
        if self.0.base().name() == Some(name) { self.0.ensure_open() } else { outside() }
    }
}

fn outside<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Unsupported, "a transaction's catalog only loads and changes the transaction's table"))
}

#[async_trait]
impl Catalog for StagingCatalog {
    async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        self.check(name).map(|()| self.0.table().loaded().clone())
    }

    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable> {
        self.check(request.name())?;
        let change = BareUpdates {
            requirements: request.requirements().to_vec(),
            updates: request.updates().to_vec(),
            lines: None,
            no_files: Uncommitted::new(self.0.base().storage()),
        };
        Ok(self.0.push(Box::new(change)).await?.loaded().clone())
    }

    async fn plan_scan(&self, _request: ScanRequest) -> Result<PlannedScan> {
        Err(Error::new(ErrorKind::Unsupported, "the catalog cannot plan a scan of a transaction's table"))
    }

    fn identifier_case(&self) -> IdentifierCase {
        self.0.base().catalog().map_or(IdentifierCase::Exact, |catalog| catalog.identifier_case())
    }

    fn ensure_allowed(&self, feature: WriteFeature) -> Result<()> {
        self.0.base().ensure_allowed(feature)
    }

    fn list_namespaces(&self, _parent: Option<&Namespace>) -> Listing<Namespace> {
        stream::iter([outside()]).boxed()
    }

    async fn create_namespace(&self, _namespace: &Namespace, _properties: BTreeMap<String, String>) -> Result<()> {
        outside()
    }

    async fn namespace_properties(&self, _namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        outside()
    }

    async fn drop_namespace(&self, _namespace: &Namespace) -> Result<()> {
        outside()
    }

    fn list_tables(&self, _namespace: &Namespace) -> Listing<TableName> {
        stream::iter([outside()]).boxed()
    }

    async fn create_table(&self, _request: CreateTableRequest) -> Result<LoadedTable> {
        outside()
    }

    async fn drop_table(&self, _name: &TableName) -> Result<()> {
        outside()
    }
}

/// What came through [`Table::commit`]. It cannot be built again, so it holds only while its requirements do.
struct BareUpdates {
    requirements: Vec<TableRequirement>,
    updates: Vec<TableUpdate>,
    /// The history of each branch and tag when it was staged.
    lines: Option<Vec<Vec<SnapshotId>>>,
    no_files: Uncommitted,
}

impl BareUpdates {
    fn build(&mut self, table: &Table) -> Result<Proposal> {
        let metadata = table.metadata();
        self.requirements.iter().try_for_each(|requirement| requirement.check(Some(metadata)))?;
        // A staged parent keeps its id when it takes in other writers' files, so no requirement would notice.
        if self.updates.iter().any(|update| matches!(update, TableUpdate::AddSnapshot { .. })) {
            let line = |head: &SnapshotRef| metadata.ancestors(head.snapshot_id()).map(|it| it.id()).collect();
            let lines: Vec<Vec<_>> = metadata.refs().values().map(line).collect();
            if *self.lines.get_or_insert_with(|| lines.clone()) != lines {
                let message =
                    "others have committed, and a snapshot that was added as a bare update cannot follow them";
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        Ok(Proposal { requirements: self.requirements.clone(), updates: self.updates.clone(), ..Proposal::default() })
    }
}

impl Change for BareUpdates {
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>> {
        ready(self.build(table)).boxed()
    }

    fn files(&self) -> &Uncommitted {
        &self.no_files
    }
}
