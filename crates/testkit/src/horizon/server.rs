//! What every request passes through on its way to the catalog behind.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Client;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::files::Files;
use super::identity::Identities;
use super::{DATABASE, HorizonBuilder, refusals};
use crate::rest::{Answer, Received, decode, forward, loopback_client};

const ROOT: &str = "/polaris/api/catalog/v1/";

#[derive(Debug)]
pub(super) struct Server {
    setup: HorizonBuilder,
    upstream: String,
    pub(super) client: Client,
    pub(super) identities: Identities,
    pub(super) refusals: Arc<Mutex<Vec<&'static str>>>,
    files: Files,
    recent_loads: Mutex<VecDeque<Instant>>,
    /// When each table last changed. It is held during a change, so that changes take turns.
    changed: tokio::sync::Mutex<HashMap<String, Instant>>,
}

impl Server {
    pub(super) fn new(setup: HorizonBuilder, upstream: String, public_key: Vec<u8>) -> Self {
        let (client, refusals) = (loopback_client(), Arc::<Mutex<Vec<_>>>::default());
        Self {
            identities: Identities::new(public_key, setup.token_life),
            files: Files::new(client.clone(), setup.credential_life, refusals.clone()),
            recent_loads: Mutex::default(),
            changed: Default::default(),
            setup,
            upstream,
            client,
            refusals,
        }
    }

    pub(super) async fn serve(&self, request: Received) -> Answer {
        self.route(request).await.with_header("request_id", &Uuid::new_v4().to_string())
    }

    async fn route(&self, request: Received) -> Answer {
        if request.is("POST /api/v2/statements") {
            return self.identities.current_role(&request);
        }
        let Some(path) = request.path.strip_prefix(ROOT).map(str::to_owned) else { return Answer::new(404, "") };
        if path == "oauth/tokens" {
            return self.identities.exchange(&request);
        }
        if !self.identities.admits(&request) {
            return self.refuse("token", Answer::new(401, ""));
        }
        if path == "config" {
            return config(&request);
        }
        let Some((DATABASE, path)) = path.split_once('/') else { return Answer::new(404, "") };
        let route: Vec<String> = path.split('/').map(decode).collect();
        let route: Vec<&str> = route.iter().map(String::as_str).collect();
        if let Some(answer) = refusals::unsupported(&request, &route) {
            return self.refuse("unsupported", answer);
        }
        match (request.method.as_str(), &route[..]) {
            ("GET", [_, _, "tables", _]) if self.is_burst() => {
                let answer = Answer::error(429, "TooManyRequestsException", "Too many requests");
                self.refuse("burst", answer.with_header("retry-after", "1"))
            }
            ("POST", [_, schema, "tables"]) => {
                let table = format!("{schema}.{}", request.json()["name"].as_str().unwrap_or_default());
                self.change(table, request, path, false).await
            }
            ("POST", [_, schema, "tables", name]) => self.change(format!("{schema}.{name}"), request, path, true).await,
            ("POST", ["tables", "rename"]) => match self.pass_on(request, path).await {
                answer if answer.status == 204 => Answer::json(200, &json!("NO_CONTENT")),
                answer => answer,
            },
            _ => self.pass_on(request, path).await,
        }
    }

    fn refuse(&self, reason: &'static str, answer: Answer) -> Answer {
        self.refusals.lock().unwrap().push(reason);
        answer
    }

    fn is_burst(&self) -> bool {
        let mut recent = self.recent_loads.lock().unwrap();
        recent.retain(|load| load.elapsed() < Duration::from_secs(1));
        let is_burst = recent.len() >= self.setup.burst;
        recent.extend((!is_burst).then(Instant::now));
        is_burst
    }

    async fn change(&self, table: String, request: Received, path: &str, is_commit: bool) -> Answer {
        let mut changed = self.changed.lock().await;
        if is_commit && changed.get(&table).is_some_and(|last| last.elapsed() < self.setup.commit_window) {
            let earlier = self.refusals.lock().unwrap().iter().filter(|it| it.starts_with("quick commit")).count();
            let (status, reason) = if earlier % 2 == 0 { (409, "quick commit 409") } else { (500, "quick commit 500") };
            return self.refuse(reason, refusals::quick_commit(status, &table));
        }
        let answer = self.pass_on(request, path).await;
        if answer.status == 200 {
            changed.insert(table, Instant::now());
        }
        answer
    }

    async fn pass_on(&self, mut request: Received, path: &str) -> Answer {
        let is_asked = path.ends_with("/credentials")
            || request.header("x-iceberg-access-delegation").is_some_and(|asked| asked.contains("vended-credentials"));
        for header in ["authorization", "host", "accept-encoding"] {
            request.headers.remove(header);
        }
        request.path = format!("/v1/{path}");
        let mut answer = forward(&self.client, &self.upstream, request).await;
        if let (200, Ok(mut reply)) = (answer.status, serde_json::from_slice::<Json>(&answer.body)) {
            self.files.reshape(&mut reply, is_asked).await;
            if let Some(metadata) = reply.get_mut("metadata").filter(|it| !it["current-snapshot-id"].is_i64()) {
                metadata["current-snapshot-id"] = json!(-1);
            }
            answer.headers.remove("content-length");
            answer.body = reply.to_string().into();
        }
        answer
    }
}

/// Its list of endpoints is wrong both ways, as Horizon's is.
fn config(request: &Received) -> Answer {
    if request.parameter("warehouse").as_deref() != Some(DATABASE) {
        return Answer::error(404, "NotFoundException", "Unable to find warehouse");
    }
    let namespace = "/v1/{prefix}/namespaces/{namespace}";
    let table = format!("{namespace}/tables/{{table}}");
    let mut endpoints =
        vec!["POST /v1/{prefix}/transactions/commit".to_owned(), "POST /v1/{prefix}/tables/rename".to_owned()];
    endpoints.extend(["GET", "HEAD", "DELETE"].map(|method| format!("{method} {namespace}")));
    endpoints.extend(["tables", "views", "register", "properties"].map(|end| format!("POST {namespace}/{end}")));
    endpoints.extend(["GET", "HEAD", "POST", "DELETE"].map(|method| format!("{method} {table}")));
    endpoints.extend([
        format!("GET {namespace}/tables"),
        format!("GET {namespace}/views"),
        format!("POST {table}/metrics"),
    ]);
    let (defaults, overrides) = (json!({ "default-base-location": "" }), json!({ "prefix": DATABASE }));
    Answer::json(200, &json!({ "defaults": defaults, "overrides": overrides, "endpoints": endpoints }))
}
