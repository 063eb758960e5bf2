//! From an existing Parquet file to its entry in a manifest.

use std::collections::HashMap;
use std::sync::Arc;

use futures::TryStreamExt;
use sastrugi_arrow::ConformByName;
use sastrugi_arrow::internal::{ConformById, FileContext, Leaf, field_id};
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::read_numbered;
use sastrugi_spec::expr::Literal;
use sastrugi_spec::internal::{TaskParts, literal_value};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{
    ColumnPath, Error, ErrorKind, Field, FieldId, FileFormat, NameMapping, Partition, PartitionField, PartitionSpec,
    Result, ScanTask, Schema, StructType, Transform, Type, Value,
};
use sastrugi_storage::internal::compute;

use super::columns::{check_names, widens};
use crate::data::Splitter;
use crate::file::{Footer, MetricsModes};
use crate::keys::name_of;
use crate::properties::Properties;

pub(super) struct Inspector {
    table: Table,
    schema: Schema,
    spec: PartitionSpec,
    mapping: NameMapping,
    modes: MetricsModes,
    /// The caller's values for the sources of identity partitions.
    given: HashMap<FieldId, Option<Value>>,
}

/// What a footer tells.
struct Findings {
    footer: Footer,
    leaves: Vec<Leaf>,
    /// For each partition field, its value if that is settled.
    partition: Vec<Option<Option<Value>>>,
    /// The fields that must be read: to settle the partition, or to see that they have no nulls.
    in_doubt: Vec<FieldId>,
}

impl Inspector {
    pub(super) fn new(table: &Table, mapping: NameMapping, values: &[(ColumnPath, Literal)]) -> Result<Self> {
        let metadata = table.metadata();
        let (schema, spec) = (metadata.current_schema().clone(), metadata.default_spec().clone());
        Splitter::new(&spec, &schema)?;
        let bind = |(name, literal): &(ColumnPath, Literal)| {
            let column = schema.resolve(name)?;
            let is_source =
                |it: &PartitionField| it.source_id() == Some(column.id()) && *it.transform() == Transform::Identity;
            let value = match literal_value(literal, column.ty()) {
                _ if !spec.fields().iter().any(is_source) => Err(Error::invalid("it is no identity partition")),
                Ok(None) if column.is_required() => {
                    Err(Error::invalid("the value is null, but the column is required"))
                }
                value => value,
            };
            Ok((column.id(), value.map_err(|error| error.with_field(name))?))
        };
        let given = values.iter().map(bind).collect::<Result<_>>()?;
        let modes = MetricsModes::new(&schema, Properties::of(metadata))?;
        Ok(Self { table: table.clone(), schema, spec, mapping, modes, given })
    }

    /// `None` for a file without rows, which belongs to no partition.
    pub(super) async fn describe(self: Arc<Self>, location: String) -> Result<Option<DataFile>> {
        let describe = async {
            let (footer, inspector) = (Footer::read(self.table.storage(), &location).await?, self.clone());
            let mut found = compute(move || inspector.examine(footer)).await?;
            if found.footer.rows == 0 {
                return Ok(None);
            }
            if !found.in_doubt.is_empty() {
                self.read_doubtful(&location, &mut found).await?;
            }
            let partition: Partition = found.partition.into_iter().map(Option::flatten).collect();
            self.check_given(&partition)?;
            let file = DataFile::builder(&location, FileFormat::Parquet)
                .partition(self.spec.id(), partition)
                .record_count(found.footer.rows)
                .file_size(found.footer.file_size)
                .column_metrics(found.footer.metrics(&found.leaves, &self.schema, &self.modes))
                .split_offsets(found.footer.split_offsets());
            file.build().map(Some)
        };
        describe.await.map_err(|error| error.with_file(&location))
    }

    fn examine(&self, footer: Footer) -> Result<Findings> {
        let has_ids = footer.columns.first().is_some_and(|column| field_id(column).is_some());
        check_names(&footer.columns, self.schema.fields(), Some(&self.mapping), self.table.metadata(), has_ids)?;
        let bind = |schema: &Schema, constants| {
            let context = FileContext { name_mapping: Some(self.mapping.clone()), constants, ..FileContext::default() };
            ConformById::new(&footer.columns, schema, &context).map_err(|it| it.with_kind(ErrorKind::InvalidInput))
        };
        bind(&self.schema, self.given.clone())?;
        // Without the given values, which would hide the columns that they stand for.
        let leaves = bind(&relaxed(&self.schema)?, HashMap::new())?.leaves().to_vec();
        let (mut by_id, mut in_doubt) = (HashMap::new(), Vec::new());
        for leaf in &leaves {
            let Some((id, wanted)) = &leaf.target else { continue };
            let ancestry = self.schema.ancestry(*id).unwrap_or_default();
            let Some(field) = ancestry.last().copied() else { continue };
            if !widens(&leaf.stored, wanted) && !footer.is_int96(leaf) {
                let problem = format!("it is stored as {}, which is not {} or narrower", leaf.stored, field.ty());
                return Err(Error::invalid(problem).with_field(name_of(&self.schema, *id)));
            }
            if ancestry.iter().any(|it| it.is_required()) && footer.proven(leaf, field.ty()).nulls != Some(0) {
                in_doubt.push(*id);
            }
            by_id.insert(*id, (leaf, field));
        }
        let mut partition = Vec::new();
        for field in self.spec.fields() {
            let source = field.source_id().filter(|_| *field.transform() != Transform::Void);
            let value = match source.map(|id| (id, by_id.get(&id), self.given.get(&id))) {
                None => Some(None),
                Some((_, Some((leaf, column)), _)) => from_footer(&footer, leaf, column, field.transform())?,
                Some((_, None, Some(given))) => {
                    Some(given.as_ref().map_or(Ok(None), |it| field.transform().apply(it))?)
                }
                Some((id, None, None)) => {
                    let problem = "the table is partitioned by it, but the file lacks it and no value was given";
                    return Err(Error::invalid(problem).with_field(name_of(&self.schema, id)));
                }
            };
            in_doubt.extend(source.filter(|_| value.is_none()));
            partition.push(value);
        }
        Ok(Findings { footer, leaves, partition, in_doubt })
    }

    async fn read_doubtful(&self, location: &str, found: &mut Findings) -> Result<()> {
        let columns = self.schema.select(found.in_doubt.iter().copied());
        let open: Vec<_> = self.spec.fields().iter().zip(&mut found.partition).filter(|(_, it)| it.is_none()).collect();
        let (fields, mut values): (Vec<_>, Vec<_>) = open.into_iter().unzip();
        let splitter = Arc::new(Splitter::new(&PartitionSpec::new(0, fields.iter().copied().cloned()), &columns)?);
        let task = self.task(location, &found.footer, relaxed(&columns)?);
        let (conform, mut rows_seen) = (ConformByName::new(&columns), 0);
        let mut batches =
            read_numbered(&TaskReader::new(self.table.storage().clone()), std::iter::once((task, None)), 1);
        while let Some((_, batch)) = batches.try_next().await? {
            let (splitter, conform, rows_before) = (splitter.clone(), conform.clone(), rows_seen);
            rows_seen += batch.num_rows() as u64;
            for (partition, _) in compute(move || splitter.group(&conform.conform(&batch, rows_before)?)).await? {
                for ((field, first), value) in fields.iter().zip(&mut values).zip(partition.values()) {
                    let first = first.get_or_insert_with(|| value.clone());
                    if first != value {
                        let [first, other] = [&*first, value].map(|it| field.transform().describe(it.as_ref()));
                        let name = field.name();
                        return Err(Error::invalid(format_args!("it spans partitions: {name} is {first} and {other}")));
                    }
                }
            }
        }
        Ok(())
    }

    fn task(&self, location: &str, footer: &Footer, projection: Schema) -> ScanTask {
        let (size, mapping) = (footer.file_size, Some(self.mapping.clone()));
        ScanTask::from_parts(TaskParts::whole_file(
            location,
            FileFormat::Parquet,
            size,
            footer.rows,
            projection,
            mapping,
        ))
    }

    fn check_given(&self, partition: &Partition) -> Result<()> {
        let identities = self.spec.fields().iter().zip(partition.values());
        for (field, value) in identities.filter(|(field, _)| *field.transform() == Transform::Identity) {
            if let Some(given) = field.source_id().and_then(|id| self.given.get(&id)).filter(|given| *given != value) {
                let [found, given] = [value, given].map(|it| field.transform().describe(it.as_ref()));
                return Err(Error::invalid(format_args!("it holds {found}, not {given}")).with_field(field.name()));
            }
        }
        Ok(())
    }
}

/// The one partition value that the statistics leave room for, if they settle it.
fn from_footer(footer: &Footer, leaf: &Leaf, column: &Field, transform: &Transform) -> Result<Option<Option<Value>>> {
    let proven = footer.proven(leaf, column.ty());
    Ok(match (proven.nulls, proven.range) {
        (Some(nulls), _) if nulls == footer.rows => Some(None),
        // Bounds leave NaN out, and do not tell the two zeros apart.
        (Some(0), Some((lower, upper))) if !column.ty().is_floating() => {
            let (first, keeps_order) = (transform.apply(&lower)?, !matches!(transform, Transform::Bucket(_)));
            (lower == upper || (keeps_order && first == transform.apply(&upper)?)).then_some(first)
        }
        _ => None,
    })
}

/// The schema with every field of every struct optional, so that it binds to a file that lacks any of them.
fn relaxed(schema: &Schema) -> Result<Schema> {
    fn relax(field: &Field) -> Field {
        match field.ty() {
            Type::Struct(ty) => {
                let children = StructType::new(ty.fields().iter().map(relax));
                field.clone().with_type(Type::Struct(children))
            }
            _ => field.clone(),
        }
        .with_required(false)
    }
    Schema::new(schema.fields().iter().map(relax))
}
