//! The ways that people write numbers and dates, and how a column shows which one it uses.

pub(crate) mod datetime;
mod evidence;
mod months;
pub(crate) mod number;

pub(crate) use evidence::{Evidence, FileHints};

/// A convention that decides what some texts mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    DecimalPoint,
    DecimalComma,
    DayFirst,
    MonthFirst,
}

/// What a text means.
pub(crate) enum Reading<T> {
    /// The same in every style.
    Plain(T),
    /// Something in one style only, which it is therefore evidence of.
    Only(Style, T),
    /// Something else in each of two.
    Either([(Style, T); 2]),
}

impl<T: PartialEq> Reading<T> {
    fn of(first: (Style, Option<T>), second: (Style, Option<T>)) -> Option<Self> {
        Some(match (first.1, second.1) {
            (None, None) => return None,
            (Some(only), None) => Self::Only(first.0, only),
            (None, Some(only)) => Self::Only(second.0, only),
            (Some(one), Some(other)) if one == other => Self::Plain(one),
            (Some(one), Some(other)) => Self::Either([(first.0, one), (second.0, other)]),
        })
    }
}

pub(crate) fn is_number_or_date(text: &str) -> bool {
    let has_digit = text.chars().any(char::is_numeric);
    has_digit && (number::read(&number::split_currency(text).1, None).is_some() || datetime::read(text, None).is_some())
}

pub(crate) fn is_word_for_null(text: &str) -> bool {
    ["na", "n/a", "#n/a", "null", "none", "nil", "nan", "-", "\\n", "?"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text))
}
