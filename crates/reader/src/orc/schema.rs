//! A file's tree of columns.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use orc_rust::proto::Type;
use orc_rust::proto::r#type::Kind;
use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Error, Result};

use crate::read::plain::shape::{self, Leaves};

/// The row itself and the halves of a variant are levels in ORC, and not in a table's schema.
const MAX_DEPTH: usize = MAX_TYPE_DEPTH + 2;

/// A column, at any depth.
pub(super) struct Node {
    /// The number by which streams and statistics refer to it.
    pub(super) number: usize,
    pub(super) name: String,
    pub(super) kind: Kind,
    /// The type that a primitive column is decoded to.
    pub(super) data_type: DataType,
    pub(super) children: Vec<Node>,
    id: Option<i32>,
}

impl Node {
    pub(super) fn root(types: &[Type]) -> Result<Self> {
        let root = Self::parse(types, &mut 0, "", 0)?;
        if root.kind == Kind::Struct { Ok(root) } else { Err(Error::corrupt("its rows are not structs")) }
    }

    /// Parses the type numbered `next`. Types are listed depth first, so holding them to that rules out cycles.
    fn parse(types: &[Type], next: &mut usize, name: &str, depth: usize) -> Result<Self> {
        let malformed = || Error::corrupt("its types do not form a tree");
        if depth > MAX_DEPTH {
            return Err(Error::corrupt(format_args!("its types nest deeper than the limit of {MAX_TYPE_DEPTH}")));
        }
        let (number, ty) = (*next, types.get(*next).ok_or_else(malformed)?);
        *next += 1;
        // A kind that is newer than this reader is like a union: it is an error only to ask for it.
        let kind = Kind::try_from(ty.kind.unwrap_or_default()).unwrap_or(Kind::Union);
        let names = match kind {
            Kind::Struct => ty.field_names.iter().map(String::as_str).collect(),
            Kind::List => vec!["element"],
            Kind::Map => vec!["key", "value"],
            Kind::Union => vec![""; ty.subtypes.len()],
            _ => Vec::new(),
        };
        if names.len() != ty.subtypes.len() {
            return Err(malformed());
        }
        let children = ty.subtypes.iter().zip(names).map(|(child, name)| match *child as usize == *next {
            true => Self::parse(types, next, name, depth + 1),
            false => Err(malformed()),
        });
        let mut children = children.collect::<Result<Vec<_>>>()?;
        children.retain(|_| kind != Kind::Union);
        let id = attribute(ty, "iceberg.id").map(str::parse).transpose();
        let id = id.map_err(|_| Error::corrupt("its iceberg.id is not a number").with_field(name))?;
        Ok(Self { number, name: name.to_owned(), kind, data_type: primitive_type(ty, kind), children, id })
    }

    /// The children, as Arrow columns.
    pub(super) fn fields(&self) -> Fields {
        self.children.iter().map(Self::field).collect()
    }

    fn field(&self) -> Field {
        let data_type = match (self.kind, &self.children[..]) {
            (Kind::Struct, _) => DataType::Struct(self.fields()),
            (Kind::List, [element]) => DataType::List(Arc::new(element.field())),
            (Kind::Map, [key, value]) => shape::map_type(key.field(), value.field()),
            _ => self.data_type.clone(),
        };
        shape::field(&self.name, data_type, self.id)
    }

    fn is_leaf(&self) -> bool {
        !matches!(self.kind, Kind::Struct | Kind::List | Kind::Map)
    }

    /// Adds the number and the kind of each leaf, depth first.
    pub(super) fn list_leaves(&self, leaves: &mut Vec<(usize, Kind)>) {
        leaves.extend(self.is_leaf().then_some((self.number, self.kind)));
        self.children.iter().for_each(|child| child.list_leaves(leaves));
    }

    /// Drops the columns that hold no wanted leaf.
    pub(super) fn keep_only(mut self, leaves: &mut Leaves<'_>) -> Self {
        self.prune(leaves);
        self
    }

    /// Says whether anything is left.
    fn prune(&mut self, leaves: &mut Leaves<'_>) -> bool {
        if self.is_leaf() {
            let Some(leaf) = leaves.pass() else { return false };
            // Values are stored as seconds and nanoseconds, so they go straight to the table's unit.
            if let (DataType::Timestamp(..), Some((_, wanted @ DataType::Timestamp(..)))) = (&leaf.stored, &leaf.target)
            {
                self.data_type = wanted.clone();
            }
            return true;
        }
        let before = self.children.len();
        self.children.retain_mut(|child| child.prune(leaves));
        // A struct with no fields stays, since it has no leaf by which it could be asked for.
        self.children.len() == before || self.kind == Kind::Struct && !self.children.is_empty()
    }

    /// Sets the flag of this column and of each one in it.
    pub(super) fn mark(&self, flags: &mut [bool]) {
        flags.get_mut(self.number).into_iter().for_each(|flag| *flag = true);
        self.children.iter().for_each(|child| child.mark(flags));
    }
}

fn attribute<'a>(ty: &'a Type, key: &str) -> Option<&'a str> {
    ty.attributes.iter().find(|pair| pair.key() == key).map(|pair| pair.value())
}

/// Times, UUIDs and fixed values need no type of their own: longs and binaries can become them.
fn primitive_type(ty: &Type, kind: Kind) -> DataType {
    match kind {
        Kind::Boolean => DataType::Boolean,
        Kind::Byte | Kind::Short | Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::String | Kind::Varchar | Kind::Char => DataType::Utf8,
        Kind::Binary => DataType::Binary,
        Kind::Date => DataType::Date32,
        Kind::Timestamp | Kind::TimestampInstant => DataType::Timestamp(TimeUnit::Microsecond, None),
        Kind::Decimal => match ty.precision() {
            // The first writers declared neither number.
            0 => DataType::Decimal128(38, 10),
            precision => DataType::Decimal128(precision.min(38) as u8, ty.scale().min(38) as i8),
        },
        Kind::Struct | Kind::List | Kind::Map | Kind::Union => shape::union_type(),
    }
}
