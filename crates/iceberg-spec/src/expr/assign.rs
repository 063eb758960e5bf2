//! Literals as values to store, where a filter only compares with them.

use super::Literal;
use super::bind::{Place, place};
use super::parse::literal;
use crate::lexer::Lexer;
use crate::{ColumnPath, Error, Result, Type, Value};

/// Reads `column = literal`, or several of those with commas between them.
pub fn parse_assignments(text: &str) -> Result<Vec<(ColumnPath, Literal)>> {
    let parse = || {
        let mut lexer = Lexer::new(text)?;
        let mut assignments = Vec::new();
        loop {
            let column = lexer.path()?;
            lexer.require("=")?;
            assignments.push((column, literal(&mut lexer)?));
            if lexer.at_end() {
                return Ok(assignments);
            }
            if !lexer.accept(",") {
                return Err(lexer.expected("a comma or the end"));
            }
        }
    };
    parse().map_err(|error: Error| error.context("malformed assignment"))
}

/// The value of type `ty` that a literal stands for. Only a float or a double is ever rounded to.
pub fn literal_value(literal: &Literal, ty: &Type) -> Result<Option<Value>> {
    if let super::build::LiteralKind::Value(value) = &literal.0
        && value.fits(ty)
    {
        return Ok(Some(value.clone()));
    }
    match place(literal, ty) {
        Ok(Place::Null) => Ok(None),
        Ok(Place::At(value)) if value.fits(ty) => Ok(Some(value)),
        Ok(_) => Err(Error::invalid(format_args!("{literal} does not fit {ty} exactly"))),
        Err(_) => Err(Error::invalid(format_args!("{literal} is not a value of type {ty}"))),
    }
}
