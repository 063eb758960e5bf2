//! `sastrugi log`.

use std::collections::HashMap;
use std::io::Write;

use clap::Args;
use sastrugi::spec::table::{RefKind, Snapshot, TableMetadata};
use sastrugi::spec::{SnapshotId, Value};

use crate::failure::Outcome;
use crate::output::Destination;
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::{counted, escape};

/// Draw a table's snapshots as a graph, newest first, with their branches and tags
#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  sastrugi log shop.orders --limit 20")]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableArguments,
    /// Stop after this many snapshots
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let table = arguments.table.load(catalog).await?;
    let table = table.with_history().await?;
    let (metadata, mut out) = (table.metadata(), Destination::stdout());
    let mut names = HashMap::<_, Vec<_>>::new();
    for (name, reference) in metadata.refs() {
        let prefix = if reference.kind() == RefKind::Tag { "tag: " } else { "" };
        names.entry(reference.snapshot_id()).or_default().push(format!("{prefix}{name}"));
    }

    // Each lane waits for one snapshot: the parent of the last that it drew.
    let mut lanes: Vec<Option<SnapshotId>> = Vec::new();
    for snapshot in newest_first(metadata).into_iter().take(arguments.limit.unwrap_or(usize::MAX)) {
        let id = Some(snapshot.id());
        let own =
            lanes.iter().position(|lane| *lane == id).or(lanes.iter().position(Option::is_none)).unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(own + 1), None);
        if let Some(last) = lanes.iter().rposition(|lane| *lane == id).filter(|last| *last > own) {
            writeln!(out, "{}", joining(&lanes, own, last).trim_end())?;
            lanes.iter_mut().filter(|lane| **lane == id).for_each(|lane| *lane = None);
        }
        lanes[own] = id;
        while lanes.pop_if(|lane| lane.is_none()).is_some() {}
        let graph: String = lanes
            .iter()
            .map(|lane| {
                if *lane == id {
                    "* "
                } else if lane.is_some() {
                    "│ "
                } else {
                    "  "
                }
            })
            .collect();
        let refs = names.get(&snapshot.id()).map(|names| format!(" ({})", names.join(", "))).unwrap_or_default();
        writeln!(out, "{graph}{}", escape(&format!("{}{refs} {}", snapshot.id(), described(snapshot))))?;
        lanes[own] = snapshot.parent_id().filter(|parent| metadata.snapshot(*parent).is_some());
    }
    out.finish()
}

/// A child comes before its parent, whatever their writers' clocks said.
fn newest_first(metadata: &TableMetadata) -> Vec<&Snapshot> {
    let mut snapshots: Vec<_> = metadata.snapshots().iter().collect();
    snapshots.sort_by_key(|snapshot| snapshot.sequence_number());
    snapshots.reverse();
    snapshots
}

/// The line on which the lanes that wait for one snapshot meet in the first of them.
fn joining(lanes: &[Option<SnapshotId>], first: usize, last: usize) -> String {
    let draw = |(at, lane): (usize, &Option<SnapshotId>)| match (lane, (first..=last).contains(&at)) {
        _ if at == first => "├─",
        _ if at == last => "╯ ",
        (lane, true) if *lane == lanes[first] => "┴─",
        (Some(_), true) => "│─",
        (None, true) => "──",
        (Some(_), false) => "│ ",
        (None, false) => "  ",
    };
    lanes.iter().enumerate().map(draw).collect()
}

fn described(snapshot: &Snapshot) -> String {
    let (summary, at) =
        (snapshot.summary(), Value::Timestamptz(snapshot.timestamp_ms().div_euclid(1000).saturating_mul(1_000_000)));
    let counts = [
        ("+", "added-records", "row"),
        ("-", "deleted-records", "row"),
        ("+", "added-position-deletes", "position delete"),
        ("+", "added-equality-deletes", "equality delete"),
        ("+", "added-data-files", "file"),
        ("-", "deleted-data-files", "file"),
    ];
    let counts = counts.iter().filter_map(|(sign, key, noun)| {
        Some(format!(", {sign}{}", counted(summary.count(key).filter(|count| *count > 0)?, noun)))
    });
    format!("{at} {}{}", summary.operation(), counts.collect::<String>())
}
