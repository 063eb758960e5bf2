//! The arguments of a procedure, by position or by name.

use std::collections::HashMap;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{self, Expr};
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_spec::{Error, Field, Type, Value};

use crate::error::{Result, invalid, unsupported};
use crate::sql::constant::{constant, time_ms};
use crate::sql::cursor::Cursor;

pub(super) struct Arguments<'a> {
    state: &'a SessionState,
    procedure: &'a str,
    /// Those that have not been asked for yet.
    given: HashMap<&'static str, Expr>,
}

impl<'a> Arguments<'a> {
    pub(super) fn parse(
        state: &'a SessionState,
        cursor: &mut Cursor<'_>,
        procedure: &'a str,
        names: &[&'static str],
    ) -> Result<Self> {
        let mut arguments = Self { state, procedure, given: HashMap::new() };
        let mut by_position = names.iter();
        cursor.bracketed(|cursor| {
            let name = if *cursor.peek(1) == Token::RArrow {
                let typed = cursor.identifier()?.value;
                cursor.skip(1);
                by_position = [].iter();
                names.iter().find(|name| name.eq_ignore_ascii_case(&typed))
            } else {
                by_position.next()
            };
            let Some(name) = name.filter(|name| !arguments.given.contains_key(*name)) else {
                return invalid(format_args!("{procedure} takes these arguments, each once: {}", names.join(", ")));
            };
            arguments.given.insert(name, cursor.expression()?);
            Ok(())
        })?;
        arguments.given.retain(|_, value| !matches!(value, Expr::Value(it) if it.value == ast::Value::Null));
        cursor.finish().map(|()| arguments)
    }

    /// Refuses an argument that nobody has asked for.
    pub(super) fn finish(&self) -> Result<()> {
        self.given.keys().min().map_or(Ok(()), |name| unsupported(format_args!("{name} in {}", self.procedure)))
    }

    pub(super) fn required<T>(&mut self, name: &str, read: fn(&mut Self, &str) -> Result<Option<T>>) -> Result<T> {
        read(self, name)?.map_or_else(|| invalid(format_args!("{} needs the argument {name}", self.procedure)), Ok)
    }

    fn text_of(&self, name: &str, value: &Expr) -> Result<String> {
        match constant(self.state, value, &Field::optional(0, name, Type::String))? {
            Some(Value::String(text)) => Ok(text),
            _ => invalid(format_args!("{name} cannot hold null")),
        }
    }

    /// A string, or a number or a boolean as `T` reads it from text.
    pub(super) fn get<T: std::str::FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        self.given.remove(name).map(|value| parse(name, &self.text_of(name, &value)?)).transpose()
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }

    pub(super) fn time_ms(&mut self, name: &str) -> Result<Option<i64>> {
        self.given.remove(name).map(|value| time_ms(self.state, &value)).transpose()
    }

    /// `array(a, b)`, `[a, b]`, or one value. Also the keys and values of `map(k, v)`, in turn.
    pub(super) fn list<T: std::str::FromStr>(&mut self, name: &str) -> Result<Option<Vec<T>>> {
        let items = match self.given.remove(name) {
            None => return Ok(None),
            Some(Expr::Array(array)) => array.elem,
            Some(Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }))
                if ["array", "map"].contains(&name.to_string().to_lowercase().as_str()) =>
            {
                let item = |argument| match argument {
                    ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(item)) => Ok(item),
                    other => invalid(format_args!("{other} is no value")),
                };
                list.args.into_iter().map(item).collect::<Result<_>>()?
            }
            Some(single) => vec![single],
        };
        items.iter().map(|item| parse(name, &self.text_of(name, item)?)).collect::<Result<_>>().map(Some)
    }

    pub(super) fn map(&mut self, name: &str) -> Result<Vec<(String, String)>> {
        match self.list::<String>(name)?.unwrap_or_default().as_chunks() {
            (pairs, []) => Ok(pairs.iter().map(|[key, value]| (key.clone(), value.clone())).collect()),
            _ => invalid(format_args!("{name} takes map('key', 'value', …)")),
        }
    }
}

pub(super) fn parse<T: std::str::FromStr>(name: &str, text: &str) -> Result<T> {
    Ok(text.parse().map_err(|_| Error::invalid(format_args!("{text:?} is not a value that {name} takes")))?)
}
