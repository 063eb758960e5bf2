//! Logging in.

use reqwest::Method;
use reqwest::header::ACCEPT;
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::link::{Envelope, Link, SNOWFLAKE_JSON, Tokens};
use crate::Config;
use crate::config::Credential;
use crate::dialect::Identifier;
use crate::sql::http::Http;
use crate::sql::settings::Settings;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Granted {
    token: String,
    master_token: Option<String>,
    parameters: Option<Vec<Parameter>>,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    value: Option<Json>,
}

/// Opens a session, and tells whether it commits each statement by itself.
pub(super) async fn log_in(config: &Config, settings: &Settings, http: &Http) -> Result<(Link, bool)> {
    let names = [config.database(), config.schema(), config.warehouse(), config.role()];
    let named = ["databaseName", "schemaName", "warehouse", "roleName"].into_iter().zip(names);
    let mut query: Vec<_> = named.filter_map(|(key, name)| Some((key, as_sql(name?)))).collect();
    query.push(("request_id", Uuid::new_v4().to_string()));

    // The body is made for each attempt, since Snowflake refuses a JWT that is over a minute old.
    let request = || {
        let request = http.service(Method::POST, "session/v1/login-request").header(ACCEPT, SNOWFLAKE_JSON);
        Ok(request.query(&query).json(&json!({ "data": login_data(config, settings)? })))
    };
    let reply = http.send_harmless(request).await.map_err(|error| error.context("cannot log in"))?;
    if matches!(reply.status, 403 | 404) {
        let hint = format!("cannot log in at {}, so check the account identifier and network policies", config.url());
        return Err(reply.status_error().with_kind(ErrorKind::Unauthorized).context(hint));
    }
    let envelope: Envelope = reply.json().map_err(|error| error.context("cannot log in"))?;
    if !envelope.success {
        return Err(refusal(&envelope));
    }

    let granted: Granted = envelope.data()?;
    let parameter = |name| granted.parameters.iter().flatten().find(|it| it.name == name)?.value.as_ref();
    let service = parameter("SERVICE_NAME").and_then(Json::as_str).filter(|name| !name.is_empty()).map(str::to_owned);
    let autocommit = parameter("AUTOCOMMIT").is_none_or(|value| value != false && value != "false");
    let tokens = Tokens { session: granted.token.into(), master: granted.master_token.map(Into::into), renewals: 0 };
    Ok((Link::new(http.clone(), tokens, service), autocommit))
}

fn login_data(config: &Config, settings: &Settings) -> Result<Json> {
    let mut data = json!({
        "CLIENT_APP_ID": settings.app_id,
        "CLIENT_APP_VERSION": settings.app_version,
        "ACCOUNT_NAME": config.account().name(),
        "CLIENT_ENVIRONMENT": { "APPLICATION": "Sastrugi", "OS": std::env::consts::OS, "OS_VERSION": std::env::consts::ARCH },
        "SESSION_PARAMETERS": settings.parameters,
    });
    config.user().into_iter().for_each(|user| data["LOGIN_NAME"] = user.into());
    let (authenticator, token) = match config.credential() {
        Credential::KeyPair(_) => ("SNOWFLAKE_JWT", config.jwt()?),
        Credential::AccessToken(token) => ("PROGRAMMATIC_ACCESS_TOKEN", token.clone()),
        Credential::OAuth(token) => ("OAUTH", token.clone()),
        Credential::Password(password) => {
            data["PASSWORD"] = password.expose_secret().into();
            if let Some(passcode) = config.setting("passcode") {
                (data["PASSCODE"], data["EXT_AUTHN_DUO_METHOD"]) = (passcode.into(), "passcode".into());
            }
            return Ok(data);
        }
    };
    (data["AUTHENTICATOR"], data["TOKEN"]) = (authenticator.into(), token.expose_secret().into());
    Ok(data)
}

/// Login reads names as SQL does, so one that folding would change needs its quotes.
fn as_sql(name: &Identifier) -> String {
    if name.is_plain() { name.as_str().to_owned() } else { name.to_string() }
}

fn refusal(envelope: &Envelope) -> Error {
    let next_action = envelope.data::<Json>().ok().and_then(|data| data["nextAction"].as_str().map(str::to_owned));
    let what_failed = match (next_action.as_deref(), envelope.code.as_deref()) {
        (Some("PWD_CHANGE"), _) => "cannot log in until the password is changed",
        (Some(action), _) if action.starts_with("EXT_AUTHN") => "cannot log in without the setting passcode, for MFA",
        (_, Some("390144")) => "cannot log in (SYSTEM$GET_LOGIN_FAILURE_DETAILS explains the id in brackets)",
        _ => "cannot log in",
    };
    envelope.sql_error().into_error(what_failed).with_kind(ErrorKind::Unauthorized)
}
