//! Random changes to a table's rows, each made to the model too.

use parquet::arrow::ArrowWriter;
use rand::prelude::*;
use sastrugi_catalog::Table;
use sastrugi_spec::{FormatVersion, Result, Value};
use sastrugi_writer::{TableWriteExt, UpsertWriter, WhenMatched, WhenNotMatched};

use super::rows::{Column, DAY, Filter, KEY, Row, Rows, to_batch};
use super::{BRANCHES, Run};

/// Adds rows as new ones, in the place of any with their keys.
fn insert(rows: &mut Rows, new: impl IntoIterator<Item = Row>) {
    rows.extend(new.into_iter().map(|row| (row.key(), row)));
}

impl Run {
    pub(super) async fn change_rows(&mut self) {
        let branch = *BRANCHES.choose(&mut self.random).unwrap();
        let (table, mut rows) = (self.table.clone(), self.model.rows(branch));
        let (given, filter) = (self.given_columns(), Filter::any(&mut self.random, &self.model.columns, self.last_key));
        let (sql, choice) = (filter.sql(), if rows.len() < 6 { 0 } else { self.random.random_range(0..22) });
        let mut new = self.new_rows(&given);
        print!("on {branch}: ");
        let outcome = match choice {
            0..=2 => {
                println!("append");
                insert(&mut rows, new.clone());
                table.append([to_batch(&given, &new)]).branch(branch).await
            }
            3..=6 => {
                println!("delete {sql}");
                rows.retain(|_, row| !filter.keeps(row));
                table.delete(sql).branch(branch).await
            }
            7..=10 => {
                let column = self.model.columns.iter().filter(|it| it.slot != KEY && it.ty.is_ordered());
                let column = column.choose(&mut self.random).unwrap();
                let value = self.random.random_bool(0.8).then(|| column.any_value(&mut self.random));
                println!("update {} to {value:?} where {sql}", column.name);
                for row in rows.values_mut().filter(|row| filter.keeps(row)) {
                    row.values.insert(column.slot, value.clone());
                    row.changed_at = None;
                }
                table.update(sql).set(&column.name, value).branch(branch).await
            }
            11 => {
                println!("overwrite {sql}");
                new.retain(|row| filter.keeps(row));
                rows.retain(|_, row| !filter.keeps(row));
                insert(&mut rows, new.clone());
                table.overwrite([to_batch(&given, &new)]).filter(sql).branch(branch).await
            }
            12 | 13 => {
                println!("overwrite partitions");
                new.truncate(2);
                let partitions: Vec<_> = new.iter().map(|row| self.partition_of(row)).collect();
                rows.retain(|_, row| !partitions.contains(&self.partition_of(row)));
                insert(&mut rows, new.clone());
                table.overwrite([to_batch(&given, &new)]).dynamic_partitions().branch(branch).await
            }
            14 if self.random.random() => {
                println!("truncate");
                rows.clear();
                table.truncate().branch(branch).await
            }
            14..=16 if self.model.format > FormatVersion::V1 => self.upsert(branch, &mut rows, &given, new).await,
            20 | 21 => self.add_file(branch, &mut rows).await,
            _ => self.merge(branch, &mut rows, &given, new, filter).await,
        };
        self.table = outcome.unwrap();
        if let Some(version) = self.model.commit(&self.table, branch, rows).await {
            version.is_append = !(3..20).contains(&choice);
        }
    }

    /// The columns that a batch has. It may leave out any but the key.
    fn given_columns(&mut self) -> Vec<Column> {
        self.model.columns.iter().filter(|column| column.slot == KEY || self.random.random_bool(0.9)).cloned().collect()
    }

    fn row(&mut self, key: i64, given: &[Column]) -> Row {
        let values = self.model.columns.iter().map(|column| match column.slot {
            KEY => (KEY, Some(Value::Long(key))),
            slot if given.iter().all(|it| it.slot != slot) => (slot, column.write_default.clone()),
            slot => (slot, self.random.random_bool(0.85).then(|| column.any_value(&mut self.random))),
        });
        Row { values: values.collect(), ..Row::default() }
    }

    fn new_rows(&mut self, given: &[Column]) -> Vec<Row> {
        let first = self.last_key + 1;
        self.last_key += self.random.random_range(4..16);
        (first..=self.last_key).map(|key| self.row(key, given)).collect()
    }

    fn partition_of(&self, row: &Row) -> Vec<Option<Value>> {
        let metadata = self.table.metadata();
        let values = metadata.default_spec().fields().iter().map(|field| {
            let name = metadata.current_schema().field(field.source_id()?)?.name();
            let value = self.model.columns.iter().find(|column| column.name == name)?.of(row)?;
            field.transform().apply(&value).unwrap()
        });
        values.collect()
    }

    /// A file without field ids. It has one row, and so is in one partition.
    async fn add_file(&mut self, branch: &str, rows: &mut Rows) -> Result<Table> {
        // Once there is a mapping, a name that came back still means the column that first had it.
        let is_first = self.table.metadata().name_mapping()?.is_none();
        let stored = self.model.columns.iter().filter(|it| it.slot <= DAY || is_first && !it.ty.is_nested());
        let given: Vec<_> = stored.cloned().collect();
        self.last_key += 1;
        let mut row = self.row(self.last_key, &given);
        row.values.retain(|slot, _| given.iter().any(|column| column.slot == *slot));
        println!("add a file with {row:?}");
        let batch = to_batch(&given, std::slice::from_ref(&row));
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let location = format!("memory://elsewhere/{}.parquet", self.last_key);
        self.table.storage().write(&location, writer.into_inner().unwrap().into()).await?;
        insert(rows, [row]);
        self.table.add_files([location]).branch(branch).await
    }

    async fn merge(
        &mut self,
        branch: &str,
        rows: &mut Rows,
        given: &[Column],
        mut source: Vec<Row>,
        filter: Filter,
    ) -> Result<Table> {
        let matched = rows.keys().copied().choose_multiple(&mut self.random, 4);
        source.truncate(3);
        source.extend(matched.iter().map(|key| self.row(*key, given)));
        let actions = [WhenMatched::Update, WhenMatched::Update, WhenMatched::Delete, WhenMatched::Ignore];
        let (action, inserts) = (*actions.choose(&mut self.random).unwrap(), self.random.random_bool(0.7));
        let mut merge = self.table.merge([to_batch(given, &source)], ["id"]).when_matched(action).branch(branch);
        merge = merge.when_not_matched(if inserts { WhenNotMatched::Insert } else { WhenNotMatched::Ignore });
        println!("merge: {action:?} {matched:?}, inserting: {inserts}");
        if self.random.random_bool(0.25) {
            println!("  and delete unmatched {}", filter.sql());
            rows.retain(|key, row| matched.contains(key) || !filter.keeps(row));
            merge = merge.delete_unmatched(filter.sql());
        }
        for new in source {
            match (rows.get_mut(&new.key()), action) {
                (None, _) => insert(rows, inserts.then_some(new)),
                (Some(row), WhenMatched::Update) => {
                    row.values.extend(given.iter().map(|column| (column.slot, column.of(&new))));
                    row.changed_at = None;
                }
                (Some(_), WhenMatched::Delete) => drop(rows.remove(&new.key())),
                (Some(_), _) => {}
            }
        }
        merge.await
    }

    async fn upsert(&mut self, branch: &str, rows: &mut Rows, given: &[Column], new: Vec<Row>) -> Result<Table> {
        let mut writer = UpsertWriter::new(&self.table, ["id"])?.branch(branch);
        let mut keys = rows.keys().copied().choose_multiple(&mut self.random, 4);
        keys.extend(new.iter().take(3).map(Row::key));
        for _ in 0..3 {
            let chosen: Vec<i64> = (0..3).map(|_| *keys.choose(&mut self.random).unwrap()).collect();
            let batch: Vec<Row> = chosen.iter().map(|key| self.row(*key, given)).collect();
            if self.random.random_bool(0.7) {
                println!("upsert {chosen:?}");
                writer.upsert(to_batch(given, &batch)).await?;
                insert(rows, batch);
            } else {
                println!("delete by key {chosen:?}");
                writer.delete(to_batch(given, &batch)).await?;
                rows.retain(|key, _| !chosen.contains(key));
            }
        }
        writer.commit().await
    }
}
