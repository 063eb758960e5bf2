//! What can go wrong between a client and a server.

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Answer, Received};

/// What happens to one request.
#[derive(Debug, Clone)]
pub enum HttpFault {
    /// Nothing, so that a later fault in the queue meets a later request.
    Pass,
    /// It is not carried out, and gets this status with an empty body.
    Status(u16),
    /// It is not carried out, and gets this answer.
    Answer(Answer),
    /// It is not carried out, and the connection closes.
    Drop,
    /// It is not carried out, and nothing comes back.
    Hang,
    /// It is not carried out, and gets a 200 whose body repeats this text as fast as it can, for ever.
    Flood(&'static str),
    /// It is not carried out, and gets a 200 that promises this many bytes, of which one comes.
    Promise(u64),
    /// It is not carried out, and gets a 200 whose body grows by a space at a time, for ever.
    Drip,
    /// It is carried out, and the connection closes with no answer.
    LoseReply,
    /// It is carried out, and the connection closes halfway through the body.
    CutReply,
    /// It is carried out, and gets this answer in place of its own.
    ReplaceReply(Answer),
}

impl HttpFault {
    pub(super) async fn apply(self, carry_out: impl Future<Output = Answer>) -> Response {
        let pause = || tokio::time::sleep(Duration::from_millis(10));
        match self {
            Self::Pass => carry_out.await.into_response(),
            Self::Status(status) => Answer::new(status, "").into_response(),
            Self::Answer(answer) => answer.into_response(),
            Self::Drop => close_connection(),
            Self::Hang => std::future::pending().await,
            Self::Flood(text) => {
                let chunks = stream::repeat(Bytes::from(text.repeat(4096)));
                Response::new(Body::from_stream(chunks.map(Ok::<_, io::Error>)))
            }
            Self::Promise(length) => {
                let body = Body::from_stream(stream::iter([Ok::<_, io::Error>("{")]).chain(stream::pending()));
                Response::builder().header("content-length", length).body(body).unwrap()
            }
            Self::Drip => {
                let drops = stream::repeat_with(pause).then(|pause| pause).map(|()| Ok::<_, io::Error>(" "));
                Response::new(Body::from_stream(drops))
            }
            Self::LoseReply => {
                carry_out.await;
                close_connection()
            }
            Self::CutReply => {
                let answer = carry_out.await;
                let half = answer.body.slice(..answer.body.len() / 2);
                // The pause lets the first half leave before the connection breaks.
                let cut = stream::once(pause()).map(|()| Err(io::Error::other("cut")));
                answer.into_response().map(|_| Body::from_stream(stream::iter([Ok(half)]).chain(cut)))
            }
            Self::ReplaceReply(answer) => {
                carry_out.await;
                answer.into_response()
            }
        }
    }
}

/// Unwinds the connection's task, without the message of a panic.
fn close_connection() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

#[derive(Default)]
pub(super) struct Faults {
    queued: Vec<(String, HttpFault)>,
    scattered: Option<(u32, Vec<HttpFault>, StdRng)>,
    pub(super) dealt: usize,
}

impl Faults {
    pub(super) fn queue(&mut self, pattern: &str, faults: impl IntoIterator<Item = HttpFault>) {
        self.queued.extend(faults.into_iter().map(|fault| (pattern.to_owned(), fault)));
    }

    pub(super) fn scatter(&mut self, one_in: u32, faults: impl IntoIterator<Item = HttpFault>) {
        self.scattered = Some((one_in, faults.into_iter().collect(), StdRng::seed_from_u64(7)));
    }

    pub(super) fn next_for(&mut self, request: &Received) -> Option<HttpFault> {
        let fault = match self.queued.iter().position(|(pattern, _)| request.is(pattern)) {
            Some(place) => self.queued.remove(place).1,
            None => {
                let (one_in, faults, random) = self.scattered.as_mut()?;
                random.random_ratio(1, *one_in).then(|| faults.choose(random).cloned())??
            }
        };
        self.dealt += usize::from(!matches!(fault, HttpFault::Pass));
        Some(fault)
    }
}
