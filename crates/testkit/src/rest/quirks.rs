//! How catalog services depart from the protocol, or from each other. `docs/catalogs.md` says which quirks are
//! published, and which are assumed.

use serde_json::{Value as Json, json};

use super::Received;
use super::message::{Handled, refusal};
use crate::suite::Feature;

/// A service whose quirks a [`StandIn`](super::StandIn) can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// OAuth2 with a role as the scope. Nulls and sort orders that exist are refused, and so is a purge.
    Polaris,
    /// A bearer token, and a prefix with a slash. Flat namespaces, and it lists endpoints that it lacks.
    Unity,
    /// SigV4, and a prefix with slashes. A create needs an `s3://` location and cannot be staged. Views get 406.
    Glue,
    /// SigV4, and an encoded ARN as the prefix. A create may name no location, and a drop must purge.
    S3Tables,
    /// A prefix with a bar. The delegation header gets 400, success is always 200, and all levels are listed at once.
    Nessie,
}

const ARN: &str = "arn:aws:s3tables:eu-north-1:111122223333:bucket/lake";
const AWS_KEY: [(&str, &str); 4] = [
    ("rest.sigv4-enabled", "true"),
    ("rest.signing-region", "eu-north-1"),
    ("rest.access-key-id", "STANDINKEY"),
    ("rest.secret-access-key", "stand-in-secret"),
];

impl Service {
    /// What the conformance suite must find missing.
    pub fn lacks(self) -> &'static [Feature] {
        use Feature::*;
        match self {
            Self::Polaris | Self::Nessie => &[RegisterOverwrite],
            Self::Unity => &[NestedNamespaces, MultiTableCommit, Register, RegisterOverwrite, Views],
            Self::Glue => {
                &[NestedNamespaces, MultiTableCommit, Register, RegisterOverwrite, Rename, StagedCreate, Views]
            }
            Self::S3Tables => &[
                NestedNamespaces,
                NamespaceUpdates,
                MultiTableCommit,
                Register,
                RegisterOverwrite,
                StagedCreate,
                Views,
            ],
        }
    }

    /// The settings that a client needs, besides `uri`.
    pub(super) fn settings(self) -> Vec<(&'static str, &'static str)> {
        let own: &[_] = match self {
            Self::Polaris => &[("credential", "root:polaris-secret"), ("scope", "PRINCIPAL_ROLE:ALL")],
            Self::Unity => &[("token", "unity-token")],
            Self::Glue => &[("rest.signing-name", "glue"), ("table-base-location", "s3a://lake/glue/")],
            Self::S3Tables => &[("rest.signing-name", "s3tables"), ("purge-on-drop", "true")],
            Self::Nessie => &[("header.X-Iceberg-Access-Delegation", "none")],
        };
        let key: &[_] = if self.signing_name().is_some() { &AWS_KEY } else { &[] };
        [own, key, &[("warehouse", self.warehouse())]].concat()
    }

    pub(super) fn warehouse(self) -> &'static str {
        match self {
            Self::Glue => "111122223333",
            Self::S3Tables => ARN,
            _ => "lake",
        }
    }

    pub(super) fn root(self) -> &'static str {
        match self {
            Self::Polaris => "/api/catalog",
            Self::Unity => "/api/2.1/unity-catalog/iceberg-rest",
            _ => "/iceberg",
        }
    }

    /// As the configuration gives it, and as it must arrive in a path.
    pub(super) fn prefix(self) -> (&'static str, &'static str) {
        let same = |prefix| (prefix, prefix);
        match self {
            Self::Polaris => same("lake"),
            Self::Unity => same("catalogs/lake"),
            Self::Glue => same("catalogs/111122223333:s3tablescatalog/lake"),
            Self::S3Tables => same("arn%3Aaws%3As3tables%3Aeu-north-1%3A111122223333%3Abucket%2Flake"),
            Self::Nessie => ("main|lake", "main%7Clake"),
        }
    }

    pub(super) fn signing_name(self) -> Option<&'static str> {
        match self {
            Self::Glue => Some("glue"),
            Self::S3Tables => Some("s3tables"),
            _ => None,
        }
    }

    /// Refuses what the service would. `route` is the decoded path after the prefix.
    pub(super) fn screen(self, request: &Received, route: &[&str]) -> Handled<()> {
        let (body, lacks) = (request.json(), |feature| self.lacks().contains(&feature));
        let bad = |message: &str| Err(refusal(400, "BadRequestException", message));
        let no_route = || Err(Box::new(super::Answer::new(404, "")));
        let purges = request.parameter("purgeRequested").as_deref() == Some("true");
        let location = body["location"].as_str();
        match (self, request.method.as_str(), route) {
            (Self::Polaris, "POST", _) if has_stray_null(&body) => bad("a field is null"),
            (Self::Nessie, ..) if request.header("x-iceberg-access-delegation").is_some() => bad("no delegation here"),
            (Self::Polaris, "DELETE", _) if purges => Err(refusal(403, "ForbiddenException", "purge is not enabled")),
            (Self::Glue, "DELETE", _) if purges => bad("purge is not supported"),
            (Self::S3Tables, "DELETE", [_, _, "tables", _]) if !purges => bad("a drop must purge"),
            (Self::Glue | Self::S3Tables, "GET", ["namespaces"]) if request.parameter("parent").is_some() => {
                bad("multipart namespaces are not supported")
            }
            (Self::Glue, "POST", ["transactions", _] | [_, _, "tables", _, "plan" | "metrics"]) => {
                let fault = json!({ "__type": "com.amazon.coral.service#UnknownOperationException" });
                Err(Box::new(super::Answer::json(200, &json!({ "Output": fault, "Version": "1.0" }))))
            }
            (Self::Unity, "HEAD", _) => no_route(),
            (Self::Glue, _, [_, _, "views", ..] | ["views", _]) => Err(refusal(406, "NotAcceptable", "no views")),
            (_, _, [_, _, "views", ..] | ["views", _]) if lacks(Feature::Views) => no_route(),
            (_, _, ["transactions", _]) if lacks(Feature::MultiTableCommit) => no_route(),
            (_, _, ["tables", "rename"]) if lacks(Feature::Rename) => no_route(),
            (_, _, [_, _, "register"]) if lacks(Feature::Register) => no_route(),
            (_, _, [_, _, "properties"]) if lacks(Feature::NamespaceUpdates) => no_route(),
            (_, "POST", ["namespaces"]) if lacks(Feature::NestedNamespaces) && body["namespace"][1].is_string() => {
                bad("a namespace has one level")
            }
            (_, "POST", [_, _, "tables"]) if lacks(Feature::StagedCreate) && body["stage-create"] == true => {
                bad("a create cannot be staged")
            }
            (Self::Glue, "POST", [_, _, "tables"]) if !location.is_some_and(|it| it.starts_with("s3://")) => {
                bad("a location in s3:// is required")
            }
            (Self::S3Tables, "POST", [_, _, "tables"]) if location.is_some() => bad("a location is not allowed"),
            _ => Ok(()),
        }
    }
}

/// Only the requirement that a reference is absent may hold a null.
fn has_stray_null(json: &Json) -> bool {
    match json {
        Json::Object(fields) if json["type"] != "assert-ref-snapshot-id" => {
            fields.values().any(|value| value.is_null() || has_stray_null(value))
        }
        Json::Array(items) => items.iter().any(has_stray_null),
        _ => false,
    }
}
