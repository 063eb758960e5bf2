//! Issuing tokens, and telling who a request is from.

use std::collections::HashMap;

use serde_json::json;
use uuid::Uuid;

use super::message::{Handled, refusal};
use super::{Answer, Received, Service};

const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";

#[derive(Debug, Default)]
pub(super) struct Identities {
    /// An empty id stands for a client that must send none.
    pub(super) client: Option<(String, String)>,
    pub(super) fixed_tokens: Vec<String>,
    /// Tokens of this server's own, and who holds each.
    pub(super) issued: HashMap<String, String>,
}

impl Identities {
    pub(super) fn issue(&mut self, holder: &str) -> String {
        let token = format!("issued-{}", Uuid::new_v4());
        self.issued.insert(token.clone(), holder.to_owned());
        token
    }

    pub(super) fn authenticate(&self, request: &Received, service: Option<Service>) -> Handled<()> {
        let offered = request.header("authorization").unwrap_or_default();
        let is_known = match service.and_then(Service::signing_name) {
            // The signature itself is compared with botocore's in the tests against other engines.
            Some(name) => offered.contains(&format!("/eu-north-1/{name}/aws4_request")),
            None if self.client.is_none() && self.fixed_tokens.is_empty() => true,
            None => request.bearer().is_some_and(|token| self.holder(token).is_some()),
        };
        // Real servers repeat the credential too, and a client must not pass it on.
        is_known.then_some(()).ok_or_else(|| refusal(401, "NotAuthorizedException", format!("rejected: {offered}")))
    }

    fn holder(&self, token: &str) -> Option<&str> {
        self.issued.get(token).or_else(|| self.fixed_tokens.iter().find(|fixed| *fixed == token)).map(String::as_str)
    }

    pub(super) fn grant(&mut self, request: &Received, service: Option<Service>) -> Answer {
        match self.grantee(request, service) {
            Ok(holder) => Answer::json(
                200,
                &json!({ "access_token": self.issue(&holder), "token_type": "bearer", "expires_in": 60 }),
            ),
            Err((status, error)) => {
                let form = String::from_utf8_lossy(&request.body);
                Answer::json(status, &json!({ "error": error, "error_description": format!("refused {form}") }))
            }
        }
    }

    /// A subject token of the form `user:NAME` identifies NAME.
    fn grantee(&self, request: &Received, service: Option<Service>) -> Result<String, (u16, &'static str)> {
        let is_basic = request.header("authorization").is_some_and(|value| value.starts_with("Basic"));
        if is_basic || request.header("content-type") != Some("application/x-www-form-urlencoded") {
            return Err((400, "invalid_request"));
        }
        if service == Some(Service::Polaris) && request.form("scope").as_deref() != Some("PRINCIPAL_ROLE:ALL") {
            return Err((400, "invalid_scope"));
        }
        let field = |name| request.form(name).unwrap_or_default();
        match field("grant_type").as_str() {
            "client_credentials" if self.client == Some((field("client_id"), field("client_secret"))) => {
                Ok(field("client_id"))
            }
            "client_credentials" => Err((401, "invalid_client")),
            EXCHANGE if request.form("actor_token").is_some_and(|actor| self.holder(&actor).is_none()) => {
                Err((401, "invalid_client"))
            }
            EXCHANGE => {
                let subject = field("subject_token");
                let holder = subject.strip_prefix("user:").or_else(|| self.holder(&subject));
                holder.map(str::to_owned).ok_or((400, "invalid_grant"))
            }
            _ => Err((400, "unsupported_grant_type")),
        }
    }
}
