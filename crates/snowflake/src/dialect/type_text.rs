//! Reading a type from its name.

use std::str::FromStr;

use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Error, Result};

use super::name::{is_word_character, take_quoted};
use super::{ObjectField, SqlType};

/// Reads a type under any of its names, as in a native table. A collation or `NOT NULL` after it is passed over.
impl FromStr for SqlType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut cursor = Cursor(text);
        cursor.ty(0).filter(|_| cursor.0.trim().is_empty()).ok_or_else(|| {
            let shown: String = text.chars().take(200).collect();
            Error::invalid(format_args!("{shown:?} is not a Snowflake type that is known here"))
        })
    }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn ty(&mut self, depth: usize) -> Option<SqlType> {
        let inner = (depth < MAX_TYPE_DEPTH).then_some(depth + 1);
        let ty = match self.word().to_ascii_uppercase().as_str() {
            "BOOLEAN" => SqlType::Boolean,
            "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" | "BYTEINT" => {
                SqlType::Number { precision: 38, scale: 0 }
            }
            "NUMBER" | "DECIMAL" | "DEC" | "NUMERIC" => {
                let numbers = self.numbers::<u8>(2)?;
                let (precision, scale) = (*numbers.first().unwrap_or(&38), *numbers.get(1).unwrap_or(&0));
                ((1..=38).contains(&precision) && scale <= precision).then_some(SqlType::Number { precision, scale })?
            }
            "FLOAT" | "FLOAT4" | "FLOAT8" | "DOUBLE" | "REAL" => {
                self.keyword("PRECISION");
                SqlType::Float
            }
            "DECFLOAT" => self.numbers::<u8>(1).map(|_| SqlType::DecFloat)?,
            "VARCHAR" | "STRING" | "TEXT" | "NVARCHAR" | "VARCHAR2" | "NVARCHAR2" => {
                SqlType::Varchar(self.numbers(1)?.pop())
            }
            "CHAR" | "CHARACTER" | "NCHAR" => {
                let default = (!self.keyword("VARYING")).then_some(1);
                SqlType::Varchar(self.numbers(1)?.pop().or(default))
            }
            "BINARY" | "VARBINARY" => SqlType::Binary(self.numbers(1)?.pop()),
            "UUID" => SqlType::Uuid,
            "DATE" => SqlType::Date,
            "TIME" => SqlType::Time(self.digits()?),
            "TIMESTAMP" | "TIMESTAMP_NTZ" | "TIMESTAMPNTZ" | "DATETIME" => SqlType::TimestampNtz(self.digits()?),
            "TIMESTAMP_LTZ" | "TIMESTAMPLTZ" => SqlType::TimestampLtz(self.digits()?),
            "TIMESTAMP_TZ" | "TIMESTAMPTZ" => SqlType::TimestampTz(self.digits()?),
            "VARIANT" => SqlType::Variant,
            "OBJECT" if self.symbol('(') => SqlType::Object(Some(self.fields(inner?)?)),
            "OBJECT" => SqlType::Object(None),
            "ARRAY" if self.symbol('(') => SqlType::Array(Some(self.ty_before(')', inner?)?)),
            "ARRAY" => SqlType::Array(None),
            "MAP" if self.symbol('(') => SqlType::Map(self.ty_before(',', inner?)?, self.ty_before(')', inner?)?),
            "VECTOR" if self.symbol('(') => self.vector()?,
            "GEOGRAPHY" => self.numbers::<u32>(1).map(|_| SqlType::Geography)?,
            "GEOMETRY" => self.numbers::<u32>(1).map(|_| SqlType::Geometry)?,
            _ => return None,
        };
        if self.keyword("COLLATE") {
            self.0 = self.0.trim_start().strip_prefix('\'')?.split_once('\'')?.1;
        }
        (!self.keyword("NOT") || self.keyword("NULL")).then_some(ty)
    }

    fn ty_before(&mut self, end: char, depth: usize) -> Option<Box<SqlType>> {
        self.ty(depth).filter(|_| self.symbol(end)).map(Box::new)
    }

    fn fields(&mut self, depth: usize) -> Option<Vec<ObjectField>> {
        let mut fields = Vec::new();
        while !self.symbol(')') {
            (fields.is_empty() || self.symbol(',')).then_some(())?;
            let name = match self.0.trim_start() {
                quoted if quoted.starts_with('"') => take_quoted(quoted).map(|(name, rest)| {
                    self.0 = rest;
                    name
                })?,
                _ => self.word().to_owned(),
            };
            fields.push(ObjectField::new(name, self.ty(depth)?));
        }
        Some(fields)
    }

    fn vector(&mut self) -> Option<SqlType> {
        let is_integer = self.keyword("INT");
        ((is_integer || self.keyword("FLOAT")) && self.symbol(',')).then_some(())?;
        let length = self.word().parse().ok().filter(|_| self.symbol(')'))?;
        Some(if is_integer { SqlType::IntVector(length) } else { SqlType::FloatVector(length) })
    }

    fn digits(&mut self) -> Option<u8> {
        Some(self.numbers(1)?.pop().unwrap_or(9)).filter(|digits| *digits <= 9)
    }

    /// The numbers in parentheses, if those come next.
    fn numbers<T: FromStr>(&mut self, most: usize) -> Option<Vec<T>> {
        if !self.symbol('(') {
            return Some(Vec::new());
        }
        let (inside, rest) = self.0.split_once(')')?;
        self.0 = rest;
        inside.splitn(most, ',').map(|number| number.trim().parse().ok()).collect()
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let word;
        (word, self.0) = text.split_at(text.find(|c| !is_word_character(c)).unwrap_or(text.len()));
        word
    }

    fn keyword(&mut self, wanted: &str) -> bool {
        let before = self.0;
        let found = self.word().eq_ignore_ascii_case(wanted);
        if !found {
            self.0 = before;
        }
        found
    }

    fn symbol(&mut self, wanted: char) -> bool {
        self.0.trim_start().strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }
}
