//! An object store that shows each request to an observer, which may spoil it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};
use sastrugi_storage::Storage;

use super::{Effect, Request, Verb};

pub(super) trait Observer: fmt::Debug + Clone + Send + Sync + 'static {
    fn before(&self, _request: &Request) -> Option<Effect> {
        None
    }

    /// Called whether or not the request succeeded.
    fn after(&self, _request: Request) {}

    fn intercept(&self, inner: Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> {
        Arc::new(Intercepted { inner, observer: self.clone() })
    }

    fn intercept_storage(&self) -> Storage {
        Storage::default()
            .with_object_store_0_14("file:///", self.intercept(Arc::new(LocalFileSystem::new())))
            .with_object_store_0_14("memory://", self.intercept(Arc::new(InMemory::new())))
    }
}

fn request(verb: Verb, key: &Path, bytes: usize) -> Request {
    Request { verb, key: key.to_string(), range: None, bytes: bytes as u64 }
}

async fn spoil<T>(effect: Option<Effect>, operation: impl Future<Output = Result<T>>) -> Result<T> {
    let injected = || object_store::Error::Generic { store: "faulty", source: "injected fault".into() };
    match effect {
        Some(Effect::Fail) => return Err(injected()),
        Some(Effect::NoSpace) => {
            let full = std::io::Error::new(std::io::ErrorKind::StorageFull, "No space left on device");
            return Err(object_store::Error::Generic { store: "faulty", source: full.into() });
        }
        Some(Effect::LoseReply) => return operation.await.and_then(|_| Err(injected())),
        Some(Effect::Hang) => std::future::pending().await,
        Some(Effect::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(Effect::ShortBody) | None => {}
    }
    operation.await
}

async fn send<T>(observer: &impl Observer, request: Request, operation: impl Future<Output = Result<T>>) -> Result<T> {
    let result = spoil(observer.before(&request), operation).await;
    observer.after(request);
    result
}

#[derive(Debug, Clone)]
struct Intercepted<O> {
    inner: Arc<dyn ObjectStore>,
    observer: O,
}

impl<O> fmt::Display for Intercepted<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Intercepted({})", self.inner)
    }
}

#[async_trait]
impl<O: Observer> ObjectStore for Intercepted<O> {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let request = request(Verb::Put, key, payload.content_length());
        send(&self.observer, request, self.inner.put_opts(key, payload, options)).await
    }

    async fn put_multipart_opts(&self, key: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        let begin = self.inner.put_multipart_opts(key, options);
        let inner = send(&self.observer, request(Verb::BeginUpload, key, 0), begin).await?;
        Ok(Box::new(Parts { inner, key: key.clone(), observer: self.observer.clone() }))
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let mut request = request(if options.head { Verb::Head } else { Verb::Get }, key, 0);
        if let Some(GetRange::Bounded(range)) = &options.range {
            request.range = Some(range.clone());
        }
        let effect = self.observer.before(&request);
        let reply = spoil(effect, self.inner.get_opts(key, options)).await;
        if let (Verb::Get, Ok(reply)) = (request.verb, &reply) {
            request.bytes = reply.range.end - reply.range.start;
        }
        self.observer.after(request);
        if effect == Some(Effect::ShortBody) { halved(reply?).await } else { reply }
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |key: Path| {
            let Self { inner, observer } = store.clone();
            async move { send(&observer, request(Verb::Delete, &key, 0), inner.delete(&key)).await.map(|()| key) }
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (observer, listing) = (self.observer.clone(), self.inner.list(prefix));
        let request = request(Verb::List, &prefix.cloned().unwrap_or_default(), 0);
        async move { send(&observer, request, async { Ok(listing) }).await }.try_flatten_stream().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let request = request(Verb::List, &prefix.cloned().unwrap_or_default(), 0);
        send(&self.observer, request, self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        send(&self.observer, request(Verb::Copy, to, 0), self.inner.copy_opts(from, to, options)).await
    }
}

async fn halved(mut reply: GetResult) -> Result<GetResult> {
    let payload = std::mem::replace(&mut reply.payload, GetResultPayload::Stream(stream::empty().boxed()));
    let (meta, range) = (reply.meta.clone(), reply.range.clone());
    let whole = GetResult { payload, meta, range, attributes: Default::default(), extensions: Default::default() };
    let bytes = whole.bytes().await?;
    reply.payload = GetResultPayload::Stream(stream::iter([Ok(bytes.slice(..bytes.len() / 2))]).boxed());
    Ok(reply)
}

#[derive(Debug)]
struct Parts<O> {
    inner: Box<dyn MultipartUpload>,
    key: Path,
    observer: O,
}

#[async_trait]
impl<O: Observer> MultipartUpload for Parts<O> {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (observer, request) = (self.observer.clone(), request(Verb::PutPart, &self.key, data.content_length()));
        let part = self.inner.put_part(data);
        async move { send(&observer, request, part).await }.boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        send(&self.observer, request(Verb::CompleteUpload, &self.key, 0), self.inner.complete()).await
    }

    async fn abort(&mut self) -> Result<()> {
        send(&self.observer, request(Verb::AbortUpload, &self.key, 0), self.inner.abort()).await
    }
}
