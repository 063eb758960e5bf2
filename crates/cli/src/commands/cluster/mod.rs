//! `sastrugi coordinator` and `sastrugi worker`, and the options that lead `sastrugi sql` to them.

mod client;
mod secrets;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::arguments::age;
use crate::commands::sql::catalogs::named_catalogs;
use crate::failure::Outcome;
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;
pub(crate) use client::ClientOptions;
use secrets::{SECRET, WORKER_SECRET, read_pem, read_secret};

/// Take SQL from clients, and have workers read and write the data files
#[derive(Args)]
#[command(after_help = "\
Examples:
  sastrugi worker --listen 127.0.0.1:7421
  sastrugi coordinator --worker http://127.0.0.1:7421
  sastrugi sql --coordinator http://127.0.0.1:7411 'SELECT count(*) FROM shop.orders'

RUST_LOG=sastrugi_cluster=info logs each statement, scan and write.")]
pub(crate) struct Coordinator {
    /// Where to listen. Beyond the loopback interface, it needs a secret or TLS
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7411")]
    listen: SocketAddr,
    /// A worker, as http(s)://HOST:PORT. With none, the coordinator does all the work
    #[arg(long = "worker", value_name = "URL", value_delimiter = ',')]
    workers: Vec<String>,
    /// Refuse callers who bring no token for the catalog
    #[arg(long)]
    require_token: bool,
    /// How many cores a statement can use on each worker [default: this machine's, and at least 2]
    #[arg(long, value_name = "N")]
    partitions: Option<NonZeroUsize>,
    /// A file with the workers' secret, if it is not the clients' [env: SASTRUGI_CLUSTER_WORKER_SECRET holds it]
    #[arg(long, value_name = "FILE")]
    worker_secret_file: Option<PathBuf>,
    #[command(flatten)]
    server: ServerOptions,
}

/// Read and write data files for a coordinator
#[derive(Args)]
#[command(after_help = "\
Examples:
  sastrugi --catalog prod worker --listen 127.0.0.1:7422

Give it the coordinator's catalogs, under the same names. See `sastrugi coordinator --help`.")]
pub(crate) struct Worker {
    /// Where to listen. Beyond the loopback interface, it needs a secret or TLS
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7421")]
    listen: SocketAddr,
    #[command(flatten)]
    server: ServerOptions,
}

#[derive(Args)]
struct ServerOptions {
    /// A file with the secret that requests must carry [env: SASTRUGI_CLUSTER_SECRET holds it]
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Serve over TLS, with this certificate chain as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// The authorities to trust for https:// workers, as PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_certificate: Option<PathBuf>,
    /// How long another process may leave keep-alives unanswered before it counts as lost
    #[arg(long, value_name = "AGE", default_value = "30s", value_parser = age)]
    peer_timeout: Duration,
}

/// The two builders have these steps in common, but no trait.
macro_rules! configured {
    ($builder:expr, $arguments:expr, $catalog:expr) => {{
        let options = &$arguments.server;
        let mut builder = $builder.listen($arguments.listen).peer_timeout(options.peer_timeout);
        for (name, connect) in named_catalogs($catalog)? {
            builder = builder.catalog(name, connect);
        }
        if let Some(secret) = read_secret(options.secret_file.as_deref(), SECRET)? {
            builder = builder.secret(secret);
        }
        if let (Some(certificate), Some(key)) = (&options.tls_certificate, &options.tls_key) {
            builder = builder.tls(read_pem(certificate)?, read_pem(key)?);
        }
        if let Some(authorities) = &options.ca_certificate {
            builder = builder.ca_certificate(read_pem(authorities)?);
        }
        builder
    }};
}

impl Coordinator {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let builder = configured!(sastrugi_cluster::Coordinator::builder(), self, catalog);
        let mut builder = self.workers.iter().fold(builder, |builder, url| builder.worker(url));
        if let Some(secret) = read_secret(self.worker_secret_file.as_deref(), WORKER_SECRET)? {
            builder = builder.worker_secret(secret);
        }
        if let Some(partitions) = self.partitions {
            builder = builder.partitions(partitions);
        }
        if self.require_token {
            builder = builder.require_token();
        }
        let coordinator = builder.start().await?;
        serve_until_signalled(coordinator.url()).await?;
        coordinator.stop().await;
        Ok(())
    }
}

impl Worker {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let worker = configured!(sastrugi_cluster::Worker::builder(), self, catalog).start().await?;
        serve_until_signalled(worker.url()).await?;
        worker.stop().await;
        Ok(())
    }
}

async fn serve_until_signalled(url: &str) -> Outcome {
    let interrupt = Interrupt::watch()?;
    writeln!(io::stdout(), "listening on {url}")?;
    interrupt.signalled().await;
    Ok(())
}
