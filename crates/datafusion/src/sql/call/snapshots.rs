//! The procedures that move a branch.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array};
use sastrugi_catalog::Table;
use sastrugi_spec::SnapshotId;
use sastrugi_spec::table::Revision;
use sastrugi_writer::{CherryPick, FastForward, Rollback, UpdateRefs};

use super::Columns;
use super::arguments::Arguments;
use crate::error::{Result, invalid};
use crate::sql::results::texts;

pub(super) fn head(table: &Table, branch: &str) -> ArrayRef {
    Arc::new(Int64Array::from(vec![table.metadata().snapshot_by_ref(branch).map(|snapshot| snapshot.id().0)]))
}

pub(super) async fn move_branch(procedure: &str, table: &Table, mut arguments: Arguments<'_>) -> Result<Columns> {
    let snapshot = |arguments: &mut Arguments<'_>| arguments.required("snapshot_id", Arguments::get).map(SnapshotId);
    let moved = match procedure {
        "fast_forward" => {
            let branch: String = arguments.required("branch", Arguments::get)?;
            let moved =
                FastForward::new(table, &branch, Revision::Reference(arguments.required("to", Arguments::get)?))
                    .await?;
            let (before, after) = (head(table, &branch), head(&moved, &branch));
            return Ok(vec![("branch_updated", texts([branch])), ("previous_ref", before), ("updated_ref", after)]);
        }
        "cherrypick_snapshot" => {
            let source = snapshot(&mut arguments)?;
            let current = head(&CherryPick::new(table, source).await?, "main");
            return Ok(vec![
                ("source_snapshot_id", Arc::new(Int64Array::from(vec![source.0]))),
                ("current_snapshot_id", current),
            ]);
        }
        "rollback_to_snapshot" => Rollback::new(table, snapshot(&mut arguments)?).await?,
        "rollback_to_timestamp" => {
            Rollback::new(table, Revision::AsOfMs(arguments.required("timestamp", Arguments::time_ms)?)).await?
        }
        _ => {
            let to = match (arguments.get("snapshot_id")?, arguments.get("ref")?) {
                (Some(id), None) => Revision::Snapshot(SnapshotId(id)),
                (None, Some(name)) => Revision::Reference(name),
                _ => return invalid(format_args!("{procedure} needs either snapshot_id or ref")),
            };
            UpdateRefs::new(table).replace_branch("main", to).await?
        }
    };
    Ok(vec![("previous_snapshot_id", head(table, "main")), ("current_snapshot_id", head(&moved, "main"))])
}
