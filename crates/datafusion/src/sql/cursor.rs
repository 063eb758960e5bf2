//! Reading the statements that DataFusion's parser does not know, a token at a time.

use std::fmt::Display;

use datafusion::sql::sqlparser::ast::{self, Ident};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::bind::{flatten_expression, on_large_stack};
use super::text::is_word;
use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    tokens: &'a [TokenWithSpan],
    /// Whether the first half of the next token, `>>`, has closed a type already.
    is_half_taken: bool,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(tokens: &'a [TokenWithSpan]) -> Self {
        Self { tokens, is_half_taken: false }
    }

    pub(crate) fn rest(&self) -> &'a [TokenWithSpan] {
        self.tokens
    }

    pub(crate) fn peek(&self, ahead: usize) -> &'a Token {
        self.tokens.get(ahead).map_or(&Token::EOF, |token| &token.token)
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.tokens = self.tokens.get(count..).unwrap_or_default();
    }

    /// Whether these words come next, such as `IF NOT EXISTS`.
    pub(crate) fn sees(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| self.tokens.get(ahead).is_some_and(|it| is_word(it, word)))
    }

    pub(crate) fn accept(&mut self, words: &str) -> bool {
        let found = self.sees(words);
        self.skip(if found { words.split(' ').count() } else { 0 });
        found
    }

    pub(crate) fn accept_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.accept(words))
    }

    pub(crate) fn require(&mut self, words: &str) -> Result<()> {
        if self.accept(words) { Ok(()) } else { self.expected(words) }
    }

    pub(crate) fn accept_symbol(&mut self, symbol: Token) -> bool {
        if symbol == Token::Gt && *self.peek(0) == Token::ShiftRight {
            self.skip(usize::from(self.is_half_taken));
            self.is_half_taken = !self.is_half_taken;
            return true;
        }
        let found = *self.peek(0) == symbol;
        self.skip(usize::from(found));
        found
    }

    pub(crate) fn require_symbol(&mut self, symbol: Token) -> Result<()> {
        if self.accept_symbol(symbol.clone()) { Ok(()) } else { self.expected(symbol) }
    }

    pub(crate) fn finish(&self) -> Result<()> {
        if self.tokens.is_empty() { Ok(()) } else { self.expected("the end of the statement") }
    }

    pub(crate) fn expected<T>(&self, wanted: impl Display) -> Result<T> {
        let found =
            self.tokens.first().map_or("the end".to_owned(), |next| format!("{}{}", next.token, next.span.start));
        Err(ParserError::ParserError(format!("Expected: {wanted}, found: {found}")).into())
    }

    pub(crate) fn identifier(&mut self) -> Result<Ident> {
        let Some(TokenWithSpan { token: Token::Word(word), span }) = self.tokens.first() else {
            return self.expected("a name");
        };
        self.skip(1);
        Ok(word.clone().into_ident(*span))
    }

    /// One or more identifiers with dots between them.
    pub(crate) fn name(&mut self) -> Result<Vec<Ident>> {
        self.separated(Token::Period, Self::identifier)
    }

    pub(crate) fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.peek(0) else { return self.expected("a string in single quotes") };
        self.skip(1);
        Ok(text.clone())
    }

    pub(crate) fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let parsed = if let Token::Number(digits, _) = self.peek(0) { digits.parse().ok() } else { None };
        let Some(number) = parsed else { return self.expected("a whole number in range") };
        self.skip(1);
        Ok(number)
    }

    /// A string, a number or a dotted name, as the key or the value of a property.
    pub(crate) fn text(&mut self) -> Result<String> {
        match self.peek(0) {
            Token::SingleQuotedString(text) | Token::Number(text, _) => {
                self.skip(1);
                Ok(text.clone())
            }
            Token::Word(_) => Ok(self.name()?.into_iter().map(|part| part.value).collect::<Vec<_>>().join(".")),
            _ => self.expected("a string in single quotes"),
        }
    }

    /// `('key' = 'value', …)`, in which the `=` may be left out.
    pub(crate) fn properties(&mut self) -> Result<Vec<(String, String)>> {
        self.bracketed(|cursor| {
            let key = cursor.text()?;
            cursor.accept_symbol(Token::Eq);
            Ok((key, cursor.text()?))
        })
    }

    pub(crate) fn expression(&mut self) -> Result<ast::Expr> {
        self.parse_with(|parser| parser.parse_expr())
    }

    /// An expression without comparisons, which leaves a `NOT NULL` after it alone.
    pub(crate) fn operand(&mut self) -> Result<ast::Expr> {
        self.parse_with(|parser| parser.parse_subexpr(GenericDialect.prec_value(Precedence::Between)))
    }

    fn parse_with(&mut self, parse: fn(&mut Parser<'_>) -> Result<ast::Expr, ParserError>) -> Result<ast::Expr> {
        let tokens = self.up_to_comma();
        let (expression, taken) = on_large_stack(tokens, || {
            let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens.to_vec());
            let mut expression = parse(&mut parser)?;
            flatten_expression(&mut expression).map(|()| (expression, parser.index()))
        })?;
        self.skip(taken);
        Ok(expression)
    }

    /// The tokens before the next comma or closing bracket that is not inside brackets.
    pub(crate) fn up_to_comma(&self) -> &'a [TokenWithSpan] {
        let mut depth = 0usize;
        let ends = |it: &TokenWithSpan| match it.token {
            Token::Comma | Token::RParen | Token::RBracket | Token::RBrace if depth == 0 => true,
            Token::LParen | Token::LBracket | Token::LBrace => (depth += 1, false).1,
            Token::RParen | Token::RBracket | Token::RBrace => (depth -= 1, false).1,
            _ => false,
        };
        &self.tokens[..self.tokens.iter().position(ends).unwrap_or(self.tokens.len())]
    }

    pub(crate) fn separated<T>(&mut self, by: Token, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept_symbol(by.clone()) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items in round brackets, with commas between them.
    pub(crate) fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.require_symbol(Token::LParen)?;
        let items = if *self.peek(0) == Token::RParen { Vec::new() } else { self.separated(Token::Comma, item)? };
        self.require_symbol(Token::RParen)?;
        Ok(items)
    }

    /// One or more items with commas between them, in round brackets or not.
    pub(crate) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if *self.peek(0) == Token::LParen { self.bracketed(item) } else { self.separated(Token::Comma, item) }
    }
}
