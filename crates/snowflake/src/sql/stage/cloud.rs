//! Where a staged file goes in each cloud, and with which headers. This module does no I/O.

use std::collections::HashMap;

use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequestBody;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use sastrugi_spec::{Error, Result};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::encrypt::{Keys, Sealed};
use crate::sql::error::bad_reply;
use crate::sql::http::secret_header;
use crate::sql::reply::Reply;

const OBJECT_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StageInfo {
    location_type: String,
    location: String,
    region: Option<String>,
    storage_account: Option<String>,
    end_point: Option<String>,
    pub(super) is_client_side_encrypted: Option<bool>,
    use_regional_url: Option<bool>,
    use_virtual_url: Option<bool>,
    presigned_url: Option<String>,
    creds: Option<HashMap<String, Json>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cloud {
    S3,
    Azure,
    Gcs,
}

impl StageInfo {
    fn cloud(&self) -> Result<Cloud> {
        match self.location_type.as_str() {
            "S3" => Ok(Cloud::S3),
            "AZURE" => Ok(Cloud::Azure),
            "GCS" => Ok(Cloud::Gcs),
            // `LOCAL_FS` among them: a reply never gets to name a path on this machine.
            other => Err(Error::unsupported(format_args!("a stage in {other}"))),
        }
    }

    fn credential(&self, name: &str) -> Result<&str> {
        let value = self.creds.as_ref().and_then(|creds| creds.get(name)?.as_str()).filter(|value| !value.is_empty());
        value.ok_or_else(|| bad_reply(format_args!("it has no {name}")))
    }

    fn region(&self) -> &str {
        given(&self.region).unwrap_or("us-east-1")
    }

    /// The URL of the file `name`, with the query that authorises the upload if there is one.
    pub(super) fn url(&self, name: &str) -> Result<String> {
        let cloud = self.cloud()?;
        if cloud == Cloud::Gcs && self.credential("GCS_ACCESS_TOKEN").is_err() {
            return given(&self.presigned_url)
                .map(str::to_owned)
                .ok_or_else(|| bad_reply("it has no token and no link"));
        }
        let (bucket, folder) = self.location.split_once('/').unwrap_or((&self.location, ""));
        let slash = if folder.is_empty() || folder.ends_with('/') { "" } else { "/" };
        let key = utf8_percent_encode(&format!("{folder}{slash}{name}"), OBJECT_KEY).to_string();
        let url = format!("{}/{key}", self.bucket_url(cloud, bucket)?);
        match cloud {
            Cloud::Azure => Ok(format!("{url}?{}", self.credential("AZURE_SAS_TOKEN")?.trim_start_matches('?'))),
            Cloud::S3 | Cloud::Gcs => Ok(url),
        }
    }

    fn bucket_url(&self, cloud: Cloud, bucket: &str) -> Result<String> {
        let (end_point, region) = (given(&self.end_point).map(|it| it.trim_end_matches('/')), self.region());
        // These become parts of a host name, which any other character could end.
        let is_plain = |text: &&str| text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
        if ![bucket, region, given(&self.storage_account).unwrap_or_default()].iter().all(is_plain) {
            return Err(bad_reply("its bucket, region or storage account is not a name"));
        }
        let regional = self.use_regional_url == Some(true);
        Ok(match (cloud, end_point) {
            (_, Some(origin)) if origin.contains("://") => format!("{origin}/{bucket}"),
            (Cloud::S3, Some(host)) => format!("https://{bucket}.{host}"),
            (Cloud::S3, None) if region.starts_with("cn-") => format!("https://{bucket}.s3.{region}.amazonaws.com.cn"),
            // The regional host serves every bucket, and the global one not all.
            (Cloud::S3, None) if given(&self.region).is_some() => {
                format!("https://{bucket}.s3.{region}.amazonaws.com")
            }
            (Cloud::S3, None) => format!("https://{bucket}.s3.amazonaws.com"),
            (Cloud::Azure, host) => {
                let account = given(&self.storage_account).ok_or_else(|| bad_reply("it has no storage account"))?;
                let domain = host.map_or("core.windows.net", |host| host.strip_prefix("blob.").unwrap_or(host));
                format!("https://{account}.blob.{domain}/{bucket}")
            }
            (Cloud::Gcs, Some(host)) => format!("https://{host}/{bucket}"),
            (Cloud::Gcs, None) if self.use_virtual_url == Some(true) => {
                format!("https://{bucket}.storage.googleapis.com")
            }
            (Cloud::Gcs, None) if regional => {
                format!("https://storage.{}.rep.googleapis.com/{bucket}", region.to_lowercase())
            }
            (Cloud::Gcs, None) => format!("https://storage.googleapis.com/{bucket}"),
        })
    }

    /// The headers of one attempt to upload `file` to `url`.
    pub(super) fn headers(&self, url: &Url, file: &Sealed) -> Result<HeaderMap> {
        let cloud = self.cloud()?;
        let mut headers = HeaderMap::new();
        for (name, value) in metadata(cloud, file) {
            headers.insert(HeaderName::from_static(name), secret_header(&value)?);
        }
        match (cloud, self.credential("GCS_ACCESS_TOKEN")) {
            (Cloud::S3, _) => return self.sign(url, headers),
            (Cloud::Gcs, Ok(token)) => drop(headers.insert(AUTHORIZATION, secret_header(&format!("Bearer {token}"))?)),
            _ => {}
        }
        Ok(headers)
    }

    fn sign(&self, url: &Url, headers: HeaderMap) -> Result<HeaderMap> {
        let credential = AwsCredential {
            key_id: self.credential("AWS_KEY_ID")?.to_owned(),
            secret_key: self.credential("AWS_SECRET_KEY")?.to_owned(),
            token: self.credential("AWS_TOKEN").ok().map(str::to_owned),
        };
        // The signer panics on text that a header cannot hold.
        for text in [&credential.key_id, credential.token.as_deref().unwrap_or_default(), self.region()] {
            secret_header(text)?.to_str().map_err(|_| bad_reply("its key for S3 is not ASCII"))?;
        }
        let mut request = http::Request::put(url.as_str()).body(HttpRequestBody::empty()).map_err(bad_reply)?;
        *request.headers_mut() = headers;
        let signer = AwsAuthorizer::new(&credential, "s3", self.region()).with_sign_payload(false);
        signer.try_authorize(&mut request, None).map_err(bad_reply)?;
        Ok(request.into_parts().0.headers)
    }

    /// Whether a refusal may mean that the credentials ran out, so that a new `PUT` would help.
    pub(super) fn has_expired(&self, reply: &Reply) -> bool {
        match self.cloud() {
            Ok(Cloud::S3) => matches!(reply.storage_code(), Some("ExpiredToken" | "InvalidAccessKeyId")),
            Ok(Cloud::Azure) => reply.status == 403,
            _ => matches!(reply.status, 400 | 401),
        }
    }
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn metadata(cloud: Cloud, file: &Sealed) -> Vec<(&'static str, String)> {
    let mut headers = match cloud {
        Cloud::S3 => vec![("x-amz-meta-sfc-digest", file.digest.clone())],
        Cloud::Azure => vec![("x-ms-meta-sfcdigest", file.digest.clone()), ("x-ms-blob-type", "BlockBlob".to_owned())],
        Cloud::Gcs => vec![("x-goog-meta-sfc-digest", file.digest.clone())],
    };
    let Some(keys) = &file.keys else { return headers };
    let description = keys.description.clone();
    headers.extend(match cloud {
        Cloud::S3 => vec![
            ("x-amz-meta-x-amz-key", keys.wrapped_key.clone()),
            ("x-amz-meta-x-amz-iv", keys.iv.clone()),
            ("x-amz-meta-x-amz-matdesc", description),
        ],
        Cloud::Azure => {
            vec![("x-ms-meta-matdesc", description), ("x-ms-meta-encryptiondata", envelope(keys, "AES_CBC_128"))]
        }
        Cloud::Gcs => {
            vec![("x-goog-meta-matdesc", description), ("x-goog-meta-encryptiondata", envelope(keys, "AES_CBC_256"))]
        }
    });
    headers
}

/// The names of the algorithms and of the library are constants of the format, whatever the size of the key.
fn envelope(keys: &Keys, algorithm: &str) -> String {
    let envelope = json!({
        "EncryptionMode": "FullBlob",
        "WrappedContentKey": { "KeyId": "symmKey1", "EncryptedKey": keys.wrapped_key, "Algorithm": "AES_CBC_256" },
        "EncryptionAgent": { "Protocol": "1.0", "EncryptionAlgorithm": algorithm },
        "ContentEncryptionIV": keys.iv,
        "KeyWrappingMetadata": { "EncryptionLibrary": "Java 5.3.0" },
    });
    envelope.to_string()
}

/// The URL that a reply's `stageInfo` gives the file `name`, for checking hosts that no test may call.
pub fn upload_url(stage_info: &str, name: &str) -> Result<String> {
    serde_json::from_str::<StageInfo>(stage_info).map_err(bad_reply)?.url(name)
}
