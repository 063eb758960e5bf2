//! The columns that a scan can name: the table's, and the metadata columns.

use std::collections::{BTreeMap, HashMap, HashSet};

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{ColumnPath, Error, Field, FieldId, PartitionSpec, Result, Schema, StructType, Transform, Type};

#[derive(Clone)]
pub(super) struct Columns {
    table: Schema,
    all: Schema,
    partition_fields: Vec<(FieldId, FieldId)>,
}

/// The types of a spec's values. `schema` comes first, as an older one has the types from before a promotion.
pub(super) fn partition_type(metadata: &TableMetadata, schema: &Schema, spec: &PartitionSpec) -> StructType {
    spec.partition_type(|id| schema.field(id).or_else(|| metadata.find_field(id)).map(Field::ty))
}

impl Columns {
    pub(super) fn new(metadata: &TableMetadata, table: &Schema) -> Result<Self> {
        // Partition ids start at 1000, where a wide table has columns too.
        let mut spare_ids = (1..).map(|below| FieldId(FieldId::DELETE_POS.0 - 1000 - below));
        let mut partition_fields = Vec::new();
        let partition = unified_partition_fields(metadata, table).into_iter().map(|field| {
            let id = if table.field(field.id()).is_some() { spare_ids.next().unwrap_or_default() } else { field.id() };
            partition_fields.push((field.id(), id));
            field.with_id(id)
        });
        let extra = [
            Field::required(FieldId::FILE, "_file", Type::String),
            Field::required(FieldId::POS, "_pos", Type::Long),
            Field::required(FieldId::SPEC_ID, "_spec_id", Type::Int),
            Field::optional(FieldId::PARTITION, "_partition", Type::Struct(StructType::new(partition))),
            Field::optional(FieldId::ROW_ID, "_row_id", Type::Long),
            Field::optional(FieldId::LAST_UPDATED_SEQUENCE_NUMBER, "_last_updated_sequence_number", Type::Long),
        ];
        let free =
            |field: &Field| table.field(field.id()).is_none() && table.find(&ColumnPath::new([field.name()])).is_none();
        let all = Schema::new(table.fields().iter().cloned().chain(extra.into_iter().filter(free)))?;
        let all = all.with_identifier_case(table.identifier_case());
        Ok(Self { table: table.clone(), all, partition_fields })
    }

    pub(super) fn table(&self) -> &Schema {
        &self.table
    }

    pub(super) fn all(&self) -> &Schema {
        &self.all
    }

    pub(super) fn partition_fields(&self) -> &[(FieldId, FieldId)] {
        &self.partition_fields
    }

    /// The selected columns, each where it was first named.
    pub(super) fn project(&self, selected: &[ColumnPath]) -> Result<Schema> {
        let mut ids = Vec::new();
        for path in selected {
            match self.all.resolve(path) {
                Ok(field) => ids.push(field.id()),
                Err(_) if path.parts() == ["*"] => ids.extend(self.table.fields().iter().map(Field::id)),
                Err(error) => return Err(error),
            }
        }
        let mut places = HashMap::new();
        for column in ids.iter().filter_map(|id| self.all.ancestry(*id)?.first().copied()) {
            let next = places.len();
            places.entry(column.id()).or_insert(next);
        }
        let mut columns = self.all.select(ids).fields().to_vec();
        columns.sort_by_key(|column| places.get(&column.id()).copied());
        Schema::new(columns).map(|schema| schema.with_id(self.table.id()))
    }

    /// The fields with these ids. A key of an equality delete still counts after its column is dropped.
    ///
    /// A key that no schema has is left out, and fails the scan only if its delete file applies to a data file.
    pub(super) fn tested(&self, metadata: &TableMetadata, ids: impl Iterator<Item = FieldId>) -> Result<Schema> {
        let ids: Vec<FieldId> = ids.collect();
        let mut columns = self.all.select(ids.iter().copied()).fields().to_vec();
        for &id in ids.iter().filter(|id| self.all.field(**id).is_none()) {
            let newest =
                metadata.schemas().iter().filter(|schema| schema.field(id).is_some()).max_by_key(|schema| schema.id());
            graft(&mut columns, &newest.and_then(|schema| schema.ancestry(id)).unwrap_or_default());
        }
        Schema::new(columns)
    }
}

/// Adds the last of `ancestry` to `fields`, inside as many of the others as are not there yet.
fn graft(fields: &mut Vec<Field>, ancestry: &[&Field]) {
    let Some((outer, inner)) = ancestry.split_first() else { return };
    let place = fields.iter().position(|field| field.id() == outer.id()).unwrap_or_else(|| {
        // Its name may have been given to another column since, and newer files lack it.
        let dropped =
            (*outer).clone().with_name(format!("{} (dropped id {})", outer.name(), outer.id())).with_required(false);
        fields.push(if inner.is_empty() { dropped } else { dropped.with_type(Type::Struct(StructType::default())) });
        fields.len() - 1
    });
    if !inner.is_empty() {
        let mut children = fields[place].ty().children().to_vec();
        graft(&mut children, inner);
        fields[place] = fields[place].clone().with_type(Type::Struct(StructType::new(children)));
    }
}

/// Format 1 lets specs give one id to different fields, and then no struct can hold the values of all.
pub(crate) fn check_partition_ids(metadata: &TableMetadata) -> Result<()> {
    let mut by_id = HashMap::new();
    for field in metadata.specs().iter().flat_map(PartitionSpec::fields).filter(|it| *it.transform() != Transform::Void)
    {
        let first = *by_id.entry(field.id()).or_insert(field);
        if (first.source_id(), first.transform()) != (field.source_id(), field.transform()) {
            let (id, first, second) = (field.id(), first.name(), field.name());
            let what = format!("showing partition values where the fields {first} and {second} share the id {id}");
            return Err(Error::unsupported(what));
        }
    }
    Ok(())
}

/// The fields of every spec, by id. Each has its newest name, and the type that it had before it was made void.
pub(crate) fn unified_partition_fields(metadata: &TableMetadata, schema: &Schema) -> Vec<Field> {
    let mut specs: Vec<&PartitionSpec> = metadata.specs().iter().collect();
    specs.sort_by_key(|spec| spec.id());
    let mut by_id = BTreeMap::<FieldId, Field>::new();
    for spec in specs {
        for (field, typed) in spec.fields().iter().zip(partition_type(metadata, schema, spec).fields()) {
            let before = by_id.get(&field.id()).filter(|_| *field.transform() == Transform::Void);
            by_id.insert(
                field.id(),
                before.map_or_else(|| typed.clone(), |before| before.clone().with_name(field.name())),
            );
        }
    }
    let mut names = HashSet::new();
    let mut distinct = |field: Field| match names.insert(field.name().to_owned()) {
        true => field,
        false => field.clone().with_name(format!("{}_{}", field.name(), field.id())),
    };
    let mut fields: Vec<Field> = by_id.into_values().rev().map(&mut distinct).collect();
    fields.reverse();
    fields
}
