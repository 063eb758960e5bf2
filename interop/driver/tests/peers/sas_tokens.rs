//! Work on Azurite that goes on after the SAS token that it began with has expired.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Int64Type;
use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::*;
use sastrugi::rest_client::reqwest_0_13 as reqwest;
use sastrugi::storage::{CredentialSource, Storage, StorageCredential};
use sastrugi::{ErrorKind, Result};
use sastrugi_interop::peer_setting;

/// Vends tokens that last a few seconds, and keeps each with its expiry.
#[derive(Debug, Default)]
struct Vendor {
    tells_expiry: bool,
    vended: Mutex<Vec<(u64, StorageCredential)>>,
}

#[async_trait]
impl CredentialSource for Vendor {
    async fn credentials(&self) -> Result<Vec<StorageCredential>> {
        let answer = reqwest::get(peer_setting("AZURE_TOKEN_URL")).await.unwrap().text().await.unwrap();
        let (seconds, token) = answer.split_once(' ').unwrap();
        let container = peer_setting("AZURE_CONTAINER");
        let host = container.split_once('@').unwrap().1;
        let mut properties = vec![(format!("adls.sas-token.{host}"), token.to_owned())];
        if self.tells_expiry {
            properties.push((format!("adls.sas-token-expires-at-ms.{host}"), format!("{seconds}000")));
        }
        let credential = StorageCredential::new(&container, properties);
        self.vended.lock().unwrap().push((seconds.parse().unwrap(), credential.clone()));
        Ok(vec![credential])
    }
}

impl Vendor {
    async fn storage(self: &Arc<Self>) -> Storage {
        azurite().with_vended_credentials(self.credentials().await.unwrap()).with_credential_source(self.clone())
    }

    /// Waits until every token so far is dead, sees that Azurite agrees, and tells how many there were.
    async fn outwait(&self) -> usize {
        let vended = self.vended.lock().unwrap().clone();
        let (expiry, newest) = vended.last().unwrap().clone();
        let dead_at = UNIX_EPOCH + Duration::from_secs(expiry + 1);
        tokio::time::sleep(dead_at.duration_since(SystemTime::now()).unwrap_or_default()).await;
        let refused = azurite().with_vended_credentials([newest]).read(&location("any")).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Unauthorized, "{refused}");
        vended.len()
    }

    fn count(&self) -> usize {
        self.vended.lock().unwrap().len()
    }
}

fn azurite() -> Storage {
    Storage::from_properties([("adls.endpoint", peer_setting("AZURE_ENDPOINT"))]).with_environment::<&str, &str>([])
}

fn location(name: &str) -> String {
    format!("{}/{name}", peer_setting("AZURE_CONTAINER"))
}

#[tokio::test]
async fn scan_outlives_a_token_whose_expiry_was_told() {
    let (vendor, folder) = (Arc::new(Vendor { tells_expiry: true, ..Vendor::default() }), tempfile::tempdir().unwrap());
    let lake =
        sastrugi::connect(folder.path()).warehouse(location("scan")).storage(vendor.storage().await).await.unwrap();
    // More files than a scan opens ahead of its reader.
    let ids = Vec::from_iter(0..150);
    let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(ids.clone())) as ArrayRef)]).unwrap();
    let table = lake.create_table("db.t", batch.schema()).partition_by("id").await.unwrap();
    let table = table.append([batch]).await.unwrap();

    let mut stream = table.scan().concurrency(1).stream().await.unwrap();
    let mut batches = vec![stream.try_next().await.unwrap().unwrap()];
    let dead = vendor.outwait().await;
    batches.extend(stream.try_collect::<Vec<_>>().await.unwrap());

    assert!(vendor.count() > dead, "the scan needed no token after the pause");
    let mut read: Vec<i64> =
        batches.iter().flat_map(|it| it.column(0).as_primitive::<Int64Type>().values().to_vec()).collect();
    read.sort_unstable();
    assert_eq!(read, ids);
}

#[tokio::test]
async fn upload_outlives_a_token_whose_expiry_was_not_told() {
    let vendor = Arc::new(Vendor::default());
    let (storage, file) = (vendor.storage().await, location("a b+c%2F/upload"));
    let half = Vec::from_iter(0..251).repeat(36_000);
    let mut upload = storage.upload(&file).await.unwrap();
    upload.write(half.clone().into()).await.unwrap();
    let dead = vendor.outwait().await;
    upload.write(half.clone().into()).await.unwrap();
    upload.finish().await.unwrap();

    assert!(vendor.count() > dead);
    assert!(storage.read(&file).await.unwrap() == half.repeat(2));
    storage.delete(&file).await.unwrap();
    assert_eq!(storage.size(&file).await.unwrap_err().kind(), ErrorKind::NotFound);
}
