//! Whether Snowflake can reach a file where it is.

use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::identity;

use super::{FindingKind as Kind, Findings};

/// The folder under which files should be.
#[derive(Clone)]
pub(super) struct Reach {
    folder: String,
    kind: Kind,
    message: String,
}

impl Reach {
    pub(super) fn new(table_location: &str, volume_url: Option<&str>) -> Result<Self> {
        let (folder, kind, what) = match volume_url {
            Some(url) if !url.contains("://") => {
                return Err(Error::invalid(format_args!(
                    "{url:?} is not a volume's base URL, such as s3://bucket/path/"
                )));
            }
            Some(url) => (url, Kind::OutsideVolume, "the volume"),
            None => (table_location, Kind::OutsideTableLocation, "the table's location"),
        };
        let message = format!("a file is outside {what}, {folder}");
        Ok(Self { folder: format!("{}/", comparable(folder).trim_end_matches('/')), kind, message })
    }

    pub(super) fn check(&self, file: &str, findings: &mut Findings) {
        if azure_parts(file).is_some_and(|(authority, _)| !authority.contains('@')) {
            findings.add_file(Kind::AzureLocationWithoutAccount, "an Azure location names no account", file);
        } else if !comparable(file).starts_with(&self.folder) {
            findings.add_file(self.kind, &self.message, file);
        }
    }
}

/// The authority and the path.
fn azure_parts(location: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = location.split_once("://")?;
    let is_azure = ["abfs", "abfss", "wasb", "wasbs"].iter().any(|azure| scheme.eq_ignore_ascii_case(azure));
    is_azure.then(|| rest.split_once('/').unwrap_or((rest, "")))
}

/// One spelling for a location, whether a table or a volume gives it.
fn comparable(location: &str) -> String {
    let account = |host: &str| host.split('.').next().unwrap_or(host).to_ascii_lowercase();
    if let Some((authority, path)) = azure_parts(location)
        && let Some((container, host)) = authority.split_once('@')
    {
        return format!("azure://{}/{container}/{path}", account(host));
    }
    let Some((scheme, rest)) = location.split_once("://") else { return identity(location) };
    match scheme.to_ascii_lowercase().as_str() {
        "azure" => {
            let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
            format!("azure://{}/{path}", account(host))
        }
        "s3compat" | "s3gov" | "s3china" => format!("s3://{rest}"),
        _ => identity(location),
    }
}
