//! The Parquet schema for an Iceberg schema (appendix A of the table spec).

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use parquet::basic::{EdgeInterpolationAlgorithm, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use sastrugi_arrow::StringLayout;
use sastrugi_arrow::internal::to_arrow_type;
use sastrugi_spec::internal::decimal_bytes_needed;
use sastrugi_spec::{Error, Field, FieldId, Result, Schema, Type};

use super::encoding_failed;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) parquet: SchemaDescriptor,
    /// One for each of the schema's top-level fields.
    pub(super) columns: Vec<Column>,
    /// One for each Parquet column.
    pub(super) leaves: Vec<Leaf>,
}

#[derive(Debug)]
pub(super) struct Column {
    /// For each Arrow leaf under the column, whether the file has it.
    pub(super) stored: Vec<bool>,
    pub(super) leaves: Range<usize>,
}

#[derive(Debug)]
pub(super) struct Leaf {
    /// The two halves of a variant share one id.
    pub(super) id: FieldId,
    pub(super) ty: Type,
    /// The way to the field through structs, if this leaf has one value in each row and speaks for its field.
    pub(super) positions: Option<Vec<usize>>,
}

impl Layout {
    pub(super) fn new(schema: &Schema) -> Result<Self> {
        if schema.fields().is_empty() {
            return Err(Error::unsupported("writing a table without columns"));
        }
        let mut walk = Walk { schema, leaves: Vec::new(), stored: Vec::new() };
        let (mut nodes, mut columns) = (Vec::new(), Vec::new());
        let omit_unknown = can_omit_unknown(schema.fields());
        for field in schema.fields() {
            let first = walk.leaves.len();
            nodes.extend(walk.member(field, omit_unknown)?);
            columns.push(Column { stored: std::mem::take(&mut walk.stored), leaves: first..walk.leaves.len() });
        }
        let root = Node::group_type_builder("table").with_fields(nodes).build().map_err(encoding_failed)?;
        Ok(Self { parquet: SchemaDescriptor::new(Arc::new(root)), columns, leaves: walk.leaves })
    }

    /// The Parquet schema without some top-level leaves, and the other leaves as a flat Arrow schema, from which the
    /// parquet crate picks an encoder for each.
    pub(super) fn without_columns(&self, is_left_out: impl Fn(usize) -> bool) -> Result<(TypePtr, SchemaRef)> {
        let kept = || (0..self.leaves.len()).filter(|leaf| !is_left_out(*leaf));
        let mut roots: Vec<usize> = kept().map(|leaf| self.parquet.get_column_root_idx(leaf)).collect();
        roots.dedup();
        let nodes = roots.into_iter().map(|root| self.parquet.root_schema().get_fields()[root].clone());
        let root = Node::group_type_builder("table").with_fields(nodes.collect()).build().map_err(encoding_failed)?;
        let field = |leaf: usize| {
            let ty = Some(&self.leaves[leaf].ty).filter(|ty| **ty != Type::Variant).unwrap_or(&Type::Binary);
            ArrowField::new("", to_arrow_type(ty, StringLayout::Plain), true)
        };
        Ok((Arc::new(root), Arc::new(ArrowSchema::new(kept().map(field).collect::<Vec<_>>()))))
    }
}

/// Fields of type `unknown` are left out of files, but Parquet has no empty groups. Where one cannot be left out, it
/// is stored as a column of nulls, which readers must ignore.
fn can_omit_unknown(siblings: &[Field]) -> bool {
    siblings.iter().any(|field| *field.ty() != Type::Unknown)
}

struct Walk<'a> {
    schema: &'a Schema,
    leaves: Vec<Leaf>,
    stored: Vec<bool>,
}

impl Walk<'_> {
    fn member(&mut self, field: &Field, omit_unknown: bool) -> Result<Option<TypePtr>> {
        if omit_unknown && *field.ty() == Type::Unknown {
            self.stored.push(false);
            return Ok(None);
        }
        self.node(field).map(Some)
    }

    fn node(&mut self, field: &Field) -> Result<TypePtr> {
        let repetition = if field.is_required() { Repetition::REQUIRED } else { Repetition::OPTIONAL };
        let node = if field.ty().is_primitive() {
            self.push_leaf(field, self.schema.positions(field.id()));
            let (physical, logical) = primitive(field.ty()).map_err(|error| self.blame(field, error))?;
            let builder = Node::primitive_type_builder(field.name(), physical).with_logical_type(logical);
            let builder = match *field.ty() {
                Type::Decimal { precision, scale } => {
                    let builder = builder.with_precision(precision.into()).with_scale(scale.into());
                    if precision > 18 { builder.with_length(decimal_bytes_needed(precision) as i32) } else { builder }
                }
                Type::Fixed(length) => builder.with_length(length.try_into().unwrap_or(-1)),
                Type::Uuid => builder.with_length(16),
                _ => builder,
            };
            builder.with_repetition(repetition).with_id(Some(field.id().0)).build()
        } else {
            let (children, logical) = self.group(field)?;
            let builder = Node::group_type_builder(field.name()).with_fields(children).with_logical_type(logical);
            builder.with_repetition(repetition).with_id(Some(field.id().0)).build()
        };
        node.map(Arc::new).map_err(|error| self.blame(field, encoding_failed(error)))
    }

    fn group(&mut self, field: &Field) -> Result<(Vec<TypePtr>, Option<LogicalType>)> {
        let children = field.ty().children();
        Ok(match field.ty() {
            Type::List(_) => (vec![self.repeated("list", children)?], Some(LogicalType::List)),
            Type::Map(_) => (vec![self.repeated("key_value", children)?], Some(LogicalType::Map)),
            Type::Variant => {
                self.push_leaf(field, self.schema.positions(field.id()));
                self.push_leaf(field, None);
                (vec![variant_half("metadata")?, variant_half("value")?], Some(LogicalType::variant(Some(1))))
            }
            _ if children.is_empty() => {
                return Err(self.blame(field, Error::unsupported("writing a struct without fields")));
            }
            _ => {
                let omit_unknown = can_omit_unknown(children);
                let members = children.iter().filter_map(|child| self.member(child, omit_unknown).transpose());
                (members.collect::<Result<_>>()?, None)
            }
        })
    }

    fn repeated(&mut self, name: &str, children: &[Field]) -> Result<TypePtr> {
        let children = children.iter().map(|child| self.node(child)).collect::<Result<_>>()?;
        let group = Node::group_type_builder(name).with_repetition(Repetition::REPEATED).with_fields(children);
        group.build().map(Arc::new).map_err(encoding_failed)
    }

    fn push_leaf(&mut self, field: &Field, positions: Option<Vec<usize>>) {
        self.stored.push(true);
        self.leaves.push(Leaf { id: field.id(), ty: field.ty().clone(), positions });
    }

    fn blame(&self, field: &Field, error: Error) -> Error {
        error.with_field(self.schema.path(field.id()).map_or_else(|| field.name().to_owned(), |path| path.to_string()))
    }
}

fn variant_half(name: &str) -> Result<TypePtr> {
    let half = Node::primitive_type_builder(name, Physical::BYTE_ARRAY).with_repetition(Repetition::REQUIRED);
    half.build().map(Arc::new).map_err(encoding_failed)
}

fn primitive(ty: &Type) -> Result<(Physical, Option<LogicalType>)> {
    let timestamp = |utc, unit| (Physical::INT64, Some(LogicalType::timestamp(utc, unit)));
    let owned = |crs: &Option<Arc<str>>| crs.as_deref().map(str::to_owned);
    Ok(match ty {
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Int => (Physical::INT32, None),
        Type::Long => (Physical::INT64, None),
        Type::Float => (Physical::FLOAT, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::Decimal { precision, scale } => {
            let physical = match precision {
                ..=9 => Physical::INT32,
                10..=18 => Physical::INT64,
                _ => Physical::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(LogicalType::decimal((*scale).into(), (*precision).into())))
        }
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        Type::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Type::Timestamp => timestamp(false, TimeUnit::MICROS),
        Type::Timestamptz => timestamp(true, TimeUnit::MICROS),
        Type::TimestampNs => timestamp(false, TimeUnit::NANOS),
        Type::TimestamptzNs => timestamp(true, TimeUnit::NANOS),
        Type::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        Type::Fixed(1..) => (Physical::FIXED_LEN_BYTE_ARRAY, None),
        Type::Binary => (Physical::BYTE_ARRAY, None),
        Type::Geometry { crs } => (Physical::BYTE_ARRAY, Some(LogicalType::geometry(owned(crs)))),
        Type::Geography { crs, algorithm } => {
            let algorithm = algorithm.as_deref().map(edge_algorithm).transpose()?;
            (Physical::BYTE_ARRAY, Some(LogicalType::geography(owned(crs), algorithm)))
        }
        Type::Unknown => (Physical::INT32, Some(LogicalType::Unknown)),
        other => return Err(Error::unsupported(format_args!("writing the type {other}"))),
    })
}

fn edge_algorithm(name: &str) -> Result<EdgeInterpolationAlgorithm> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "spherical" => EdgeInterpolationAlgorithm::SPHERICAL,
        "vincenty" => EdgeInterpolationAlgorithm::VINCENTY,
        "thomas" => EdgeInterpolationAlgorithm::THOMAS,
        "andoyer" => EdgeInterpolationAlgorithm::ANDOYER,
        "karney" => EdgeInterpolationAlgorithm::KARNEY,
        _ => return Err(Error::unsupported(format_args!("the edge algorithm {name}"))),
    })
}
