//! How unquoted names fold.

use std::borrow::Cow;

use super::ColumnPath;

/// What happens to the unquoted parts of a name when text is parsed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdentifierCase {
    /// They stay as written.
    #[default]
    Exact,
    /// They fold to upper case, as in Snowflake.
    Upper,
    /// They fold to lower case.
    Lower,
}

impl IdentifierCase {
    /// What an unquoted name stands for.
    pub fn fold(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => name.into(),
            Self::Upper => name.to_uppercase().into(),
            Self::Lower => name.to_lowercase().into(),
        }
    }

    /// The name that a new column gets when it is typed as `text`. Where names fold, one word folds and one in double
    /// quotes is taken out of them. Anything else is the name as it stands.
    #[doc(hidden)]
    pub fn column_name(self, text: &str) -> Cow<'_, str> {
        let path = ColumnPath::from(text);
        match path.parts() {
            [only] if self != Self::Exact => path.folded_part(0, self).map_or(only.clone(), Cow::into_owned).into(),
            _ => text.into(),
        }
    }
}
