//! Random maintenance, with other writers getting in its way.

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use rand::prelude::*;
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_testkit::FaultyCatalog;
use sastrugi_writer::TableWriteExt;

use super::Run;
use super::rows::Filter;

impl Run {
    pub(super) async fn maintain(&mut self) {
        let branch = *self.model.branches.keys().choose(&mut self.random).unwrap();
        let (stale, catalog) = (self.table.clone(), FaultyCatalog::new(self.table.catalog().unwrap().clone()));
        let table = Table::load(catalog.clone(), self.table.name().unwrap()).await.unwrap();
        let choice = self.random.random_range(0..12);
        let action = match choice {
            0 => return self.erase().await,
            1 => {
                println!("clean");
                table.clean().older_than_ms(i64::MAX).await.unwrap();
                return self.assert_nothing_is_lost().await;
            }
            _ => self.action(&table, branch, choice),
        };

        // The action's first commit waits until a rival has made one.
        let ((arrived, arrival), (release, released)) = (oneshot::channel(), oneshot::channel::<()>());
        let has_rival = self.random.random_bool(0.5);
        catalog.before_next_commit(async move {
            arrived.send(()).unwrap();
            let _ = released.await;
        });
        let mut action = action.fuse();
        futures::select_biased! {
            () = action => {}
            _ = arrival.fuse() => {
                if has_rival {
                    print!("meanwhile ");
                    if self.random.random_bool(0.8) { self.change_rows().await } else { self.change_history().await }
                }
                drop(release);
                action.await;
            }
        }
        self.catch_up().await;
        if !has_rival && self.random.random() {
            self.delete_from(stale, branch).await;
        }
        self.assert_nothing_is_lost().await;
    }

    fn action(&mut self, table: &Table, branch: &'static str, choice: u8) -> BoxFuture<'static, ()> {
        fn run<T>(
            action: impl IntoFuture<Output = sastrugi_spec::Result<T>, IntoFuture: Send + 'static>,
        ) -> BoxFuture<'static, ()> {
            action.into_future().map(|outcome| drop(outcome.unwrap())).boxed()
        }
        let filter = Filter::any(&mut self.random, &self.model.columns, self.last_key).sql();
        let (compact, keep) = (table.compact().branch(branch), self.random.random_range(0..6));
        println!("maintenance {choice} on {branch}, with {filter} or keeping {keep}");
        match choice {
            2 | 3 => run(compact),
            4 => run(compact.filter(filter).group_size(4000)),
            5 => run(compact.sort_by("day DESC, id")),
            6 => run(compact.z_order(["region", "id"]).filter(filter)),
            7 => run(table.rewrite_manifests().branch(branch)),
            8 => run(table.rewrite_deletes().branch(branch)),
            _ => run(table.expire().older_than_ms(i64::MAX).keep(keep)),
        }
    }

    /// Takes in what has expired, and the new snapshots, which must have the rows of their parents.
    async fn catch_up(&mut self) {
        self.refresh().await;
        for (branch, head) in self.model.branches.clone() {
            let (metadata, known) = (self.table.metadata(), self.model.versions[head].id);
            let line = metadata.ancestors(metadata.snapshot_by_ref(branch).unwrap().id()).map(|it| it.id());
            for id in line.take_while(|id| *id != known).collect::<Vec<_>>().into_iter().rev() {
                self.model.record(&self.table, id, branch, self.model.rows(branch)).await;
            }
        }
    }

    async fn refresh(&mut self) {
        self.table = self.table.refresh().await.unwrap();
        self.model.versions.iter_mut().for_each(|it| it.is_expired = self.table.metadata().snapshot(it.id).is_none());
    }

    /// A writer that began before the maintenance, and commits after it.
    async fn delete_from(&mut self, stale: Table, branch: &'static str) {
        let (filter, mut rows) =
            (Filter::any(&mut self.random, &self.model.columns, self.last_key), self.model.rows(branch));
        println!("from before that, delete {}", filter.sql());
        rows.retain(|_, row| !filter.keeps(row));
        let committed = stale.delete(filter.sql()).branch(branch).await.unwrap();
        self.model.commit(&committed, branch, rows).await;
        self.refresh().await;
    }

    async fn erase(&mut self) {
        let key = self.random.random_range(0..=self.last_key);
        println!("erase {key}");
        let erase = self.table.erase(format!("id = {key}")).approve_root("memory://elsewhere");
        let report = erase.orphans_older_than_ms(i64::MAX).await.unwrap();
        self.refresh().await;
        self.model.tag.take_if(|_| !report.tags().is_empty());
        for (branch, head) in self.model.branches.clone() {
            let (id, mut rows) = (self.table.metadata().snapshot_by_ref(branch).unwrap().id(), self.model.rows(branch));
            assert_eq!(report.rows()[branch], u64::from(rows.remove(&key).is_some()));
            if id != self.model.versions[head].id {
                self.model.record(&self.table, id, branch, rows).await;
            }
        }
        assert!(self.model.retained().all(|(_, version)| !version.rows.contains_key(&key)));
        self.assert_nothing_is_lost().await;
    }

    async fn assert_nothing_is_lost(&self) {
        self.model.assert_describes(&self.table);
        assert_eq!(self.table.verify().await.unwrap().findings(), []);
    }
}
