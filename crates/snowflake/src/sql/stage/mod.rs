//! `PUT`: Snowflake gives leave and credentials, and the client uploads.

mod cloud;
mod encrypt;
mod path;

use bytes::Bytes;
use reqwest::Method;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;
use serde::Deserialize;

use self::cloud::StageInfo;
pub use self::cloud::upload_url;
use self::encrypt::Material;
pub use self::path::StagePath;
use super::Statement;
use super::session::Session;
use crate::dialect::string_literal;

/// How often `PUT` is run again for fresh credentials.
const MAX_RENEWALS: usize = 2;

/// The reply to `PUT`. Its `src_locations` is not read: the content is the caller's, never a path from the server.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Leave {
    stage_info: StageInfo,
    encryption_material: Option<OneOrMany>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(Material),
    Many(Vec<Option<Material>>),
}

impl Leave {
    fn material(&self) -> Option<Material> {
        match self.encryption_material.as_ref().filter(|_| self.stage_info.is_client_side_encrypted != Some(false))? {
            OneOrMany::One(material) => Some(material.clone()),
            OneOrMany::Many(materials) => materials.first()?.clone(),
        }
    }
}

pub(super) async fn put(session: &Session, folder: &StagePath, name: &str, content: Bytes) -> Result<()> {
    path::check_segment(name)?;
    if name.contains(['*', '?', '\\']) {
        return Err(Error::invalid("Snowflake takes *, ? and \\ in a file's name for wildcards and separators"));
    }
    let source = string_literal(&format!("file://{name}"));
    let statement = Statement::new(format!("PUT {source} {folder} AUTO_COMPRESS = FALSE OVERWRITE = TRUE"));
    let (http, mut renewals) = (&session.http, 0);
    loop {
        let leave: Leave = session.request_transfer(&statement).await?;
        let (stage, material, content) = (&leave.stage_info, leave.material(), content.clone());
        let url = http.storage_url(&stage.url(name)?)?;
        let file = compute(move || encrypt::seal(content, material.as_ref())).await?;
        let request = || {
            let request = http.storage(Method::PUT, url.clone(), file.body.len() as u64);
            // An empty body would otherwise go without a length, which S3 and Azure refuse.
            let request = request.headers(stage.headers(&url, &file)?).header("content-length", file.body.len());
            Ok(request.body(file.body.clone()))
        };
        match http.send_harmless(request).await? {
            reply if (200..300).contains(&reply.status) => return Ok(()),
            reply if renewals < MAX_RENEWALS && stage.has_expired(&reply) => renewals += 1,
            reply => return Err(reply.status_error()),
        }
    }
}
