//! A schema for a new table, from every row of every file.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use sastrugi_spec::internal::name_hint;
use sastrugi_spec::limits::{MAX_INPUT_COLUMNS, MAX_TYPE_DEPTH};
use sastrugi_spec::{Error, Field, ListType, MapType, Result, Schema, StructType, Type};

use crate::cell::{self, Cell, Entry, shown};
use crate::csv::too_many_columns;
use crate::names::Names;
use crate::profile::{Place, Profile};
use crate::source::{InputFile, Pass};
use crate::text_file::Rows;
use crate::{InputFormat, parquet_file};

/// An object with more keys than this holds data in its keys, and would make a struct that no engine handles well.
const MAX_STRUCT_FIELDS: usize = 1000;

#[derive(Default)]
pub(crate) struct Inference {
    columns: Members,
    files: usize,
}

/// The columns of the rows, or the keys of an object, in order of first appearance.
#[derive(Default)]
struct Members {
    names: Names,
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    scalars: Profile,
    shape: Shape,
    /// The column as Parquet files declare it, and how many of them require it.
    declared: Option<(Field, usize)>,
}

#[derive(Default)]
enum Shape {
    #[default]
    Scalar,
    List(Box<Node>),
    Struct(Box<Members>),
    /// No one type holds the values, as of this file and line, so they are kept as JSON text.
    Irregular(Arc<str>, u64),
}

impl Inference {
    pub(crate) fn add_file(&mut self, file: &InputFile) -> Result<()> {
        self.files += 1;
        let format = file.format()?;
        if format == InputFormat::Parquet {
            return self.add_declared(&parquet_file::schema(file)?);
        }
        let rows = Rows::open(file, format, &self.columns.names)?;
        for (position, name) in rows.header().unwrap_or_default().into_iter().enumerate() {
            self.columns.node(name, position);
        }
        let (mut hints, options) = (rows.hints(), file.options());
        rows.for_each(|line, entries| {
            let place = Place { file: file.name(), line, options };
            self.columns.observe(entries, place, 1).map_err(|error| error.context(format_args!("line {line}")))?;
            if self.columns.nodes.len() > MAX_INPUT_COLUMNS { Err(too_many_columns()) } else { Ok(()) }
        })?;

        let chosen = Names::new(options.column_types.iter().map(|(name, _)| name.as_str()));
        self.columns.each_profile("", &mut |_, profile| {
            if profile.is_number() {
                hints.add(&profile.evidence);
            }
            Ok(())
        })?;
        for (name, node) in self.columns.names.all().iter().zip(&mut self.columns.nodes) {
            if chosen.find(name, 0).is_none() {
                node.each_profile(name, &mut |path, profile| profile.end_file(hints).map_err(|e| e.with_field(path)))?;
            }
        }
        Ok(())
    }

    fn add_declared(&mut self, schema: &Schema) -> Result<()> {
        let names = self.columns.names.respell(&schema.fields().iter().map(Field::name).collect::<Vec<_>>());
        for (position, (name, field)) in names.iter().zip(schema.fields()).enumerate() {
            let Some(node) = self.columns.node(name, position) else { continue };
            let (known, required) = node.declared.get_or_insert_with(|| (field.clone(), 0));
            *required += usize::from(field.is_required());
            // Any other difference is for the read to refuse, with the row that does not fit.
            if known.ty().promotes_to(field.ty()) {
                *known = field.clone();
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self, pass: &Pass) -> Result<Schema> {
        let Members { names, nodes } = &self.columns;
        let mut ids = Ids(0);
        let mut fields: Vec<Field> = Vec::new();
        for (name, node) in names.all().iter().zip(nodes) {
            let chosen = pass
                .options
                .column_types
                .iter()
                .rev()
                .find(|(chosen, _)| names.find(chosen, fields.len()) == Some(fields.len()));
            let field = match &node.declared {
                Some((field, required)) => field.clone().with_name(name).with_required(*required == self.files),
                None if chosen.is_some() => Field::optional(0, name, Type::String),
                None => Field::optional(0, name, node.ty(name, pass)),
            };
            fields.push(ids.renumber(&match chosen {
                Some((_, ty)) => field.with_type(ty.clone()),
                None => field,
            }));
        }
        if let Some((name, _)) = pass.options.column_types.iter().find(|(name, _)| names.find(name, 0).is_none()) {
            let hint = name_hint(name, names.all().iter().map(String::as_str));
            return Err(Error::invalid(format_args!("the input has no column {} to give a type{hint}", shown(name))));
        }
        if fields.is_empty() {
            return Err(Error::invalid("the input is empty, so it has no columns to make a table from"));
        }
        Ok(Schema::new(fields)?.with_fresh_ids())
    }
}

impl Members {
    fn node(&mut self, name: &str, likely: usize) -> Option<&mut Node> {
        let index = self.names.find_exact(name, likely).unwrap_or_else(|| {
            self.nodes.push(Node::default());
            self.names.push(name)
        });
        self.nodes.get_mut(index)
    }

    fn observe(&mut self, entries: &[Entry<'_>], place: Place<'_>, depth: usize) -> Result<()> {
        let given = LazyCell::new(|| entries.iter().map(|(name, _)| &**name).collect::<HashSet<_>>());
        for (position, (name, cell)) in entries.iter().enumerate() {
            // Another spelling of a name is the same column, unless one row has both.
            let is_meant = |known: &String| known == name || !given.contains(known.as_str());
            let known =
                self.names.find(name, position).filter(|index| self.names.all().get(*index).is_some_and(is_meant));
            let node = match known {
                Some(index) => self.nodes.get_mut(index),
                None => self.node(name, position),
            };
            if let Some(node) = node {
                node.observe(cell, place, depth)?;
            }
        }
        Ok(())
    }

    fn each_profile(&mut self, path: &str, visit: &mut dyn FnMut(&str, &mut Profile) -> Result<()>) -> Result<()> {
        let mut members = self.names.all().iter().zip(&mut self.nodes);
        members.try_for_each(|(name, node)| node.each_profile(&format!("{path}.{name}"), visit))
    }
}

impl Node {
    fn observe(&mut self, cell: &Cell<'_>, place: Place<'_>, depth: usize) -> Result<()> {
        if matches!(self.shape, Shape::Scalar) && self.scalars.is_empty() && depth < MAX_TYPE_DEPTH {
            match cell {
                Cell::Array(_) => self.shape = Shape::List(Box::default()),
                Cell::Object(_) => self.shape = Shape::Struct(Box::default()),
                _ => {}
            }
        }
        let regular = match (&mut self.shape, cell) {
            (Shape::Irregular(..), _) => true,
            (_, _) if cell.is_blank() => true,
            (Shape::List(element), Cell::Array(text)) => {
                cell::elements(text)?.iter().try_for_each(|cell| element.observe(cell, place, depth + 1))?;
                true
            }
            (Shape::Struct(members), Cell::Object(text)) => {
                members.observe(&cell::entries(text)?, place, depth + 1)?;
                members.nodes.len() <= MAX_STRUCT_FIELDS
            }
            (Shape::List(_) | Shape::Struct(_), _) | (_, Cell::Array(_) | Cell::Object(_)) => false,
            (Shape::Scalar, _) => {
                self.scalars.observe(cell, place);
                true
            }
        };
        if !regular {
            self.shape = Shape::Irregular(place.file.clone(), place.line);
        }
        Ok(())
    }

    fn each_profile(&mut self, path: &str, visit: &mut dyn FnMut(&str, &mut Profile) -> Result<()>) -> Result<()> {
        match &mut self.shape {
            Shape::Scalar => visit(path, &mut self.scalars),
            Shape::List(element) => element.each_profile(&format!("{path}.element"), visit),
            Shape::Struct(members) => members.each_profile(path, visit),
            Shape::Irregular(..) => Ok(()),
        }
    }

    /// With every field id 0.
    fn ty(&self, path: &str, pass: &Pass) -> Type {
        let child = |name: &str, node: &Node| Field::optional(0, name, node.ty(&format!("{path}.{name}"), pass));
        match &self.shape {
            Shape::Scalar => {
                if let Some(misfit) = self.scalars.misfit() {
                    let note = format_args!("column {path} is a string because of {}", misfit.description);
                    pass.report.note(&misfit.file, note);
                }
                self.scalars.ty()
            }
            Shape::List(element) => Type::List(ListType::new(child("element", element))),
            // Parquet has no empty struct.
            Shape::Struct(members) if members.nodes.is_empty() => Type::String,
            Shape::Struct(members) => {
                let fields = members.names.all().iter().zip(&members.nodes).map(|(name, node)| child(name, node));
                Type::Struct(StructType::new(fields))
            }
            Shape::Irregular(file, line) => {
                let note = format_args!("column {path} is a string of JSON, because its shape changes on line {line}");
                pass.report.note(file, note);
                Type::String
            }
        }
    }
}

/// Fields from several files share ids until they are counted again.
struct Ids(i32);

impl Ids {
    fn renumber(&mut self, field: &Field) -> Field {
        let ty = match field.ty() {
            Type::Struct(ty) => Type::Struct(StructType::new(ty.fields().iter().map(|field| self.renumber(field)))),
            Type::List(ty) => Type::List(ListType::new(self.renumber(ty.element()))),
            Type::Map(ty) => {
                let key = self.renumber(ty.key());
                Type::Map(MapType::new(key.id(), key.ty().clone(), self.renumber(ty.value())))
            }
            other => other.clone(),
        };
        self.0 = self.0.saturating_add(1);
        field.clone().with_id(self.0).with_type(ty)
    }
}
