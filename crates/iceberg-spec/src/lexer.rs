//! The tokens of the SQL forms that people type: filters, column names and partition terms.

use std::fmt;

use crate::{ColumnPath, Error, Result};

/// Words that name a column only when quoted.
const RESERVED: [&str; 10] = ["and", "or", "not", "in", "is", "null", "like", "between", "true", "false"];
/// Longer ones first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 14] = ["<=", ">=", "<>", "!=", "==", "<", ">", "=", "(", ")", ",", ".", "-", "+"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Word(&'a str),
    QuotedName(String),
    Text(String),
    Number(&'a str),
    Symbol(&'static str),
    End,
}

/// A cursor over the tokens of one text.
pub(crate) struct Lexer<'a> {
    text: &'a str,
    /// Each token with its byte offset, last first.
    pending: Vec<(Token<'a>, usize)>,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self> {
        let mut pending = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let offset = text.len() - rest.len();
            let (token, length) = next_token(rest).map_err(|problem| error_at(text, offset, problem))?;
            pending.push((token, offset));
            rest = rest[length..].trim_start();
        }
        pending.reverse();
        Ok(Self { text, pending })
    }

    /// The token that is `ahead` places after the next one.
    pub(crate) fn peek(&self, ahead: usize) -> &Token<'a> {
        self.pending.iter().rev().nth(ahead).map_or(&Token::End, |(token, _)| token)
    }

    pub(crate) fn advance(&mut self) -> Token<'a> {
        self.pending.pop().map_or(Token::End, |(token, _)| token)
    }

    pub(crate) fn at_end(&self) -> bool {
        self.pending.is_empty()
    }

    /// Takes the next token if it is this keyword, in any case, or this symbol.
    pub(crate) fn accept(&mut self, wanted: &str) -> bool {
        let found =
            matches!(self.peek(0), Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(wanted));
        if found {
            self.advance();
        }
        found
    }

    pub(crate) fn require(&mut self, wanted: &str) -> Result<()> {
        if self.accept(wanted) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    pub(crate) fn name(&mut self) -> Result<String> {
        let name = match self.peek(0) {
            Token::Word(word) if !is_reserved(word) => (*word).to_owned(),
            Token::QuotedName(name) => name.clone(),
            _ => return Err(self.expected("a column name")),
        };
        self.advance();
        Ok(name)
    }

    pub(crate) fn path(&mut self) -> Result<ColumnPath> {
        let (mut parts, mut unquoted) = (Vec::new(), Vec::new());
        while parts.is_empty() || self.accept(".") {
            unquoted.push(matches!(self.peek(0), Token::Word(_)));
            parts.push(self.name()?);
        }
        Ok(ColumnPath::parsed(parts, unquoted))
    }

    pub(crate) fn expected(&self, what: &str) -> Error {
        self.error(format_args!("expected {what}"))
    }

    /// An error that points at the next token.
    pub(crate) fn error(&self, problem: impl fmt::Display) -> Error {
        error_at(self.text, self.pending.last().map_or(self.text.len(), |(_, offset)| *offset), problem)
    }
}

fn error_at(text: &str, offset: usize, problem: impl fmt::Display) -> Error {
    let (before, rest) = text.split_at(offset);
    if rest.is_empty() {
        return Error::invalid(format_args!("{problem} at the end"));
    }
    let near: String = rest.chars().take(24).collect();
    Error::invalid(format_args!("{problem} at character {}, near `{near}`", before.chars().count() + 1))
}

/// The token that `text` starts with, and its length in bytes.
fn next_token(text: &str) -> Result<(Token<'_>, usize), &'static str> {
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    if text.starts_with('\'') {
        return quoted(text, '\'').map(|(text, length)| (Token::Text(text), length));
    }
    if let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '`')) {
        return quoted(text, quote).map(|(name, length)| (Token::QuotedName(name), length));
    }
    if starts_with_digit(text) || text.strip_prefix('.').is_some_and(starts_with_digit) {
        let mut previous = ' ';
        let length = text.find(|c: char| {
            let exponent_sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E');
            previous = c;
            !(is_word_character(c) || c == '.' || exponent_sign)
        });
        let number = &text[..length.unwrap_or(text.len())];
        return match number.parse::<f64>() {
            Ok(_) => Ok((Token::Number(number), number.len())),
            Err(_) => Err("a malformed number (names that start with a digit need \"double quotes\")"),
        };
    }
    match text.find(|c| !is_word_character(c)).unwrap_or(text.len()) {
        0 => SYMBOLS
            .into_iter()
            .find(|symbol| text.starts_with(symbol))
            .map(|symbol| (Token::Symbol(symbol), symbol.len()))
            .ok_or("an unexpected character"),
        length => Ok((Token::Word(&text[..length]), length)),
    }
}

/// What stands between two quotes, where a doubled quote is a literal one.
fn quoted(text: &str, quote: char) -> Result<(String, usize), &'static str> {
    let mut content = String::new();
    let mut characters = text.char_indices().skip(1).peekable();
    while let Some((offset, character)) = characters.next() {
        if character == quote && characters.next_if(|(_, next)| *next == quote).is_none() {
            return Ok((content, offset + 1));
        }
        content.push(character);
    }
    Err("a quote that is never closed")
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

fn is_reserved(word: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Writes a name so that it reads back as the same name.
pub(crate) fn write_identifier(f: &mut impl fmt::Write, name: &str) -> fmt::Result {
    match next_token(name) {
        Ok((Token::Word(word), _)) if word == name && !is_reserved(word) => f.write_str(name),
        _ => write!(f, "\"{}\"", name.replace('"', "\"\"")),
    }
}
