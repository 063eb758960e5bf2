//! The client-side encryption that a stage of type `SNOWFLAKE_FULL` asks for.

use aws_lc_rs::cipher::{AES_128, AES_192, AES_256, PaddedBlockEncryptingKey, UnboundCipherKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::error::Unspecified;
use base64::prelude::*;
use bytes::Bytes;
use sastrugi_spec::Result;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::sql::error::bad_reply;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Material {
    query_stage_master_key: String,
    query_id: String,
    smk_id: Json,
}

/// A file as it goes up.
pub(super) struct Sealed {
    pub(super) body: Bytes,
    /// Of the content before encryption, in base64.
    pub(super) digest: String,
    pub(super) keys: Option<Keys>,
}

/// What Snowflake needs to decrypt a file.
pub(super) struct Keys {
    pub(super) wrapped_key: String,
    pub(super) iv: String,
    pub(super) description: String,
}

pub(super) fn seal(content: Bytes, material: Option<&Material>) -> Result<Sealed> {
    let digest = BASE64_STANDARD.encode(digest(&SHA256, &content));
    let Some(material) = material else { return Ok(Sealed { body: content, digest, keys: None }) };
    let (body, keys) = encrypt(&content, material).map_err(|_| bad_reply("its stage master key is not an AES key"))?;
    Ok(Sealed { body: body.into(), digest, keys: Some(keys) })
}

/// The content is in AES-CBC under a new key, and that key in AES-ECB under the stage's.
fn encrypt(content: &[u8], material: &Material) -> Result<(Vec<u8>, Keys), Unspecified> {
    let master_key = BASE64_STANDARD.decode(&material.query_stage_master_key).map_err(|_| Unspecified)?;
    let algorithm = match master_key.len() {
        16 => &AES_128,
        24 => &AES_192,
        _ => &AES_256,
    };
    let wrapper = PaddedBlockEncryptingKey::ecb_pkcs7(UnboundCipherKey::new(algorithm, &master_key)?)?;
    let mut file_key = vec![0; master_key.len()];
    aws_lc_rs::rand::fill(&mut file_key)?;

    // Room for the padding saves a second copy of the file.
    let mut body = Vec::with_capacity(content.len() + algorithm.block_len());
    body.extend_from_slice(content);
    let context =
        PaddedBlockEncryptingKey::cbc_pkcs7(UnboundCipherKey::new(algorithm, &file_key)?)?.encrypt(&mut body)?;
    wrapper.encrypt(&mut file_key)?;

    let smk_id = material.smk_id.as_str().map_or_else(|| material.smk_id.to_string(), str::to_owned);
    let bits = (master_key.len() * 8).to_string();
    let keys = Keys {
        wrapped_key: BASE64_STANDARD.encode(file_key),
        iv: BASE64_STANDARD.encode(<&[u8]>::try_from(&context)?),
        description: json!({ "queryId": material.query_id, "smkId": smk_id, "keySize": bits }).to_string(),
    };
    Ok((body, keys))
}
