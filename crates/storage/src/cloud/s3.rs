//! Amazon S3, and the stores that speak its protocol.

use std::sync::{Arc, PoisonError};

use async_trait::async_trait;
use http::{HeaderName, HeaderValue};
use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, AwsAuthorizer, Checksum};
use object_store::client::HttpRequest;
use sastrugi_spec::{Error, Result};

use super::address::is_label;
use super::aws_identity::Identity;
use super::connections::Connections;
use super::gateway::{BUCKET, ENDPOINT, Gateway, set_url};
use super::reply::Refusal;
use super::settings::{Origin, Settings, endpoint, in_path};
use super::{Anonymous, Authorizer, Route, Service};
use crate::failure::from_store;
use crate::{RemoteSigner, SignRequest};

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
        let (authorizer, kind, origin, expires_at_ms): (Box<dyn Authorizer>, _, _, _) =
            if let Some(signer) = &settings.clouds.access.signer {
                let remote = Remote { signer: Arc::clone(signer), region: region.clone() };
                (Box::new(remote), "a remote signature", Origin::Vended, None)
            } else if let Some(found) = Identity::find(settings)? {
                let authorizer: Box<dyn Authorizer> = match found.identity {
                    Some(identity) => Box::new(SigV4 { identity, region: region.clone(), requester_pays }),
                    None => Box::new(Anonymous),
                };
                (authorizer, found.kind, found.origin, found.expires_at_ms)
            } else {
                return Ok(None);
            };
        Ok(Some(Route { bucket_url: bucket_url(settings, origin, &region)?, authorizer, kind, origin, expires_at_ms }))
    }

    fn learn(&self, settings: &Settings<'_>, refusal: &Refusal) -> bool {
        let is_new = |actual: &&String| is_label(actual) && region(settings).is_ok_and(|tried| tried != **actual);
        let Some(actual) = refusal.region.as_ref().filter(|_| refusal.status.as_u16() < 404) else { return false };
        if is_new(&actual) {
            let mut regions = settings.clouds.connections.regions.lock().unwrap_or_else(PoisonError::into_inner);
            regions.insert(region_key(settings), actual.clone());
            return true;
        }
        // Another request may have learnt the region while this one was on its way to the wrong one.
        is_label(actual) && !refusal.is_about_credentials()
    }

    fn advice(&self) -> &'static str {
        "set `s3.access-key-id` and `s3.secret-access-key` or the usual AWS variables, `s3.anonymous=true` for a \
         public bucket, or `storage.instance-credentials=true` for this machine's role"
    }
}

/// Java's names come first, then PyIceberg's.
fn with_encryption(builder: AmazonS3Builder, settings: &Settings<'_>) -> Result<AmazonS3Builder> {
    const METHOD: [&str; 2] = ["s3.sse.type", "s3.server-side-encryption"];
    let method = settings.get(&METHOD).unwrap_or("none");
    // A customer's key is a secret. Sent as the id of a KMS key, it would be logged and repeated in the refusal.
    let is_custom = |method: &str| method.eq_ignore_ascii_case("custom");
    let alike = |given: &str| is_custom(given) == is_custom(method);
    let mut layers = settings.layers().filter(|layer| layer.get(&METHOD).is_none_or(alike));
    let key = layers.find_map(|layer| layer.get(&["s3.sse.key", "s3.sse-kms-key-id"]));
    let (algorithm, key) = match (method.to_ascii_lowercase().as_str(), key) {
        ("none", _) => return Ok(builder),
        ("s3" | "aes256", _) => ("AES256", None),
        ("kms" | "aws:kms", _) => ("aws:kms", key),
        ("dsse-kms" | "aws:kms:dsse", _) => ("aws:kms:dsse", key),
        ("custom", Some(key)) => return Ok(builder.with_ssec_encryption(key)),
        ("custom", None) => return Err(Error::invalid("`s3.sse.type=custom` needs the key in `s3.sse.key`")),
        _ => {
            let message = format!("`s3.sse.type` must be none, s3, kms, dsse-kms or custom, not {method:?}");
            return Err(Error::invalid(message));
        }
    };
    let builder = builder.with_config("aws_server_side_encryption".parse().map_err(from_store)?, algorithm);
    Ok(match key {
        Some(key) => builder.with_config("aws_sse_kms_key_id".parse().map_err(from_store)?, key),
        None => builder,
    })
}

fn region(settings: &Settings<'_>) -> Result<String> {
    let regions = settings.clouds.connections.regions.lock().unwrap_or_else(PoisonError::into_inner);
    let learnt = regions.get(&region_key(settings)).map(String::as_str);
    let region = learnt.or_else(|| settings.get(&["s3.region", "client.region"])).unwrap_or("us-east-1");
    if !is_label(&region.to_ascii_lowercase().replace('_', "-")) {
        return Err(Error::invalid(format_args!("`s3.region` must be the name of a region, not {region:?}")));
    }
    Ok(region.to_owned())
}

fn region_key(settings: &Settings<'_>) -> String {
    format!("{}/{}", settings.get(&["s3.endpoint"]).unwrap_or_default(), settings.address.bucket)
}

fn bucket_url(settings: &Settings<'_>, credential: Origin, region: &str) -> Result<String> {
    // Keys stay with the endpoint that the user gave for them. With none given, the catalog's serves, since a
    // signature does not give the secret key away.
    let given = settings.layers_that_may_direct(credential).find_map(|layer| layer.get(&["s3.endpoint"]));
    let given = given.or_else(|| settings.get(&["s3.endpoint"]));
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let mut url = endpoint("s3.endpoint", given.unwrap_or(&format!("s3.{region}.{domain}")))?;
    let forced = settings.flag(&["s3.force-virtual-addressing"])?.filter(|forced| *forced);
    let in_host = settings.flag(&["s3.path-style-access"])?.map(|path| !path).or(forced).unwrap_or(given.is_none());
    let bucket = &settings.address.bucket;
    let host = url.domain().filter(|host| in_host && is_label(bucket) && *host != "localhost");
    match host.map(|host| format!("{bucket}.{host}")) {
        Some(host) if url.set_host(Some(&host)).is_ok() => Ok(url.as_str().trim_end_matches('/').to_owned()),
        _ => Ok(in_path(&url, bucket)),
    }
}

struct SigV4 {
    identity: Identity,
    region: String,
    requester_pays: bool,
}

#[async_trait]
impl Authorizer for SigV4 {
    async fn authorize(&self, request: &mut HttpRequest, connections: &Connections) -> Result<()> {
        let keys = self.identity.keys(connections).await?;
        let signer = AwsAuthorizer::new(&keys, "s3", &self.region).with_request_payer(self.requester_pays);
        signer.with_sign_payload(false).try_authorize(request, None).map_err(from_store)
    }
}

struct Remote {
    signer: Arc<dyn RemoteSigner>,
    region: String,
}

#[async_trait]
impl Authorizer for Remote {
    async fn authorize(&self, request: &mut HttpRequest, _: &Connections) -> Result<()> {
        request.headers_mut().insert("x-amz-content-sha256", HeaderValue::from_static("UNSIGNED-PAYLOAD"));
        let mut unsigned = SignRequest::new(&self.region, request.method().as_str(), request.uri().to_string());
        for (name, value) in request.headers() {
            unsigned = unsigned.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        let signed = self.signer.sign(&unsigned).await.map_err(|error| error.context("remote signing failed"))?;
        let unusable = || Error::invalid("the remote signer answered with a URL or a header that cannot be sent");
        set_url(request, signed.uri()).map_err(|_| unusable())?;
        for (name, values) in signed.headers() {
            let name = HeaderName::try_from(name).map_err(|_| unusable())?;
            request.headers_mut().remove(&name);
            for value in values {
                let value = HeaderValue::try_from(value).map_err(|_| unusable())?;
                request.headers_mut().try_append(&name, value).map_err(|_| unusable())?;
            }
        }
        Ok(())
    }
}
