//! The changelog against the model.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use sastrugi_arrow::value_at;
use sastrugi_catalog::Table;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::Value;

use super::history::Model;
use super::rows::Row;

type Values = Vec<Option<Value>>;

impl Model {
    /// Replaying each branch's changes over its oldest snapshot gives each later one, with no change to spare.
    pub(super) async fn assert_changes_replay(&self, table: &Table) {
        let values = |row: &Row| self.columns.iter().map(|column| column.of(row)).collect::<Values>();
        let rows_of =
            |at: usize| self.versions[at].rows.iter().map(|(key, row)| (*key, values(row))).collect::<BTreeMap<_, _>>();
        for (branch, head) in &self.branches {
            let mut line = self.ancestors(Some(*head));
            let first = line.pop().unwrap();
            let mut changes = BTreeMap::<_, Vec<_>>::new();
            for batch in table
                .changes()
                .reference(*branch)
                .after(self.versions[first].id)
                .with_updates_by(["id"])
                .collect()
                .await
                .unwrap()
            {
                for at in 0..batch.num_rows() {
                    let row = self.columns.iter().map(|column| value_at(&batch[&column.name], at, &column.ty).unwrap());
                    let commit = batch["_commit_snapshot_id"].as_primitive::<arrow_array::types::Int64Type>().value(at);
                    let kind = batch["_change_type"].as_string::<i32>().value(at).to_owned();
                    changes.entry(commit).or_default().push((kind, row.collect::<Values>()));
                }
            }

            let (mut rows, key_at) = (rows_of(first), self.columns.iter().position(|it| it.name == "id").unwrap());
            for version in line.into_iter().rev() {
                let (before, after) = (rows.clone(), rows_of(version));
                for (kind, row) in changes.remove(&self.versions[version].id.0).unwrap_or_default() {
                    let Some(Value::Long(key)) = row[key_at] else { panic!("{row:?} has no key") };
                    assert_ne!(before.get(&key), after.get(&key), "{kind} of {row:?} is no change");
                    assert_eq!(kind.starts_with("UPDATE"), before.contains_key(&key) && after.contains_key(&key));
                    match kind.as_str() {
                        "DELETE" | "UPDATE_BEFORE" => assert_eq!(rows.remove(&key), Some(row)),
                        _ => assert_eq!(rows.insert(key, row), None),
                    }
                }
                assert_eq!(rows, after, "on {branch} at {}", self.versions[version].id);
            }
            assert!(changes.is_empty());
        }
    }
}
