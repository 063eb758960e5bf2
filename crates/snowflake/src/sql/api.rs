//! The SQL API, version 2: documented and stateless, with results in JSON.

use std::sync::{Arc, Weak};

use futures::FutureExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, AUTHORIZATION};
use reqwest::{Method, RequestBuilder};
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};
use uuid::Uuid;

use super::error::{bad_reply, unknown_outcome};
use super::http::{Attempts, Http, secret_header};
use super::on_drop::OnDrop;
use super::reply::Reply;
use super::result::{Chunk, Payload, ResultSet, RowType};
use super::settings::Settings;
use super::{SqlError, Statement};
use crate::Config;
use crate::config::TOKEN_TYPE_HEADER;

const STATEMENTS: &str = "api/v2/statements";
const INCOMPLETE_RESULT: &str = "391908";
pub(super) const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub(super) struct Api {
    pub(super) config: Config,
    pub(super) settings: Settings,
    pub(super) http: Http,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    code: Option<String>,
    message: Option<String>,
    sql_state: Option<String>,
    statement_handle: Option<String>,
    statement_handles: Option<Vec<String>>,
    result_set_meta_data: Option<Metadata>,
    data: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    num_rows: Option<u64>,
    row_type: Vec<RowType>,
    partition_info: Option<Vec<Partition>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Partition {
    row_count: Option<u64>,
}

impl Api {
    /// Runs a statement to its end, and gives one result for each statement in it.
    pub(super) async fn run(self: Arc<Self>, statement: &Statement) -> Result<Vec<ResultSet>> {
        let (body, caller) = (self.body(statement)?, Arc::new(()));
        let submission = Arc::clone(&self).submit(body, statement.may_be_resent(), Arc::downgrade(&caller));
        // Only a handle can cancel, so the submission is left to finish even if nobody waits for it. Its output is
        // then dropped, and the guard in it with it.
        let (reply, guard) =
            tokio::spawn(submission).await.map_err(|error| unknown_outcome(&bad_reply(error), None))??;
        let status = match reply {
            Submitted::Ended(status) => status,
            Submitted::Running(handle) => self.await_end(&handle).await?,
        };
        guard.into_iter().for_each(OnDrop::disarm);

        let mut status = status?;
        let Some(handles) = status.statement_handles.take() else { return Ok(vec![self.result_set(status)?]) };
        let mut results = Vec::new();
        for handle in handles {
            results.push(self.result_set(self.await_end(&handle).await??)?);
        }
        Ok(results)
    }

    fn body(&self, statement: &Statement) -> Result<Json> {
        let lower_case = |(name, value): (&String, &String)| (name.to_ascii_lowercase(), Json::from(value.as_str()));
        let mut parameters: Map<_, _> = self.settings.parameters.iter().map(lower_case).collect();
        parameters.extend(statement.is_script.then(|| ("multi_statement_count".to_owned(), "0".into())));

        let mut body = json!({ "statement": statement.text(), "parameters": parameters });
        let config = &self.config;
        let names = [config.database(), config.schema(), config.warehouse(), config.role()];
        for (key, name) in ["database", "schema", "warehouse", "role"].into_iter().zip(names) {
            name.into_iter().for_each(|name| body[key] = name.as_str().into());
        }
        statement.bindings()?.into_iter().for_each(|bindings| body["bindings"] = bindings);
        statement.timeout_seconds().into_iter().for_each(|seconds| body["timeout"] = json!(seconds));
        Ok(body)
    }

    async fn submit(
        self: Arc<Self>,
        body: Json,
        resend: bool,
        caller: Weak<()>,
    ) -> Result<(Submitted, Option<OnDrop>)> {
        let id = Uuid::new_v4().to_string();
        let mut attempts = Attempts { unrepeatable: !resend, ..Attempts::default() };
        // `async` brings the handle at once, where the default would hold it back for 45 s.
        let request = |attempts: &Attempts| {
            if caller.strong_count() == 0 && !attempts.in_doubt {
                return Err(Error::new(ErrorKind::Unavailable, "the statement was dropped before it ran"));
            }
            let request = self.request(Method::POST, STATEMENTS)?.query(&[("requestId", &*id), ("async", "true")]);
            Ok(if attempts.sent > 0 { request.query(&[("retry", "true")]) } else { request }.json(&body))
        };
        let reply = self.http.send(&mut attempts, is_verdict, request).await;
        let status = reply.and_then(|reply| {
            attempts.in_doubt |= reply.status < 300;
            match (reply.status, reply.json::<Status>()?) {
                (202, status) => status.statement_handle.map(Submitted::Running).ok_or_else(|| bad_reply("no handle")),
                (code, status) => ended(code, status).map(Submitted::Ended),
            }
        });
        let submitted =
            status.map_err(|error| if attempts.in_doubt { unknown_outcome(&error, None) } else { error })?;
        let guard = match &submitted {
            Submitted::Running(handle) => Some(OnDrop::spawn(self.cancel(handle.clone()))),
            Submitted::Ended(_) => None,
        };
        Ok((submitted, guard))
    }

    /// The outer error says that the end was not seen, and the inner one that the statement failed.
    async fn await_end(&self, handle: &str) -> Result<Result<Status>> {
        let mut waits = self.http.poll_waits();
        let polling = async {
            loop {
                let request = |_: &Attempts| self.request(Method::GET, &path(handle));
                let is_final = |reply: &Reply| reply.status == 429 || is_verdict(reply);
                match self.http.send(&mut Attempts::default(), is_final, request).await? {
                    Reply { status: 202 | 429, .. } => tokio::time::sleep(waits.next().unwrap_or_default()).await,
                    reply => return ended(reply.status, reply.json()?),
                }
            }
        };
        polling.await.map_err(|error| unknown_outcome(&error, Some(handle)))
    }

    async fn cancel(self: Arc<Self>, handle: String) {
        let request = || Ok(self.request(Method::POST, &format!("{}/cancel", path(&handle)))?.json(&json!({})));
        if let Err(error) = self.http.send_harmless(request).await {
            tracing::warn!(%error, query_id = handle, "cannot cancel a statement");
        }
    }

    fn result_set(self: &Arc<Self>, status: Status) -> Result<ResultSet> {
        if status.code.as_deref() == Some(INCOMPLETE_RESULT) {
            let error = status.into_sql_error().into_error("the statement ran, but its result is incomplete");
            return Err(error.with_kind(ErrorKind::Unavailable));
        }
        let (Some(handle), Some(metadata)) = (status.statement_handle, status.result_set_meta_data) else {
            return Err(bad_reply("the statement ran, but its result has no handle or no columns"));
        };
        let partitions = metadata.partition_info.unwrap_or_default().into_iter().enumerate().skip(1);
        let chunks = partitions.map(|(index, partition)| Chunk {
            rows: partition.row_count,
            fetch: Arc::clone(self).partition(handle.clone(), index).boxed(),
        });
        let chunks = chunks.collect();
        let first = status.data.map(Payload::JsonRows);
        Ok(ResultSet { query_id: Some(handle), columns: metadata.row_type, total: metadata.num_rows, first, chunks })
    }

    async fn partition(self: Arc<Self>, handle: String, index: usize) -> Result<Payload> {
        let request = || Ok(self.request(Method::GET, &path(&handle))?.query(&[("partition", index)]));
        match self.http.send_harmless(request).await? {
            Reply { status: 200, body, .. } => Ok(Payload::JsonPartition(body)),
            reply => Err(reply.json::<Status>()?.into_sql_error().into_error("Snowflake refused")),
        }
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let (token, token_type) = self.config.api_token()?;
        let request = self.http.service(method, path).header(ACCEPT, "application/json");
        Ok(request
            .header(AUTHORIZATION, secret_header(&format!("Bearer {}", token.expose_secret()))?)
            .header(TOKEN_TYPE_HEADER, token_type))
    }
}

enum Submitted {
    Running(String),
    Ended(Result<Status>),
}

/// Snowflake's own 408 says that the statement timed out and was cancelled. A proxy's says nothing.
fn is_verdict(reply: &Reply) -> bool {
    reply.status == 408 && reply.json::<Status>().is_ok_and(|status| status.code.is_some())
}

/// The outer error is a refusal of the request, which says nothing of the statement.
fn ended(http_status: u16, status: Status) -> Result<Result<Status>> {
    let failed = |status: Status| status.into_sql_error().into_error("the statement failed");
    let refused = |status: Status| status.into_sql_error().into_error("Snowflake refused the request");
    match http_status {
        200 => Ok(Ok(status)),
        408 => Ok(Err(failed(status).with_kind(ErrorKind::Unavailable))),
        // 000709 is "no such handle".
        422 if status.code.as_deref() != Some("000709") => Ok(Err(failed(status))),
        401 | 403 => Err(refused(status).with_kind(ErrorKind::Unauthorized)),
        _ => Err(refused(status)),
    }
}

impl Status {
    fn into_sql_error(self) -> SqlError {
        let Self { code, message, sql_state, statement_handle, .. } = self;
        SqlError { message: message.unwrap_or_default(), code, sql_state, query_id: statement_handle }
    }
}

fn path(handle: &str) -> String {
    format!("{STATEMENTS}/{}", utf8_percent_encode(handle, PATH_SEGMENT))
}
