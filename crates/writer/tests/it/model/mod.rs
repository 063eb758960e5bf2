//! Random sequences of every operation and of maintenance, some of them at once, against a model of what each snapshot must hold.
//!
//! `SASTRUGI_MODEL_SEEDS=100..500` runs other seeds. A failure prints its seed and the steps that led to it.
#![allow(clippy::print_stdout)]

mod changelog;
mod definition;
mod history;
mod maintenance;
mod row_changes;
mod rows;

use rand::prelude::*;
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::{ErrorKind, Field, FormatVersion, Type};
use sastrugi_testkit::assert_error;
use sastrugi_writer::{TableWriteExt, Transaction};

use self::history::Model;
use self::rows::{Column, DAY, KEY, REGION};
use crate::fixture::NewTable;

const STEPS: usize = 40;
const BRANCHES: [&str; 4] = ["main", "main", "main", "side"];
const PARTITION_FIELDS: [&str; 5] =
    ["region", "bucket(2, id)", "month(day)", "truncate(1, region)", "truncate(20, id)"];

struct Run {
    random: StdRng,
    table: Table,
    model: Model,
    last_key: i64,
    last_slot: usize,
}

impl Run {
    async fn new(format: FormatVersion, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let columns = vec![
            Column::new(KEY, "id", Type::Long),
            Column::new(REGION, "region", Type::String),
            Column::new(DAY, "day", Type::Date),
            Column::new(3, "n", Type::Int),
        ];
        let fields = columns.iter().zip(1..).map(|(column, id)| Field::optional(id, &column.name, column.ty.clone()));
        let count = random.random_range(0..3);
        let spec: Vec<_> = PARTITION_FIELDS.choose_multiple(&mut random, count).copied().collect();
        let new = NewTable::of(fields).version(format).partitioned(&spec.join(", "));
        let new = new.with("commit.manifest.min-count-to-merge", 4).with("write.parquet.row-group-limit", 3);
        let table = new.with("write.parquet.compression-codec", "uncompressed").create().await;
        println!("seed {seed}, format {format}, partitioned by {spec:?}");
        let mut run = Self { random, table, model: Model::new(format, columns), last_key: 0, last_slot: 3 };
        run.choose_modes().await;
        run
    }

    async fn step(&mut self) {
        match self.random.random_range(0..20) {
            0..=2 => self.change_columns().await,
            3 | 4 => self.change_layout().await,
            5 | 6 if self.model.branches.contains_key("main") => self.change_history().await,
            _ => self.change_rows().await,
        }
        self.model.assert_describes(&self.table);
    }

    /// Several steps that are committed together, or abandoned.
    async fn transaction(&mut self) {
        println!("begin");
        let (before, transaction) = (self.model.clone(), Transaction::begin(&self.table).await.unwrap());
        let outside = std::mem::replace(&mut self.table, transaction.table());
        for _ in 0..3 {
            self.step().await;
        }
        before.assert_describes(&outside.refresh().await.unwrap());
        if self.random.random_bool(0.8) {
            println!("commit");
            self.table = transaction.commit().await.unwrap();
        } else {
            println!("abandon");
            (self.table, self.model) = (outside, before);
        }
        self.model.assert_describes(&self.table);
    }

    async fn change_history(&mut self) {
        let (table, model) = (self.table.clone(), &mut self.model);
        let branch = *model.branches.keys().choose(&mut self.random).unwrap();
        let (history, target) =
            (model.ancestors(model.head(branch)), model.retained().choose(&mut self.random).unwrap().0);
        let (id, follows) = (model.versions[target].id, model.ancestors(Some(target)).contains(&history[0]));
        let origin = |version: usize| model.versions[version].source.unwrap_or(version);
        let is_picked = history.iter().any(|version| origin(*version) == origin(target));
        println!("move {branch} to version {target}, or tag that");
        let (moved, outcome) = match self.random.random_range(0..4) {
            0 => {
                model.tag = Some(target);
                self.table = table.update_refs().replace_tag("tag", id).await.unwrap();
                return;
            }
            _ if history.contains(&target) => (branch, table.rollback(id).branch(branch).await),
            _ if follows => (branch, table.fast_forward(branch, id).await),
            _ if is_picked => {
                return assert_error(table.cherry_pick(id).branch(branch).await, ErrorKind::AlreadyExists, "");
            }
            _ if model.versions[target].is_append => return self.cherry_pick(target, branch).await,
            _ => {
                assert_error(table.fast_forward(branch, id).await, ErrorKind::InvalidInput, "has commits");
                ("side", table.update_refs().replace_branch("side", id).await)
            }
        };
        model.branches.insert(moved, target);
        self.table = outcome.unwrap();
    }

    async fn cherry_pick(&mut self, source: usize, branch: &'static str) {
        println!("cherry-pick");
        let (version, mut rows) = (&self.model.versions[source], self.model.rows(branch));
        let is_new =
            |key: &i64| version.parent.is_none_or(|parent| !self.model.versions[parent].rows.contains_key(key));
        for (key, row) in version.rows.iter().filter(|(key, _)| is_new(key)) {
            rows.insert(*key, rows::Row { values: row.values.clone(), ..Default::default() });
        }
        self.table = self.table.cherry_pick(version.id).branch(branch).await.unwrap();
        self.model.commit(&self.table, branch, rows).await.unwrap().source = Some(source);
    }
}

async fn play(format: FormatVersion) {
    let seeds = std::env::var("SASTRUGI_MODEL_SEEDS").unwrap_or_else(|_| "0..3".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut run = Run::new(format, seed).await;
        for _ in 0..STEPS {
            match run.random.random_range(0..10) {
                0 => run.transaction().await,
                1..=3 if run.model.branches.contains_key("main") => run.maintain().await,
                _ => run.step().await,
            }
        }
        let reloaded = Table::load(run.table.catalog().unwrap().clone(), run.table.name().unwrap()).await.unwrap();
        run.model.assert_describes(&reloaded);
        run.model.assert_all_snapshots(&reloaded).await;
        run.model.assert_changes_replay(&reloaded).await;
        assert_eq!(reloaded.verify().deep().await.unwrap().findings(), []);
    }
}

#[tokio::test]
async fn every_snapshot_agrees_with_the_model_from_format_1_on() {
    play(FormatVersion::V1).await;
}

#[tokio::test]
async fn every_snapshot_agrees_with_the_model_from_format_2_on() {
    play(FormatVersion::V2).await;
}

#[tokio::test]
async fn every_snapshot_agrees_with_the_model_in_format_3() {
    play(FormatVersion::V3).await;
}
