//! After the storm: what the actors were told, and what the tables hold, against the model.

use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_reader::TableScanExt;

use super::Verdict;
use super::actors::{Outcome, Read, Write};
use super::history::{History, Landing};
use super::rows::from_batches;
use super::setup::Lake;
use super::steps::{Action, Step};
use super::world::World;

pub(super) async fn audit(lake: &Lake) -> Verdict {
    let (catalog, journal) = (lake.open_catalog().await, std::mem::take(&mut *lake.journal.lock().unwrap()));
    let (mut tables, mut histories) = (Vec::new(), Vec::new());
    for name in &lake.names {
        let table = Table::load(catalog.clone(), name).await.map_err(|error| error.to_string())?;
        histories.push(History::of(lake, &table, &journal.writes)?);
        tables.push(table);
    }
    journal.writes.iter().try_for_each(|write| check_write(&lake.world, write, &journal.writes, &histories))?;
    journal.reads.iter().try_for_each(|read| check_read(&lake.world, read, &histories[read.table]))?;
    for (table, history) in tables.iter().zip(&histories) {
        check_table(&lake.world, table, history).await?;
    }
    Ok(())
}

fn landing<'a>(step: &Step, histories: &'a [History]) -> Option<&'a Landing> {
    histories[step.table].landings.get(&step.mark)
}

fn check_write(world: &World, write: &Write, all: &[Write], histories: &[History]) -> Verdict {
    let marked: Vec<_> = write.steps.iter().filter(|step| !matches!(step.action, Action::PartitionBy(_))).collect();
    let Some(name) = marked.first().map(|step| &step.mark) else { return Ok(()) };
    let landed: Vec<_> = marked.iter().filter_map(|step| Some((step.table, landing(step, histories)?))).collect();
    let is_there = !landed.is_empty();
    let is_whole = landed.len() == marked.len()
        && landed.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].1.version == pair[1].1.version);
    ensure!(!is_there || is_whole, "the transaction of {name} has landed in parts: {landed:?}");

    let last_snapshot = |write: &Write| {
        let steps = write.steps.iter().filter(|step| step.table == write.steps[write.steps.len() - 1].table);
        steps.rev().find_map(|step| landing(step, histories)?.snapshot)
    };
    let place = if is_there { "there" } else { "not there" };
    match &write.outcome {
        Outcome::Done(commit) if commit.was_skipped() => {
            let mut twins = all.iter().filter(|other| other.key.is_some() && other.key == write.key);
            let earlier = commit.snapshot_id();
            ensure!(twins.any(|twin| last_snapshot(twin) == earlier), "{name} was skipped for {earlier:?}");
            ensure!(!is_there, "{name} was skipped, and is there");
            world.count("write", "skipped as a replay");
        }
        Outcome::Done(commit) => {
            ensure!(is_there, "{name} was acknowledged, and is not there");
            ensure!(commit.snapshot_id() == last_snapshot(write), "{name} was acknowledged as {commit:?}");
            world.count("write", if commit.attempts() > 1 { "acknowledged after retries" } else { "acknowledged" });
        }
        Outcome::Failed(kind) => {
            ensure!(!is_there, "{name} failed with {kind:?}, and is there");
            world.count("write", "failed");
            world.count("write failure", format_args!("{kind:?}"));
        }
        Outcome::Unknown => world.count("write", format_args!("unknown and {place}")),
        Outcome::Dropped => world.count("write", format_args!("dropped and {place}")),
    }
    if landed.iter().any(|(_, landing)| landing.time_ms > write.ended_ms) {
        ensure!(!matches!(write.outcome, Outcome::Done(_)), "{name} was acknowledged before it landed");
        world.count("write", "there only after its caller gave up");
    }
    if let [(first, _), .., (last, _)] = landed[..] {
        world.count("committed", if first == last { "transaction" } else { "transaction on two tables" });
    }
    Ok(())
}

fn check_read(world: &World, read: &Read, history: &History) -> Verdict {
    let id = read.snapshot;
    let all = history.rows.get(&id).ok_or(format!("a reader saw snapshot {id}, which was never committed"))?;
    let Some(seen) = &read.rows else {
        let had_expired = history.expired_ms.get(&id).is_some_and(|time_ms| *time_ms <= read.ended_ms);
        ensure!(had_expired, "a reader missed a file of snapshot {id}, which had not expired");
        world.count("read", "overtaken by expiry");
        return Ok(());
    };
    let expected: Vec<_> = all.iter().filter(|row| read.filter.keeps(row)).cloned().collect();
    ensure!(*seen == expected, "a reader of snapshot {id} saw {seen:?} and not {expected:?}");
    world.count("read", "right rows");
    Ok(())
}

async fn check_table(world: &World, table: &Table, history: &History) -> Verdict {
    for id in table.metadata().snapshots().iter().map(|snapshot| snapshot.id()) {
        let expected = history.rows.get(&id).ok_or(format!("snapshot {id} was never on a branch"))?;
        let rows = from_batches(&table.scan().snapshot(id).collect().await.map_err(|error| error.to_string())?);
        ensure!(rows == *expected, "snapshot {id} has {rows:?} and not {expected:?}");
        world.count("read", "retained snapshot");
    }
    let report = table.verify().deep().await.map_err(|error| error.to_string())?;
    ensure!(report.findings().is_empty(), "{report}");
    Ok(())
}
