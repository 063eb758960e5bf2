//! What an upgrade did.

use std::fmt;

use super::UpgradePlan;
use super::table::instant;

/// What an [`Upgrade`](super::Upgrade) did. It displays as a report for people.
#[derive(Clone, Debug)]
pub struct UpgradeReport {
    pub(super) plan: UpgradePlan,
    pub(super) was_rehearsed: bool,
    pub(super) restore_point_ms: Option<i64>,
    pub(super) rows: Option<(u64, u64)>,
}

impl UpgradeReport {
    /// What was found beforehand. Its consequences now hold.
    pub fn plan(&self) -> &UpgradePlan {
        &self.plan
    }

    /// Whether a clone was upgraded first.
    pub fn was_rehearsed(&self) -> bool {
        self.was_rehearsed
    }

    /// Snowflake's time just before the upgrade, in milliseconds since 1970, for [`Restore::as_of_ms`](super::Restore::as_of_ms).
    /// `None` if the table was of version 3 already.
    pub fn restore_point_ms(&self) -> Option<i64> {
        self.restore_point_ms
    }

    /// The table's rows before and after, if both could be counted. Inserts go on during an upgrade.
    pub fn row_counts(&self) -> Option<(u64, u64)> {
        self.rows
    }
}

impl fmt::Display for UpgradeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(point) = self.restore_point_ms else { return self.plan.fmt(f) };
        let rehearsal = if self.was_rehearsed { ", after a rehearsal on a clone" } else { "" };
        write!(f, "upgraded {} to format version 3{rehearsal}", self.plan.table)?;
        match self.rows {
            Some((before, after)) if before == after => write!(f, "\nrows: {after}, as before")?,
            Some((before, after)) => write!(f, "\nrows: {after}, and {before} before; was another writer at work?")?,
            None => write!(f, "\nrows: could not be counted again")?,
        }
        write!(f, "\nlast known to be of version 2 at: {}", instant(point))?;
        self.plan.consequences.iter().try_for_each(|it| write!(f, "\nconsequence: {}", it.message()))?;
        self.plan.unchecked.iter().try_for_each(|it| write!(f, "\nnot checked: {it}"))
    }
}
