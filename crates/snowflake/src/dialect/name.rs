//! Identifiers, and the qualified names of objects.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use sastrugi_spec::{Error, Result};

use super::limits::MAX_NAME_CHARACTERS;
use super::string_literal;

/// One name, as Snowflake stores it. It displays in double quotes, so that it means exactly itself in any statement.
///
/// ```
/// use sastrugi_snowflake::dialect::Identifier;
///
/// assert_eq!(Identifier::parse("orders")?.as_str(), "ORDERS");
/// assert_eq!(Identifier::parse(r#""orders""#)?.as_str(), "orders");
/// assert_eq!(Identifier::exact(r#"5" nails"#)?.to_string(), r#""5"" nails""#);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identifier(Arc<str>);

impl Identifier {
    /// Reads a name as SQL does: in double quotes it is exact, and without them it folds to upper case.
    ///
    /// # Errors
    /// If it is empty or over 255 characters, or needs quotes that it lacks.
    pub fn parse(text: &str) -> Result<Self> {
        match take(text).map_err(|cause| malformed(text, cause))? {
            (name, "") => Ok(name),
            _ => Err(malformed(text, NEEDS_QUOTES)),
        }
    }

    /// The name of exactly these characters.
    ///
    /// # Errors
    /// If it is empty, is over 255 characters or holds a zero byte.
    pub fn exact(name: impl AsRef<str>) -> Result<Self> {
        let name = name.as_ref();
        Self::checked(name).map_err(|cause| malformed(name, cause))
    }

    fn checked(name: &str) -> Result<Self, &'static str> {
        match name.chars().count() {
            0 => Err("it is empty"),
            1..=MAX_NAME_CHARACTERS if name.contains('\0') => Err("it holds a zero byte"),
            1..=MAX_NAME_CHARACTERS => Ok(Self(name.into())),
            _ => Err("it is longer than 255 characters"),
        }
    }

    /// The name without quotes.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it is what an unquoted name folds to.
    pub fn is_plain(&self) -> bool {
        is_unquoted(&self.0) && !self.0.contains(|c: char| c.is_ascii_lowercase())
    }

    /// The quoted name inside a string literal, for options such as `EXTERNAL_VOLUME = '…'`.
    pub fn to_literal(&self) -> String {
        string_literal(&self.to_string())
    }
}

const NEEDS_QUOTES: &str =
    "without double quotes, a name has only letters, digits, _ and $, and starts with a letter or _";

pub(crate) fn is_unquoted(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && text.chars().all(is_word_character)
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

/// The identifier that `text` starts with, and the rest.
fn take(text: &str) -> Result<(Identifier, &str), &'static str> {
    let text = text.trim_start();
    let (name, rest) = match text.starts_with('"') {
        true => take_quoted(text).ok_or("a quote is not closed")?,
        false => match text.split_at(text.find('.').unwrap_or(text.len())) {
            (word, rest) if word.is_empty() || is_unquoted(word.trim_end()) => {
                (word.trim_end().to_ascii_uppercase(), rest)
            }
            _ => return Err(NEEDS_QUOTES),
        },
    };
    Ok((Identifier::checked(&name)?, rest.trim_start()))
}

/// What stands between the double quotes that `text` starts with, and the rest.
pub(super) fn take_quoted(text: &str) -> Option<(String, &str)> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    // A doubled quote ends one piece and starts the next.
    while let Some(opened) = rest.strip_prefix('"') {
        let (piece, after) = opened.split_once('"')?;
        pieces.push(piece);
        rest = after;
    }
    Some((pieces.join("\""), rest))
}

fn malformed(text: &str, cause: &str) -> Error {
    let shown: String = text.chars().take(80).collect();
    Error::invalid(format_args!("{shown:?} is not a valid Snowflake name: {cause}"))
}

impl FromStr for Identifier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.replace('"', "\"\""))
    }
}

/// The name of a table, a stage or the like: `name`, `schema.name` or `database.schema.name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    /// The database and the schema, or the schema alone, or neither.
    outer: Vec<Identifier>,
    name: Identifier,
}

impl ObjectName {
    /// The name of these parts, outermost first.
    ///
    /// # Errors
    /// Unless there are from one to three.
    pub fn new(parts: impl IntoIterator<Item = Identifier>) -> Result<Self> {
        let mut outer: Vec<Identifier> = parts.into_iter().collect();
        match outer.pop() {
            Some(name) if outer.len() <= 2 => Ok(Self { outer, name }),
            _ => Err(Error::invalid("a Snowflake name has from one to three parts, as in database.schema.table")),
        }
    }

    /// Reads parts with dots between them, each as [`Identifier::parse`] does.
    ///
    /// # Errors
    /// If a part is not valid, or there are more than three.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut parts, mut rest) = (Vec::new(), text);
        loop {
            let (part, after) = take(rest).map_err(|cause| malformed(text, cause))?;
            parts.push(part);
            rest = match after {
                "" => return Self::new(parts),
                _ => after.strip_prefix('.').ok_or_else(|| malformed(text, "quotes must enclose a whole part"))?,
            };
        }
    }

    /// The last part.
    pub fn name(&self) -> &Identifier {
        &self.name
    }

    /// The schema, if it is named.
    pub fn schema(&self) -> Option<&Identifier> {
        self.outer.last()
    }

    /// The database, if it is named.
    pub fn database(&self) -> Option<&Identifier> {
        self.outer.first().filter(|_| self.outer.len() == 2)
    }

    /// Another object in the same schema.
    #[must_use]
    pub fn with_name(&self, name: Identifier) -> Self {
        Self { outer: self.outer.clone(), name }
    }

    /// The quoted name inside a string literal, for functions that take a name as text.
    pub fn to_literal(&self) -> String {
        string_literal(&self.to_string())
    }
}

impl From<Identifier> for ObjectName {
    fn from(name: Identifier) -> Self {
        Self { outer: Vec::new(), name }
    }
}

impl FromStr for ObjectName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outer.iter().try_for_each(|part| write!(f, "{part}."))?;
        self.name.fmt(f)
    }
}
