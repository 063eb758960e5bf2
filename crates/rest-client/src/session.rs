//! Calling the operations of a server under one identity.

use std::fmt;
use std::sync::Arc;

use reqwest::header::HeaderValue;
use sastrugi_catalog::TableName;
use sastrugi_spec::{Error, ErrorKind, Result};
use serde::Serialize;
use tokio::time::Instant;
use uuid::Uuid;

use crate::auth::Auth;
use crate::operation::Operation;
use crate::routes::Target;
use crate::server::Server;
use crate::settings::DELEGATION_HEADER;
use crate::transport::{Call, Failure, Reply};

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) server: Arc<Server>,
    pub(crate) auth: Option<Arc<dyn Auth>>,
}

/// Lets the server recognise a copy of a request, until it expires.
#[derive(Clone, Copy)]
pub(crate) struct IdempotencyKey {
    id: Uuid,
    pub(crate) expires_at: Instant,
}

/// A call of one operation, being put together.
pub(crate) struct Request<'a> {
    session: &'a Session,
    operation: &'static Operation,
    pub(crate) call: Call,
}

impl Session {
    pub(crate) fn request(&self, operation: &'static Operation, target: Target<'_>) -> Result<Request<'_>> {
        let Server { settings, routes, .. } = &*self.server;
        if settings.disabled.contains(&operation.id) {
            let message = format!("this catalog does not support {}, by its rest.disabled-operations", operation.id);
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let mut call = Call::new(operation.method.clone(), routes.url(operation.template, target)?, operation.effect);
        if let Some(mechanisms) = settings.delegation.as_ref().filter(|_| operation.grants_access()) {
            call.headers.insert(DELEGATION_HEADER, mechanisms.clone());
        }
        let key = operation.takes_idempotency_key().then(|| self.new_key()).flatten();
        Ok(Request { session: self, operation, call }.key(key))
    }

    /// A request that gives `name` to a table or a view. A name that no URL can hold would put it out of reach.
    pub(crate) fn claim(&self, operation: &'static Operation, name: &TableName) -> Result<Request<'_>> {
        self.server.routes.url(Operation::LOAD_TABLE.template, Target::Object(name))?;
        self.request(operation, Target::Object(name))
    }

    /// `None` unless the server has said that it honours keys.
    pub(crate) fn new_key(&self) -> Option<IdempotencyKey> {
        Some(IdempotencyKey { id: Uuid::now_v7(), expires_at: Instant::now().checked_add(self.server.key_lifetime?)? })
    }

    /// Tries `head` where the server lists it. Only a yes is believed, as a missing route is a 404 too.
    pub(crate) async fn exists(&self, head: &'static Operation, get: Request<'_>, target: Target<'_>) -> Result<bool> {
        if self.server.advertises(head) == Some(true)
            && let Ok(request) = self.request(head, target)
        {
            match request.send().await {
                Ok(_) => return Ok(true),
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                Err(_) => {}
            }
        }
        match get.send().await {
            Ok(reply) => reply.json::<serde::de::IgnoredAny>().await.map(|_| true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl Request<'_> {
    pub(crate) fn json(self, body: &impl Serialize) -> Result<Self> {
        let unwritable = |error| Error::invalid("the request cannot be written as JSON").with_source(error);
        let body = serde_json::to_vec(body).map_err(unwritable)?;
        Ok(Self { call: self.call.with_body("application/json", body), ..self })
    }

    /// `value` must be encoded already.
    pub(crate) fn query(self, key: &str, value: &str) -> Self {
        Self { call: self.call.with_query(key, value), ..self }
    }

    pub(crate) fn key(mut self, key: Option<IdempotencyKey>) -> Self {
        if let Some(key) = key
            && let Ok(value) = HeaderValue::try_from(key.id.to_string())
        {
            self.call.headers.insert("idempotency-key", value);
            self.call.replayable_until = Some(key.expires_at);
        }
        self
    }

    pub(crate) async fn send(self) -> Result<Reply> {
        Ok(self.try_send().await?)
    }

    /// Like [`send`](Self::send), for callers that act on the status.
    pub(crate) async fn try_send(self) -> Result<Reply, Failure> {
        let Session { server, auth } = self.session;
        server.transport.send(&self.call, auth.as_deref()).await.map_err(|mut failure| {
            let kind = self.meaning_of(&failure);
            failure.error = failure.error.with_kind(kind);
            failure
        })
    }

    fn meaning_of(&self, failure: &Failure) -> ErrorKind {
        let is_a = |name: &str| failure.exception.as_deref().is_some_and(|exception| exception.contains(name));
        let (is_optional, advertised) = (self.operation.is_optional, self.session.server.advertises(self.operation));
        match (failure.error.kind(), failure.status) {
            (kind @ ErrorKind::CommitStateUnknown, _) => kind,
            (_, Some(400 | 409)) if is_a("AlreadyExists") => ErrorKind::AlreadyExists,
            (_, Some(400 | 409)) if is_a("NotEmpty") => ErrorKind::Conflict,
            (_, Some(409)) if self.operation.claims_a_name() => ErrorKind::AlreadyExists,
            (_, Some(400 | 404)) if is_a("NoSuch") => ErrorKind::NotFound,
            (_, Some(400 | 404)) if is_a("UnsupportedOperation") => ErrorKind::Unsupported,
            // This is how servers answer a route that they lack.
            (_, Some(404)) if is_optional && (advertised != Some(true) || failure.exception.is_none()) => {
                ErrorKind::Unsupported
            }
            (_, Some(400)) if is_optional && advertised == Some(false) => ErrorKind::Unsupported,
            (kind, _) => kind,
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("uri", &self.server.transport.base().as_str()).finish_non_exhaustive()
    }
}
