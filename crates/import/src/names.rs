//! Matching the names in a file to the names of a table's columns.

use std::collections::{HashMap, HashSet};

use sastrugi_spec::internal::name_hint;
use sastrugi_spec::{Error, Field, Result, Schema, StructType, Type};
use unicode_normalization::UnicodeNormalization;

use crate::UnknownColumns;
use crate::cell::shown;
use crate::source::InputFile;

/// Finds a name exactly, or else regardless of case and spacing if only one column fits.
#[derive(Default)]
pub(crate) struct Names {
    names: Vec<String>,
    exact: HashMap<String, usize>,
    folded: HashMap<String, Option<usize>>,
}

impl Names {
    pub(crate) fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all = Self::default();
        for name in names {
            all.push(name);
        }
        all
    }

    pub(crate) fn push(&mut self, name: &str) -> usize {
        let index = self.names.len();
        self.names.push(name.to_owned());
        self.exact.insert(name.to_owned(), index);
        for key in [fold(name), fold(&split_humps(name))] {
            self.folded.entry(key).and_modify(|only| *only = only.filter(|only| *only == index)).or_insert(Some(index));
        }
        index
    }

    pub(crate) fn all(&self) -> &[String] {
        &self.names
    }

    /// `likely` is tried first: rows mostly name their columns in one order.
    pub(crate) fn find_exact(&self, name: &str, likely: usize) -> Option<usize> {
        match self.names.get(likely) {
            Some(known) if known == name => Some(likely),
            _ => self.exact.get(name).copied(),
        }
    }

    pub(crate) fn find(&self, name: &str, likely: usize) -> Option<usize> {
        let alike = || *self.folded.get(&fold(name)).or_else(|| self.folded.get(&fold(&split_humps(name))))?;
        self.find_exact(name, likely).or_else(alike)
    }

    /// The names of a header, each spelled as the known name that it stands for, unless the header has that as well.
    pub(crate) fn respell(&self, header: &[&str]) -> Vec<String> {
        let own = Self::new(header.iter().copied());
        let known = |name: &str| self.names.get(self.find(name, 0)?).filter(|known| !own.exact.contains_key(*known));
        header.iter().map(|name| known(name).map_or(*name, String::as_str).to_owned()).collect()
    }

    pub(crate) fn unknown(&self, name: &str) -> Error {
        let hint = name_hint(name, self.names.iter().map(String::as_str));
        Error::invalid(format_args!(
            "the table has no column {} (--ignore-unknown-columns leaves it out){hint}",
            shown(name)
        ))
    }
}

/// Checks a file's own list of its columns, spelled as the table's, before any row is read.
pub(crate) fn check_header(file: &InputFile, header: &[&str], names: &Names, schema: &Schema) -> Result<()> {
    let unknown: Vec<&str> = header.iter().copied().filter(|name| names.find(name, 0).is_none()).collect();
    match unknown.first() {
        Some(first) if unknown.len() == header.len() && header.len() > 1 => {
            let first = shown(first);
            return Err(Error::invalid(format_args!(
                "none of its columns, such as {first}, is a column of the table; for CSV, see --header-line and \
                 --no-header"
            )));
        }
        Some(first) if file.options().unknown_columns == UnknownColumns::Refuse || header.len() == 1 => {
            return Err(names.unknown(first));
        }
        _ => unknown.into_iter().for_each(|name| note_ignored(file, name)),
    }
    let given: HashSet<&str> = header.iter().copied().collect();
    for field in schema.fields().iter().filter(|field| !given.contains(field.name())) {
        let filling = match field.write_default() {
            Some(_) => "its default",
            None if field.is_required() => {
                return Err(Error::invalid("it is required, but the file does not have it").with_field(field.name()));
            }
            None => "null",
        };
        file.note(format_args!("it has no column {}, which is written as {filling}", shown(field.name())));
    }
    Ok(())
}

/// A file's fields, each named as the one of the table that an import would fill from it.
pub fn respell_fields(theirs: &[Field], ours: &[Field]) -> Vec<Field> {
    let known = Names::new(ours.iter().map(Field::name));
    let names = known.respell(&theirs.iter().map(Field::name).collect::<Vec<_>>());
    let respell = |(field, name): (&Field, String)| {
        let Some(own) = known.find_exact(&name, 0).and_then(|index| ours.get(index)) else { return field.clone() };
        let ty = match field.ty() {
            Type::Struct(ty) => Type::Struct(StructType::new(respell_fields(ty.fields(), own.ty().children()))),
            ty => ty.map_children(|child| {
                respell_fields(std::slice::from_ref(child), own.ty().children()).pop().unwrap_or_else(|| child.clone())
            }),
        };
        field.clone().with_name(name).with_type(ty)
    };
    theirs.iter().zip(names).map(respell).collect()
}

pub(crate) fn note_ignored(file: &InputFile, name: &str) {
    file.note(format_args!("left out {}, which is not a column of the table", shown(name)));
}

/// `OrderId` as `Order Id`.
fn split_humps(name: &str) -> String {
    let mut follows_small = false;
    let spaced = name.chars().flat_map(|c| {
        let is_hump = std::mem::replace(&mut follows_small, c.is_lowercase()) && c.is_uppercase();
        is_hump.then_some(' ').into_iter().chain([c])
    });
    spaced.collect()
}

fn fold(name: &str) -> String {
    let name = name.nfkc().collect::<String>().to_lowercase();
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{200b}' | '\u{feff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
