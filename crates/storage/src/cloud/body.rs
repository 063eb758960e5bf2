//! The body of a reply, within limits of time and size.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use object_store::client::{HttpError, HttpErrorKind, HttpResponseBody};
use sastrugi_spec::{Error, ErrorKind};
use tokio::time::{Instant, Sleep};

/// A body that fails when it stalls, after which `object_store` asks for the rest, or when it is too long.
pub(super) struct Watched {
    body: HttpResponseBody,
    timeout: Duration,
    deadline: Pin<Box<Sleep>>,
    is_waiting: bool,
    most_bytes: u64,
    seen_bytes: u64,
}

impl Watched {
    pub(super) fn wrap(body: HttpResponseBody, timeout: Duration, most_bytes: u64) -> HttpResponseBody {
        let deadline = Box::pin(tokio::time::sleep(timeout));
        HttpResponseBody::new(Self { body, timeout, deadline, is_waiting: false, most_bytes, seen_bytes: 0 })
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        let fail = |kind, what| Poll::Ready(Some(Err(HttpError::new(kind, Error::new(ErrorKind::Unavailable, what)))));
        // What is promised counts too, since `object_store` allocates that much at once.
        if self.seen_bytes.saturating_add(self.body.size_hint().lower()) > self.most_bytes {
            let message = format!("the store's reply is longer than the limit of {} bytes", self.most_bytes);
            return fail(HttpErrorKind::Decode, message);
        }
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            let bytes = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
            self.seen_bytes += bytes.map_or(0, Bytes::len) as u64;
            self.is_waiting = false;
            return Poll::Ready(frame);
        }
        // Time that the reader spends elsewhere is not the store's silence.
        if !std::mem::replace(&mut self.is_waiting, true) {
            let deadline = Instant::now() + self.timeout;
            self.deadline.as_mut().reset(deadline);
        }
        ready!(self.deadline.as_mut().poll(cx));
        fail(HttpErrorKind::Timeout, format!("the reply stalled for {:?}", self.timeout))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
