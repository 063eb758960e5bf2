//! What a writer can do: each to a table, and to the model's rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch};
use sastrugi_catalog::Table;
use sastrugi_spec::{Result, Type};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

use super::rows::{Filter, IDS, Row, row, to_batch};
use super::setup::MODES;
use super::world::World;

/// The key in a snapshot's summary for the mark of the step that made it.
pub(super) const MARK: &str = "simulation.step";
/// An update adds this, so that one which is lost or repeated shows.
const INCREMENT: i64 = 1000;

#[derive(Clone, Debug)]
pub(super) struct Step {
    /// Unique in the run. The step leaves it in a snapshot's summary, or as the name of a column or a property.
    pub(super) mark: String,
    pub(super) table: usize,
    pub(super) branch: &'static str,
    pub(super) action: Action,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Append(Vec<Row>),
    Delete(Filter),
    Update(Filter),
    Merge(Vec<Row>),
    Overwrite(Filter, Vec<Row>),
    Upsert(Vec<Row>),
    AddColumn,
    SetProperty(&'static str, &'static str),
    /// The only one that leaves no mark.
    PartitionBy(Option<&'static str>),
}

pub(super) fn any_filter(world: &World) -> Filter {
    let first = world.pick(0..IDS);
    if world.chance(0.2) { Filter::Part(first % 2) } else { Filter::Ids(first, first + world.pick(0..3)) }
}

impl Action {
    /// New rows have `value` in all of `columns` but the id and the part.
    pub(super) fn any(world: &World, columns: &[String], value: i64) -> Self {
        let (filter, first, stride) = (any_filter(world), world.pick(0..IDS), world.pick(1..=3));
        let new = |id| row(id, value, columns.iter().map(String::as_str));
        let rows = (0..world.pick(1..=3)).map(|n| new((first + n * stride) % IDS)).collect();
        match world.pick(0..20) {
            0..=3 => Self::Append(rows),
            4..=6 => Self::Delete(filter),
            7..=9 => Self::Update(filter),
            10..=12 => Self::Merge(rows),
            13 => Self::Overwrite(filter, (0..IDS).map(new).filter(|row| filter.keeps(row)).collect()),
            14 | 15 => Self::Upsert(rows),
            16 | 17 => Self::AddColumn,
            18 => Self::SetProperty(world.one_of(&["write.delete.mode", "write.update.mode"]), world.one_of(&MODES)),
            _ => Self::PartitionBy(world.one_of(&[None, Some("part"), Some("bucket(2, id)")])),
        }
    }

    pub(super) fn makes_snapshot(&self) -> bool {
        !matches!(self, Self::AddColumn | Self::SetProperty(..) | Self::PartitionBy(_))
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Append(_) => "append",
            Self::Delete(_) => "delete",
            Self::Update(_) => "update",
            Self::Merge(_) => "merge",
            Self::Overwrite(..) => "overwrite",
            Self::Upsert(_) => "upsert",
            Self::AddColumn => "new column",
            Self::SetProperty(..) => "property",
            Self::PartitionBy(_) => "partitioning",
        }
    }

    /// What it would do if it ran alone, which is what serializable isolation promises. The rows stay sorted.
    pub(super) fn apply(&self, rows: &mut Vec<Row>) {
        match self {
            Self::Append(new) => rows.extend_from_slice(new),
            Self::Delete(filter) => rows.retain(|row| !filter.keeps(row)),
            Self::Update(filter) => {
                let chosen = rows.iter_mut().filter(|row| filter.keeps(row));
                chosen.for_each(|row| *row.get_mut("value").unwrap() += INCREMENT);
            }
            Self::Merge(source) => {
                for new in source {
                    let matched = rows.iter_mut().filter(|row| row["id"] == new["id"]);
                    if matched.map(|row| row.extend(new.clone())).count() == 0 {
                        rows.push(new.clone());
                    }
                }
            }
            Self::Overwrite(filter, new) => {
                rows.retain(|row| !filter.keeps(row));
                rows.extend_from_slice(new);
            }
            Self::Upsert(new) => {
                rows.retain(|row| new.iter().all(|new| new["id"] != row["id"]));
                rows.extend_from_slice(new);
            }
            Self::AddColumn | Self::SetProperty(..) | Self::PartitionBy(_) => {}
        }
        rows.sort();
    }
}

impl Step {
    pub(super) async fn perform(&self, table: &Table, key: Option<&str>) -> Result<Table> {
        macro_rules! marked {
            ($operation:expr) => {{
                let operation = $operation.branch(self.branch).snapshot_property(MARK, &self.mark);
                key.into_iter().fold(operation, |operation, key| operation.commit_key(key))
            }};
        }
        match &self.action {
            Action::Append(rows) => marked!(table.append([to_batch(rows)])).await,
            Action::Delete(filter) => marked!(table.delete(filter.to_string())).await,
            Action::Update(filter) => marked!(table.update(filter.to_string()).compute(|it| Ok(incremented(it)))).await,
            Action::Merge(rows) => marked!(table.merge([to_batch(rows)], ["id"])).await,
            Action::Overwrite(filter, rows) => {
                marked!(table.overwrite([to_batch(rows)]).filter(filter.to_string())).await
            }
            Action::Upsert(rows) => {
                let mut writer = marked!(UpsertWriter::new(table, ["id", "part"])?);
                writer.upsert(to_batch(rows)).await?;
                writer.commit().await
            }
            Action::AddColumn => table.update_schema().add_column(self.mark.as_str(), Type::Long).await,
            Action::SetProperty(key, value) => table.update_properties().set(*key, *value).set(&self.mark, "").await,
            Action::PartitionBy(term) => {
                term.iter().fold(table.update_spec().clear(), |update, term| update.add_field(*term)).await
            }
        }
    }
}

fn incremented(rows: &RecordBatch) -> RecordBatch {
    let values = rows["value"].as_primitive::<Int64Type>().unary::<_, Int64Type>(|value| value + INCREMENT);
    RecordBatch::try_from_iter([("value", Arc::new(values) as ArrayRef)]).unwrap()
}
