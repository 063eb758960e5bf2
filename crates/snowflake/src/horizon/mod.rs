//! Horizon, the REST catalog through which Snowflake serves the Iceberg tables that it manages.
//!
//! A database is the catalog, and its schemas are the namespaces. No virtual warehouse runs: files are read and
//! written here, with credentials that Horizon vends.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sastrugi_catalog::{Catalog, CreateTableRequest, Table, TableName};
//! use sastrugi_snowflake::Config;
//! use sastrugi_snowflake::horizon::Horizon;
//! use sastrugi_spec::{Field, Schema, Type};
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let server = sastrugi_testkit::horizon::HorizonStandIn::builder().start().await;
//! # let (url, key_file) = (server.origin(), server.key_file());
//! let config = Config::builder().account("myorg-myaccount").database("analytics");
//! let config = config.user("etl").private_key_file(key_file).role("loader").url(url).build()?;
//! let catalog = Arc::new(Horizon::builder(config).connect().await?);
//!
//! let name = TableName::parse("public.orders", catalog.identifier_case())?;
//! let schema = Schema::new([Field::required(1, "ID", Type::Long)])?;
//! let table = Table::create(catalog, CreateTableRequest::new(name, schema)).await?;
//! assert_eq!(table.to_string(), "PUBLIC.ORDERS");
//! # Ok(()) }
//! ```

mod builder;
mod default_role;
mod hints;
mod rules;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
pub use builder::HorizonBuilder;
use futures::{StreamExt, TryStreamExt, stream};
use hints::Action;
use sastrugi_catalog::{
    Catalog, CommitRequest, CreateTableRequest, Listing, LoadedTable, Namespace, PlannedScan, ScanReport, ScanRequest,
    TableName, WriteFeature,
};
use sastrugi_rest_client::RestCatalog;
use sastrugi_spec::{IdentifierCase, Result};

use crate::Config;

/// One Snowflake database as a [`Catalog`]. Cheap to clone. The [module](self) has an example.
///
/// What Snowflake refuses or could not read is refused here, with
/// [`Unsupported`](sastrugi_spec::ErrorKind::Unsupported), before anything is written: equality deletes, branches and
/// tags, rollbacks, locations, format upgrades, views, and the types and properties that it lacks.
#[derive(Clone, Debug)]
pub struct Horizon {
    rest: RestCatalog,
}

impl Horizon {
    /// Starts to connect to the configuration's database.
    pub fn builder(config: Config) -> HorizonBuilder {
        HorizonBuilder::new(config)
    }
}

/// What is not here is what Horizon lists among its endpoints, and then refuses.
#[async_trait]
impl Catalog for Horizon {
    fn identifier_case(&self) -> IdentifierCase {
        self.rest.identifier_case()
    }

    fn ensure_allowed(&self, feature: WriteFeature) -> Result<()> {
        Err(rules::refusal_of(feature))
    }

    fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace> {
        match parent {
            Some(_) => stream::empty().boxed(),
            None => self.rest.list_namespaces(None).map_err(Action::List.explained()).boxed(),
        }
    }

    async fn create_namespace(&self, namespace: &Namespace, properties: BTreeMap<String, String>) -> Result<()> {
        rules::check_namespace(namespace)?;
        self.rest.create_namespace(namespace, properties).await.map_err(Action::CreateSchema.explained())
    }

    async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        self.rest.namespace_properties(namespace).await.map_err(Action::List.explained())
    }

    async fn namespace_exists(&self, namespace: &Namespace) -> Result<bool> {
        self.rest.namespace_exists(namespace).await.map_err(Action::List.explained())
    }

    async fn drop_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.rest.drop_namespace(namespace).await.map_err(Action::Own.explained())
    }

    fn list_tables(&self, namespace: &Namespace) -> Listing<TableName> {
        self.rest.list_tables(namespace).map_err(Action::List.explained()).boxed()
    }

    async fn create_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        rules::check_create(&request).map_err(|error| error.with_table("create", request.name()))?;
        self.rest.create_table(request).await.map_err(Action::CreateTable.explained())
    }

    async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        self.rest.load_table(name).await.map_err(Action::Load.explained())
    }

    async fn load_table_with_history(&self, name: &TableName) -> Result<LoadedTable> {
        self.rest.load_table_with_history(name).await.map_err(Action::Load.explained())
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        self.rest.table_exists(name).await.map_err(Action::List.explained())
    }

    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable> {
        rules::check_commit(&request).map_err(|error| error.with_table("commit to", request.name()))?;
        self.rest.commit_table(request).await.map_err(Action::Commit.explained())
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        rules::check_name(to).map_err(|error| error.with_table("rename", from))?;
        self.rest.rename_table(from, to).await.map_err(Action::Own.explained())
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.rest.drop_table(name).await.map_err(Action::Own.explained())
    }

    async fn purge_table(&self, name: &TableName) -> Result<()> {
        self.rest.purge_table(name).await.map_err(Action::Own.explained())
    }

    async fn plan_scan(&self, request: ScanRequest) -> Result<PlannedScan> {
        self.rest.plan_scan(request).await
    }

    fn report_scan(&self, report: ScanReport) {
        self.rest.report_scan(report);
    }

    async fn flush_reports(&self, timeout: Duration) {
        self.rest.flush_reports(timeout).await;
    }
}
