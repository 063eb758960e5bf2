//! What a catalog grants with a table: a token, storage settings, vended credentials and a signer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use sastrugi_catalog::{LoadedTable, ScanPlanning, TableName};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::{CredentialSource, Storage, StorageCredential};
use serde::Deserialize;
use uuid::Uuid;

use crate::commit::InDoubt;
use crate::operation::Operation;
use crate::properties::Properties;
use crate::routes::{Target, encode};
use crate::session::Session;
use crate::signer::Signer;
use crate::tables::{Tables, Version};
use crate::{auth, settings};

/// The parts of a reply that grant access.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Grant {
    pub(crate) config: Properties,
    pub(crate) storage_credentials: Option<Vec<VendedCredential>>,
    pub(crate) remote_signing_config: Option<SigningConfig>,
}

#[derive(Deserialize)]
pub(crate) struct VendedCredential {
    prefix: String,
    config: Properties,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct SigningConfig {
    pub(crate) properties: Properties,
    pub(crate) headers: Option<BTreeMap<String, Vec<String>>>,
}

pub(crate) fn storage_credentials(vended: Option<Vec<VendedCredential>>) -> Vec<StorageCredential> {
    vended.into_iter().flatten().map(|it| StorageCredential::new(it.prefix, it.config.0)).collect()
}

/// What the versions of a table that descend from one load have in common. Nothing in it serves another table.
pub(crate) struct TableAccess {
    owner: Uuid,
    name: TableName,
    /// With the table's own token, if it came with one.
    pub(crate) session: Session,
    pub(crate) in_doubt: InDoubt,
    storage: Storage,
    planning: Option<ScanPlanning>,
}

impl TableAccess {
    pub(crate) fn new(tables: &Tables, name: &TableName, grant: Grant) -> Result<Self> {
        let Session { server, auth } = &tables.session;
        let table_auth = auth::for_table(&grant.config, &server.own, auth.as_ref());
        let session = Session { server: Arc::clone(server), auth: table_auth.or_else(|| auth.clone()) };
        // One key's session token must not be left beside another key.
        let has_key = grant.config.first_of(&["s3.access-key-id", "client.access-key-id"]).is_some();
        let config = tables.served.keeping(|key| !(has_key && key.contains(".session-token"))).overlaid(&grant.config);
        let vended = storage_credentials(grant.storage_credentials);

        let mut storage = server.storage.clone().with_table_config(config.0.clone());
        if !vended.is_empty() || grant.config.keeping(|key| key.contains('.')).has_credentials() {
            let source = Vendor::new(session.clone(), name.clone(), None);
            storage = storage.with_vended_credentials(vended).with_credential_source(Arc::new(source));
        }
        let settings = server.own.overlaid(&config);
        if settings.flag("s3.remote-signing-enabled")?.unwrap_or(settings.get("s3.signer") == Some("S3V4RestSigner")) {
            let signing = grant.remote_signing_config.unwrap_or_default();
            let signer = Signer::new(&session, name, &settings, grant.config.get("token"), signing)?;
            storage = storage.with_remote_signer(Arc::new(signer));
        }
        let planning = settings::scan_planning(&grant.config)?.or(server.settings.scan_planning);
        Ok(Self { owner: tables.id, name: name.clone(), session, in_doubt: InDoubt::default(), storage, planning })
    }

    pub(crate) fn attach(self: Arc<Self>, version: Version) -> LoadedTable {
        let table = LoadedTable::new(version.metadata, self.storage.clone());
        let table = table.with_scan_planning(self.planning).with_attachment(self);
        version.location.into_iter().fold(table, LoadedTable::with_metadata_location)
    }
}

impl Tables {
    /// What came with `table`, if it was this session that loaded it, and under this name.
    pub(crate) fn access_of(&self, name: &TableName, table: Option<&LoadedTable>) -> Option<Arc<TableAccess>> {
        table?.attachment::<TableAccess>().filter(|access| access.owner == self.id && access.name == *name)
    }

    pub(crate) fn session_for(&self, name: &TableName, table: Option<&LoadedTable>) -> Session {
        self.access_of(name, table).map_or_else(|| self.session.clone(), |access| access.session.clone())
    }
}

/// Fetches fresh storage credentials for a table, or for one plan of it.
#[derive(Debug)]
pub(crate) struct Vendor {
    session: Session,
    name: TableName,
    plan_id: Option<String>,
    lacks_endpoint: AtomicBool,
}

impl Vendor {
    pub(crate) fn new(session: Session, name: TableName, plan_id: Option<String>) -> Self {
        Self { session, name, plan_id, lacks_endpoint: AtomicBool::new(false) }
    }

    async fn ask(&self, operation: &'static Operation) -> Result<Vec<StorageCredential>> {
        let mut request = self.session.request(operation, Target::Object(&self.name))?;
        if let Some(id) = &self.plan_id {
            request = request.query("planId", &encode(id));
        }
        let grant: Grant = request.send().await?.json().await?;
        let mut credentials = storage_credentials(grant.storage_credentials);
        if grant.config.has_credentials() {
            // The empty prefix is the shortest, so these serve only what the others do not.
            credentials.push(StorageCredential::new("", grant.config.0));
        }
        Ok(credentials)
    }
}

#[async_trait]
impl CredentialSource for Vendor {
    async fn credentials(&self) -> Result<Vec<StorageCredential>> {
        let of_table = |error: Error| error.with_table("renew the storage credentials of", &self.name);
        // The endpoint is tried whether it is advertised or not. Where it is missing, a load vends them too.
        if !self.lacks_endpoint.load(Ordering::Relaxed) {
            match self.ask(Operation::LOAD_CREDENTIALS).await {
                Ok(credentials) if !credentials.is_empty() => return Ok(credentials),
                Err(error) if self.plan_id.is_some() => return Err(of_table(error)),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    self.lacks_endpoint.store(true, Ordering::Relaxed)
                }
                _ => {}
            }
        }
        self.ask(Operation::LOAD_TABLE).await.map_err(of_table)
    }
}
