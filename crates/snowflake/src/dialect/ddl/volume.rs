//! External volumes.

use sastrugi_spec::{Error, Result};

use super::{IfExists, Options};
use crate::dialect::{Identifier, string_literal};

/// `CREATE EXTERNAL VOLUME`. Locations are written as Iceberg writes them, and turned into Snowflake's forms.
///
/// ```
/// use sastrugi_snowflake::dialect::ddl::CreateExternalVolume;
///
/// let sql = CreateExternalVolume::gcs(&"lake".parse()?, "gs://bucket/tables").read_only().to_sql()?;
/// assert!(sql.contains("STORAGE_BASE_URL = 'gcs://bucket/tables/'") && sql.ends_with("ALLOW_WRITES = FALSE"));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `to_sql` for the statement"]
pub struct CreateExternalVolume {
    name: Identifier,
    if_exists: IfExists,
    location: Result<Options>,
    allows_writes: bool,
}

impl CreateExternalVolume {
    /// On Amazon S3, through an IAM role. The role's partition tells GovCloud and China from the rest.
    pub fn s3(name: &Identifier, location: &str, role_arn: &str) -> Self {
        let (provider, scheme) = match role_arn.split(':').nth(1) {
            Some("aws-us-gov") => ("S3GOV", "s3gov"),
            Some("aws-cn") => ("S3CHINA", "s3china"),
            _ => ("S3", "s3"),
        };
        let url = below(location, &["s3", "s3a", scheme]).map(|rest| format!("{scheme}://{rest}"));
        Self::new(name, provider, url).with("STORAGE_AWS_ROLE_ARN", string_literal(role_arn))
    }

    /// On a store with S3's protocol at `endpoint`. The statement holds the secret key, so keep it out of logs.
    pub fn s3_compatible(name: &Identifier, location: &str, endpoint: &str, key_id: &str, secret_key: &str) -> Self {
        let url = below(location, &["s3", "s3a", "s3compat"]).map(|rest| format!("s3compat://{rest}"));
        let keys = format!("(AWS_KEY_ID = {} AWS_SECRET_KEY = {})", string_literal(key_id), string_literal(secret_key));
        let endpoint = endpoint.trim_start_matches("https://").trim_end_matches('/');
        Self::new(name, "S3COMPAT", url).with("CREDENTIALS", keys).with("STORAGE_ENDPOINT", string_literal(endpoint))
    }

    /// On Google Cloud Storage.
    pub fn gcs(name: &Identifier, location: &str) -> Self {
        Self::new(name, "GCS", below(location, &["gs", "gcs"]).map(|rest| format!("gcs://{rest}")))
    }

    /// On Azure, at `abfss://container@account.dfs.core.windows.net/folder` or Snowflake's own `azure://` form.
    pub fn azure(name: &Identifier, location: &str, tenant_id: &str) -> Self {
        let url = below(location, &["abfss", "abfs", "wasbs", "wasb", "azure"]).map(|rest| {
            let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
            match authority.split_once('@') {
                Some((container, host)) => {
                    format!("azure://{}/{container}/{path}", host.replacen(".dfs.", ".blob.", 1))
                }
                None => format!("azure://{rest}"),
            }
        });
        Self::new(name, "AZURE", url).with("AZURE_TENANT_ID", string_literal(tenant_id))
    }

    fn new(name: &Identifier, provider: &str, url: Result<String>) -> Self {
        let location = url.map(|url| {
            let mut options = Options::default();
            options.set_text("NAME", name.as_str());
            options.set_text("STORAGE_PROVIDER", provider);
            options.set_text("STORAGE_BASE_URL", &url);
            options
        });
        Self { name: name.clone(), if_exists: IfExists::Fail, location, allows_writes: true }
    }

    fn with(mut self, key: &str, sql: String) -> Self {
        if let Ok(location) = &mut self.location {
            location.set(key, sql);
        }
        self
    }

    /// Sets the external id that the IAM role's trust policy asks for.
    pub fn aws_external_id(self, id: &str) -> Self {
        self.with("STORAGE_AWS_EXTERNAL_ID", string_literal(id))
    }

    /// Encrypts with a KMS key. Give its full ARN, or the credentials that Horizon vends cannot decrypt.
    pub fn aws_kms_key(self, key_arn: &str) -> Self {
        self.with("ENCRYPTION", format!("(TYPE = 'AWS_SSE_KMS' KMS_KEY_ID = {})", string_literal(key_arn)))
    }

    /// Forbids Snowflake to write there.
    pub fn read_only(self) -> Self {
        Self { allows_writes: false, ..self }
    }

    /// Says what happens when the name is taken.
    pub fn if_exists(self, if_exists: IfExists) -> Self {
        Self { if_exists, ..self }
    }

    /// The statement.
    ///
    /// # Errors
    /// If the location is not on that cloud.
    pub fn to_sql(&self) -> Result<String> {
        let create = self.if_exists.create("EXTERNAL VOLUME", &self.name);
        let writes = if self.allows_writes { "TRUE" } else { "FALSE" };
        Ok(format!("{create} STORAGE_LOCATIONS = (({})) ALLOW_WRITES = {writes}", self.location.clone()?.to_sql()?))
    }
}

/// What follows the scheme, with one slash at its end.
fn below(location: &str, schemes: &[&str]) -> Result<String> {
    match location.split_once("://") {
        Some((scheme, rest)) if schemes.contains(&scheme) && !rest.is_empty() => {
            Ok(format!("{}/", rest.trim_end_matches('/')))
        }
        _ => Err(Error::invalid(format_args!("the volume's location must start with {}://", schemes[0]))),
    }
}
