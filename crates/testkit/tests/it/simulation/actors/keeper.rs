//! Maintenance, as eager as its rules allow.

use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::{FormatVersion, Result};

use super::{Actor, Outcome};
use crate::simulation::Verdict;

const ACTIONS: usize = 3;
const CHOICES: [&str; 12] = [
    "compact",
    "compact",
    "compact",
    "expire",
    "expire",
    "expire",
    "clean",
    "clean",
    "rewrite manifests",
    "rewrite deletes",
    "upgrade",
    "analyze",
];

impl Actor {
    pub(in crate::simulation) async fn maintain(mut self) -> Verdict {
        // Expiring again and again leaves the least history to settle a commit by.
        let (choices, count) = if self.world.chance(0.2) { (&["expire"][..], 6) } else { (&CHOICES[..], ACTIONS) };
        for _ in 0..count {
            self.world.pause(0..1000).await;
            self.rest().await;
            let (action, table) = (self.world.one_of(choices), &self.tables[self.world.pick(0..self.tables.len())]);
            let ending = match self.attempt(action, 80, self.act(action, table)).await? {
                Outcome::Done(true) => action,
                Outcome::Done(false) => "nothing to do",
                Outcome::Failed(_) => "failed",
                Outcome::Unknown => "unknown",
                Outcome::Dropped => "dropped",
            };
            self.world.count("maintenance", ending);
        }
        Ok(())
    }

    /// Tells whether it changed anything.
    async fn act(&self, action: &str, table: &Table) -> Result<bool> {
        let branch = self.world.one_of(self.lake.branches);
        Ok(match action {
            "compact" => {
                let compact = table.compact().branch(branch).group_size(self.world.one_of(&[2000, u64::MAX]));
                compact.await?.files_rewritten() > 0
            }
            "expire" => {
                let expire = table.expire().older_than_ms(i64::MAX).keep(self.world.one_of(&[1, 1, 2, 3]));
                !expire.await?.files_deleted().is_empty()
            }
            "clean" => !table.clean().older_than_ms(self.world.horizon_ms()).await?.files_deleted().is_empty(),
            "rewrite manifests" => table.rewrite_manifests().branch(branch).await?.files_removed() > 0,
            "rewrite deletes" => table.rewrite_deletes().branch(branch).await?.files_removed() > 0,
            "upgrade" => {
                drop(table.upgrade(FormatVersion::V3).await?);
                table.metadata().format_version() < FormatVersion::V3
            }
            _ => table.analyze().await.map(|_| true)?,
        })
    }
}
