//! The drivers' session protocol, in which even a refusal has status 200.

use base64::prelude::*;
use serde_json::{Value as Json, json};

use super::reply::Body;
use super::state::{Session, State, WRONG, gzip, query_id};
use crate::rest::{Answer, Received};

const CHUNK_KEY: &str = "a2V5IG9mIHRoZSByZXN1bHQ=";
const CHUNK_KEY_HEADER: &str = "x-amz-server-side-encryption-customer-key";
const SERVICE: &str = "stand-in-service";

impl State {
    pub(super) fn serve_session(&mut self, request: &Received) -> Answer {
        if request.is("POST /session/v1/login-request") {
            return self.log_in(&request.json()["data"]);
        }
        let Some((kind, session, generation)) = token(request).filter(|token| token.1 < self.sessions.len()) else {
            return Answer::json(
                401,
                &json!({ "success": false, "code": "390104", "message": "User must login again" }),
            );
        };
        if !self.sessions[session].open {
            return refusal("390111", "Session no longer exists. New login required to access the service.");
        }
        if request.header("x-snowflake-service") != Some(SERVICE) {
            return Answer::new(400, "SERVICE_NAME was not echoed");
        }
        if request.is("POST /session/token-request") {
            assert_eq!((kind, request.json()["requestType"].as_str()), ("master", Some("RENEW")));
            let (token, master) = self.tokens(session);
            return success(json!({ "sessionToken": token, "masterToken": master, "validityInSecondsST": 3600 }));
        }
        if kind != "session" || generation != self.sessions[session].generation {
            return refusal("390112", "Your session has expired. Please login again.");
        }
        self.serve_logged_in(request, session)
    }

    fn serve_logged_in(&mut self, request: &Received, session: usize) -> Answer {
        match (request.method.as_str(), request.path.as_str()) {
            ("POST", "/session/heartbeat") => success(Json::Null),
            ("POST", "/session") if request.parameter("delete").is_some() => {
                self.end_session(session);
                success(Json::Null)
            }
            ("POST", "/queries/v1/query-request") => {
                let earlier = self.begun_by(request.parameter("requestId").as_deref());
                let query = earlier.unwrap_or_else(|| self.run(request, "sqlText", Some(session)));
                self.result(query)
            }
            ("POST", "/queries/v1/abort-request") => match self.begun_by(request.json()["requestId"].as_str()) {
                Some(query) if self.cancel(query) => success(Json::Null),
                _ => refusal("000605", "Identified SQL statement is not currently executing."),
            },
            (_, path) => {
                let id = path.strip_prefix("/queries/").and_then(|rest| rest.strip_suffix("/result"));
                id.and_then(|id| self.find(id)).map_or_else(|| Answer::new(404, ""), |query| self.result(query))
            }
        }
    }

    fn log_in(&mut self, data: &Json) -> Answer {
        let secret = data[if data["AUTHENTICATOR"].is_null() { "PASSWORD" } else { "TOKEN" }].as_str();
        if secret.is_none_or(|secret| secret == WRONG) {
            return refusal("390100", "Incorrect username or password was specified.");
        }
        self.sessions.push(Session { open: true, generation: 0 });
        let (token, master) = self.tokens(self.sessions.len() - 1);
        let autocommit = data["SESSION_PARAMETERS"].get("AUTOCOMMIT").cloned().unwrap_or(true.into());
        let parameters =
            json!([{ "name": "SERVICE_NAME", "value": SERVICE }, { "name": "AUTOCOMMIT", "value": autocommit }]);
        success(json!({ "token": token, "masterToken": master, "validityInSeconds": 3600, "parameters": parameters }))
    }

    fn tokens(&self, session: usize) -> (String, String) {
        (format!("session:{session}:{}", self.sessions[session].generation), format!("master:{session}:0"))
    }

    fn result(&mut self, index: usize) -> Answer {
        let id = query_id(index);
        if self.queries[index].reply.lost {
            return Answer::new(503, "");
        }
        if self.poll(index) {
            let data = json!({ "queryId": id, "getResultUrl": format!("/queries/{id}/result") });
            return Answer::json(200, &json!({ "success": true, "code": "333334", "data": data }));
        }
        let query = &self.queries[index];
        let put = query.statement.as_ref().filter(|statement| statement.text.starts_with("PUT "));
        let (mut data, counts): (Json, Vec<usize>) = match (&query.reply.body, put) {
            (Body::Error { code, sql_state, message }, _) => {
                let data = json!({ "sqlState": sql_state, "queryId": id });
                return Answer::json(200, &json!({ "success": false, "code": code, "message": message, "data": data }));
            }
            (_, Some(put)) => return success(self.stages.grant(put, &id, &self.storage_origin)),
            (Body::Several(_), _) => {
                let ids = Vec::from_iter(query.children.iter().map(|child| query_id(*child))).join(",");
                return success(json!({ "queryId": id, "statementTypeId": 0xA000, "resultIds": ids }));
            }
            (Body::Json { columns, chunks }, _) => {
                // JSON results name their key as `qrmk`, and Arrow ones in `chunkHeaders`, so both forms are met.
                let data = json!({
                    "rowtype": columns, "queryResultFormat": "json", "rowset": chunks.first(), "qrmk": CHUNK_KEY,
                });
                (data, chunks.iter().map(Vec::len).collect())
            }
            (Body::Arrow { columns, chunks }, _) => {
                let first = chunks.first().map(|chunk| BASE64_STANDARD.encode(&chunk.1)).unwrap_or_default();
                let data = json!({
                    "rowtype": columns, "queryResultFormat": "arrow", "rowsetBase64": first,
                    "chunkHeaders": { CHUNK_KEY_HEADER: CHUNK_KEY },
                });
                (data, chunks.iter().map(|chunk| chunk.0).collect())
            }
        };
        let url = |chunk| format!("{}/results/{id}/{chunk}?signature=secret-of-the-link", self.storage_origin);
        let chunks = counts.iter().enumerate().skip(1).map(|(at, rows)| json!({ "url": url(at), "rowCount": rows }));
        (data["chunks"], data["total"]) = (chunks.collect(), counts.iter().sum::<usize>().into());
        data["queryId"] = id.into();
        success(data)
    }

    /// Every other chunk is gzipped, with no header to say so.
    pub(super) fn serve_chunk(&self, request: &Received, path: &str) -> Answer {
        if request.header("authorization").is_some() || request.header(CHUNK_KEY_HEADER) != Some(CHUNK_KEY) {
            return Answer::new(400, "<Error><Code>InvalidArgument</Code></Error>");
        }
        let (id, chunk) = path.split_once('/').unwrap();
        let chunk: usize = chunk.parse().unwrap();
        let bytes = match &self.queries[self.find(id).unwrap()].reply.body {
            Body::Json { chunks, .. } => Vec::from_iter(chunks[chunk].iter().map(Json::to_string)).join(",\n").into(),
            Body::Arrow { chunks, .. } => chunks[chunk].1.clone(),
            _ => panic!("the result has no rows"),
        };
        Answer::new(200, if chunk % 2 == 1 { gzip(&bytes) } else { bytes })
    }
}

/// The kind, session and generation of the request's token.
fn token(request: &Received) -> Option<(&str, usize, usize)> {
    let mut parts = request.header("authorization")?.strip_prefix("Snowflake Token=\"")?.strip_suffix('"')?.split(':');
    Some((parts.next()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

fn success(data: Json) -> Answer {
    Answer::json(200, &json!({ "success": true, "code": null, "message": null, "data": data }))
}

fn refusal(code: &str, message: &str) -> Answer {
    Answer::json(200, &json!({ "success": false, "code": code, "message": message, "data": null }))
}
