//! The queries and sessions that both protocols share.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value as Json;

use super::reply::Body;
use super::stage::Stages;
use super::{Binding, Executed, Reply};
use crate::rest::{Answer, Received};

/// The one credential that is refused.
pub(super) const WRONG: &str = "wrong";

type Answerer = Box<dyn FnMut(&Executed) -> Reply + Send>;

pub(super) struct State {
    answer: Answerer,
    pub(super) storage_origin: String,
    pub(super) queries: Vec<Query>,
    pub(super) sessions: Vec<Session>,
    pub(super) stages: Stages,
}

pub(super) struct Query {
    request_id: Option<String>,
    /// `None` for one result of several.
    pub(super) statement: Option<Executed>,
    pub(super) reply: Reply,
    pub(super) children: Vec<usize>,
    pub(super) cancelled: bool,
}

pub(super) struct Session {
    pub(super) open: bool,
    /// Only the token of the current generation is valid.
    pub(super) generation: usize,
}

impl State {
    pub(super) fn new(answer: Answerer) -> Self {
        Self { answer, storage_origin: String::new(), queries: vec![], sessions: vec![], stages: Stages::default() }
    }

    pub(super) fn serve(&mut self, request: &Received) -> Answer {
        match request.path.strip_prefix("/api/v2/statements") {
            _ if request.header("user-agent").is_none() => Answer::new(400, "no User-Agent"),
            Some(rest) => self.serve_api(request, rest),
            None => self.serve_session(request),
        }
    }

    pub(super) fn serve_storage(&mut self, request: &Received) -> Answer {
        match request.path.strip_prefix("/results/") {
            Some(chunk) => self.serve_chunk(request, chunk),
            None => self.stages.upload(request),
        }
    }

    /// The query that an earlier request with this id began.
    pub(super) fn begun_by(&self, request_id: Option<&str>) -> Option<usize> {
        self.queries.iter().position(|query| request_id.is_some() && query.request_id.as_deref() == request_id)
    }

    pub(super) fn run(&mut self, request: &Received, text_key: &str, session: Option<usize>) -> usize {
        let body = request.json();
        let text = body[text_key].as_str().unwrap().to_owned();
        let staged = self.stages.named_by(&text);
        let statement = Executed { text, bindings: bindings(&body["bindings"]), session, request: body, staged };
        let reply = (self.answer)(&statement);
        if statement.text.starts_with("REMOVE ") && !matches!(reply.body, Body::Error { .. }) {
            self.stages.remove(&statement.text);
        }
        self.add(request.parameter("requestId"), Some(statement), reply)
    }

    fn add(&mut self, request_id: Option<String>, statement: Option<Executed>, reply: Reply) -> usize {
        let children = match &reply.body {
            Body::Several(replies) => replies.iter().map(|reply| self.add(None, None, reply.clone())).collect(),
            _ => Vec::new(),
        };
        self.queries.push(Query { request_id, statement, reply, children, cancelled: false });
        self.queries.len() - 1
    }

    /// Counts one look at a query, and tells whether it is still running.
    pub(super) fn poll(&mut self, query: usize) -> bool {
        let polls = &mut self.queries[query].reply.polls;
        polls.checked_sub(1).inspect(|left| *polls = *left).is_some()
    }

    /// Tells whether it was running.
    pub(super) fn cancel(&mut self, query: usize) -> bool {
        let query = &mut self.queries[query];
        let running = query.reply.polls > 0;
        if running {
            (query.cancelled, query.reply) = (true, Reply::error("000604", "57014", "SQL execution canceled"));
        }
        running
    }

    pub(super) fn end_session(&mut self, session: usize) {
        self.sessions[session].open = false;
        self.stages.files.retain(|_, file| file.session != session);
    }

    pub(super) fn find(&self, id: &str) -> Option<usize> {
        (0..self.queries.len()).find(|query| query_id(*query) == id)
    }
}

pub(super) fn query_id(query: usize) -> String {
    format!("01b00000-0000-0000-0000-{query:012}")
}

fn bindings(sent: &Json) -> Vec<Binding> {
    let each = (1..).map_while(|position: usize| sent.get(position.to_string()));
    each.map(|it| Binding { ty: it["type"].as_str().unwrap().into(), value: it["value"].as_str().map(Into::into) })
        .collect()
}

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
