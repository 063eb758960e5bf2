//! Loads table and view metadata files, writes them back, and compares the two JSON trees.
//!
//! `cargo run -p sastrugi-spec --example round_trip -- FILE…`
//!
//! Prints each kind of harmless difference with a count. Exits with 1 if a file does not load, or anything is lost.
#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Read;
use std::process::ExitCode;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::view::ViewMetadata;
use serde_json::Value as Json;

fn main() -> ExitCode {
    let files: Vec<String> = std::env::args().skip(1).collect();
    if files.is_empty() {
        eprintln!("usage: round_trip FILE…");
        return ExitCode::from(2);
    }
    let mut differences = Differences::default();
    let mut failed = 0;
    for file in &files {
        if let Err(error) = round_trip(file, &mut differences) {
            differences.losses.push(error.to_string());
        }
        failed += usize::from(!differences.losses.is_empty());
        differences.losses.drain(..).for_each(|loss| eprintln!("{file}: {loss}"));
    }
    for (difference, count) in &differences.harmless {
        println!("{count:>6}  {difference}");
    }
    println!("{} of {} files came back with nothing lost", files.len() - failed, files.len());
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn round_trip(file: &str, differences: &mut Differences) -> Result<(), Box<dyn Error>> {
    let bytes = std::fs::read(file)?;
    let mut before = json_tree(&bytes)?;
    let written = match before.get("view-uuid") {
        Some(_) => ViewMetadata::from_bytes(&bytes)?.to_bytes()?,
        None => TableMetadata::from_bytes(&bytes)?.to_bytes()?,
    };
    let after = json_tree(&written)?;
    differences.settle_contradictions(&mut before);
    differences.compare("", &before, &after);
    Ok(())
}

fn json_tree(bytes: &[u8]) -> Result<Json, Box<dyn Error>> {
    let mut text = Vec::new();
    match bytes {
        [0x1f, 0x8b, ..] => _ = flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut text)?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => text = zstd::decode_all(bytes)?,
        _ => text.extend(bytes),
    }
    Ok(serde_json::from_slice(&text)?)
}

#[derive(Default)]
struct Differences {
    harmless: BTreeMap<String, usize>,
    losses: Vec<String>,
}

impl Differences {
    /// A file that contradicts itself cannot come back the same: the schemas in `schemas` are what counts.
    fn settle_contradictions(&mut self, table: &mut Json) {
        let schemas = table["schemas"].as_array().cloned().unwrap_or_default();
        if let Some(current) = schemas.iter().find(|schema| schema["schema-id"] == table["current-schema-id"])
            && table.get("schema").is_some_and(|legacy| legacy["fields"] != current["fields"])
        {
            table["schema"] = current.clone();
            self.note("deprecated copy that differed from the current schema: /schema".to_owned());
        }
        let highest = schemas.iter().filter_map(highest_field_id).max();
        if table.get("last-column-id").is_some_and(|last| last.as_i64() < highest) {
            table["last-column-id"] = highest.into();
            self.note("raised to the highest id in use: /last-column-id".to_owned());
        }
    }

    fn compare(&mut self, path: &str, before: &Json, after: &Json) {
        match (before, after) {
            _ if before == after => {}
            (Json::Object(before), Json::Object(after)) => {
                for (key, value) in before {
                    self.compare(&format!("{path}/{key}"), value, after.get(key).unwrap_or(&Json::Null));
                    if value.is_null() && !after.contains_key(key) {
                        self.note(format!("null left out: {path}/{key}"));
                    }
                }
                for key in after.keys().filter(|key| !before.contains_key(*key)) {
                    self.note(format!("added: {path}/{key}"));
                }
            }
            (Json::Array(before), Json::Array(after)) if before.len() == after.len() => {
                before.iter().zip(after).for_each(|(before, after)| self.compare(&format!("{path}/*"), before, after));
            }
            _ => match why_harmless(path, before, after) {
                Some(reason) => self.note(format!("{reason}: {path}")),
                None => self.losses.push(format!("{path} was {before}, and became {after}")),
            },
        }
    }

    fn note(&mut self, difference: String) {
        *self.harmless.entry(difference).or_default() += 1;
    }
}

fn highest_field_id(ty: &Json) -> Option<i64> {
    let own = ["id", "element-id", "key-id", "value-id"].map(|key| ty[key].as_i64());
    let parts = ["type", "element", "key", "value"].into_iter().filter_map(|key| ty.get(key));
    parts.chain(ty["fields"].as_array().into_iter().flatten()).map(highest_field_id).chain(own).max()?
}

fn why_harmless(path: &str, before: &Json, after: &Json) -> Option<&'static str> {
    let no_snapshot = |id: &Json| id.is_null() || id.as_i64() == Some(-1);
    let is_empty = |value: &Json| *value == serde_json::json!([]) || *value == serde_json::json!({});
    let decimal = |ty: &Json| ty.as_str().filter(|ty| ty.starts_with("decimal(")).map(|ty| ty.replace(' ', ""));
    if path == "/current-snapshot-id" && no_snapshot(before) && no_snapshot(after) {
        Some("another spelling of no snapshot")
    } else if is_empty(before) && after.is_null() {
        Some("empty list or map left out")
    } else if before.is_null() && is_empty(after) {
        Some("null written as an empty list or map")
    } else if path.starts_with("/schema") && decimal(before).is_some() && decimal(before) == decimal(after) {
        Some("decimal type spaced differently")
    } else {
        None
    }
}
