//! A small object store beside the catalog, which admits only what the catalog has vended or signed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use sastrugi_storage::Storage;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::message::{Handled, refusal};
use super::{Answer, Received};

/// The bucket, as the first segment of the store's paths.
pub(super) const BUCKET_PATH: &str = "/lake/";
const S3: &str = "s3://lake";
/// Even a client that ignored the endpoint would stay on this machine.
const AZURE_HOST: &str = "standin.dfs.localhost";

/// Where a stand-in keeps its tables, and how clients reach them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    /// On the local disk, with no credential.
    #[default]
    Local,
    /// In S3, with keys in `storage-credentials`, and useless ones in `config` and under a shorter prefix.
    VendedS3,
    /// In S3, with keys in `config` alone. There is no `credentials` route.
    VendedS3InConfig,
    /// In S3, with keys that come only with a scan's plan.
    VendedS3WithPlans,
    /// In Azure, with SAS tokens.
    VendedAzure,
    /// In S3, with each request signed by the catalog.
    RemoteSigning,
}

#[derive(Debug, Default)]
pub(super) struct Files {
    pub(super) access: Access,
    store: Arc<InMemory>,
    /// Each valid credential or signature, and the keys that it is good for.
    pub(super) passes: HashMap<String, String>,
}

impl Files {
    /// The catalog's own way to the files.
    pub(super) fn storage(&self) -> Storage {
        let store: Arc<dyn ObjectStore> = self.store.clone();
        let storage = Storage::default().with_object_store_0_14(S3, store.clone());
        storage.with_object_store_0_14(&format!("abfss://lake@{AZURE_HOST}"), store)
    }

    pub(super) fn new_location(&self) -> Option<String> {
        match self.access {
            Access::Local => None,
            Access::VendedAzure => Some(format!("abfss://lake@{AZURE_HOST}/{}", Uuid::new_v4())),
            _ => Some(format!("{S3}/{}", Uuid::new_v4())),
        }
    }

    /// Adds to the reply for the table at `location` what a client needs for its files.
    pub(super) fn grant(&mut self, request: &Received, location: &str, reply: &mut Json) {
        let endpoint = format!("http://{}", request.header("host").unwrap());
        let config = reply["config"].as_object_mut().unwrap();
        if location.starts_with(S3) || location.contains(AZURE_HOST) {
            config.extend(["s3.endpoint", "adls.endpoint"].map(|key| (key.to_owned(), json!(endpoint))));
            config.insert("s3.path-style-access".to_owned(), json!("true"));
        }
        let asked = request.header("x-iceberg-access-delegation").unwrap_or_default();
        match self.access {
            Access::RemoteSigning => {
                config.insert("s3.remote-signing-enabled".to_owned(), json!("true"));
                reply["remote-signing-config"] =
                    json!({ "properties": { "table-location": location }, "headers": { "X-Signer": ["stand-in"] } });
            }
            Access::Local | Access::VendedS3WithPlans => {}
            _ if !asked.contains("vended-credentials") => {}
            Access::VendedS3InConfig => config.extend(self.credential(location).as_object().unwrap().clone()),
            Access::VendedS3 | Access::VendedAzure => {
                config.extend(s3_key("useless").as_object().unwrap().clone());
                reply["storage-credentials"] = self.vend(location);
            }
        }
    }

    pub(super) fn vend(&mut self, location: &str) -> Json {
        let own = json!({ "prefix": location, "config": self.credential(location) });
        json!([{ "prefix": "s3", "config": s3_key("useless") }, own])
    }

    fn credential(&mut self, location: &str) -> Json {
        let pass = self.new_pass(key_of(location));
        let expiry = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() + 3_600_000).to_string();
        if self.access != Access::VendedAzure {
            return s3_key(&pass);
        }
        json!({
            format!("adls.sas-token.{AZURE_HOST}"): format!("sv=2025-01-05&sig={pass}"),
            format!("adls.sas-token-expires-at-ms.{AZURE_HOST}"): expiry,
        })
    }

    fn new_pass(&mut self, keys: &str) -> String {
        let pass = format!("vended-{}", Uuid::new_v4());
        self.passes.insert(pass.clone(), keys.to_owned());
        pass
    }

    /// Signs only for the table at `location`, and only for a client that passes on its signing configuration.
    pub(super) fn sign(&mut self, request: &Received, location: &str) -> Handled {
        let body = request.json();
        let key = body["uri"].as_str().and_then(|uri| uri.split_once(BUCKET_PATH)).map(|(_, key)| decode_key(key));
        let configured =
            request.header("x-signer") == Some("stand-in") && body["properties"]["table-location"] == location;
        let key = key.filter(|key| configured && key.starts_with(key_of(location)));
        let pass = self.new_pass(&key.ok_or_else(|| refusal(403, "ForbiddenException", "not a file of this table"))?);
        Ok(Answer::json(200, &json!({ "uri": body["uri"], "headers": { "x-amz-security-token": [pass] } })))
    }

    pub(super) async fn serve(&self, request: &Received) -> Answer {
        let key = decode_key(&request.path[BUCKET_PATH.len()..]);
        let pass = request.header("x-amz-security-token").map(str::to_owned).or_else(|| request.parameter("sig"));
        if !pass.and_then(|pass| self.passes.get(&pass)).is_some_and(|keys| key.starts_with(keys)) {
            let code = if self.access == Access::VendedAzure { "AuthenticationFailed" } else { "ExpiredToken" };
            return Answer::new(403, format!("<Error><Code>{code}</Code></Error>"));
        }
        let path = Path::parse(key).unwrap();
        let answer = match request.method.as_str() {
            "PUT" => self.store.put(&path, request.body.clone().into()).await.map(|_| Answer::new(200, "")),
            "DELETE" => self.store.delete(&path).await.map(|()| Answer::new(204, "")),
            _ => self.read(&path, request.header("range")).await,
        };
        let answer = answer.unwrap_or_else(|_| Answer::new(404, "<Error><Code>NoSuchKey</Code></Error>"));
        answer.with_header("etag", "\"1\"").with_header("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")
    }

    async fn read(&self, path: &Path, range: Option<&str>) -> object_store::Result<Answer> {
        let bytes = self.store.get(path).await?.bytes().await?;
        let Some((first, last)) = range.and_then(|range| range.strip_prefix("bytes=")?.split_once('-')) else {
            return Ok(Answer::new(200, bytes));
        };
        let size = bytes.len();
        let (start, end) = match (first.parse::<usize>(), last.parse::<usize>()) {
            (Ok(start), last) => (start, last.map_or(size, |last| size.min(last + 1))),
            (Err(_), suffix) => (size.saturating_sub(suffix.unwrap()), size),
        };
        Ok(Answer::new(206, bytes.slice(start..end))
            .with_header("content-range", &format!("bytes {start}-{}/{size}", end - 1)))
    }
}

fn s3_key(token: &str) -> Json {
    json!({ "s3.access-key-id": "VENDEDKEY", "s3.secret-access-key": "vended-secret", "s3.session-token": token })
}

fn key_of(location: &str) -> &str {
    location.splitn(4, '/').nth(3).unwrap_or_default()
}

fn decode_key(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
