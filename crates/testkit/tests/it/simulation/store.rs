//! Files in memory, at the far end of a faulty line.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use sastrugi_spec::internal::now_ms;
use sastrugi_storage::{Durability, Storage};

use super::network::{Fate, Line};

const SCHEME: &str = "memory://";
const OF_WRITES: [Fate; 5] = [Fate::Delay, Fate::Fail, Fate::LoseReply, Fate::Late, Fate::Echo];

#[derive(Debug, Default)]
pub(super) struct Bucket {
    files: InMemory,
    /// Every file that there has ever been, and when it was first written.
    archive: Mutex<BTreeMap<Path, (i64, PutPayload)>>,
}

impl Bucket {
    pub(super) fn storage(self: &Arc<Self>, line: Line) -> Storage {
        let store = Arc::new(Store { bucket: self.clone(), line });
        Storage::default().with_durability(Durability::Unsynced).with_object_store_0_14(SCHEME, store)
    }

    /// The time and the bytes of a file, even if it has been deleted.
    pub(super) fn recall(&self, location: &str) -> (i64, Vec<u8>) {
        let (written_ms, payload) = &self.archive.lock().unwrap()[&Path::parse(&location[SCHEME.len()..]).unwrap()];
        (*written_ms, payload.iter().flatten().copied().collect())
    }

    async fn put(&self, key: Path, payload: PutPayload) -> Result<PutResult> {
        self.archive.lock().unwrap().entry(key.clone()).or_insert((now_ms(), payload.clone()));
        self.files.put(&key, payload).await
    }

    async fn list(&self, prefix: Option<Path>) -> Result<Vec<ObjectMeta>> {
        let dated = |file: ObjectMeta| {
            let written = Duration::from_millis(self.archive.lock().unwrap()[&file.location].0 as u64);
            ObjectMeta { last_modified: (UNIX_EPOCH + written).into(), ..file }
        };
        self.files.list(prefix.as_ref()).map_ok(dated).try_collect().await
    }
}

#[derive(Clone, Debug)]
struct Store {
    bucket: Arc<Bucket>,
    line: Line,
}

impl Store {
    async fn send<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        self,
        what: String,
        fate: Fate,
        serve: impl Fn(Arc<Bucket>) -> F + Send + Sync + 'static,
    ) -> Result<T> {
        let reply = self.line.send(what, fate, move || serve(self.bucket.clone())).await;
        reply.unwrap_or_else(|| Err(Error::Generic { store: "simulated", source: "injected fault".into() }))
    }

    fn fate(&self, faults: &[Fate]) -> Fate {
        self.line.fate("store fault", faults)
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the simulated store")
    }
}

fn unused<T>() -> Result<T> {
    Err(Error::NotSupported { source: "no simulated operation needs this".into() })
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(&self, key: &Path, payload: PutPayload, _: PutOptions) -> Result<PutResult> {
        let (what, key) = (format!("put {key} of {} bytes", payload.content_length()), key.clone());
        let put = move |bucket: Arc<Bucket>| {
            let (key, payload) = (key.clone(), payload.clone());
            async move { bucket.put(key, payload).await }
        };
        self.clone().send(what, self.fate(&OF_WRITES), put).await
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let (what, key, fate) =
            (format!("get {key}"), key.clone(), self.fate(&[Fate::Delay, Fate::Fail, Fate::ShortBody]));
        let get = move |bucket: Arc<Bucket>| {
            let (key, options) = (key.clone(), options.clone());
            async move { bucket.files.get_opts(&key, options).await }
        };
        let mut reply = self.clone().send(what, fate, get).await?;
        if let (Fate::ShortBody, GetResultPayload::Stream(body)) = (fate, &mut reply.payload) {
            let whole = std::mem::replace(body, stream::empty().boxed());
            *body = whole.map_ok(|bytes| bytes.slice(..bytes.len() / 2)).boxed();
        }
        Ok(reply)
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |key: Path| {
            store.clone().send(format!("delete {key}"), store.fate(&OF_WRITES), move |bucket| {
                let key = key.clone();
                async move { bucket.files.delete(&key).await.map(|()| key) }
            })
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        let listing = self.clone().send("list".to_owned(), self.fate(&[Fate::Delay, Fate::Fail]), move |bucket| {
            let prefix = prefix.clone();
            async move { bucket.list(prefix).await }
        });
        listing.map_ok(|files| stream::iter(files).map(Ok)).try_flatten_stream().boxed()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unused()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unused()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unused()
    }
}
