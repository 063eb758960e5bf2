//! Partition fields and sort keys, such as `bucket(16, id)` and `day(at) DESC`.

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_spec::{Field, IdentifierCase};

use crate::error::Result;
use crate::sql::cursor::Cursor;
use crate::sql::names::{column_path, in_quotes};

pub(super) struct Term {
    /// The transform, and its number if it has one.
    function: Option<(String, Option<u32>)>,
    column: Vec<Ident>,
    order: String,
}

impl Term {
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        if *cursor.peek(1) != Token::LParen {
            return Ok(Self { function: None, column: cursor.name()?, order: String::new() });
        }
        let (function, mut number, mut column) = (cursor.identifier()?.value, None, Vec::new());
        cursor.bracketed(|cursor| match cursor.peek(0) {
            Token::Number(..) if number.is_none() => cursor.number().map(|given| number = Some(given)),
            _ if column.is_empty() => cursor.name().map(|name| column = name),
            _ => cursor.expected("one column, and a number for bucket or truncate"),
        })?;
        Ok(Self { function: Some((function, number)), column, order: String::new() })
    }

    pub(super) fn parse_sort_key(cursor: &mut Cursor<'_>) -> Result<Self> {
        let term = Self::parse(cursor)?;
        let words = ["ASC", "DESC", "NULLS FIRST", "NULLS LAST"].into_iter().filter(|words| cursor.accept(words));
        Ok(Self { order: words.collect::<Vec<_>>().join(" "), ..term })
    }

    /// The term as the writer reads it, with the exact name of its column.
    pub(super) fn text(&self, columns: &[Field], case: IdentifierCase) -> String {
        let path = column_path(&self.column, columns, case);
        let column = path.parts().iter().map(|part| in_quotes(part)).collect::<Vec<_>>().join(".");
        let term = match &self.function {
            Some((function, Some(number))) => format!("{function}({number}, {column})"),
            Some((function, None)) => format!("{function}({column})"),
            None => column,
        };
        format!("{term} {}", self.order).trim_end().to_owned()
    }
}

pub(super) fn texts(terms: &[Term], columns: &[Field], case: IdentifierCase) -> String {
    terms.iter().map(|term| term.text(columns, case)).collect::<Vec<_>>().join(", ")
}
