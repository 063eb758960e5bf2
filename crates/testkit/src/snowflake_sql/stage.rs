//! Internal stages: leave to upload, and the three clouds that take the files.

use std::collections::BTreeMap;

use aws_lc_rs::cipher::{AES_128, AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value as Json, json};

use super::Executed;
use crate::rest::{Answer, Received};

/// Where a stage keeps its files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Cloud {
    /// S3, with a temporary key. Only the form of a signature is checked.
    #[default]
    S3,
    /// Azure Blob Storage, with a SAS token.
    Azure,
    /// Google Cloud Storage, with a bearer token.
    Gcs,
    /// Google Cloud Storage, with a link for one file.
    GcsPresigned,
}

#[derive(Default)]
pub(super) struct Stages {
    pub(super) cloud: Cloud,
    pub(super) master_key: Option<Vec<u8>>,
    pub(super) expired_grants: usize,
    pub(super) files: BTreeMap<String, File>,
    grants: Vec<Grant>,
}

pub(super) struct File {
    pub(super) content: Vec<u8>,
    pub(super) session: usize,
}

struct Grant {
    session: usize,
    query_id: String,
    expired: bool,
}

impl Stages {
    pub(super) fn named_by(&self, text: &str) -> Vec<Vec<u8>> {
        let Some(prefix) = stage_path(text) else { return Vec::new() };
        self.files.iter().filter(|(path, _)| path.starts_with(&prefix)).map(|(_, file)| file.content.clone()).collect()
    }

    pub(super) fn remove(&mut self, text: &str) {
        let prefix = stage_path(text).unwrap();
        self.files.retain(|path, _| !path.starts_with(&prefix));
    }

    /// The reply to `PUT`.
    pub(super) fn grant(&mut self, put: &Executed, query_id: &str, origin: &str) -> Json {
        let name = put.text.strip_prefix("PUT 'file://").unwrap().split('\'').next().unwrap();
        let folder = format!("{}/", stage_path(&put.text).unwrap().trim_end_matches('/'));
        let (secret, expired) = (format!("grant-{}", self.grants.len()), self.expired_grants > 0);
        self.expired_grants -= usize::from(expired);
        self.grants.push(Grant { session: put.session.unwrap(), query_id: query_id.to_owned(), expired });

        let (ty, creds) = match self.cloud {
            Cloud::S3 => ("S3", json!({ "AWS_KEY_ID": "KEY", "AWS_SECRET_KEY": "secret", "AWS_TOKEN": secret })),
            Cloud::Azure => ("AZURE", json!({ "AZURE_SAS_TOKEN": format!("?sv=2020-08-04&sig={secret}") })),
            Cloud::Gcs => ("GCS", json!({ "GCS_ACCESS_TOKEN": secret })),
            Cloud::GcsPresigned => ("GCS", json!({})),
        };
        let path = format!("{folder}{name}");
        let link = format!("{origin}/bucket/{}?sig={secret}", utf8_percent_encode(&path, NON_ALPHANUMERIC));
        let material = self.master_key.as_ref().map(
            |key| json!({ "queryStageMasterKey": BASE64_STANDARD.encode(key), "queryId": query_id, "smkId": 4711 }),
        );
        json!({
            "command": "UPLOAD", "queryId": query_id, "src_locations": [name], "encryptionMaterial": material,
            "stageInfo": {
                "locationType": ty, "location": format!("bucket/{folder}"), "region": "eu-central-1", "creds": creds,
                "storageAccount": "account", "endPoint": origin, "isClientSideEncrypted": material.is_some(),
                "presignedUrl": (self.cloud == Cloud::GcsPresigned).then_some(link),
            },
        })
    }

    pub(super) fn upload(&mut self, request: &Received) -> Answer {
        let Some(grant) = self.grant_of(request).filter(|_| request.method == "PUT") else {
            return Answer::new(403, "<Error><Code>AccessDenied</Code></Error>");
        };
        if grant.expired {
            return match self.cloud {
                Cloud::S3 | Cloud::GcsPresigned => Answer::new(400, "<Error><Code>ExpiredToken</Code></Error>"),
                Cloud::Azure => Answer::new(403, "<Error><Code>AuthenticationFailed</Code></Error>"),
                Cloud::Gcs => Answer::new(401, ""),
            };
        }
        let content = match &self.master_key {
            Some(master_key) => self.decrypt(request, master_key, grant),
            None => request.body.to_vec(),
        };
        let claimed = self.metadata(request, if self.cloud == Cloud::Azure { "sfcdigest" } else { "sfc-digest" });
        assert_eq!(claimed, BASE64_STANDARD.encode(digest(&SHA256, &content)));
        let path = percent_decode_str(request.path.strip_prefix("/bucket/").unwrap()).decode_utf8().unwrap();
        self.files.insert(path.into_owned(), File { content, session: grant.session });
        Answer::new(if self.cloud == Cloud::Azure { 201 } else { 200 }, "")
    }

    fn grant_of(&self, request: &Received) -> Option<&Grant> {
        let authorization = request.header("authorization");
        let secret = match self.cloud {
            Cloud::S3 => {
                let scope = authorization?.strip_prefix("AWS4-HMAC-SHA256 Credential=KEY/")?;
                let token = request.header("x-amz-security-token");
                token.filter(|_| scope.contains("/eu-central-1/s3/aws4_request"))?.to_owned()
            }
            Cloud::Gcs => request.bearer()?.to_owned(),
            Cloud::Azure if request.header("x-ms-blob-type") != Some("BlockBlob") => return None,
            Cloud::Azure | Cloud::GcsPresigned => request.parameter("sig").filter(|_| authorization.is_none())?,
        };
        self.grants.get(secret.strip_prefix("grant-")?.parse::<usize>().ok()?)
    }

    fn metadata<'a>(&self, request: &'a Received, key: &str) -> &'a str {
        let prefix = match self.cloud {
            Cloud::S3 => "x-amz-meta-",
            Cloud::Azure => "x-ms-meta-",
            Cloud::Gcs | Cloud::GcsPresigned => "x-goog-meta-",
        };
        request.header(&format!("{prefix}{key}")).unwrap_or_else(|| panic!("the upload lacks {prefix}{key}"))
    }

    fn decrypt(&self, request: &Received, master_key: &[u8], grant: &Grant) -> Vec<u8> {
        let json = |key| serde_json::from_str::<Json>(self.metadata(request, key)).unwrap();
        let (key, iv, description): (Json, Json, Json) = if self.cloud == Cloud::S3 {
            (
                self.metadata(request, "x-amz-key").into(),
                self.metadata(request, "x-amz-iv").into(),
                json("x-amz-matdesc"),
            )
        } else {
            let data = json("encryptiondata");
            (data["WrappedContentKey"]["EncryptedKey"].clone(), data["ContentEncryptionIV"].clone(), json("matdesc"))
        };
        let bits = (master_key.len() * 8).to_string();
        assert_eq!(description, json!({ "queryId": grant.query_id, "smkId": "4711", "keySize": bits }));

        let decode = |text: &Json| BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();
        let cipher =
            |key| UnboundCipherKey::new(if master_key.len() == 16 { &AES_128 } else { &AES_256 }, key).unwrap();
        let (mut wrapped, mut content) = (decode(&key), request.body.to_vec());
        let unwrapper = PaddedBlockDecryptingKey::ecb_pkcs7(cipher(master_key)).unwrap();
        let file_key = unwrapper.decrypt(&mut wrapped, DecryptionContext::None).unwrap();
        let iv = DecryptionContext::Iv128(decode(&iv).as_slice().try_into().unwrap());
        PaddedBlockDecryptingKey::cbc_pkcs7(cipher(file_key)).unwrap().decrypt(&mut content, iv).unwrap().to_vec()
    }
}

/// The first `@stage/path` in a statement, without the stage's schema and the quotes around its name.
fn stage_path(text: &str) -> Option<String> {
    let (before, after) = text.split_once('@')?;
    let reference = match before.ends_with('\'') {
        true => after.replace("''", "\0").replace("\\'", "\0").split('\'').next()?.replace('\0', "'"),
        false => after.split([' ', ')']).next()?.to_owned(),
    };
    let name = reference.rsplit_once("\".\"").map_or(reference.as_str(), |(_, name)| name);
    Some(name.replace('"', ""))
}
