//! The options that send statements to a coordinator.

use std::path::PathBuf;

use clap::Args;
use sastrugi_cluster::Client;

use super::secrets::{SECRET, TOKEN, read_pem, read_secret};
use crate::failure::Outcome;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClientOptions {
    /// Run the statements on this coordinator, at http(s)://HOST:PORT, with its catalogs
    #[arg(long, value_name = "URL")]
    coordinator: Option<String>,
    /// A file with the coordinator's secret [env: SASTRUGI_CLUSTER_SECRET holds it]
    #[arg(long, value_name = "FILE", requires = "coordinator")]
    secret_file: Option<PathBuf>,
    /// A file with your bearer token, which the cluster presents to the catalog [env: SASTRUGI_CLUSTER_TOKEN holds it]
    #[arg(long, value_name = "FILE", requires = "coordinator")]
    token_file: Option<PathBuf>,
    /// Mark the statements in the cluster's logs
    #[arg(long, value_name = "TEXT", requires = "coordinator")]
    label: Option<String>,
    /// The authorities to trust for an https:// coordinator, as PEM [default: the system's]
    #[arg(long, value_name = "FILE", requires = "coordinator")]
    ca_certificate: Option<PathBuf>,
}

impl ClientOptions {
    /// `None` without `--coordinator`.
    pub(crate) async fn connect(&self) -> Outcome<Option<Client>> {
        let Some(url) = &self.coordinator else { return Ok(None) };
        let mut builder = Client::builder(url).label(self.label.clone().unwrap_or_default());
        if let Some(secret) = read_secret(self.secret_file.as_deref(), SECRET)? {
            builder = builder.secret(secret);
        }
        if let Some(token) = read_secret(self.token_file.as_deref(), TOKEN)? {
            builder = builder.token(token);
        }
        if let Some(authorities) = &self.ca_certificate {
            builder = builder.ca_certificate(read_pem(authorities)?);
        }
        Ok(Some(builder.connect().await?))
    }
}
