//! The public handle. The work is done in `tables`, `commit`, `views`, `listing` and `plan`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use sastrugi_catalog::{
    Catalog, CommitRequest, CommitViewRequest, CreateTableRequest, CreateViewRequest, Listing, LoadedTable, LoadedView,
    Namespace, PlannedScan, RegisterRequest, ScanReport, ScanRequest, TableName, UpdateNamespaceRequest,
};
use sastrugi_spec::{IdentifierCase, Result};
use serde::Deserialize;
use serde_json::json;

use crate::RestCatalogBuilder;
use crate::auth::{self, Auth, OAuth2, Secret, TokenType};
use crate::operation::Operation;
use crate::properties::{Properties, is_credential};
use crate::routes::Target;
use crate::server::Server;
use crate::session::Session;
use crate::settings::{DELEGATION_HEADER, Snapshots};
use crate::tables::{Files, Tables};

/// A connection to an Iceberg REST catalog, under one identity. Cheap to clone.
///
/// Its methods are those of [`Catalog`]. The [crate's front page](crate) has an example.
#[derive(Clone)]
pub struct RestCatalog(Arc<Tables>);

impl RestCatalog {
    /// Starts to connect to the catalog at `uri`, which is the part of its URLs before `/v1`.
    pub fn builder(uri: impl Into<String>) -> RestCatalogBuilder {
        RestCatalogBuilder::new().property("uri", uri)
    }

    /// Starts to connect with properties as another Iceberg client would take them, `uri` among them.
    pub fn from_properties(
        properties: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> RestCatalogBuilder {
        RestCatalogBuilder::new().properties(properties)
    }

    pub(crate) fn connected(server: Server, auth: Option<Arc<dyn Auth>>) -> Self {
        let served = server.served.clone();
        Self(Arc::new(Tables::new(Session { server: Arc::new(server), auth }, served)))
    }

    /// The same catalog under another identity. It makes no request, so it can be called for each of a user's calls.
    ///
    /// Sessions share connections and settings, including `header.*` and storage keys from the builder or the
    /// environment. They share no token, no cached table and no storage credential from the server. A table keeps
    /// the session that loaded it.
    ///
    /// ```
    /// use sastrugi_catalog::Catalog;
    /// use sastrugi_rest_client::RestCatalog;
    /// use sastrugi_rest_client::auth::Bearer;
    /// # use sastrugi_testkit::rest::StandIn;
    ///
    /// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
    /// # let server = StandIn::builder().token("service-token").token("user-token").start().await;
    /// let service = RestCatalog::builder(server.uri()).property("token", "service-token").connect().await?;
    /// let namespace = "db".parse()?;
    /// assert!(service.session(Bearer::new("user-token")).namespace_exists(&namespace).await?);
    /// assert!(service.session(Bearer::new("guess")).namespace_exists(&namespace).await.is_err());
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn session(&self, auth: impl Auth) -> Self {
        let server = Arc::clone(&self.own().server);
        let served = server.served.keeping(|key| !is_credential(key));
        Self(Arc::new(Tables::new(Session { server, auth: Some(Arc::new(auth)) }, served)))
    }

    /// A [session](Self::session) for the user that `subject` identifies, by OAuth2 token exchange with this
    /// session as the actor. The settings `oauth2-server-uri`, `scope`, `audience` and `resource` apply.
    #[must_use]
    pub fn on_behalf_of(&self, subject: impl Into<Secret>, kind: TokenType) -> Self {
        let Session { server, auth } = self.own();
        self.session(auth::with_token_settings(OAuth2::token_exchange(subject, kind), &server.own, auth.as_ref()))
    }

    /// Removes a table so that another catalog can register it, and returns the location of its last metadata file.
    pub fn unregister_table(&self, name: &TableName) -> BoxFuture<'static, Result<String>> {
        let (catalog, name) = (self.0.clone(), name.clone());
        Box::pin(async move { catalog.unregister(&name).await.map_err(|error| error.with_table("unregister", name)) })
    }

    fn own(&self) -> &Session {
        &self.0.session
    }

    async fn rename(&self, operation: &'static Operation, from: &TableName, to: &TableName) -> Result<()> {
        let send = async {
            let body = json!({ "source": from, "destination": to });
            self.own().claim(operation, to)?.json(&body)?.send().await
        };
        send.await.map(drop).map_err(|error| error.with_table("rename", from))
    }
}

impl fmt::Debug for RestCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = &self.own().server;
        f.debug_struct("RestCatalog")
            .field("uri", &server.transport.base().as_str())
            .field("warehouse", &server.own.get("warehouse"))
            .finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
struct NamespaceReply {
    #[serde(default)]
    properties: Properties,
}

#[async_trait]
impl Catalog for RestCatalog {
    fn identifier_case(&self) -> IdentifierCase {
        self.own().server.settings.identifier_case
    }

    fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace> {
        self.own().list_namespaces(parent)
    }

    async fn create_namespace(&self, namespace: &Namespace, properties: BTreeMap<String, String>) -> Result<()> {
        self.own().server.routes.url(Operation::LOAD_NAMESPACE.template, Target::Namespace(namespace))?;
        let body = json!({ "namespace": namespace, "properties": properties });
        let sent = self.own().request(Operation::CREATE_NAMESPACE, Target::Catalog)?.json(&body)?.send().await;
        sent.map(drop).map_err(|error| error.context(format_args!("cannot create the namespace {namespace}")))
    }

    async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        let reply = self.own().request(Operation::LOAD_NAMESPACE, Target::Namespace(namespace))?.send().await?;
        Ok(reply.json::<NamespaceReply>().await?.properties.0)
    }

    async fn namespace_exists(&self, namespace: &Namespace) -> Result<bool> {
        let target = Target::Namespace(namespace);
        self.own()
            .exists(Operation::NAMESPACE_EXISTS, self.own().request(Operation::LOAD_NAMESPACE, target)?, target)
            .await
    }

    async fn update_namespace(&self, request: UpdateNamespaceRequest) -> Result<()> {
        let body = json!({ "updates": request.updates(), "removals": request.removals() });
        let target = Target::Namespace(request.namespace());
        self.own().request(Operation::UPDATE_NAMESPACE, target)?.json(&body)?.send().await.map(drop)
    }

    async fn drop_namespace(&self, namespace: &Namespace) -> Result<()> {
        let sent = self.own().request(Operation::DROP_NAMESPACE, Target::Namespace(namespace))?.send().await;
        sent.map(drop).map_err(|error| error.context(format_args!("cannot drop the namespace {namespace}")))
    }

    fn list_tables(&self, namespace: &Namespace) -> Listing<TableName> {
        self.own().list_objects(Operation::LIST_TABLES, namespace)
    }

    async fn create_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.0.create(&request).await.map_err(|error| error.with_table("create", request.name()))
    }

    async fn stage_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.0.stage(&request).await.map_err(|error| error.with_table("stage", request.name()))
    }

    async fn register_table(&self, request: RegisterRequest) -> Result<LoadedTable> {
        self.0.register(&request).await.map_err(|error| error.with_table("register", request.name()))
    }

    async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        self.0.load(name, self.own().server.settings.snapshots).await.map_err(|error| error.with_table("load", name))
    }

    async fn load_table_with_history(&self, name: &TableName) -> Result<LoadedTable> {
        self.0.load(name, Snapshots::All).await.map_err(|error| error.with_table("load", name))
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        let mut get = self.own().request(Operation::LOAD_TABLE, Target::Object(name))?;
        get.call.headers.remove(DELEGATION_HEADER);
        self.own().exists(Operation::TABLE_EXISTS, get, Target::Object(name)).await
    }

    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable> {
        self.0.commit(&request).await.map_err(|error| error.with_table("commit to", request.name()))
    }

    async fn commit_tables(&self, requests: Vec<CommitRequest>) -> Result<()> {
        self.0.commit_all(&requests).await
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.0.forget(from);
        self.rename(Operation::RENAME_TABLE, from, to).await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.0
            .remove(name, if self.own().server.purges_on_drop { Files::Purge } else { Files::Keep })
            .await
            .map_err(|error| error.with_table("drop", name))
    }

    async fn purge_table(&self, name: &TableName) -> Result<()> {
        self.0.remove(name, Files::Purge).await.map_err(|error| error.with_table("purge", name))
    }

    async fn plan_scan(&self, request: ScanRequest) -> Result<PlannedScan> {
        self.0.plan(request).await
    }

    fn report_scan(&self, report: ScanReport) {
        self.0.session_for(report.scan().name(), Some(report.scan().table())).report_scan(&report);
    }

    async fn flush_reports(&self, timeout: Duration) {
        self.own().server.reporter.flush(timeout).await;
    }

    fn list_views(&self, namespace: &Namespace) -> Listing<TableName> {
        self.own().list_objects(Operation::LIST_VIEWS, namespace)
    }

    async fn create_view(&self, request: CreateViewRequest) -> Result<LoadedView> {
        self.own().create_view(&request).await.map_err(|error| error.with_table("create", request.name()))
    }

    async fn register_view(&self, request: RegisterRequest) -> Result<LoadedView> {
        self.own().register_view(&request).await.map_err(|error| error.with_table("register", request.name()))
    }

    async fn load_view(&self, name: &TableName) -> Result<LoadedView> {
        self.own().load_view(name).await.map_err(|error| error.with_table("load", name))
    }

    async fn view_exists(&self, name: &TableName) -> Result<bool> {
        let target = Target::Object(name);
        self.own().exists(Operation::VIEW_EXISTS, self.own().request(Operation::LOAD_VIEW, target)?, target).await
    }

    async fn commit_view(&self, request: CommitViewRequest) -> Result<LoadedView> {
        self.own().commit_view(&request).await.map_err(|error| error.with_table("commit to", request.name()))
    }

    async fn rename_view(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.rename(Operation::RENAME_VIEW, from, to).await
    }

    async fn drop_view(&self, name: &TableName) -> Result<()> {
        let sent = self.own().request(Operation::DROP_VIEW, Target::Object(name))?.send().await;
        sent.map(drop).map_err(|error| error.with_table("drop", name))
    }
}
