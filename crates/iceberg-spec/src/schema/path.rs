//! The full name of a column or a nested field.

use std::fmt;

use crate::lexer::{Lexer, write_identifier};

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
    as_written: Option<String>,
}

impl ColumnPath {
    /// A path of exactly these parts.
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { parts: parts.into_iter().map(Into::into).collect(), as_written: None }
    }

    /// The name at each level, from the top.
    pub fn parts(&self) -> &[String] {
        &self.parts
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
            lexer.at_end().then_some(path.parts)
        };
        let parts = text.contains('"').then(quoted).flatten();
        let parts = parts.unwrap_or_else(|| text.split('.').map(String::from).collect());
        Self { parts, as_written: Some(text.to_owned()) }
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
