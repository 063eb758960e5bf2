//! A table's columns.

mod case;
mod field;
mod json;
mod lookup;
mod name_mapping;
mod path;
mod type_text;
mod types;
mod validate;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

pub use case::IdentifierCase;
pub use field::Field;
pub use name_mapping::{MappedField, NameMapping};
pub use path::ColumnPath;
pub use types::{ListType, MapType, StructType, Type};

use crate::internal::name_hint;
use crate::limits::MAX_TYPE_DEPTH;
use crate::{Error, FieldId, Result, SchemaId};

/// A table's columns, with lookup by id and by name at any depth. Cheap to clone.
///
/// ```
/// use sastrugi_spec::{Field, FieldId, Schema, StructType, Type};
///
/// let place = StructType::new([Field::optional(3, "city", Type::String)]);
/// let schema = Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "place", Type::Struct(place))])?;
/// assert_eq!(schema.resolve(&"place.city".into())?.id(), FieldId(3));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone)]
pub struct Schema {
    id: SchemaId,
    columns: StructType,
    identifier_field_ids: Arc<[FieldId]>,
    places: Arc<HashMap<FieldId, Place>>,
    case: IdentifierCase,
}

/// Where a field stands: under which parent, and as which of its children.
#[derive(Clone, Copy)]
struct Place {
    parent: Option<FieldId>,
    position: usize,
}

impl Schema {
    /// A schema of these columns, with id 0.
    ///
    /// # Errors
    /// If an id is used twice, a struct has one name twice, or types nest deeper than [`MAX_TYPE_DEPTH`].
    pub fn new(columns: impl IntoIterator<Item = Field>) -> Result<Self> {
        Self::from_struct(StructType::new(columns))
    }

    fn from_struct(columns: StructType) -> Result<Self> {
        let mut places = HashMap::new();
        index(columns.fields(), None, 0, &mut places)?;
        let (places, case) = (Arc::new(places), IdentifierCase::Exact);
        Ok(Self { id: SchemaId(0), columns, identifier_field_ids: Arc::default(), places, case })
    }

    /// The same schema under another id.
    #[must_use]
    pub fn with_id(self, id: impl Into<SchemaId>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Sets the fields that together identify a row. [`validate`](Self::validate) checks them.
    #[must_use]
    pub fn with_identifier_field_ids(self, ids: impl IntoIterator<Item = FieldId>) -> Self {
        Self { identifier_field_ids: ids.into_iter().collect(), ..self }
    }

    /// Sets how unquoted names fold when they are [resolved](Self::resolve). It is not stored, and no part of equality.
    ///
    /// A table's schemas have the rule of its catalog.
    #[must_use]
    #[doc(hidden)]
    pub fn with_identifier_case(self, case: IdentifierCase) -> Self {
        Self { case, ..self }
    }

    /// How unquoted names fold when they are resolved.
    pub fn identifier_case(&self) -> IdentifierCase {
        self.case
    }

    /// The id of this schema among the table's.
    pub fn id(&self) -> SchemaId {
        self.id
    }

    /// The top-level columns, in order.
    pub fn fields(&self) -> &[Field] {
        self.columns.fields()
    }

    /// The fields that together identify a row. Empty if there are none.
    pub fn identifier_field_ids(&self) -> &[FieldId] {
        &self.identifier_field_ids
    }

    /// Every field at every depth, each before its children.
    pub fn all_fields(&self) -> impl Iterator<Item = &Field> {
        let mut pending: Vec<&Field> = self.fields().iter().rev().collect();
        std::iter::from_fn(move || {
            let field = pending.pop()?;
            pending.extend(field.ty().children().iter().rev());
            Some(field)
        })
    }

    /// The highest id in use, or 0 if there is no column.
    pub fn highest_field_id(&self) -> FieldId {
        self.places.keys().copied().max().unwrap_or_default()
    }

    /// The field with this id, at any depth.
    pub fn field(&self, id: FieldId) -> Option<&Field> {
        let place = self.places.get(&id)?;
        match place.parent {
            None => self.fields().get(place.position),
            Some(parent) => self.field(parent)?.ty().children().get(place.position),
        }
    }

    /// The fields that lead from a top-level column down to the one with this id, both included.
    pub fn ancestry(&self, id: FieldId) -> Option<Vec<&Field>> {
        let mut fields = match self.places.get(&id)?.parent {
            None => Vec::new(),
            Some(parent) => self.ancestry(parent)?,
        };
        fields.push(self.field(id)?);
        Some(fields)
    }

    /// The full name of the field with this id.
    pub fn path(&self, id: FieldId) -> Option<ColumnPath> {
        Some(ColumnPath::new(self.ancestry(id)?.into_iter().map(Field::name)))
    }

    /// The child positions that lead to a field, if only structs enclose it, so that it has one value in each row.
    #[doc(hidden)]
    pub fn positions(&self, id: FieldId) -> Option<Vec<usize>> {
        let place = self.places.get(&id)?;
        let mut positions = match place.parent {
            None => Vec::new(),
            Some(parent) if matches!(self.field(parent)?.ty(), Type::Struct(_)) => self.positions(parent)?,
            Some(_) => return None,
        };
        positions.push(place.position);
        Some(positions)
    }

    /// The field with this name. Inside lists and maps, the names are `element`, `key` and `value`.
    ///
    /// Case matters. If the schema [folds names](Self::identifier_case), an unquoted part means the field of its
    /// folded name, and only where there is none the field of the name as written.
    ///
    /// # Errors
    /// If there is none. The message suggests the nearest name.
    pub fn resolve(&self, path: &ColumnPath) -> Result<&Field> {
        self.find(path).ok_or_else(|| {
            let names: Vec<String> =
                self.all_fields().filter_map(|f| Some(self.path(f.id())?.parts().join("."))).collect();
            let name = path.parts().join(".");
            Error::invalid(format_args!(
                "there is no column {name:?}{}",
                name_hint(&name, names.iter().map(String::as_str))
            ))
        })
    }

    /// Like [`resolve`](Self::resolve), where a missing name is no error.
    pub fn find(&self, path: &ColumnPath) -> Option<&Field> {
        fn named<'a>(parent: &'a Type, name: &str) -> Option<&'a Field> {
            match parent {
                Type::Struct(fields) => fields.field_named(name),
                _ => parent.children().iter().find(|field| field.name() == name),
            }
        }
        let whole = path.as_written().filter(|name| !matches!(path.parts(), [only] if only == name));
        whole.and_then(|name| self.columns.field_named(name)).or_else(|| {
            let column = path.find_part(0, self.case, |name| self.columns.field_named(name))?;
            (1..path.parts().len())
                .try_fold(column, |parent, index| path.find_part(index, self.case, |name| named(parent.ty(), name)))
        })
    }

    /// The columns that hold any of these ids, in schema order, with structs cut down to what was asked for.
    ///
    /// A nested type that is named itself is kept whole, and so is the key of a map.
    #[must_use]
    pub fn select(&self, ids: impl IntoIterator<Item = FieldId>) -> Self {
        let ids: HashSet<FieldId> = ids.into_iter().collect();
        let columns = self.fields().iter().filter_map(|column| prune(column, &ids));
        // A part of a valid schema is valid.
        Self::new(columns).map_or_else(|_| self.clone(), |schema| Self { id: self.id, case: self.case, ..schema })
    }

    /// The same columns with ids counted from 1: a struct's own fields first, then what is nested in each.
    #[must_use]
    pub fn with_fresh_ids(&self) -> Self {
        let mut fresh = HashMap::new();
        let Type::Struct(columns) = renumber(&Type::Struct(self.columns.clone()), &mut fresh) else {
            return self.clone();
        };
        let identifiers = self.identifier_field_ids.iter().filter_map(|id| fresh.get(id).copied());
        Self::from_struct(columns).map_or_else(|_| self.clone(), |schema| schema.with_identifier_field_ids(identifiers))
    }

    /// Whether both have the same columns and identifier fields, whatever their schema ids.
    #[doc(hidden)]
    pub fn same_columns(&self, other: &Schema) -> bool {
        let identifiers = |schema: &Schema| schema.identifier_field_ids.iter().copied().collect::<HashSet<_>>();
        self.columns == other.columns && identifiers(self) == identifiers(other)
    }
}

fn index(fields: &[Field], parent: Option<FieldId>, depth: usize, places: &mut HashMap<FieldId, Place>) -> Result<()> {
    let mut names = HashSet::new();
    for (position, field) in fields.iter().enumerate() {
        if depth > MAX_TYPE_DEPTH {
            let message = format!("types nest deeper than the limit of {MAX_TYPE_DEPTH}");
            return Err(Error::invalid(message).with_field(field.name()));
        }
        if !names.insert(field.name()) {
            return Err(Error::invalid("the name is used twice").with_field(field.name()));
        }
        if places.insert(field.id(), Place { parent, position }).is_some() {
            return Err(Error::invalid(format_args!("id {} is used twice", field.id())).with_field(field.name()));
        }
        index(field.ty().children(), Some(field.id()), depth + 1, places)?;
    }
    Ok(())
}

fn prune(field: &Field, ids: &HashSet<FieldId>) -> Option<Field> {
    if ids.contains(&field.id()) {
        return Some(field.clone());
    }
    let ty = match field.ty() {
        Type::Struct(ty) => {
            let kept = StructType::new(ty.fields().iter().filter_map(|child| prune(child, ids)));
            (!kept.fields().is_empty()).then_some(Type::Struct(kept))?
        }
        Type::List(ty) => Type::List(ListType::new(prune(ty.element(), ids)?)),
        Type::Map(ty) => {
            let value = prune(ty.value(), ids).or_else(|| prune(ty.key(), ids).map(|_| ty.value().clone()))?;
            Type::Map(MapType::new(ty.key().id(), ty.key().ty().clone(), value))
        }
        _ => return None,
    };
    Some(field.clone().with_type(ty))
}

fn renumber(ty: &Type, fresh: &mut HashMap<FieldId, FieldId>) -> Type {
    for child in ty.children() {
        fresh.insert(child.id(), FieldId(fresh.len() as i32 + 1));
    }
    ty.map_children(|child| {
        let ty = renumber(child.ty(), fresh);
        let renumbered = |value: Option<&crate::Value>| value.map(|value| value.with_field_ids(fresh));
        child
            .clone()
            .with_id(fresh.get(&child.id()).copied().unwrap_or(child.id()))
            .with_type(ty)
            .with_initial_default(renumbered(child.initial_default()))
            .with_write_default(renumbered(child.write_default()))
    })
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.same_columns(other)
    }
}

impl Eq for Schema {}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema")
            .field("id", &self.id)
            .field("fields", &self.fields())
            .field("identifier_field_ids", &self.identifier_field_ids)
            .finish()
    }
}
