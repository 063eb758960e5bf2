//! The full name of a column or a nested field.

use std::borrow::Cow;
use std::fmt;

use super::IdentifierCase;
use crate::lexer::{Lexer, is_word_character, write_identifier};

/// The full name of a column or a nested field: one part for each level.
///
/// Made from a string, it means the top-level column of exactly that name if there is one, and otherwise the string is
/// split at the dots outside `"double quotes"`.
///
/// ```
/// use sastrugi_spec::ColumnPath;
///
/// assert_eq!(ColumnPath::from(r#"place."post.code""#).parts(), ["place", "post.code"]);
/// assert_eq!(ColumnPath::new(["Order Id"]).to_string(), r#""Order Id""#);
/// ```
#[derive(Clone, Debug)]
pub struct ColumnPath {
    parts: Vec<String>,
    /// Which parts came from text without quotes. Empty if none did.
    unquoted: Vec<bool>,
    as_written: Option<String>,
}

impl ColumnPath {
    /// A path of exactly these parts, which never fold.
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { parts: parts.into_iter().map(Into::into).collect(), unquoted: Vec::new(), as_written: None }
    }

    pub(crate) fn parsed(parts: Vec<String>, unquoted: Vec<bool>) -> Self {
        Self { parts, unquoted, as_written: None }
    }

    /// The path of the field that holds this one, unless it is at the top.
    pub fn parent(&self) -> Option<Self> {
        let (_, outer) = self.parts.split_last().filter(|(_, outer)| !outer.is_empty())?;
        Some(Self::parsed(outer.to_vec(), self.unquoted.clone()))
    }

    /// What the part at `index` folds to, or `None` if it is exact.
    #[doc(hidden)]
    pub fn folded_part(&self, index: usize, case: IdentifierCase) -> Option<Cow<'_, str>> {
        let folds = case != IdentifierCase::Exact && self.unquoted.get(index) == Some(&true);
        self.parts.get(index).filter(|_| folds).map(|part| case.fold(part))
    }

    /// The name at each level, from the top.
    pub fn parts(&self) -> &[String] {
        &self.parts
    }

    /// What `find` gives for the part at `index`: for its folded name, and failing that for the name as written.
    pub(super) fn find_part<T>(
        &self,
        index: usize,
        case: IdentifierCase,
        find: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        self.folded_part(index, case).and_then(|name| find(&name)).or_else(|| find(self.parts.get(index)?))
    }

    pub(super) fn as_written(&self) -> Option<&str> {
        self.as_written.as_deref()
    }
}

impl From<&str> for ColumnPath {
    fn from(text: &str) -> Self {
        let quoted = || {
            let mut lexer = Lexer::new(text).ok()?;
            let path = lexer.path().ok()?;
            lexer.at_end().then_some(path)
        };
        let bare = || {
            let parts: Vec<String> = text.split('.').map(String::from).collect();
            let unquoted = parts.iter().map(|part| part.chars().all(is_word_character)).collect();
            Self::parsed(parts, unquoted)
        };
        let path = text.contains('"').then(quoted).flatten().unwrap_or_else(bare);
        Self { as_written: Some(text.to_owned()), ..path }
    }
}

impl From<String> for ColumnPath {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for ColumnPath {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl PartialEq for ColumnPath {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Eq for ColumnPath {}

/// The SQL form, quoted where it has to be.
impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.parts.iter().enumerate() {
            if index > 0 {
                f.write_str(".")?;
            }
            write_identifier(f, part)?;
        }
        Ok(())
    }
}
