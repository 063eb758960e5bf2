//! The names of namespaces, tables and views, and their text form.

use std::fmt;
use std::str::FromStr;

use sastrugi_spec::{Error, ErrorKind, IdentifierCase, Result};
use serde::{Deserialize, Serialize};

/// The name of a namespace: one or more levels, none of them empty.
///
/// In text, dots separate the levels. A level in double quotes may hold any character, with `""` for a quote.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Namespace(Vec<String>);

impl Namespace {
    /// A namespace of exactly these levels. Fails if there are none, or one is empty.
    pub fn new(levels: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let levels: Vec<String> = levels.into_iter().map(Into::into).collect();
        if levels.is_empty() || levels.iter().any(String::is_empty) {
            let message = format!("a namespace needs at least one level, and none may be empty: {levels:?}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self(levels))
    }

    /// Parses the text form. [`str::parse`] does the same with [`IdentifierCase::Exact`].
    pub fn parse(text: &str, case: IdentifierCase) -> Result<Self> {
        Self::new(split(text, case)?)
    }

    /// The levels, outermost first.
    pub fn levels(&self) -> &[String] {
        &self.0
    }

    /// The namespace that holds this one, unless it is at the top.
    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().filter(|(_, outer)| !outer.is_empty()).map(|(_, outer)| Self(outer.to_vec()))
    }
}

/// The name of a table or a view: a namespace, and a name within it.
///
/// ```
/// use sastrugi_catalog::{TableName};
/// use sastrugi_spec::IdentifierCase;
///
/// let name = TableName::parse(r#"shop."orders.2024""#, IdentifierCase::Upper)?;
/// assert_eq!(name.namespace().levels(), ["SHOP"]);
/// assert_eq!(name.name(), "orders.2024");
/// assert_eq!(name.to_string(), r#"SHOP."orders.2024""#);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Identifier")]
pub struct TableName {
    namespace: Namespace,
    name: String,
}

#[derive(Deserialize)]
struct Identifier {
    namespace: Namespace,
    name: String,
}

impl TableName {
    /// The table called exactly `name` in `namespace`. Fails if the name is empty.
    pub fn new(namespace: Namespace, name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        if name.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, format!("a table in {namespace} has an empty name")));
        }
        Ok(Self { namespace, name })
    }

    /// Parses `namespace.name`, quoted as for a [`Namespace`]. [`str::parse`] does the same with
    /// [`IdentifierCase::Exact`].
    pub fn parse(text: &str, case: IdentifierCase) -> Result<Self> {
        let mut levels = split(text, case)?;
        match levels.pop() {
            Some(name) if !levels.is_empty() => Self::new(Namespace::new(levels)?, name),
            _ => Err(malformed(text, "a table is named as `namespace.name`")),
        }
    }

    /// The namespace that holds the table.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// The name within the namespace.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl TryFrom<Vec<String>> for Namespace {
    type Error = Error;

    fn try_from(levels: Vec<String>) -> Result<Self> {
        Self::new(levels)
    }
}

impl TryFrom<Identifier> for TableName {
    type Error = Error;

    fn try_from(identifier: Identifier) -> Result<Self> {
        Self::new(identifier.namespace, identifier.name)
    }
}

impl FromStr for Namespace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, IdentifierCase::Exact)
    }
}

impl FromStr for TableName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, IdentifierCase::Exact)
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, level) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(".")?;
            }
            write_part(f, level)?;
        }
        Ok(())
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.namespace)?;
        write_part(f, &self.name)
    }
}

fn write_part(f: &mut fmt::Formatter<'_>, part: &str) -> fmt::Result {
    if part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '$')) {
        f.write_str(part)
    } else {
        write!(f, "\"{}\"", part.replace('"', "\"\""))
    }
}

fn split(text: &str, case: IdentifierCase) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start();
        let (part, after) = match rest.strip_prefix('"') {
            Some(quoted) => take_quoted(quoted).ok_or_else(|| malformed(text, "a quote is not closed"))?,
            None => take_unquoted(rest, case),
        };
        if part.is_empty() {
            return Err(malformed(text, "a part is empty"));
        }
        parts.push(part);
        match after.trim_start() {
            "" => return Ok(parts),
            more => rest = more.strip_prefix('.').ok_or_else(|| malformed(text, "quotes must enclose a whole part"))?,
        }
    }
}

fn take_quoted(mut text: &str) -> Option<(String, &str)> {
    let mut part = String::new();
    loop {
        let (piece, after) = text.split_once('"')?;
        part.push_str(piece);
        match after.strip_prefix('"') {
            Some(more) => text = more,
            None => return Some((part, after)),
        }
        part.push('"');
    }
}

fn take_unquoted(text: &str, case: IdentifierCase) -> (String, &str) {
    let (part, after) = text.split_at(text.find(['.', '"']).unwrap_or(text.len()));
    (case.fold(part.trim_end()).into_owned(), after)
}

fn malformed(text: &str, reason: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("`{text}` is not a valid name: {reason}"))
}
