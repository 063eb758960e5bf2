//! Vended credentials in Horizon's form, and a way to the store that lets them do all but delete.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::Client;
use serde_json::{Map, Value as Json, json};

use crate::rest::{Answer, Listener, Received, forward};

const KEYS: [&str; 3] = ["s3.access-key-id", "s3.secret-access-key", "s3.session-token"];

#[derive(Debug)]
pub(super) struct Files {
    client: Client,
    credential_life: Duration,
    refusals: Arc<Mutex<Vec<&'static str>>>,
    /// By the endpoint of the store behind each.
    gateways: tokio::sync::Mutex<HashMap<String, Listener>>,
}

impl Files {
    pub(super) fn new(client: Client, credential_life: Duration, refusals: Arc<Mutex<Vec<&'static str>>>) -> Self {
        Self { client, credential_life, refusals, gateways: Default::default() }
    }

    /// Leaves in a reply only the region, the way to the store, and credentials if they were asked for.
    pub(super) async fn reshape(&self, reply: &mut Json, is_asked: bool) {
        let Some(fields) = reply.as_object_mut() else { return };
        let vended = fields.remove("storage-credentials");
        if let Some(config) = fields.get_mut("config") {
            let endpoint = config["s3.endpoint"].as_str().map(str::to_owned);
            *config = json!({ "client.region": "us-east-1" });
            // Horizon names no endpoint, but then a client would leave this machine.
            if let Some(endpoint) = endpoint {
                config["s3.endpoint"] = json!(self.gateway_to(endpoint).await);
                config["s3.path-style-access"] = json!("true");
            }
        }
        let narrowest = vended.as_ref().and_then(Json::as_array).into_iter().flatten();
        let narrowest = narrowest.max_by_key(|credential| credential["prefix"].as_str().map(str::len));
        if let Some(credential) = narrowest.filter(|_| is_asked) {
            let mut config: Map<_, _> =
                KEYS.iter().map(|key| (key.to_string(), credential["config"][key].clone())).collect();
            let end = (SystemTime::now() + self.credential_life).duration_since(UNIX_EPOCH).unwrap();
            config.insert("expiration-time".to_owned(), json!(end.as_millis().to_string()));
            let prefix = credential["prefix"].as_str().unwrap().trim_end_matches('/');
            fields.insert("storage-credentials".to_owned(), json!([{ "prefix": prefix, "config": config }]));
        }
    }

    async fn gateway_to(&self, store: String) -> String {
        let mut gateways = self.gateways.lock().await;
        if !gateways.contains_key(&store) {
            let (client, refusals, origin) = (self.client.clone(), self.refusals.clone(), store.clone());
            let gateway = Listener::start(move |request| {
                let (client, refusals, origin) = (client.clone(), refusals.clone(), origin.clone());
                async move {
                    if !deletes(&request) {
                        return forward(&client, &origin, request).await;
                    }
                    refusals.lock().unwrap().push("delete");
                    Answer::new(403, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
                }
            });
            gateways.insert(store.clone(), gateway.await);
        }
        gateways[&store].origin().to_owned()
    }
}

fn deletes(request: &Received) -> bool {
    request.method == "DELETE" || request.query.split(['&', '=']).any(|part| part == "delete")
}
