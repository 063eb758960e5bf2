//! Loading, creating and removing tables.

use std::sync::Arc;

use quick_cache::sync::Cache;
use reqwest::StatusCode;
use reqwest::header::{HeaderValue, IF_NONE_MATCH};
use sastrugi_catalog::{CreateTableRequest, LoadedTable, RegisterRequest, TableName};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::compute;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::Instant;
use uuid::Uuid;

use crate::access::{Grant, SigningConfig, TableAccess, VendedCredential};
use crate::operation::Operation;
use crate::properties::Properties;
use crate::routes::{Target, encode};
use crate::session::Session;
use crate::settings::Snapshots;
use crate::transport::{Failure, Reply};

/// The tables of one session.
pub(crate) struct Tables {
    pub(crate) session: Session,
    /// Tells this session's tables from those of others.
    pub(crate) id: Uuid,
    /// What the server's configuration says to this session.
    pub(crate) served: Properties,
    tagged: Cache<(TableName, Snapshots), Tagged>,
}

/// What becomes of the files of a dropped table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Files {
    Keep,
    Purge,
}

/// A load that the server can confirm by its ETag, without sending it again.
#[derive(Clone)]
struct Tagged {
    etag: HeaderValue,
    table: LoadedTable,
    loaded_at: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct TableReply {
    metadata_location: Option<String>,
    metadata: Box<RawValue>,
    #[serde(default)]
    config: Properties,
    storage_credentials: Option<Vec<VendedCredential>>,
    remote_signing_config: Option<SigningConfig>,
}

/// One version of a table's metadata.
pub(crate) struct Version {
    pub(crate) metadata: TableMetadata,
    pub(crate) location: Option<String>,
}

impl Version {
    pub(crate) async fn read(reply: &Reply) -> Result<(Self, Grant)> {
        let TableReply { metadata_location, metadata, config, storage_credentials, remote_signing_config } =
            reply.json().await?;
        let metadata = compute(move || TableMetadata::from_bytes(metadata.get().as_bytes())).await;
        let version = Self { metadata: metadata.map_err(|error| reply.locate(error))?, location: metadata_location };
        Ok((version, Grant { config, storage_credentials, remote_signing_config }))
    }
}

impl Tables {
    pub(crate) fn new(session: Session, served: Properties) -> Self {
        let tagged = Cache::new(session.server.settings.cached_tables.into());
        Self { session, id: Uuid::new_v4(), served, tagged }
    }

    pub(crate) async fn load(&self, name: &TableName, snapshots: Snapshots) -> Result<LoadedTable> {
        let (key, settings) = ((name.clone(), snapshots), &self.session.server.settings);
        let mut request = self.session.request(Operation::LOAD_TABLE, Target::Object(name))?;
        if snapshots == Snapshots::Refs {
            request = request.query("snapshots", "refs");
        }
        // The ETag is of the metadata alone, so the rest of a reply must not be kept for ever.
        let known = self.tagged.get(&key).filter(|known| known.loaded_at.elapsed() < settings.cache_lifetime);
        if let Some(known) = &known {
            request.call.headers.insert(IF_NONE_MATCH, known.etag.clone());
        }
        let reply = request.send().await?;
        if let Some(known) = known.filter(|_| reply.status == StatusCode::NOT_MODIFIED) {
            return Ok(known.table);
        }

        let mut table = self.read(name, &reply).await?;
        if snapshots == Snapshots::Refs {
            table = table.without_history();
        }
        match reply.etag.filter(|_| settings.cached_tables > 0) {
            Some(etag) => self.tagged.insert(key, Tagged { etag, table: table.clone(), loaded_at: Instant::now() }),
            None => drop(self.tagged.remove(&key)),
        }
        Ok(table)
    }

    pub(crate) fn forget(&self, name: &TableName) {
        for snapshots in [Snapshots::All, Snapshots::Refs] {
            self.tagged.remove(&(name.clone(), snapshots));
        }
    }

    pub(crate) async fn create(&self, request: &CreateTableRequest) -> Result<LoadedTable> {
        let reply = self.send_create(Operation::CREATE_TABLE, request).await?;
        self.session.server.pacing.answered(request.name());
        self.read_or_load(request.name(), &reply).await
    }

    pub(crate) async fn stage(&self, request: &CreateTableRequest) -> Result<LoadedTable> {
        self.read(request.name(), &self.send_create(Operation::STAGE_TABLE, request).await?).await
    }

    pub(crate) async fn register(&self, request: &RegisterRequest) -> Result<LoadedTable> {
        let name = request.name();
        let mut body = json!({ "name": name.name(), "metadata-location": request.metadata_location() });
        if request.overwrites() {
            body["overwrite"] = json!(true);
        }
        self.forget(name);
        let sent = self.session.claim(Operation::REGISTER_TABLE, name)?.json(&body)?.send().await;
        let reply = sent.map_err(|error| match error.kind() {
            // Servers from before `overwrite` ignore it.
            ErrorKind::AlreadyExists if request.overwrites() => {
                error.with_kind(ErrorKind::Unsupported).context("the catalog does not replace what has this name")
            }
            _ => error,
        })?;
        self.read_or_load(name, &reply).await
    }

    pub(crate) async fn remove(&self, name: &TableName, files: Files) -> Result<()> {
        self.forget(name);
        let request = self.session.request(Operation::DROP_TABLE, Target::Object(name))?;
        request.query("purgeRequested", if files == Files::Purge { "true" } else { "false" }).send().await.map(drop)
    }

    pub(crate) async fn unregister(&self, name: &TableName) -> Result<String> {
        self.forget(name);
        let reply = self.session.request(Operation::UNREGISTER_TABLE, Target::Object(name))?.send().await?;
        let location = reply.json::<TableReply>().await.and_then(|table| {
            table.metadata_location.ok_or_else(|| reply.unusable("the reply has no metadata-location"))
        });
        location.map_err(applied_but_unreadable)
    }

    async fn send_create(&self, operation: &'static Operation, request: &CreateTableRequest) -> Result<Reply> {
        let name = request.name();
        let mut body = json!({
            "name": name.name(),
            "schema": request.schema(),
            "properties": request.properties(),
            "stage-create": operation.id == Operation::STAGE_TABLE.id,
        });
        if let Some(spec) = request.partition_spec().filter(|spec| !spec.fields().is_empty()) {
            body["partition-spec"] = json!(spec);
        }
        if let Some(order) = request.sort_order().filter(|order| !order.is_unsorted()) {
            body["write-order"] = json!(order);
        }
        self.forget(name);

        let located = |location: &str| {
            let mut body = body.clone();
            body["location"] = json!(location);
            self.session.claim(operation, name)?.json(&body)
        };
        if let Some(location) = request.location() {
            return located(location)?.send().await;
        }
        if let Some(base) = &self.session.server.settings.base_location {
            match located(&default_location(base, name))?.try_send().await {
                Err(Failure { status: Some(400), error, .. }) if error.kind() != ErrorKind::CommitStateUnknown => {
                    tracing::debug!(%error, "the default location was refused, so the catalog is left to choose");
                }
                outcome => return Ok(outcome?),
            }
        }
        self.session.claim(operation, name)?.json(&body)?.send().await
    }

    async fn read(&self, name: &TableName, reply: &Reply) -> Result<LoadedTable> {
        let (version, grant) = Version::read(reply).await?;
        Ok(Arc::new(TableAccess::new(self, name, grant)?).attach(version))
    }

    /// For the reply to a change, which has been applied whatever the reply holds.
    async fn read_or_load(&self, name: &TableName, reply: &Reply) -> Result<LoadedTable> {
        match self.read(name, reply).await {
            Ok(table) => Ok(table),
            Err(_) => self.load(name, Snapshots::All).await.map_err(applied_but_unreadable),
        }
    }
}

/// Any other kind of error would say that nothing changed.
pub(crate) fn applied_but_unreadable(error: Error) -> Error {
    error
        .with_kind(ErrorKind::CommitStateUnknown)
        .context("the catalog accepted the change, but its result cannot be read")
}

/// The suffix keeps a new table out of the folder of a dropped or renamed one. Catalogs take `s3://`, not its aliases.
fn default_location(base: &str, name: &TableName) -> String {
    let base = match base.trim_end_matches('/').split_once("://") {
        Some(("s3a" | "s3n", rest)) => format!("s3://{rest}"),
        _ => base.trim_end_matches('/').to_owned(),
    };
    let folder = |part: &str| encode(part).replace('.', "%2E");
    let folders: Vec<String> = name.namespace().levels().iter().map(|level| folder(level)).collect();
    format!("{base}/{}/{}-{}", folders.join("/"), folder(name.name()), Uuid::new_v4().simple())
}
