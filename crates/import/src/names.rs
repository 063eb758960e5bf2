//! Matching the names in a file to the names of a table's columns.

use std::collections::{HashMap, HashSet};

use sastrugi_spec::internal::name_hint;
use sastrugi_spec::{Error, Result, Schema};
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
        self.folded.entry(fold(name)).and_modify(|only| *only = None).or_insert(Some(index));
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
        self.find_exact(name, likely).or_else(|| *self.folded.get(&fold(name))?)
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

pub(crate) fn note_ignored(file: &InputFile, name: &str) {
    file.note(format_args!("left out {}, which is not a column of the table", shown(name)));
}

fn fold(name: &str) -> String {
    let name = name.nfkc().collect::<String>().to_lowercase();
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{200b}' | '\u{feff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
