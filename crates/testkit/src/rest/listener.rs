//! An HTTP server on a free port of 127.0.0.1.

use std::fmt;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::serve::ListenerExt;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::faults::Faults;
use super::{Answer, HttpFault, Received};

type Handler = dyn Fn(Received) -> BoxFuture<'static, Answer> + Send + Sync;

/// A server that records every request, and spoils those that it is told to. Dropping it closes its port.
pub struct Listener {
    origin: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

struct Shared {
    handler: Box<Handler>,
    received: Mutex<Vec<Received>>,
    faults: Mutex<Faults>,
}

impl Listener {
    /// Serves with `handler`, on the caller's runtime.
    pub async fn start<F: Future<Output = Answer> + Send + 'static>(
        handler: impl Fn(Received) -> F + Send + Sync + 'static,
    ) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", socket.local_addr().unwrap());
        let handler = Box::new(move |request| handler(request).boxed());
        let shared = Arc::new(Shared { handler, received: Mutex::default(), faults: Mutex::default() });

        let serving = Arc::clone(&shared);
        let router = Router::new().fallback(move |request: Request| Arc::clone(&serving).serve(request));
        let socket = socket.tap_io(|connection| drop(connection.set_nodelay(true)));
        Self { origin, shared, task: tokio::spawn(async { axum::serve(socket, router).await.unwrap() }) }
    }

    /// Such as `http://127.0.0.1:4711`.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The requests so far that [fit](Received::is) `pattern`, spoiled ones included.
    pub fn received(&self, pattern: &str) -> Vec<Received> {
        self.shared.received.lock().unwrap().iter().filter(|request| request.is(pattern)).cloned().collect()
    }

    /// Queues one fault for each of the next requests that [fit](Received::is) `pattern`.
    pub fn inject(&self, pattern: &str, faults: impl IntoIterator<Item = HttpFault>) {
        self.shared.faults.lock().unwrap().queue(pattern, faults);
    }

    /// Spoils about one request in `count` with one of `faults`, chosen by a seeded generator.
    pub fn spoil_one_in(&self, count: u32, faults: impl IntoIterator<Item = HttpFault>) {
        self.shared.faults.lock().unwrap().scatter(count, faults);
    }

    /// How many requests were spoiled.
    pub fn spoiled(&self) -> usize {
        self.shared.faults.lock().unwrap().dealt
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, request: Request) -> axum::response::Response {
        let (head, body) = request.into_parts();
        let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
            return Answer::new(400, "").into_response();
        };
        let (path, query) = (head.uri.path().to_owned(), head.uri.query().unwrap_or_default().to_owned());
        let request = Received { method: head.method.to_string(), path, query, headers: head.headers, body };
        self.received.lock().unwrap().push(request.clone());
        let fault = self.faults.lock().unwrap().next_for(&request);
        let answer = async { (self.handler)(request).await };
        match fault {
            Some(fault) => fault.apply(answer).await,
            None => answer.await.into_response(),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.origin).finish()
    }
}
