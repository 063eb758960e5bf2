//! `sastrugi describe`.

use std::io::{self, Write};

use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use sastrugi::catalog::Table;
use sastrugi::maintenance::{Advice, Health};
use sastrugi::spec::table::RefKind;
use sastrugi::spec::{Schema, Type, Value};

use crate::failure::Outcome;
use crate::output::{Align, Destination, Grid};
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::{counted, escape};

/// Show a table's columns, partitioning, current snapshot, properties and health
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi describe shop.orders
  sastrugi describe ./orders --json")]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableArguments,
    /// Print all of the table's metadata as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let table = arguments.table.load(catalog).await?;
    let mut out = Destination::stdout();
    if arguments.json {
        out.write_json_line(&serde_json::to_string(table.metadata()).map_err(io::Error::from)?)?;
    } else {
        let health =
            Health::of(&table).await.map_or_else(|error| vec![("Health", error.to_string())], |it| health(&table, &it));
        facts(&table)
            .iter()
            .chain(&health)
            .try_for_each(|(label, text)| writeln!(out, "{label:<16}{}", escape(text)))?;
        writeln!(out)?;
        columns(table.metadata().current_schema(), &mut out)?;
    }
    out.finish()
}

fn facts(table: &Table) -> Vec<(&'static str, String)> {
    let (metadata, schema) = (table.metadata(), table.metadata().current_schema());
    let mut facts = vec![("Table", table.to_string()), ("Location", metadata.location().to_owned())];
    facts.extend(table.metadata_location().map(|location| ("Metadata", location.to_owned())));
    facts.push(("Format version", metadata.format_version().to_string()));
    if !metadata.default_spec().is_unpartitioned() {
        facts.push(("Partitioned by", metadata.default_spec().describe(schema)));
    }
    if !metadata.default_sort_order().is_unsorted() {
        facts.push(("Sorted by", metadata.default_sort_order().describe(schema)));
    }
    facts.push(("Snapshots", metadata.snapshots().len().to_string()));
    if let Some(snapshot) = metadata.current_snapshot() {
        let (summary, at) = (snapshot.summary(), Value::Timestamptz(snapshot.timestamp_ms().saturating_mul(1000)));
        facts.push(("Current", format!("{} ({} at {at})", snapshot.id(), summary.operation())));
        let total = |key, noun| summary.count(key).map(|count| counted(count, noun));
        let totals = [
            total("total-records", "row"),
            total("total-data-files", "data file"),
            total("total-delete-files", "delete file").filter(|_| summary.count("total-delete-files") != Some(0)),
            summary.count("total-files-size").map(|bytes| HumanBytes(bytes).to_string()),
        ];
        let totals: Vec<String> = totals.into_iter().flatten().collect();
        facts.extend((!totals.is_empty()).then(|| ("Stored", totals.join(", "))));
    }
    for (name, reference) in metadata.refs() {
        let label = if reference.kind() == RefKind::Tag { "Tag" } else { "Branch" };
        facts.push((label, format!("{name} = {}", reference.snapshot_id())));
    }
    facts.extend(metadata.properties().iter().map(|(key, value)| ("Property", format!("{key} = {value}"))));
    facts
}

fn health(table: &Table, health: &Health) -> Vec<(&'static str, String)> {
    const BAR: u64 = 30;
    let Some(most) = health.file_sizes().iter().map(|(_, files)| *files).max().filter(|most| *most > 0) else {
        return Vec::new();
    };
    let mut facts = Vec::new();
    for (sizes, files) in health.file_sizes() {
        let range = if sizes.end == u64::MAX { "larger".to_owned() } else { format!("under {} MiB", sizes.end >> 20) };
        let bar = "█".repeat((files * BAR).div_ceil(most) as usize);
        let line = format!("{range:<14}{:>9} {bar}", HumanCount(*files).to_string());
        facts.push((if facts.is_empty() { "File sizes" } else { "" }, line.trim_end().to_owned()));
    }
    let about = if health.has_equality_deletes() { "about " } else { "" };
    facts.push(("Deleted rows", format!("{about}{:.1}% of those stored", 100.0 * health.deleted_fraction())));
    facts.push(("Manifests", health.manifests().to_string()));
    let advice = health.advice().iter().filter_map(|advice| {
        let command = match advice {
            Advice::Compact(_) => "compact",
            Advice::RewriteManifests(_) => "rewrite-manifests",
            Advice::Expire(_) => "expire",
            _ => return None,
        };
        Some(("Worth running", format!("sastrugi {command} {table} ({advice})")))
    });
    facts.extend(advice.chain(health.advice().is_empty().then(|| ("Worth running", "nothing".to_owned()))));
    facts
}

fn columns(schema: &Schema, out: &mut Destination) -> io::Result<()> {
    let header = [("id", Align::Right), ("column", Align::Whole), ("type", Align::Whole), ("notes", Align::Left)];
    let mut grid = Grid::new(header, "field", out);
    for field in schema.all_fields() {
        let ty = match field.ty() {
            Type::Struct(_) => "struct".to_owned(),
            Type::List(_) => "list".to_owned(),
            Type::Map(_) => "map".to_owned(),
            other => other.to_string(),
        };
        let notes = [
            field.is_required().then(|| "required".to_owned()),
            schema.identifier_field_ids().contains(&field.id()).then(|| "identifier".to_owned()),
            field.write_default().map(|value| format!("default {value}")),
            field.doc().map(str::to_owned),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let name = schema.path(field.id()).map(|path| path.to_string());
        grid.push(vec![Some(field.id().to_string()), name, Some(ty), Some(notes)], out)?;
    }
    grid.finish(out)
}
