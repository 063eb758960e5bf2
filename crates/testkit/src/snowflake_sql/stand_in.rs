//! The stand-in as a test sees it.

use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value as Json;

use super::state::State;
use super::{Cloud, Reply};
use crate::rest::Listener;

/// A bound parameter, as it was sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    /// Such as `TEXT` or `FIXED`.
    pub ty: String,
    /// `None` is NULL.
    pub value: Option<String>,
}

/// A statement that was run.
#[derive(Debug, Clone)]
pub struct Executed {
    /// The SQL.
    pub text: String,
    /// The parameters, in order.
    pub bindings: Vec<Binding>,
    /// The session, counted from 0. The SQL API has none.
    pub session: Option<usize>,
    /// The whole body of the request.
    pub request: Json,
    /// The files under the stage path that the statement names, decrypted.
    pub staged: Vec<Vec<u8>>,
}

/// Two servers on 127.0.0.1: Snowflake, and cloud storage. Any credential is taken, unless it is `wrong`.
pub struct SqlStandIn {
    service: Listener,
    storage: Listener,
    state: Arc<Mutex<State>>,
}

impl SqlStandIn {
    /// Starts the servers. `answer` is called once for each statement that runs.
    pub async fn start(answer: impl FnMut(&Executed) -> Reply + Send + 'static) -> Self {
        let state = Arc::new(Mutex::new(State::new(Box::new(answer))));
        let (for_service, for_storage) = (Arc::clone(&state), Arc::clone(&state));
        let service = Listener::start(move |request| ready(for_service.lock().unwrap().serve(&request))).await;
        let storage = Listener::start(move |request| ready(for_storage.lock().unwrap().serve_storage(&request))).await;
        state.lock().unwrap().storage_origin = storage.origin().to_owned();
        Self { service, storage, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The base URL, for the setting `url`.
    pub fn url(&self) -> &str {
        self.service.origin()
    }

    /// The statements that ran, in order. A copy of a request that was recognised as one is not among them.
    pub fn statements(&self) -> Vec<Executed> {
        self.state().queries.iter().filter_map(|query| query.statement.clone()).collect()
    }

    /// The SQL of [`statements`](Self::statements).
    pub fn texts(&self) -> Vec<String> {
        self.statements().into_iter().map(|statement| statement.text).collect()
    }

    /// The SQL of the statements that were cancelled while they ran.
    pub fn cancelled(&self) -> Vec<String> {
        let state = self.state();
        let cancelled = state.queries.iter().filter(|query| query.cancelled);
        cancelled.filter_map(|query| Some(query.statement.as_ref()?.text.clone())).collect()
    }

    /// The server that plays Snowflake, to see its requests or spoil them.
    pub fn service(&self) -> &Listener {
        &self.service
    }

    /// The server that holds result chunks and stages.
    pub fn storage(&self) -> &Listener {
        &self.storage
    }

    /// How many sessions have been neither closed nor ended.
    pub fn open_sessions(&self) -> usize {
        self.state().sessions.iter().filter(|session| session.open).count()
    }

    /// Makes every session token expire. The master tokens can renew them.
    pub fn expire_tokens(&self) {
        self.state().sessions.iter_mut().for_each(|session| session.generation += 1);
    }

    /// Ends every session, as hours of idleness would.
    pub fn end_sessions(&self) {
        let mut state = self.state();
        (0..state.sessions.len()).for_each(|session| state.end_session(session));
    }

    /// Puts stages in `cloud`. With a master key of 16 or 32 bytes, files must come encrypted.
    pub fn stage_in(&self, cloud: Cloud, master_key: Option<&[u8]>) {
        let stages = &mut self.state().stages;
        (stages.cloud, stages.master_key) = (cloud, master_key.map(<[u8]>::to_vec));
    }

    /// Makes the storage credentials in the next `count` replies to `PUT` be expired on arrival.
    pub fn vend_expired_credentials(&self, count: usize) {
        self.state().stages.expired_grants = count;
    }

    /// The staged files, decrypted, each with its path from the stage's name on.
    pub fn staged_files(&self) -> Vec<(String, Vec<u8>)> {
        self.state().stages.files.iter().map(|(path, file)| (path.clone(), file.content.clone())).collect()
    }
}

impl fmt::Debug for SqlStandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqlStandIn").field(&self.url()).finish()
    }
}
