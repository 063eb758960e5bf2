//! Updates to a table's schemas, partition specs and sort orders.

use std::collections::HashSet;

use super::Draft;
use crate::update::{next_id, or_last_added, register_schema};
use crate::{
    Error, FormatVersion, PartitionField, PartitionSpec, Result, Schema, SchemaId, SortOrder, SortOrderId, SpecId,
    Transform,
};

impl Draft {
    pub(super) fn add_schema(&mut self, schema: &Schema) -> Result<()> {
        schema.validate(self.table.format_version)?;
        self.last_schema = Some(register_schema(&mut self.table.schemas, schema)?);
        self.table.last_column_id = self.table.last_column_id.max(schema.highest_field_id());
        Ok(())
    }

    pub(super) fn set_current_schema(&mut self, id: SchemaId) -> Result<()> {
        let id = or_last_added(id, self.last_schema, "schema")?;
        self.table.current_schema = self.table.schema(id).cloned().ok_or_else(|| absent("schema", id))?;
        Ok(())
    }

    pub(super) fn remove_schemas(&mut self, ids: &[SchemaId]) -> Result<()> {
        let (current, ids) = (self.table.current_schema.id(), HashSet::<_>::from_iter(ids));
        if ids.contains(&current) {
            return Err(Error::invalid(format_args!("cannot remove schema {current}: it is the current one")));
        }
        let removed = self.table.schemas.extract_if(.., |schema| ids.contains(&schema.id()));
        self.removed_schemas.extend(removed.map(|schema| schema.id()));
        Ok(())
    }

    pub(super) fn add_spec(&mut self, spec: &PartitionSpec) -> Result<()> {
        if let Some(known) = self.table.specs.iter().find(|known| known.is_equivalent_to(spec)) {
            self.last_spec = Some(known.id());
            return Ok(());
        }
        spec.validate(&self.table.current_schema)?;
        for (field, position_id) in spec.fields().iter().zip(PartitionSpec::FIRST_FIELD_ID.0..) {
            self.check_partition_field(field, position_id)
                .map_err(|error| error.context(format_args!("partition field {:?}", field.name())))?;
            self.table.last_partition_id = self.table.last_partition_id.max(field.id());
        }
        let id = SpecId(next_id(self.table.specs.iter().map(|spec| spec.id().0), 0)?);
        self.table.specs.push(spec.clone().with_id(id));
        self.last_spec = Some(id);
        Ok(())
    }

    /// Manifests name partition values by these ids, so an id must mean one thing in every spec.
    fn check_partition_field(&self, field: &PartitionField, position_id: i32) -> Result<()> {
        if field.source_ids().len() > 1 {
            self.require_v3("a transform of several columns")?;
        }
        let id = field.id();
        if self.table.format_version == FormatVersion::V1 {
            if id.0 == position_id {
                return Ok(());
            }
            let rule = "format version 1 numbers fields by position, and retires one by making it void";
            return Err(Error::invalid(format_args!("its id is {id} and must be {position_id}: {rule}")));
        }
        let earlier = || self.table.specs.iter().flat_map(PartitionSpec::fields);
        let same_values =
            |other: &PartitionField| other.source_ids() == field.source_ids() && other.transform() == field.transform();
        if *field.transform() == Transform::Void || earlier().any(|other| other.id() == id && same_values(other)) {
            return Ok(());
        }
        if let Some(other) = earlier().find(|other| other.id() == id) {
            return Err(Error::invalid(format_args!("the id {id} belongs to the field {:?}", other.name())));
        }
        match earlier().find(|other| same_values(other) && other.name() == field.name()) {
            Some(other) => Err(Error::invalid(format_args!("it must keep the id {} that it had before", other.id()))),
            None => Ok(()),
        }
    }

    pub(super) fn set_default_spec(&mut self, id: SpecId) -> Result<()> {
        let id = or_last_added(id, self.last_spec, "partition spec")?;
        self.table.default_spec = self.table.spec(id).cloned().ok_or_else(|| absent("partition spec", id))?;
        Ok(())
    }

    pub(super) fn remove_specs(&mut self, ids: &[SpecId]) -> Result<()> {
        let (default, ids) = (self.table.default_spec.id(), HashSet::<_>::from_iter(ids));
        if ids.contains(&default) {
            return Err(Error::invalid(format_args!("cannot remove partition spec {default}: it is the default one")));
        }
        self.table.specs.retain(|spec| !ids.contains(&spec.id()));
        Ok(())
    }

    pub(super) fn add_sort_order(&mut self, order: &SortOrder) -> Result<()> {
        if let Some(known) = self.table.sort_orders.iter().find(|known| known.fields() == order.fields()) {
            self.last_sort_order = Some(known.id());
            return Ok(());
        }
        order.validate(&self.table.current_schema)?;
        if order.fields().iter().any(|field| field.source_ids().len() > 1) {
            self.require_v3("a transform of several columns")?;
        }
        let ids = self.table.sort_orders.iter().map(|order| order.id().0);
        let reserved = order.is_unsorted() && self.table.sort_order(SortOrderId(0)).is_none();
        let id = SortOrderId(if reserved { 0 } else { next_id(ids, 1)? });
        self.table.sort_orders.push(order.clone().with_id(id));
        self.last_sort_order = Some(id);
        Ok(())
    }

    pub(super) fn set_default_sort_order(&mut self, id: SortOrderId) -> Result<()> {
        let id = or_last_added(id, self.last_sort_order, "sort order")?;
        self.table.default_sort_order = self.table.sort_order(id).cloned().ok_or_else(|| absent("sort order", id))?;
        Ok(())
    }

    /// Checks what only has to hold once all updates are in: one commit may drop a column and its partition field.
    pub(super) fn settle_definition(&mut self) -> Result<()> {
        if self.table.schema(self.table.current_schema.id()).is_none() {
            return Err(Error::invalid("a new table needs a current schema"));
        }
        if self.table.specs.is_empty() {
            self.add_spec(&PartitionSpec::default())?;
            self.set_default_spec(SpecId(0))?;
        }
        if self.table.spec(self.table.default_spec.id()).is_none() {
            return Err(Error::invalid("a new table needs a default partition spec"));
        }
        if self.table.sort_order(self.table.default_sort_order.id()).is_none() {
            self.add_sort_order(&SortOrder::default())?;
        }
        self.check_defaults_fit_schema()?;
        self.check_snapshots_keep_schemas()
    }

    /// A fault that another writer left there does not stop this commit.
    fn check_defaults_fit_schema(&self) -> Result<()> {
        let (old_schema, old_spec, old_order) = &self.original;
        let (schema, spec, order) =
            (&self.table.current_schema, &self.table.default_spec, &self.table.default_sort_order);
        let new_schema = schema.id() != old_schema.id();
        if spec.id() != old_spec.id() || new_schema && old_spec.validate(old_schema).is_ok() {
            spec.validate(schema).map_err(|error| error.context("the partition spec does not fit the schema"))?;
        }
        if order.id() != old_order.id() || new_schema && old_order.validate(old_schema).is_ok() {
            order.validate(schema).map_err(|error| error.context("the sort order does not fit the schema"))?;
        }
        Ok(())
    }

    fn check_snapshots_keep_schemas(&self) -> Result<()> {
        if self.removed_schemas.is_empty() {
            return Ok(());
        }
        let mut uses = self.table.snapshots.iter().filter_map(|snapshot| Some((snapshot.id(), snapshot.schema_id()?)));
        match uses.find(|(_, schema)| self.removed_schemas.contains(schema)) {
            Some((snapshot, schema)) => {
                Err(Error::invalid(format_args!("cannot remove schema {schema}: snapshot {snapshot} is read with it")))
            }
            None => Ok(()),
        }
    }
}

fn absent(what: &str, id: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("the table has no {what} with id {id}"))
}
