//! One session on the server: its tokens, their renewal, and its end.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue};
use reqwest::{Method, RequestBuilder};
use sastrugi_spec::Result;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::sql::SqlError;
use crate::sql::error::bad_reply;
use crate::sql::http::{Attempts, Http, secret_header};

pub(super) const SNOWFLAKE_JSON: &str = "application/snowflake";
const TOKEN_EXPIRED: &str = "390112";
const ROUTING_HEADER: &str = "x-snowflake-session";

pub(super) struct Link {
    pub(super) http: Http,
    /// Held during a renewal, so that there is one at a time.
    tokens: tokio::sync::Mutex<Tokens>,
    service: Option<String>,
    routing: Mutex<Option<HeaderValue>>,
    /// Set when the session has ended with nothing in it, for every statement that was under way.
    pub(super) replaceable: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Tokens {
    pub(super) session: SecretString,
    pub(super) master: Option<SecretString>,
    pub(super) renewals: u64,
}

/// The form of every reply. A refusal too comes with status 200.
#[derive(Deserialize)]
pub(super) struct Envelope {
    pub(super) success: bool,
    pub(super) code: Option<String>,
    message: Option<String>,
    data: Option<Box<RawValue>>,
}

impl Link {
    pub(super) fn new(http: Http, tokens: Tokens, service: Option<String>) -> Self {
        Self { http, tokens: tokens.into(), service, routing: Mutex::default(), replaceable: AtomicBool::new(false) }
    }

    /// Sends a request with the session's token, which is renewed if it has expired.
    pub(super) async fn call(
        &self,
        attempts: &mut Attempts,
        request: impl Fn(&Attempts) -> RequestBuilder,
    ) -> Result<Envelope> {
        let tokens = self.tokens.lock().await.clone();
        let envelope = self.call_with(&tokens.session, attempts, &request).await?;
        if envelope.code.as_deref() != Some(TOKEN_EXPIRED) {
            return Ok(envelope);
        }
        let token = self.renew(tokens.renewals).await?;
        self.call_with(&token, attempts, &request).await
    }

    /// Posts something of which a second copy does no harm.
    pub(super) async fn post(&self, path: &str, body: &Json) -> Result<Envelope> {
        let id = Uuid::new_v4().to_string();
        let request = |_: &Attempts| self.request(Method::POST, path).query(&[("requestId", &id)]).json(body);
        self.call(&mut Attempts::default(), request).await
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_accepting(method, path, SNOWFLAKE_JSON)
    }

    pub(super) fn request_accepting(&self, method: Method, path: &str, accept: &str) -> RequestBuilder {
        self.http.service(method, path).header(ACCEPT, accept).query(&[("request_guid", Uuid::new_v4().to_string())])
    }

    async fn call_with(
        &self,
        token: &SecretString,
        attempts: &mut Attempts,
        request: &impl Fn(&Attempts) -> RequestBuilder,
    ) -> Result<Envelope> {
        let routing = || self.routing.lock().unwrap_or_else(PoisonError::into_inner);
        let authorization = secret_header(&format!("Snowflake Token=\"{}\"", token.expose_secret()))?;
        let authorized = |attempts: &Attempts| {
            let request = request(attempts).header(AUTHORIZATION, &authorization);
            let request =
                self.service.iter().fold(request, |request, name| request.header("x-snowflake-service", name));
            Ok(routing().iter().fold(request, |request, value| request.header(ROUTING_HEADER, value)))
        };
        let reply = self.http.send(attempts, |_| false, authorized).await?;
        if let Some(value) = reply.headers.get(ROUTING_HEADER) {
            *routing() = Some(value.clone());
        }
        reply.json().inspect_err(|_| attempts.in_doubt |= reply.status < 300)
    }

    /// A token newer than the one that was current after `renewals` renewals.
    async fn renew(&self, renewals: u64) -> Result<SecretString> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Renewed {
            session_token: String,
            master_token: Option<String>,
        }

        let mut tokens = self.tokens.lock().await;
        if tokens.renewals == renewals {
            let master = tokens.master.clone().ok_or_else(|| bad_reply("the login gave no master token"))?;
            let body = json!({ "oldSessionToken": tokens.session.expose_secret(), "requestType": "RENEW" });
            let id = Uuid::new_v4().to_string();
            let request = |_: &Attempts| {
                let request = self.request_accepting(Method::POST, "session/token-request", "application/json");
                request.query(&[("requestId", &id)]).json(&body)
            };
            let envelope = self.call_with(&master, &mut Attempts::default(), &request).await?;
            let renewed: Renewed = envelope.accepted("cannot renew the session")?.data()?;
            let master = Some(renewed.master_token.map_or(master, Into::into));
            *tokens = Tokens { session: renewed.session_token.into(), master, renewals: renewals + 1 };
        }
        Ok(tokens.session.clone())
    }

    /// Ends the session, which rolls back its transaction and drops its temporary objects.
    pub(super) async fn close(self: Arc<Self>) {
        if let Err(error) = self.post("session?delete=true", &json!({})).await {
            tracing::warn!(%error, "cannot close a session, so it stays until it times out");
        }
    }

    /// Keeps the session from timing out, for as long as anything else holds it.
    pub(super) fn keep_alive(self: &Arc<Self>, interval: Duration) {
        let link = Arc::downgrade(self);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                let Some(link) = link.upgrade() else { return };
                match link.post("session/heartbeat", &json!({})).await {
                    Ok(envelope) if envelope.sql_error().ends_session() => return,
                    Ok(_) => {}
                    Err(error) => tracing::debug!(%error, "a heartbeat failed"),
                }
            }
        });
    }
}

impl Envelope {
    pub(super) fn data<T: DeserializeOwned>(&self) -> Result<T> {
        let data = self.data.as_deref().ok_or_else(|| bad_reply("it has no data"))?;
        serde_json::from_str(data.get())
            .map_err(|error| bad_reply(format_args!("its data has an unknown form, at byte {}", error.column())))
    }

    pub(super) fn accepted(self, what_failed: &str) -> Result<Self> {
        if self.success { Ok(self) } else { Err(self.sql_error().into_error(what_failed)) }
    }

    pub(super) fn sql_error(&self) -> SqlError {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Details {
            sql_state: Option<String>,
            query_id: Option<String>,
        }

        let Details { sql_state, query_id } = self.data().unwrap_or_default();
        SqlError { message: self.message.clone().unwrap_or_default(), code: self.code.clone(), sql_state, query_id }
    }
}
