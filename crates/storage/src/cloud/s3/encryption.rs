//! Server-side encryption. A customer's key is a secret that travels as it is, in a header.

use async_trait::async_trait;
use object_store::aws::AmazonS3Builder;
use object_store::client::HttpRequest;
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::cloud::Authorizer;
use crate::cloud::settings::Settings;
use crate::cloud::transport::Transport;
use crate::failure::from_store;

/// Java's names come first, then PyIceberg's.
const METHOD: [&str; 2] = ["s3.sse.type", "s3.server-side-encryption"];
const KEY: [&str; 2] = ["s3.sse.key", "s3.sse-kms-key-id"];

pub(super) fn with_encryption(builder: AmazonS3Builder, settings: &Settings<'_>) -> Result<AmazonS3Builder> {
    let method = settings.get(&METHOD).unwrap_or("none");
    // Sent as the id of a KMS key, a customer's key would be logged and repeated in the refusal.
    let is_custom = |method: &str| method.eq_ignore_ascii_case("custom");
    let alike = |given: &str| is_custom(given) == is_custom(method);
    let mut layers = settings.layers().filter(|layer| layer.get(&METHOD).is_none_or(alike));
    let key = layers.find_map(|layer| layer.get(&KEY));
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

pub(super) fn users_key<'a>(settings: &Settings<'a>) -> Option<&'a str> {
    settings.own(&KEY)
}

/// Stops a request that carries the user's key. It judges the request and not the settings, which a renewal can change
/// after the key was put in.
pub(super) struct Withholding {
    pub(super) key: String,
    pub(super) authorizer: Box<dyn Authorizer>,
}

#[async_trait]
impl Authorizer for Withholding {
    async fn authorize(&self, request: &mut HttpRequest, transport: &Transport) -> Result<()> {
        if request.headers().get("x-amz-server-side-encryption-customer-key").is_some_and(|sent| *sent == *self.key) {
            let message = "your `s3.sse.key` goes only to your own `s3.endpoint`, or else to Amazon, and not to a \
                           remote signer or to another store that the catalog names";
            return Err(Error::new(ErrorKind::Unauthorized, message));
        }
        self.authorizer.authorize(request, transport).await
    }
}
