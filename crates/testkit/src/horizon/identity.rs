//! Who may call: JWTs with real signatures, and the tokens that they are traded for.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{ACCESS_TOKEN, ACCOUNT, OAUTH_TOKEN, ROLE, USER};
use crate::rest::{Answer, Received};

#[derive(Debug)]
pub(super) struct Identities {
    public_key: Vec<u8>,
    token_life: Duration,
    /// Each access token, and when it expires.
    issued: Mutex<HashMap<String, Instant>>,
}

impl Identities {
    pub(super) fn new(public_key: Vec<u8>, token_life: Duration) -> Self {
        Self { public_key, token_life, issued: Mutex::default() }
    }

    pub(super) fn exchange(&self, request: &Received) -> Answer {
        let refuse = |status, error: &str, description: &str| {
            Answer::json(status, &json!({ "error": error, "error_description": description }))
        };
        let scope = request.form("scope").unwrap_or_default();
        let secret = request.form("client_secret").unwrap_or_default();
        if request.header("authorization").is_some()
            || request.form("grant_type").as_deref() != Some("client_credentials")
        {
            return refuse(400, "invalid_request", "The request is invalid");
        }
        if request.form("client_id").is_some_and(|id| !id.is_empty()) || !scope.starts_with("session:role:") {
            return refuse(400, "invalid_scope", "The scope is invalid");
        }
        if scope != format!("session:role:{ROLE}") || !self.proves_user(&secret) {
            return refuse(400, "unauthorized_client", "The client is not authorized");
        }
        let token = format!("ver:1-hint:{}", Uuid::new_v4());
        self.issued.lock().unwrap().insert(token.clone(), Instant::now() + self.token_life);
        let life = self.token_life.as_secs();
        Answer::json(200, &json!({ "access_token": token, "token_type": "bearer", "expires_in": life }))
    }

    /// The one statement of the SQL API that a catalog client has a use for.
    pub(super) fn current_role(&self, request: &Received) -> Answer {
        if !request.bearer().is_some_and(|secret| self.proves_user(secret)) {
            return Answer::json(401, &json!({ "code": "390144", "message": "JWT token is invalid." }));
        }
        if request.json()["statement"] != "SELECT CURRENT_ROLE()" {
            return Answer::json(422, &json!({ "code": "001003", "message": "this stand-in runs no SQL" }));
        }
        let columns = json!([{ "name": "CURRENT_ROLE()", "type": "text", "nullable": true }]);
        let about = json!({ "numRows": 1, "format": "jsonv2", "rowType": columns });
        Answer::json(200, &json!({ "code": "090001", "resultSetMetaData": about, "data": [[ROLE]] }))
    }

    pub(super) fn admits(&self, request: &Received) -> bool {
        let is_live = |token| self.issued.lock().unwrap().get(token).is_some_and(|end| Instant::now() < *end);
        request.bearer().is_some_and(|token| token == OAUTH_TOKEN || is_live(token))
    }

    pub(super) fn revoke(&self) {
        self.issued.lock().unwrap().clear();
    }

    fn proves_user(&self, secret: &str) -> bool {
        secret == ACCESS_TOKEN || self.verified_claims(secret).is_some_and(|claims| self.are_in_order(&claims))
    }

    fn verified_claims(&self, jwt: &str) -> Option<Json> {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let json = |part| serde_json::from_slice::<Json>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        key.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        json(claims).filter(|_| json(header).is_some_and(|header| header["alg"] == "RS256"))
    }

    /// It holds Horizon to the login's rule of a minute, which is the stricter guess.
    fn are_in_order(&self, claims: &Json) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let fingerprint = STANDARD.encode(digest(&SHA256, &self.public_key));
        claims["sub"] == format!("{ACCOUNT}.{USER}")
            && claims["iss"] == format!("{ACCOUNT}.{USER}.SHA256:{fingerprint}")
            && claims["iat"].as_u64().is_some_and(|issued| (now - 60..=now).contains(&issued))
            && claims["exp"].as_u64().is_some_and(|end| now < end)
    }
}
