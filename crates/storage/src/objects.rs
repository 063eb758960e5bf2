//! Reads from an object store, checked so that a short answer is never taken for a whole one.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    GetOptions, GetResult, GetResultPayload, OBJECT_STORE_COALESCE_DEFAULT, ObjectStoreExt, coalesce_ranges,
};
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::failure::{buffer_for, from_store, past_the_end, too_large};
use crate::routes::Object;

impl Object {
    pub(crate) async fn size(&self) -> Result<u64> {
        Ok(self.store.head(&self.key).await.map_err(from_store)?.size)
    }

    pub(crate) async fn read(&self, limit: u64) -> Result<Bytes> {
        let reply = self.store.get(&self.key).await.map_err(from_store)?;
        let size = reply.meta.size;
        if size > limit {
            return Err(too_large(size, limit));
        }
        whole(reply, size).await
    }

    pub(crate) async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        coalesce_ranges(ranges, |range| self.read_range(range), OBJECT_STORE_COALESCE_DEFAULT).await
    }

    async fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        // Stores refuse an empty range.
        if range.is_empty() {
            let size = self.size().await?;
            return if range.end > size { Err(past_the_end(&range, size)) } else { Ok(Bytes::new()) };
        }
        let options = GetOptions::new().with_range(Some(range.clone()));
        let reply = match self.store.get_opts(&self.key, options).await {
            Ok(reply) => reply,
            Err(error) => return Err(self.explain(error, &range).await),
        };
        if range.end > reply.meta.size {
            return Err(past_the_end(&range, reply.meta.size));
        }
        whole(reply, range.end - range.start).await
    }

    /// `object_store` has no variant for a range that starts past the end, which would pass for an outage.
    async fn explain(&self, error: object_store::Error, range: &Range<u64>) -> Error {
        if let object_store::Error::Generic { source, .. } = &error
            && source.to_string().to_lowercase().contains("range")
            && let Ok(size) = self.size().await
            && range.end > size
        {
            return past_the_end(range, size);
        }
        from_store(error)
    }
}

/// `GetResult::bytes` would allocate whatever length the store claims, and read on past it.
async fn whole(reply: GetResult, expected: u64) -> Result<Bytes> {
    let mut pieces = match reply.payload {
        GetResultPayload::Stream(pieces) => pieces,
        payload => stream::once(GetResult { payload, ..reply }.bytes()).boxed(),
    };
    let (mut only, mut joined, mut sent) = (None, Vec::new(), 0);
    while let Some(piece) = pieces.try_next().await.map_err(from_store)? {
        sent += piece.len() as u64;
        if sent > expected {
            break;
        } else if piece.len() as u64 == expected {
            only = Some(piece);
        } else if !piece.is_empty() {
            if joined.is_empty() {
                joined = buffer_for(expected)?;
            }
            joined.extend_from_slice(&piece);
        }
    }
    if sent != expected {
        return Err(Error::new(
            ErrorKind::Unavailable,
            format!("the store sent {sent} bytes where {expected} were due"),
        ));
    }
    Ok(only.unwrap_or_else(|| joined.into()))
}
