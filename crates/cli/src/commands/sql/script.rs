//! SQL text, and the statements in it with their places.

use std::fmt::{self, Display};
use std::io::{self, Read};
use std::path::Path;

use sastrugi_datafusion::datafusion::sql::sqlparser::dialect::GenericDialect;
use sastrugi_datafusion::datafusion::sql::sqlparser::keywords::Keyword;
use sastrugi_datafusion::datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use sastrugi_datafusion::{into_error, split_statements};

use crate::failure::{Failure, Outcome};
use crate::text_file;

const QUERY_WORDS: [&str; 9] = ["SELECT", "WITH", "VALUES", "FROM", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "EXECUTE"];

pub(super) struct Script {
    /// What messages call it, unless it was typed.
    name: Option<String>,
    text: String,
}

impl Script {
    pub(super) fn typed(text: String) -> Self {
        Self { name: None, text }
    }

    pub(super) fn from_file(path: &Path) -> Outcome<Self> {
        Ok(Self { name: Some(path.display().to_string()), text: text_file::read(path)? })
    }

    pub(super) fn from_stdin() -> Outcome<Self> {
        let (name, mut bytes) = ("standard input", Vec::new());
        io::stdin().read_to_end(&mut bytes).map_err(|error| Failure::io(format_args!("read {name}"), error))?;
        Ok(Self { name: Some(name.to_owned()), text: text_file::decode(&bytes, name)? })
    }

    pub(super) fn statements(&self) -> Outcome<Vec<Statement<'_>>> {
        let texts = split_statements(&self.text).map_err(|error| {
            let name = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            Failure::Failed(format!("{name}{}", into_error(error)))
        })?;
        let is_placed = self.name.is_some() || texts.len() > 1 || self.text.trim_end().contains('\n');
        let (mut passed, mut line, mut column) = (0, 1, 1);
        let statements = texts.into_iter().map(|text| {
            let start = text.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
            for c in self.text.get(passed..start).unwrap_or_default().chars() {
                (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            passed = start;
            Statement { text, verb: verb_of(text), script: self.name.as_deref(), line, column, is_placed }
        });
        Ok(statements.collect())
    }
}

/// The word that says what a statement does, in capitals: its first, or that of a write after a `WITH` clause.
fn verb_of(text: &str) -> String {
    let first = text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_ascii_uppercase();
    if first != "WITH" {
        return first;
    }
    let (mut depth, mut follows_bracket) = (0, false);
    for token in Tokenizer::new(&GenericDialect, text).tokenize().unwrap_or_default() {
        match &token {
            Token::Whitespace(_) => continue,
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            Token::Word(word) if depth == 0 && follows_bracket && word.keyword != Keyword::AS => {
                let is_write =
                    [Keyword::INSERT, Keyword::UPDATE, Keyword::DELETE, Keyword::MERGE].contains(&word.keyword);
                return if is_write { word.value.to_ascii_uppercase() } else { first };
            }
            _ => {}
        }
        follows_bracket = token == Token::RParen;
    }
    first
}

pub(super) struct Statement<'a> {
    pub(super) text: &'a str,
    pub(super) verb: String,
    script: Option<&'a str>,
    line: usize,
    column: usize,
    /// Whether there is any doubt about which statement a message means.
    is_placed: bool,
}

impl Statement<'_> {
    /// Whether it is run for its rows, and not for its effect.
    pub(super) fn is_query(&self) -> bool {
        self.verb.is_empty() || QUERY_WORDS.contains(&self.verb.as_str())
    }

    /// Whether its result is text of many lines, which would be unreadable in the cells of a table.
    pub(super) fn gives_prose(&self) -> bool {
        let second = self.text.split_whitespace().nth(1).unwrap_or_default();
        self.verb == "EXPLAIN" || (self.verb == "SHOW" && second.eq_ignore_ascii_case("CREATE"))
    }

    /// The message after the statement's place. It does not quote the statement, which may hold a secret.
    pub(super) fn about(&self, message: impl Display) -> String {
        if self.is_placed { format!("{self}: {message}") } else { message.to_string() }
    }

    pub(super) fn locate(&self, failure: Failure) -> Failure {
        match failure {
            Failure::Failed(message) => {
                // Some of DataFusion's messages have several lines, and an error has one.
                let lines: Vec<_> = message.lines().map(str::trim).collect();
                Failure::Failed(self.about(self.counted_from_the_top(&lines.join(" "))))
            }
            Failure::CutShort(message) => Failure::CutShort(self.about(message)),
            other => other,
        }
    }

    /// The parser counts lines and columns from the start of the statement.
    fn counted_from_the_top(&self, message: &str) -> String {
        let moved = || {
            let (before, rest) = message.rsplit_once(" at Line: ")?;
            let (line, rest) = rest.split_once(", Column: ")?;
            let (column, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            let (line, column) = (line.parse::<usize>().ok()?.checked_sub(1)?, column.parse::<usize>().ok()?);
            let column = if line == 0 { column + self.column - 1 } else { column };
            Some(format!("{before} at line {}, column {column}{after}", self.line + line))
        };
        moved().unwrap_or_else(|| message.to_owned())
    }
}

impl Display for Statement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.script.iter().try_for_each(|name| write!(f, "{name}: "))?;
        write!(f, "line {}", self.line)
    }
}
