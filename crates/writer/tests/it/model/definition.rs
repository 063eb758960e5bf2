//! Random changes to a table's columns, layout and format.

use rand::prelude::*;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::{Field, FormatVersion, PartitionSpec, Schema, Type};
use sastrugi_writer::{ColumnPosition, NewField, TableWriteExt};

use super::rows::{Column, DAY};
use super::{PARTITION_FIELDS, Run};

fn only(name: &str, ty: Type) -> Schema {
    Schema::new([Field::optional(100, name, ty)]).unwrap()
}

impl Run {
    pub(super) async fn change_columns(&mut self) {
        let (update, random) = (self.table.update_schema(), &mut self.random);
        let (columns, is_v3) = (&mut self.model.columns, self.model.format == FormatVersion::V3);
        // So few that the name of a dropped or renamed column soon comes back.
        let free =
            ["n", "p", "q", "r"].into_iter().filter(|name| columns.iter().all(|it| it.name != *name)).choose(random);
        let at = random.random_range(0..columns.len());
        let (name, is_loose) = (columns[at].name.clone(), columns[at].slot > DAY);
        let wider = match columns[at].ty {
            Type::Int => Some(Type::Long),
            Type::Float => Some(Type::Double),
            Type::Decimal { precision: 5, scale } => Some(Type::Decimal { precision: 20, scale }),
            Type::Date if is_v3 => Some(Type::Timestamp),
            _ => None,
        };
        let update = match (random.random_range(0..6), free, wider) {
            (0 | 1, _, Some(wider)) => {
                columns[at].ty = wider.clone();
                if random.random() {
                    update.widen_column(name, wider)
                } else {
                    update.union_by_name(only(&name, wider))
                }
            }
            (0 | 2, ..) if is_loose => update.drop_column(columns.remove(at).name),
            (1 | 3, Some(free), _) if is_loose => {
                columns[at].name = free.to_owned();
                update.rename_column(name, free)
            }
            (0..=4, Some(free), _) => {
                let ty = ["int", "float", "decimal(5, 2)", "string", "date", "list<int>"].choose(random).unwrap();
                self.last_slot += 1;
                let mut column = Column::new(self.last_slot, free, Type::parse_nested(ty).unwrap());
                column.initial_default = (is_v3 && random.random()).then(|| column.any_value(random));
                column.write_default = column.initial_default.clone();
                let field = NewField::optional(free, column.ty.clone());
                let field = column.write_default.clone().into_iter().fold(field, NewField::with_default);
                let union = (column.write_default.is_none() && random.random()).then(|| only(free, column.ty.clone()));
                columns.push(column);
                match union {
                    Some(schema) => update.union_by_name(schema),
                    None => update.add_field(field),
                }
            }
            _ if is_v3 && is_loose => {
                let value = columns[at].any_value(random);
                columns[at].write_default = Some(value.clone());
                update.set_default(name, value)
            }
            _ => {
                columns[..=at].rotate_right(1);
                update.move_column(name, ColumnPosition::First)
            }
        };
        println!(
            "columns {:?}",
            columns.iter().map(|it| format!("{} {}: {}", it.slot, it.name, it.ty)).collect::<Vec<_>>()
        );
        self.table = update.await.unwrap();
    }

    pub(super) async fn change_layout(&mut self) {
        match self.random.random_range(0..6) {
            0 => self.choose_modes().await,
            1 => {
                let keys = *["", "id DESC", "region, day DESC"].choose(&mut self.random).unwrap();
                println!("sort by {keys}");
                self.table = self.table.set_sort_order(keys).await.unwrap();
            }
            2 if self.model.format < FormatVersion::V3 => self.upgrade().await,
            _ => {
                let (term, metadata) = (*PARTITION_FIELDS.choose(&mut self.random).unwrap(), self.table.metadata());
                let schema = metadata.current_schema();
                let field = PartitionSpec::parse(term, schema).unwrap().fields()[0].clone();
                let mut fields = metadata.default_spec().fields().iter();
                let has_it =
                    fields.any(|it| (it.source_id(), it.transform()) == (field.source_id(), field.transform()));
                let update = self.table.update_spec();
                self.table = if has_it { update.remove_field(term) } else { update.add_field(term) }.await.unwrap();
                println!(
                    "partition by {}",
                    self.table.metadata().default_spec().describe(self.table.metadata().current_schema())
                );
            }
        }
    }

    async fn upgrade(&mut self) {
        let from_v1 = self.model.format == FormatVersion::V1;
        self.model.format = if from_v1 { FormatVersion::V2 } else { FormatVersion::V3 };
        println!("upgrade to {}", self.model.format);
        self.table = self.table.upgrade(self.model.format).await.unwrap().into_table();
        let mut branches: Vec<_> = self.model.branches.keys().copied().filter(|name| *name != "main").collect();
        branches.push("main");
        for branch in branches.into_iter().filter(|_| !from_v1) {
            let id = self.table.metadata().snapshot_by_ref(branch).unwrap().id();
            match self.model.versions.iter().position(|version| version.id == id) {
                Some(shared) => _ = self.model.branches.insert(branch, shared),
                None => _ = self.model.record(&self.table, id, branch, self.model.rows(branch)).await,
            }
        }
        self.choose_modes().await;
    }

    pub(super) async fn choose_modes(&mut self) {
        let mut update = self.table.update_properties();
        for command in ["delete", "update", "merge"] {
            let is_merge_on_read = self.model.format > FormatVersion::V1 && self.random.random_bool(0.6);
            let mode = if is_merge_on_read { "merge-on-read" } else { "copy-on-write" };
            println!("{command} is {mode}");
            update = update.set(format!("write.{command}.mode"), mode);
        }
        self.table = update.await.unwrap();
    }
}
