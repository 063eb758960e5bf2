//! SQL text as tokens, and scripts as statements.

use std::ops::Range;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::error::{Result, invalid};

/// Without white space and comments.
pub(crate) fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location().map_err(ParserError::from)?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

/// Refuses `1_000` and `2.5D`, whose ends would be taken for aliases.
pub(crate) fn check_numbers(tokens: &[TokenWithSpan]) -> Result<()> {
    for [number, next] in tokens.array_windows() {
        if matches!((&number.token, &next.token), (Token::Number(..), Token::Word(_)))
            && number.span.end == next.span.start
        {
            return invalid(format_args!("{}{} is not a number{}", number.token, next.token, number.span.start));
        }
    }
    Ok(())
}

/// Whether a token is this word, unquoted and in any case.
pub(crate) fn is_word(token: &TokenWithSpan, word: &str) -> bool {
    matches!(&token.token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

/// Finds the bytes that tokens came from. They must be asked for from left to right.
pub(crate) struct Offsets<'a> {
    text: &'a str,
    offset: usize,
    at: Location,
}

impl<'a> Offsets<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, offset: 0, at: Location::new(1, 1) }
    }

    pub(crate) fn text_of(&mut self, tokens: &[TokenWithSpan]) -> Option<&'a str> {
        let range: Range<usize> = self.advance(tokens.first()?.span.start)..self.advance(tokens.last()?.span.end);
        self.text.get(range)
    }

    fn advance(&mut self, to: Location) -> usize {
        for character in self.text[self.offset..].chars() {
            if self.at >= to {
                break;
            }
            self.offset += character.len_utf8();
            self.at = match character {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.offset
    }
}

/// The statements of a script, as slices of it without the semicolons and the comments between them.
///
/// # Errors
/// If a quote or a comment is not closed.
///
/// ```
/// let statements = sastrugi_datafusion::split_statements("USE shop; -- then\nSELECT ';';")?;
/// assert_eq!(statements, ["USE shop", "SELECT ';'"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn split_statements(script: &str) -> datafusion::error::Result<Vec<&str>> {
    let (tokens, mut offsets) = (tokenize(script)?, Offsets::new(script));
    Ok(tokens.split(|token| token.token == Token::SemiColon).filter_map(|tokens| offsets.text_of(tokens)).collect())
}

/// Whether the text ends in a semicolon outside quotes and comments, so that a shell can run it.
///
/// ```
/// use sastrugi_datafusion::is_complete;
///
/// assert!(is_complete("SELECT 1; -- done") && !is_complete("SELECT 'a;"));
/// ```
pub fn is_complete(text: &str) -> bool {
    tokenize(text).is_ok_and(|tokens| tokens.last().is_some_and(|last| last.token == Token::SemiColon))
}

/// Whether a statement changes nothing but the session's settings.
pub fn is_setting(statement: &str) -> bool {
    let starts_so = |first: &TokenWithSpan| ["USE", "SET", "RESET"].iter().any(|word| is_word(first, word));
    tokenize(statement).is_ok_and(|tokens| tokens.first().is_some_and(starts_so))
}
