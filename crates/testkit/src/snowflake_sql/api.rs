//! The SQL API, version 2.

use serde_json::{Value as Json, json};

use super::reply::Body;
use super::state::{State, WRONG, gzip, query_id};
use crate::rest::{Answer, Received};

impl State {
    /// `rest` is the path after `/api/v2/statements`.
    pub(super) fn serve_api(&mut self, request: &Received, rest: &str) -> Answer {
        if request.bearer().is_none_or(|token| token == WRONG) {
            return refusal(401, "390303", "Invalid OAuth access token.");
        }
        let parts: Vec<&str> = rest.split('/').skip(1).collect();
        let query = parts.first().and_then(|handle| self.find(handle));
        match (request.method.as_str(), parts.as_slice(), query) {
            ("POST", [], _) => self.submit(request),
            ("POST", [_, "cancel"], Some(query)) => {
                self.cancel(query);
                Answer::json(200, &json!({ "code": "000604", "message": "successfully canceled" }))
            }
            ("GET", [_], Some(query)) => match request.parameter("partition") {
                Some(partition) => self.partition(query, partition.parse().unwrap()),
                None => self.status(query),
            },
            _ => refusal(422, "000709", "Statement not found"),
        }
    }

    fn submit(&mut self, request: &Received) -> Answer {
        if !request.json()["statement"].is_string() {
            return refusal(400, "390142", "Incoming request does not contain a valid payload.");
        }
        // Without `retry=true`, a copy runs again.
        let is_retry = request.parameter("retry").as_deref() == Some("true");
        let earlier = self.begun_by(request.parameter("requestId").as_deref()).filter(|_| is_retry);
        let query = earlier.unwrap_or_else(|| self.run(request, "statement", None));
        self.status(query)
    }

    fn status(&mut self, query: usize) -> Answer {
        let handle = query_id(query);
        if self.queries[query].reply.lost {
            return Answer::new(503, "");
        }
        if self.poll(query) {
            let url = format!("/api/v2/statements/{handle}");
            return Answer::json(
                202,
                &json!({ "code": "333334", "statementHandle": handle, "statementStatusUrl": url }),
            );
        }
        let query = &self.queries[query];
        let mut body = match &query.reply.body {
            Body::Error { code, sql_state, message } => {
                let body =
                    json!({ "code": code, "sqlState": sql_state, "message": message, "statementHandle": handle });
                return Answer::json(422, &body);
            }
            Body::Arrow { .. } => panic!("the SQL API has no Arrow results"),
            Body::Json { columns, chunks } => result_set(columns, chunks),
            Body::Several(_) => {
                json!({ "statementHandles": Json::from_iter(query.children.iter().map(|it| query_id(*it))) })
            }
        };
        (body["code"], body["statementHandle"]) = ("090001".into(), handle.into());
        Answer::json(200, &body)
    }

    fn partition(&self, query: usize, partition: usize) -> Answer {
        let Body::Json { chunks, .. } = &self.queries[query].reply.body else { panic!("the result has no rows") };
        let body = json!({ "data": chunks[partition] }).to_string();
        Answer::new(200, gzip(body.as_bytes())).with_header("content-encoding", "gzip")
    }
}

fn result_set(columns: &[Json], chunks: &[Vec<Json>]) -> Json {
    json!({
        "data": chunks.first().cloned().unwrap_or_default(),
        "resultSetMetaData": {
            "numRows": chunks.iter().map(Vec::len).sum::<usize>(),
            "format": "jsonv2",
            "rowType": columns,
            "partitionInfo": Json::from_iter(chunks.iter().map(|rows| json!({ "rowCount": rows.len() }))),
        },
    })
}

fn refusal(status: u16, code: &str, message: &str) -> Answer {
    Answer::json(status, &json!({ "code": code, "message": message }))
}
