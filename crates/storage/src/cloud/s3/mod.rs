//! Amazon S3, and the stores that speak its protocol.

mod addressing;
mod encryption;
mod identity;
mod signing;

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, Checksum};
use sastrugi_spec::{Error, Result};

use self::addressing::{bucket_url, is_users_store, learn_region, region};
use self::encryption::{Withholding, users_key, with_encryption};
use self::identity::Identity;
use self::signing::{Remote, SigV4};
use super::endpoint::Holder;
use super::gateway::{BUCKET, ENDPOINT, Gateway};
use super::reply::Refusal;
use super::settings::{Origin, Settings};
use super::{Anonymous, Authorizer, Route, Service};

pub(super) struct S3;

impl Service for S3 {
    fn store(&self, settings: &Settings<'_>, gateway: Gateway) -> Result<Arc<dyn ObjectStore>> {
        let mut builder = AmazonS3Builder::new()
            .with_endpoint(ENDPOINT)
            .with_bucket_name(BUCKET)
            .with_skip_signature(true)
            .with_access_key_id("")
            .with_secret_access_key("")
            // Not every compatible store has it, and a remote signer may not allow it.
            .with_disable_bulk_delete(true)
            .with_retry(gateway.retry())
            .with_http_connector(gateway);
        if settings.flag(&["s3.checksum-enabled"])? == Some(true) {
            builder = builder.with_checksum_algorithm(Checksum::SHA256);
        }
        let unusable = |_| Error::invalid("`s3.sse.key` is not a usable key: a customer's key must be in Base64");
        Ok(Arc::new(with_encryption(builder, settings)?.build().map_err(unusable)?))
    }

    fn route(&self, settings: &Settings<'_>) -> Result<Option<Route>> {
        let region = region(settings)?;
        let requester_pays = settings.flag(&["s3.requester-pays"])? == Some(true);
        let signer = &settings.clouds.access.signer;
        let (mut authorizer, holder, kind, origin, expires_at_ms): (Box<dyn Authorizer>, _, _, _, _) =
            if let Some(signer) = signer {
                let remote = Remote { signer: Arc::clone(signer), region: region.clone() };
                (Box::new(remote), Holder::Catalog, "a remote signature", Origin::Vended, None)
            } else if let Some(found) = Identity::find(settings)? {
                let holder = Holder::of(found.origin, found.identity.is_none());
                let authorizer: Box<dyn Authorizer> = match found.identity {
                    Some(identity) => Box::new(SigV4 { identity, region: region.clone(), requester_pays }),
                    None => Box::new(Anonymous),
                };
                (authorizer, holder, found.kind, found.origin, found.expires_at_ms)
            } else {
                return Ok(None);
            };
        let bucket_url = bucket_url(settings, holder, &region)?;
        // A signer is shown every header, and chooses the URL.
        if let Some(key) = users_key(settings)
            && (signer.is_some() || !is_users_store(settings, &bucket_url, &region))
        {
            authorizer = Box::new(Withholding { key: key.to_owned(), authorizer });
        }
        Ok(Some(Route { bucket_url, authorizer, kind, origin, expires_at_ms }))
    }

    fn learn(&self, settings: &Settings<'_>, refusal: &Refusal) -> bool {
        learn_region(settings, refusal)
    }

    fn advice(&self) -> &'static str {
        "set `s3.access-key-id` and `s3.secret-access-key` or the usual AWS variables, `s3.anonymous=true` for a \
         public bucket, or `storage.instance-credentials=true` for this machine's role"
    }
}
