//! Running one statement in a session: submitting, polling, cancelling, and finding its rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use percent_encoding::utf8_percent_encode;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};
use sastrugi_spec::Result;
use sastrugi_spec::internal::now_ms;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, json};
use uuid::Uuid;

use super::link::{Envelope, Link, SNOWFLAKE_JSON};
use crate::sql::Statement;
use crate::sql::api::PATH_SEGMENT;
use crate::sql::effect::Effect;
use crate::sql::error::{bad_reply, unknown_outcome};
use crate::sql::http::{Attempts, Http, secret_header};
use crate::sql::on_drop::OnDrop;
use crate::sql::reply::Reply;
use crate::sql::result::{Chunk, Payload, ResultSet, RowType};

const FAILED: &str = "the statement failed";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    query_id: Option<String>,
    get_result_url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Finished {
    query_id: Option<String>,
    result_ids: Option<String>,
    rowtype: Option<Vec<RowType>>,
    query_result_format: Option<String>,
    rowset: Option<Box<RawValue>>,
    rowset_base64: Option<String>,
    total: Option<u64>,
    chunks: Option<Vec<RemoteChunk>>,
    chunk_headers: Option<BTreeMap<String, String>>,
    qrmk: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RemoteChunk {
    url: String,
    row_count: Option<u64>,
    uncompressed_size: Option<u64>,
}

/// Runs a statement to its end. If the end is not seen, Snowflake is asked to cancel it.
pub(super) async fn run(link: &Arc<Link>, statement: &Statement, sequence: u64) -> Result<Envelope> {
    let (id, now) = (Uuid::new_v4().to_string(), now_ms());
    let mut parameters = Map::new();
    parameters.extend(statement.is_script.then(|| ("MULTI_STATEMENT_COUNT".to_owned(), 0.into())));
    parameters
        .extend(statement.timeout_seconds().map(|limit| ("STATEMENT_TIMEOUT_IN_SECONDS".to_owned(), json!(limit))));
    let mut body = json!({
        "sqlText": statement.text(), "asyncExec": false, "sequenceId": sequence, "parameters": parameters,
        "querySubmissionTime": now,
    });
    statement.bindings()?.into_iter().for_each(|bindings| body["bindings"] = bindings);

    let accept = if Effect::of(statement.text()) == Effect::Transfer { "application/json" } else { SNOWFLAKE_JSON };
    let request = |attempts: &Attempts| {
        let request = link.request_accepting(Method::POST, "queries/v1/query-request", accept);
        let request = request.query(&[("requestId", &id)]).json(&body);
        let retry = [
            ("retryCount", i64::from(attempts.sent)),
            ("retryReason", i64::from(attempts.last_status)),
            ("clientStartTime", now),
        ];
        if attempts.sent > 0 { request.query(&retry.map(|(key, value)| (key, value.to_string()))) } else { request }
    };

    let guard = OnDrop::spawn(abort(Arc::clone(link), id.clone()));
    let mut attempts = Attempts { unrepeatable: !statement.may_be_resent(), ..Attempts::default() };
    let envelope = match link.call(&mut attempts, request).await.and_then(verdict) {
        Ok(envelope) => await_end(link, envelope).await?.accepted(FAILED),
        Err(error) if attempts.in_doubt => return Err(unknown_outcome(&error, None)),
        Err(error) => Err(error),
    };
    guard.disarm();
    envelope
}

/// Fails if it is the session or the request that was refused, which says nothing of what an earlier copy did.
fn verdict(envelope: Envelope) -> Result<Envelope> {
    match envelope.code.as_deref() {
        Some(code) if code.starts_with("390") => envelope.accepted("Snowflake refused the request"),
        _ => Ok(envelope),
    }
}

async fn await_end(link: &Link, mut envelope: Envelope) -> Result<Envelope> {
    // Snowflake holds each poll itself, so the first needs no pause.
    let mut waits = std::iter::once(Default::default()).chain(link.http.poll_waits());
    while matches!(envelope.code.as_deref(), Some("333333" | "333334")) {
        let running: Running = envelope.data().map_err(|error| unknown_outcome(&error, None))?;
        tokio::time::sleep(waits.next().unwrap_or_default()).await;
        let polled = get(link, &running.get_result_url).await;
        envelope = polled.map_err(|error| unknown_outcome(&error, running.query_id.as_deref()))?;
    }
    Ok(envelope)
}

async fn get(link: &Link, path: &str) -> Result<Envelope> {
    link.call(&mut Attempts::default(), |_| link.request(Method::GET, path)).await.and_then(verdict)
}

async fn abort(link: Arc<Link>, request_id: String) {
    if let Err(error) = link.post("queries/v1/abort-request", &json!({ "requestId": request_id })).await {
        tracing::warn!(%error, "cannot cancel a statement");
    }
}

/// One result for each statement that the request held.
pub(super) async fn results(link: &Link, envelope: &Envelope) -> Result<Vec<ResultSet>> {
    let finished: Finished = envelope.data()?;
    let Some(ids) = finished.result_ids.as_deref().filter(|ids| !ids.is_empty()) else {
        return Ok(vec![result_set(&link.http, finished)?]);
    };
    let mut results = Vec::new();
    for id in ids.split(',') {
        let envelope = get(link, &format!("queries/{}/result", utf8_percent_encode(id.trim(), PATH_SEGMENT))).await?;
        results.push(result_set(&link.http, await_end(link, envelope).await?.accepted(FAILED)?.data()?)?);
    }
    Ok(results)
}

fn result_set(http: &Http, finished: Finished) -> Result<ResultSet> {
    let is_arrow = finished.query_result_format.as_deref().is_some_and(|format| format.eq_ignore_ascii_case("arrow"));
    let headers = chunk_headers(&finished)?;
    let chunks = finished.chunks.into_iter().flatten().map(|chunk| Chunk {
        rows: chunk.row_count,
        fetch: download(http.clone(), chunk, headers.clone(), is_arrow).boxed(),
    });
    let first = match is_arrow {
        true => finished.rowset_base64.map(Payload::ArrowBase64),
        false => finished.rowset.map(Payload::JsonRows),
    };
    let columns = finished.rowtype.unwrap_or_default();
    Ok(ResultSet { query_id: finished.query_id, columns, total: finished.total, first, chunks: chunks.collect() })
}

/// Chunks are in cloud storage, which gets their key and never the session's token.
fn chunk_headers(finished: &Finished) -> Result<HeaderMap> {
    let pairs = match (&finished.chunk_headers, &finished.qrmk) {
        (Some(headers), _) if !headers.is_empty() => headers.iter().map(|(name, value)| (&**name, &**value)).collect(),
        (_, Some(key)) => vec![
            ("x-amz-server-side-encryption-customer-algorithm", "AES256"),
            ("x-amz-server-side-encryption-customer-key", key.as_str()),
        ],
        _ => Vec::new(),
    };
    let name =
        |name: &str| name.parse::<HeaderName>().map_err(|_| bad_reply("a header for its chunks has no valid name"));
    pairs.into_iter().map(|(key, value)| Ok((name(key)?, secret_header(value)?))).collect()
}

async fn download(http: Http, chunk: RemoteChunk, headers: HeaderMap, is_arrow: bool) -> Result<Payload> {
    let (url, size) = (http.storage_url(&chunk.url)?, chunk.uncompressed_size.unwrap_or_default());
    match http.send_harmless(|| Ok(http.storage(Method::GET, url.clone(), size).headers(headers.clone()))).await? {
        Reply { status: 200, body, .. } if is_arrow => Ok(Payload::Arrow(body)),
        Reply { status: 200, body, .. } => Ok(Payload::JsonChunk(body)),
        reply => Err(reply.status_error()),
    }
}
