//! The workers, and which of them can be given tasks.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::error::DataFusionError;
use datafusion_distributed::GetWorkerInfoRequest;
use futures::future::join_all;
use sastrugi_spec::{Error, ErrorKind, Result};
use tonic::Status;
use url::Url;

use crate::failure::cause;
use crate::lock;
use crate::net::{Dialer, VERSION};

/// How long a statement waits for a worker that was away, when it has others. A connection begun in that time is kept.
const WAIT_FOR_ABSENTEE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Roster {
    urls: Vec<Url>,
    pub(super) dialer: Arc<Dialer>,
    /// Those that failed their last roll call.
    absent: Mutex<HashSet<Url>>,
}

impl Roster {
    pub(super) fn new(urls: Vec<Url>, dialer: Dialer) -> Self {
        Self { urls, dialer: Arc::new(dialer), absent: Mutex::default() }
    }

    pub(crate) fn urls(&self) -> &[Url] {
        &self.urls
    }

    /// The workers that answer now with our version, apart from those that are `lost`.
    pub(super) async fn call(&self, lost: BTreeMap<Url, Error>) -> Result<Vec<Url>> {
        let absent = lock(&self.absent).clone();
        let candidates: Vec<&Url> = self.urls.iter().filter(|url| !lost.contains_key(url)).collect();
        let has_others = candidates.iter().any(|url| !absent.contains(url));
        let patience = |url| if has_others && absent.contains(url) { WAIT_FOR_ABSENTEE } else { self.dialer.timeout };
        let answers = join_all(candidates.iter().map(|url| self.ask(url, patience(*url)))).await;

        let (mut present, mut excuses) = (Vec::new(), Vec::from_iter(lost.values().map(Error::to_string)));
        for (url, answer) in candidates.into_iter().zip(answers) {
            self.note(url, answer.as_ref().err());
            match answer {
                Ok(()) => present.push(url.clone()),
                Err(excuse) => excuses.push(format!("{url}: {excuse}")),
            }
        }
        if present.is_empty() {
            let message = format!("no worker can run the statement: {}", excuses.join("; "));
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(present)
    }

    pub(super) fn note(&self, worker: &Url, excuse: Option<&String>) {
        let mut absent = lock(&self.absent);
        match excuse {
            Some(reason) if absent.insert(worker.clone()) => tracing::warn!(%worker, ?reason, "a worker is left out"),
            None if absent.remove(worker) => tracing::info!(%worker, "a worker is back"),
            _ => {}
        }
    }

    async fn ask(&self, url: &Url, patience: Duration) -> Result<(), String> {
        let mut worker = self.dialer.worker(url).await.map_err(|error| error.to_string())?;
        match tokio::time::timeout(patience, worker.get_worker_info(GetWorkerInfoRequest {})).await {
            Ok(Ok(info)) if info.version == *VERSION => Ok(()),
            Ok(Ok(info)) => Err(format!("its version is {:?}, and the coordinator's is {:?}", info.version, *VERSION)),
            Ok(Err(DataFusionError::External(error))) => {
                Err(error.downcast_ref::<Status>().map_or_else(|| error.to_string(), cause))
            }
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err(format!("no answer in {patience:?}")),
        }
    }
}
