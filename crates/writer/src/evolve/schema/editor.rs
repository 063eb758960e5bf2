//! Applying the steps of a schema update, one after another.

use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{
    ColumnPath, Error, Field, FieldId, FormatVersion, ListType, MapType, Result, Schema, StructType, Type, Value,
};

use super::columns::Columns;
use super::new_field::as_default;
use super::{ColumnPosition, NewField, Step, checks};
use crate::evolve::names::with_table_names;

pub(super) struct Editor<'a> {
    table: &'a TableMetadata,
    /// The whole schema, or while there are `columns`, the part of it that the last step named.
    schema: Schema,
    columns: Option<Columns>,
    last_id: FieldId,
    /// What the steps' names stood for, leaving out the fields that the steps added.
    named: Vec<FieldId>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(table: &'a TableMetadata) -> Self {
        let highest = table.schemas().iter().map(Schema::highest_field_id).max().unwrap_or_default();
        let (schema, last_id) = (table.current_schema().clone(), table.last_column_id().max(highest));
        Self { table, schema, columns: None, last_id, named: Vec::new() }
    }

    pub(super) fn finish(mut self) -> Result<(Schema, Vec<FieldId>)> {
        self.gather()?;
        Ok((self.schema, self.named))
    }

    pub(super) fn apply(&mut self, step: &Step) -> Result<()> {
        // A step that fails is repeated on the whole schema, from which its error takes the name to suggest.
        if step.only_path().is_some() && self.edit_named_columns(step).is_ok() {
            return Ok(());
        }
        self.gather()?;
        self.edit(step)
    }

    fn edit_named_columns(&mut self, step: &Step) -> Result<()> {
        let columns = self.columns.get_or_insert_with(|| Columns::of(self.schema.fields()));
        let places = columns.named_by(step, self.schema.identifier_case());
        let named = columns.at(&places);
        self.set_fields(None, named)?;
        self.edit(step)?;
        self.columns.iter_mut().for_each(|columns| columns.put_back(&places, self.schema.fields()));
        Ok(())
    }

    fn gather(&mut self) -> Result<()> {
        self.columns.take().map_or(Ok(()), |columns| self.set_fields(None, columns.into_fields()))
    }

    fn edit(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Add(field) => self.add(field).map_err(|error| error.with_field(&field.path)),
            Step::Rename(path, name) => self.at(path, |editor, field| editor.rename(field, name)),
            Step::Drop(path) => self.at(path, Self::drop),
            Step::Move(path, position) => self.at(path, |editor, field| editor.place(field, position)),
            Step::Widen(path, ty) => self.at(path, |editor, field| {
                let widened = editor.widened(field, ty)?;
                editor.replace(widened)
            }),
            Step::MakeOptional(path) => self.at(path, |editor, field| editor.replace(field.with_required(false))),
            Step::SetDoc(path, doc) => self.at(path, |editor, field| {
                editor.struct_around(&field, "has no comment")?;
                editor.replace(if doc.is_empty() { field.without_doc() } else { field.with_doc(doc) })
            }),
            Step::SetDefault(path, value) => self.at(path, |editor, field| editor.set_default(field, value.as_ref())),
            Step::SetIdentifiers(paths) => {
                let mut ids = paths.iter().map(|path| Ok(self.resolve(path)?.id())).collect::<Result<Vec<_>>>()?;
                ids.sort_unstable();
                ids.dedup();
                self.schema = self.schema.clone().with_identifier_field_ids(ids);
                Ok(())
            }
            Step::Union(other) => {
                let (ours, other) = (self.schema.clone(), with_table_names(other, &self.schema)?);
                let columns = self.united(ours.fields(), other.fields(), &mut Vec::new())?;
                self.set_fields(None, columns)
            }
        }
    }

    fn at(&mut self, path: &ColumnPath, change: impl FnOnce(&mut Self, Field) -> Result<()>) -> Result<()> {
        let field = self.resolve(path)?;
        change(self, field).map_err(|error| error.with_field(path))
    }

    fn resolve(&mut self, path: &ColumnPath) -> Result<Field> {
        let field = self.schema.resolve(path)?.clone();
        self.named.extend(self.table.current_schema().field(field.id()).map(Field::id));
        Ok(field)
    }

    fn add(&mut self, new: &NewField) -> Result<()> {
        let name = new.path.parts().last().ok_or_else(|| Error::invalid("a column needs a name"))?;
        let parent = new.path.parent().map(|outer| self.resolve(&outer)).transpose()?;
        // Only columns fold. The fields of a struct keep their spelling, as Snowflake's do.
        let folded = new.path.folded_part(0, self.schema.identifier_case()).filter(|_| parent.is_none());
        let mut fields = match parent.as_ref().map(Field::ty) {
            None => self.schema.fields().to_vec(),
            Some(Type::Struct(ty)) => ty.fields().to_vec(),
            Some(Type::List(_) | Type::Map(_)) => {
                return Err(Error::invalid("only a struct takes fields: name the list's element or the map's value"));
            }
            Some(other) => return Err(Error::invalid(format_args!("only a struct takes fields, and not a {other}"))),
        };
        let name = folded.as_deref().filter(|_| check_free(&fields, name).is_ok()).unwrap_or(name);
        check_free(&fields, name)?;
        let field = new.to_field(name)?;
        checks::fills_existing_rows(&field)?;
        fields.push(self.numbered(&field)?);
        self.set_fields(parent.map(|parent| parent.id()), fields)
    }

    fn rename(&mut self, field: Field, name: &str) -> Result<()> {
        let (parent, fields) = self.struct_around(&field, "cannot be renamed")?;
        let folded = if parent.is_none() { self.schema.identifier_case().column_name(name) } else { name.into() };
        // The folded name would also take over every use of a column that has the name as written.
        [&*folded, name].into_iter().filter(|name| *name != field.name()).try_for_each(|it| check_free(&fields, it))?;
        self.replace(field.with_name(&*folded))
    }

    fn drop(&mut self, field: Field) -> Result<()> {
        let (parent, mut fields) = self.struct_around(&field, "cannot be dropped by itself")?;
        fields.retain(|other| other.id() != field.id());
        self.set_fields(parent, fields)
    }

    fn place(&mut self, field: Field, position: &ColumnPosition) -> Result<()> {
        let (parent, mut fields) = self.struct_around(&field, "cannot be moved")?;
        fields.retain(|other| other.id() != field.id());
        let mut index_of = |path: &ColumnPath| {
            let id = self.resolve(path)?.id();
            let index = fields.iter().position(|other| other.id() == id);
            index.ok_or_else(|| Error::invalid(format_args!("{path} is not another field of the same struct")))
        };
        let index = match position {
            ColumnPosition::First => 0,
            ColumnPosition::Last => fields.len(),
            ColumnPosition::Before(path) => index_of(path)?,
            ColumnPosition::After(path) => index_of(path)? + 1,
        };
        fields.insert(index, field);
        self.set_fields(parent, fields)
    }

    fn set_default(&mut self, field: Field, value: Option<&Value>) -> Result<()> {
        self.struct_around(&field, "has no default")?;
        let value = value.map(|value| as_default(value, field.ty())).transpose()?;
        self.replace(field.with_write_default(value))
    }

    pub(super) fn widened(&mut self, field: Field, wider: &Type) -> Result<Field> {
        let (ty, version) = (field.ty(), self.table.format_version());
        if ty == wider {
            return Ok(field);
        }
        if !ty.promotes_to(wider) {
            return Err(Error::invalid(format_args!("{ty} cannot be widened to {wider}")));
        }
        if *ty == Type::Date && version < FormatVersion::V3 {
            let message = format!("widening date to {wider} needs format version 3, and the table has {version}");
            return Err(Error::invalid(message));
        }
        let promoted = |value: Option<&Value>| value.map(|value| value.clone().promote(wider)).transpose();
        let (initial, write) = (promoted(field.initial_default())?, promoted(field.write_default())?);
        Ok(field.with_type(self.numbered_type(wider, 0)?).with_initial_default(initial).with_write_default(write))
    }

    /// The field, and all that is nested in it, under ids that the table has never used.
    pub(super) fn numbered(&mut self, field: &Field) -> Result<Field> {
        let id = self.next_id()?;
        Ok(field.clone().with_id(id).with_type(self.numbered_type(field.ty(), 0)?))
    }

    fn numbered_type(&mut self, ty: &Type, depth: usize) -> Result<Type> {
        if depth > MAX_TYPE_DEPTH {
            return Err(Error::invalid(format_args!("types nest deeper than the limit of {MAX_TYPE_DEPTH}")));
        }
        let ids = ty.children().iter().map(|_| self.next_id()).collect::<Result<Vec<_>>>()?;
        let children = ty
            .children()
            .iter()
            .zip(ids)
            .map(|(child, id)| Ok(child.clone().with_id(id).with_type(self.numbered_type(child.ty(), depth + 1)?)));
        Ok(with_children(ty, children.collect::<Result<_>>()?))
    }

    fn next_id(&mut self) -> Result<FieldId> {
        let next = self.last_id.0.checked_add(1).ok_or_else(|| Error::invalid("the table has run out of field ids"))?;
        self.last_id = FieldId(next);
        Ok(self.last_id)
    }

    fn parent_of(&self, id: FieldId) -> Option<&Field> {
        self.schema.ancestry(id)?.into_iter().rev().nth(1)
    }

    /// The struct that holds `field` (`None` for the table itself), and its fields.
    fn struct_around(&self, field: &Field, refusal: &str) -> Result<(Option<FieldId>, Vec<Field>)> {
        match self.parent_of(field.id()).map(|parent| (parent.id(), parent.ty())) {
            None => Ok((None, self.schema.fields().to_vec())),
            Some((id, Type::Struct(ty))) => Ok((Some(id), ty.fields().to_vec())),
            Some(_) => Err(Error::invalid(format_args!("the {} of a list or a map {refusal}", field.name()))),
        }
    }

    /// Puts `field` in the place of the one with its id.
    fn replace(&mut self, field: Field) -> Result<()> {
        let swapped = |old: &Field| if old.id() == field.id() { field.clone() } else { old.clone() };
        match self.parent_of(field.id()) {
            None => self.set_fields(None, self.schema.fields().iter().map(swapped).collect()),
            Some(parent) if matches!(parent.ty(), Type::Map(map) if map.key().id() == field.id() && *map.key() != field) => {
                Err(checks::map_key_changed())
            }
            Some(parent) => self.replace(parent.clone().with_type(parent.ty().map_children(swapped))),
        }
    }

    fn set_fields(&mut self, parent: Option<FieldId>, fields: Vec<Field>) -> Result<()> {
        match parent.and_then(|id| self.schema.field(id)) {
            Some(parent) => self.replace(parent.clone().with_type(Type::Struct(StructType::new(fields)))),
            None => {
                let identifiers = self.schema.identifier_field_ids().to_vec();
                let schema = Schema::new(fields)?.with_identifier_case(self.schema.identifier_case());
                self.schema = schema.with_identifier_field_ids(identifiers);
                Ok(())
            }
        }
    }
}

fn check_free(fields: &[Field], name: &str) -> Result<()> {
    match fields.iter().any(|field| field.name() == name) {
        true => Err(Error::invalid(format_args!("there is a column {name:?} already"))),
        false => Ok(()),
    }
}

/// A type of the same kind with these fields directly inside.
pub(super) fn with_children(ty: &Type, children: Vec<Field>) -> Type {
    match (ty, children.as_slice()) {
        _ if ty.children() == children => ty.clone(),
        (Type::List(_), [element]) => Type::List(ListType::new(element.clone())),
        (Type::Map(_), [key, value]) => Type::Map(MapType::new(key.id(), key.ty().clone(), value.clone())),
        _ => Type::Struct(StructType::new(children)),
    }
}
