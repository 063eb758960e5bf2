//! What Horizon turns down, in its own words where they were recorded.

use serde_json::Value as Json;

use crate::rest::{Answer, Received};

/// The refusal of a request for something that Horizon lacks. `route` is the path after the database.
pub(super) fn unsupported(request: &Received, route: &[&str]) -> Option<Answer> {
    let body = request.json();
    let message = match (request.method.as_str(), route) {
        (_, ["transactions" | "views", _] | [_, _, "views" | "register" | "properties", ..]) => {
            return Some(Answer::error(403, "ForbiddenException", "Authorization failed"));
        }
        (_, [_, _, "tables", _, "plan", ..]) => return Some(Answer::new(404, "")),
        ("POST", ["namespaces"]) if body["namespace"][1].is_string() => "A namespace has one level",
        ("POST", [_, _, "tables"]) if body["location"].is_string() || body["stage-create"] == true => NO_LOCATION,
        ("POST", [_, _, "tables", _]) => body["updates"].as_array()?.iter().find_map(refused_update)?,
        _ => return None,
    };
    Some(Answer::error(400, "BadRequestException", message))
}

const NO_LOCATION: &str = "Setting table location is not allowed";

fn refused_update(update: &Json) -> Option<&'static str> {
    Some(match update["action"].as_str()? {
        "set-location" => NO_LOCATION,
        "upgrade-format-version" => {
            "Upgrading the Iceberg format version of an existing table is not allowed for Horizon accounts"
        }
        "set-snapshot-ref" if update["ref-name"] != "main" => {
            "Creating or updating tag snapshot references is not allowed"
        }
        "add-snapshot" if update["snapshot"]["summary"]["added-equality-deletes"].is_string() => {
            "Equality deletes on Iceberg tables are not supported."
        }
        _ => return None,
    })
}

/// The two replies to a commit that came too soon. Neither applies it.
pub(super) fn quick_commit(status: u16, table: &str) -> Answer {
    if status == 409 {
        let message = format!("Failed to commit Table or View {table} because it was concurrently modified");
        return Answer::error(409, "CommitConflictException", &message);
    }
    let cause = "UNEXPECTED_ERROR_SIGNALED with extraInfo: Indeterminate result during conflict resolution check";
    Answer::error(500, "IllegalStateException", &format!("Unknown error status for identifier {table}: {cause}"))
}
