//! Matching a schema's fields to a file's columns.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field as ArrowField, FieldRef, Fields};
use sastrugi_spec::{Error, Field, FieldId, MappedField, NameMapping, Result, Schema, Type, Value};

use super::{Child, FileContext, Leaf, Source, Step, promote};
use crate::schema::field_id;
use crate::values::complete_default;

pub(super) struct Binder<'a> {
    target: &'a Schema,
    context: &'a FileContext,
    /// The file has no ids, and there is no mapping to give it any.
    anonymous: bool,
    leaves: Vec<Leaf>,
    constants: HashMap<FieldId, Option<Value>>,
}

/// A column of the file, at any depth.
#[derive(Clone, Copy)]
struct Stored<'a> {
    field: &'a ArrowField,
    first_leaf: usize,
    column: usize,
    mapping: Option<&'a NameMapping>,
}

fn parts(data_type: &DataType) -> Option<&[FieldRef]> {
    match data_type {
        DataType::Struct(fields) => Some(fields),
        DataType::List(element) | DataType::LargeList(element) => Some(std::slice::from_ref(element)),
        DataType::Map(entry, _) => parts(entry.data_type()),
        _ => None,
    }
}

fn leaf_count(field: &ArrowField) -> usize {
    parts(field.data_type()).map_or(1, |parts| parts.iter().map(|part| leaf_count(part)).sum())
}

fn has_id(field: &FieldRef) -> bool {
    field_id(field).is_some() || parts(field.data_type()).is_some_and(|parts| parts.iter().any(has_id))
}

/// Each of `fields` with its place among the leaves. `parent` is `None` for top-level columns.
fn locate<'a>(fields: &'a [FieldRef], parent: Option<Stored<'a>>) -> Vec<Stored<'a>> {
    let mut next_leaf = parent.map_or(0, |parent| parent.first_leaf);
    let located = fields.iter().enumerate().map(|(position, field)| {
        let first_leaf = next_leaf;
        next_leaf += leaf_count(field);
        Stored { field, first_leaf, column: parent.map_or(position, |parent| parent.column), mapping: None }
    });
    located.collect()
}

impl<'a> Stored<'a> {
    fn parts(self) -> Vec<Stored<'a>> {
        locate(parts(self.field.data_type()).unwrap_or_default(), Some(self))
    }

    /// Files name a list's element and a map's halves as they like, so the mapping knows them by their usual names.
    fn part_of(self, parent: Stored<'a>, usual_name: &str) -> Self {
        let mapped = parent.mapping.and_then(|mapping| mapping.find(usual_name).or(mapping.find(self.field.name())));
        Self { mapping: mapped.and_then(MappedField::nested), ..self }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn new(target: &'a Schema, context: &'a FileContext) -> Self {
        Self { target, context, anonymous: false, leaves: Vec::new(), constants: HashMap::new() }
    }

    pub(super) fn finish(mut self) -> (Vec<Leaf>, HashMap<FieldId, Option<Value>>) {
        self.leaves.sort_by_key(|leaf| leaf.index);
        (self.leaves, self.constants)
    }

    pub(super) fn bind_columns(&mut self, stored: &'a Fields, arrow: &Fields) -> Result<Vec<Child>> {
        self.anonymous = self.context.name_mapping.is_none() && !stored.iter().any(has_id);
        let mut stored = locate(stored, None);
        let places = match self.anonymous {
            true if self.context.falls_back_to_names => places_by_name(&stored, self.target.fields()),
            true => (1..).map(FieldId).zip(0..stored.len()).collect(),
            false => places_by_id(&mut stored, self.context.name_mapping.as_ref()),
        };
        self.bind_fields(&stored, &places, self.target.fields(), arrow)
    }

    fn bind_fields(
        &mut self,
        stored: &[Stored<'a>],
        places: &HashMap<FieldId, usize>,
        fields: &[Field],
        arrow: &[FieldRef],
    ) -> Result<Vec<Child>> {
        let place = |field: &Field| {
            let ignored = *field.ty() == Type::Unknown || self.context.constants.contains_key(&field.id());
            places.get(&field.id()).copied().filter(|_| !ignored)
        };
        let places: Vec<Option<usize>> = fields.iter().map(place).collect();
        let mut used: Vec<usize> = places.iter().flatten().copied().collect();
        used.sort_unstable();
        let mut names = HashSet::new();
        let repeated: HashSet<_> =
            stored.iter().map(|column| column.field.name()).filter(|name| !names.insert(*name)).collect();

        let mut ids = HashSet::new();
        let shared: HashSet<_> =
            stored.iter().filter_map(|it| field_id(it.field)).filter(|id| !ids.insert(*id)).collect();
        let children = fields.iter().zip(arrow).zip(places).map(|((field, arrow), place)| {
            let source = match place {
                Some(place) if repeated.contains(stored[place].field.name()) => {
                    Err(Error::corrupt("the file has two columns of its name"))
                }
                Some(_) if shared.contains(&field.id()) => Err(Error::corrupt("the file has two columns of its id")),
                Some(place) => self.bind(stored[place], field, arrow.data_type()).map(|step| {
                    let rank = used.partition_point(|other| *other < place);
                    Source::Stored { name: stored[place].field.name().clone(), rank, step }
                }),
                None => self.absent(field).map(|value| {
                    self.constants.insert(field.id(), value.clone());
                    Source::Constant(value)
                }),
            };
            source.map(|source| Child { field: arrow.clone(), source }).map_err(|error| self.blame(error, field))
        });
        children.collect()
    }

    fn bind(&mut self, stored: Stored<'a>, field: &Field, arrow: &DataType) -> Result<Step> {
        let (found, wanted) = (stored.parts(), parts(arrow).unwrap_or_default());
        match (field.ty(), stored.field.data_type(), &found[..], wanted) {
            (Type::Unknown, ..) | (_, DataType::Null, ..) => {
                self.witness(stored);
                Ok(Step::Null)
            }
            (Type::Variant, DataType::Struct(_), ..) => {
                self.read_whole(stored);
                Ok(Step::Variant)
            }
            (Type::Struct(ty), DataType::Struct(_), ..) => {
                let (mut found, read_before) = (found, self.leaves.len());
                let places = match self.anonymous {
                    true => places_by_name(&found, ty.fields()),
                    false => places_by_id(&mut found, stored.mapping),
                };
                let children = self.bind_fields(&found, &places, ty.fields(), wanted)?;
                if self.leaves.len() == read_before {
                    self.witness(stored);
                }
                Ok(Step::Struct(children))
            }
            (Type::List(ty), DataType::List(_) | DataType::LargeList(_), [element], [wanted]) => Ok(Step::List(
                Box::new(self.bind(element.part_of(stored, "element"), ty.element(), wanted.data_type())?),
            )),
            (Type::Map(ty), DataType::Map(..), [key, value], [wanted_key, wanted_value]) => Ok(Step::Map(Box::new([
                self.bind(key.part_of(stored, "key"), ty.key(), wanted_key.data_type())?,
                self.bind(value.part_of(stored, "value"), ty.value(), wanted_value.data_type())?,
            ]))),
            (ty, data_type, ..) if promote::is_possible(data_type, ty) => {
                self.read(stored, Some((field.id(), arrow.clone())));
                Ok(Step::Promote)
            }
            (ty, data_type, ..) => Err(Error::corrupt(format_args!("the file's {data_type} cannot be read as {ty}"))),
        }
    }

    fn read(&mut self, stored: Stored<'a>, target: Option<(FieldId, DataType)>) {
        let data_type = stored.field.data_type().clone();
        self.leaves.push(Leaf { index: stored.first_leaf, column: stored.column, stored: data_type, target });
    }

    fn read_whole(&mut self, stored: Stored<'a>) {
        match parts(stored.field.data_type()) {
            None => self.read(stored, None),
            Some(_) => stored.parts().into_iter().for_each(|part| self.read_whole(part)),
        }
    }

    /// Reads as little of a column as will tell where it is null, and how long the lists around it are.
    fn witness(&mut self, stored: Stored<'a>) {
        match (stored.field.data_type(), stored.parts().first()) {
            (DataType::Struct(_) | DataType::List(_) | DataType::LargeList(_), Some(first)) => self.witness(*first),
            _ => self.read_whole(stored),
        }
    }

    /// The value of a field that is not read from the file.
    fn absent(&self, field: &Field) -> Result<Option<Value>> {
        if let Some(constant) = self.context.constants.get(&field.id()) {
            return Ok(constant.clone());
        }
        match field.ty() {
            Type::Struct(ty) if self.holds_constant(field) => {
                let fields = ty.fields().iter().map(|field| Ok((field.id(), self.absent(field)?)));
                Ok(Some(Value::Struct(fields.collect::<Result<_>>()?)))
            }
            _ => match complete_default(field, Field::initial_default) {
                None if field.is_required() => {
                    Err(self.blame(Error::corrupt("it is required and has no default, but the file lacks it"), field))
                }
                default => Ok(default),
            },
        }
    }

    /// Whether a partition value proves that this field, or a struct around it, is not null.
    fn holds_constant(&self, field: &Field) -> bool {
        self.context.constants.get(&field.id()).is_some_and(Option::is_some)
            || field.ty().children().iter().any(|child| self.holds_constant(child))
    }

    fn blame(&self, error: Error, field: &Field) -> Error {
        error.with_field(self.target.path(field.id()).map_or_else(|| field.name().to_owned(), |path| path.to_string()))
    }
}

/// Finds each column's id, and the mapping of what is nested in it. An id in the file outranks one from the mapping.
fn places_by_id<'a>(stored: &mut [Stored<'a>], mapping: Option<&'a NameMapping>) -> HashMap<FieldId, usize> {
    let by_name: HashMap<&str, &MappedField> = mapping
        .into_iter()
        .flat_map(NameMapping::fields)
        .flat_map(|mapped| mapped.names().iter().map(move |name| (name.as_str(), mapped)))
        .collect();
    let mut places = HashMap::new();
    for (place, column) in stored.iter_mut().enumerate() {
        let mapped = by_name.get(column.field.name().as_str());
        column.mapping = mapped.and_then(|mapped| mapped.nested());
        if let Some(id) = field_id(column.field) {
            places.insert(id, place);
        } else if let Some(id) = mapped.and_then(|mapped| mapped.id()) {
            places.entry(id).or_insert(place);
        }
    }
    places
}

fn places_by_name(stored: &[Stored<'_>], fields: &[Field]) -> HashMap<FieldId, usize> {
    let places: HashMap<&str, usize> = stored.iter().map(|column| column.field.name().as_str()).zip(0..).collect();
    fields.iter().filter_map(|field| Some((field.id(), *places.get(field.name())?))).collect()
}
