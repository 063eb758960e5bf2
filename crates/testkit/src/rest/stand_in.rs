//! The stand-in: its settings, its state, and what every request passes through.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use tokio::sync::Mutex;

use super::files::{BUCKET_PATH, Files};
use super::identity::Identities;
use super::message::{Handled, decode, refusal};
use super::planning::Plans;
use super::{Access, Answer, Listener, Planning, Received, Service};
use crate::Warehouse;

/// Sets up a [`StandIn`]. By default it follows the protocol, has every feature, and asks for no credential.
#[derive(Debug, Default)]
#[must_use]
pub struct StandInBuilder {
    pub(super) service: Option<Service>,
    pub(super) identities: Identities,
    pub(super) files: Files,
    pub(super) plans: Plans,
    pub(super) table_config: BTreeMap<String, String>,
    config: Json,
}

impl StandInBuilder {
    /// Shows the quirks of a service, and asks for its kind of credential.
    pub fn like(mut self, service: Service) -> Self {
        self.service = Some(service);
        match service {
            Service::Polaris => self.client("root", "polaris-secret"),
            Service::Unity => self.token("unity-token"),
            _ => self,
        }
    }

    /// Demands a token, and issues ones that last a minute to this client. With an empty id, none may be sent.
    pub fn client(mut self, id: &str, secret: &str) -> Self {
        self.identities.client = Some((id.to_owned(), secret.to_owned()));
        self
    }

    /// Demands a token, and accepts this one.
    pub fn token(mut self, token: &str) -> Self {
        self.identities.fixed_tokens.push(token.to_owned());
        self
    }

    /// Sets where tables are kept, and how clients reach their files.
    pub fn access(mut self, access: Access) -> Self {
        self.files.access = access;
        self
    }

    /// Sets how scans are planned.
    pub fn planning(mut self, planning: Planning) -> Self {
        self.plans.mode = planning;
        self
    }

    /// Sets a field of the configuration, such as `overrides` or `idempotency-key-lifetime`.
    pub fn config(mut self, field: &str, value: Json) -> Self {
        self.config[field] = value;
        self
    }

    /// Adds to the `config` of every table.
    pub fn table_config(mut self, key: &str, value: &str) -> Self {
        self.table_config.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Starts the server, with the namespace `db`.
    pub async fn start(self) -> StandIn {
        let (service, warehouse) = (self.service, Arc::new(Warehouse::with_storage(self.files.storage()).await));
        let state = Arc::new(Mutex::new(State { setup: self, warehouse: warehouse.clone(), replays: HashMap::new() }));
        let serving = Arc::clone(&state);
        let listener = Listener::start(move |request| {
            let state = Arc::clone(&serving);
            async move { state.lock().await.serve(&request).await.unwrap_or_else(|refusal| *refusal) }
        });
        StandIn { listener: listener.await, service, warehouse, state }
    }
}

/// A REST catalog over a temporary [`Warehouse`], which serves one request at a time.
#[derive(Debug)]
pub struct StandIn {
    listener: Listener,
    service: Option<Service>,
    warehouse: Arc<Warehouse>,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    /// Starts to set one up.
    pub fn builder() -> StandInBuilder {
        StandInBuilder::default()
    }

    /// The catalog's `uri`.
    pub fn uri(&self) -> String {
        format!("{}{}", self.origin(), self.service.map_or("", Service::root))
    }

    /// Settings for a client: the `uri`, what its service needs, and storage endpoints that lead back to this server.
    pub fn properties(&self) -> BTreeMap<String, String> {
        let (uri, origin) = (self.uri(), self.origin());
        let own = [("uri", &*uri), ("rest.client.proxy", "none"), ("s3.endpoint", origin), ("adls.endpoint", origin)];
        let all = own.into_iter().chain(self.service.map(Service::settings).unwrap_or_default());
        all.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// What the server keeps, without going through it.
    pub fn warehouse(&self) -> &Warehouse {
        &self.warehouse
    }

    /// Makes every access token that it has issued invalid.
    pub async fn revoke_tokens(&self) {
        self.state.lock().await.setup.identities.issued.clear();
    }

    /// Makes every storage credential that it has vended invalid.
    pub async fn revoke_storage_credentials(&self) {
        self.state.lock().await.setup.files.passes.clear();
    }
}

impl Deref for StandIn {
    type Target = Listener;

    fn deref(&self) -> &Listener {
        &self.listener
    }
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) setup: StandInBuilder,
    pub(super) warehouse: Arc<Warehouse>,
    /// Final answers, by idempotency key.
    replays: HashMap<String, Answer>,
}

impl State {
    async fn serve(&mut self, request: &Received) -> Handled {
        let service = self.setup.service;
        if request.path.starts_with(BUCKET_PATH) {
            return Ok(self.setup.files.serve(request).await);
        }
        let no_route = || Box::new(Answer::new(404, "<html><body><h1>Nothing here</h1></body></html>"));
        let path =
            request.path.strip_prefix(&format!("{}/v1/", service.map_or("", Service::root))).ok_or_else(no_route)?;
        if path == "oauth/tokens" {
            return Ok(self.setup.identities.grant(request, service));
        }
        self.setup.identities.authenticate(request, service)?;
        if path == "config" {
            return self.config(request);
        }

        let path = path.strip_prefix(service.map_or("", |service| service.prefix().1)).ok_or_else(no_route)?;
        let route: Vec<String> = path.strip_prefix('/').unwrap_or(path).split('/').map(decode).collect();
        let route: Vec<&str> = route.iter().map(String::as_str).collect();
        service.map_or(Ok(()), |service| service.screen(request, &route))?;

        let key =
            request.header("idempotency-key").filter(|_| self.setup.config["idempotency-key-lifetime"].is_string());
        if let Some(answer) = key.and_then(|key| self.replays.get(key)) {
            return Ok(answer.clone());
        }
        let mut answer = self.route(request, &route).await.unwrap_or_else(|refusal| *refusal);
        if service == Some(Service::Nessie) && answer.status == 204 {
            answer = Answer::new(200, "\"NO_CONTENT\"");
        }
        self.replays.extend(key.filter(|_| answer.status < 500).map(|key| (key.to_owned(), answer.clone())));
        Ok(answer)
    }

    fn config(&self, request: &Received) -> Handled {
        let service = self.setup.service;
        let (asked, known) = (request.parameter("warehouse"), service.map_or("lake", Service::warehouse));
        if asked.as_deref().map_or(service.is_some(), |asked| asked != known) {
            return Err(refusal(
                404,
                "NoSuchWarehouseException",
                format!("no warehouse {}", asked.unwrap_or_default()),
            ));
        }
        let mut config = json!({ "defaults": {}, "overrides": {} });
        if let Some(service) = service {
            let side = if service == Service::Nessie { "defaults" } else { "overrides" };
            config[side]["prefix"] = json!(service.prefix().0);
        }
        // This list is wrong both ways: it omits most of what is served, and some services lack what it names.
        if service.and_then(Service::signing_name).is_none() {
            config["endpoints"] = json!([
                "HEAD /v1/{prefix}/namespaces/{namespace}",
                "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}",
                "POST /v1/{prefix}/namespaces/{namespace}/register",
                "POST /v1/{prefix}/namespaces/{namespace}/views",
                "POST /v1/{prefix}/transactions/commit",
                "BREW polaris/v1/{prefix}/coffee",
            ]);
        }
        for (field, value) in self.setup.config.as_object().into_iter().flatten() {
            config[field] = value.clone();
        }
        Ok(Answer::json(200, &config))
    }

    /// Splits at 0x1F and at the separator that the configuration names.
    pub(super) fn levels(&self, joined: &str) -> Vec<String> {
        let advertised = self.setup.config["overrides"]["namespace-separator"].as_str().map(decode);
        joined.replace(advertised.as_deref().unwrap_or("\u{1f}"), "\u{1f}").split('\u{1f}').map(str::to_owned).collect()
    }
}
