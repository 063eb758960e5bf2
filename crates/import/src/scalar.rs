//! One cell as a value of a primitive type.

use std::collections::HashMap;

use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Error, Field, FieldId, Result, Schema, Type, Value};

use crate::cell::{Cell, shown};
use crate::options::Options;
use crate::spelling::datetime::{self, Moment, NANOS_PER_DAY};
use crate::spelling::{Evidence, FileHints, Reading, Style, is_word_for_null, number};

/// Reads the whole file, and returns what its columns show.
pub(crate) type LookAhead<'a> = Box<dyn FnOnce() -> Result<HashMap<FieldId, Evidence>> + 'a>;

/// Parses the cells of one file, and keeps track of how each column spells them.
pub(crate) struct Parser<'a> {
    pub(crate) options: &'a Options,
    pub(crate) line: u64,
    schema: &'a Schema,
    hints: FileHints,
    evidence: HashMap<FieldId, Evidence>,
    /// The style that each column's doubtful values were read in.
    assumed: HashMap<FieldId, Style>,
    doubts: Doubts<'a>,
}

/// What to do about a value that the rows so far do not settle.
pub(crate) enum Doubts<'a> {
    LookAhead(LookAhead<'a>),
    /// The whole file has been seen.
    Fail,
    /// This is the look ahead, whose values are thrown away.
    Ignore,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(options: &'a Options, schema: &'a Schema, hints: FileHints, doubts: Doubts<'a>) -> Self {
        Self { options, line: 0, schema, hints, evidence: HashMap::new(), assumed: HashMap::new(), doubts }
    }

    pub(crate) fn path(&self, id: FieldId) -> String {
        self.schema.path(id).map(|path| path.parts().join(".")).unwrap_or_default()
    }

    /// An error about the current line's value of a column.
    pub(crate) fn fault(&self, field: &Field, error: Error) -> Error {
        match error.field() {
            Some(_) => error,
            None => error.context(format_args!("line {}", self.line)).with_field(self.path(field.id())),
        }
    }

    /// Checks what was assumed on the way against all that the file went on to show.
    pub(crate) fn finish(mut self) -> Result<HashMap<FieldId, Evidence>> {
        self.evidence.values().for_each(|evidence| self.hints.add(evidence));
        for field in self.schema.all_fields() {
            if let (Some(assumed), Some(evidence)) = (self.assumed.get(&field.id()), self.evidence.get(&field.id())) {
                let name = |error: Error| error.with_field(self.path(field.id()));
                if evidence.verdict(self.hints).map_err(name)? != Some(*assumed) {
                    return Err(name(evidence.undecided("")));
                }
            }
        }
        Ok(self.evidence)
    }

    pub(crate) fn parse(&mut self, cell: &Cell<'_>, field: &Field) -> Result<Value> {
        let (text, ty) = (cell.text().trim(), field.ty());
        let value = match ty {
            Type::Boolean => boolean(text).map(Value::Boolean),
            Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. } => {
                let (currency, amount) = number::split_currency(text);
                let reading = match cell {
                    Cell::Number(plain) => Some(Reading::Plain((*plain).into())),
                    _ => number::read(&amount, self.options.decimal_mark),
                };
                match reading {
                    Some(reading) => {
                        if let Some(sign) = currency {
                            self.evidence.entry(field.id()).or_default().record_currency(sign, self.line, text)?;
                        }
                        let plain = self.settle(reading, field, text, "0".into())?;
                        return from_number(&plain, ty).ok_or_else(|| does_not_fit(text, ty));
                    }
                    None => None,
                }
            }
            Type::Date | Type::Timestamp | Type::Timestamptz | Type::TimestampNs | Type::TimestamptzNs => {
                let order = self.options.date_order;
                match datetime::read(text, order).or_else(|| datetime::read(&spread_digits(text)?, order)) {
                    Some(reading) => {
                        return from_moment(self.settle(reading, field, text, Moment::default())?, text, ty);
                    }
                    // Years of other than four digits.
                    None => Value::parse(text, ty).ok(),
                }
            }
            Type::Time => datetime::read_clock(text)
                .filter(|clock| clock.offset.is_none() && clock.nanos % 1000 == 0)
                .map(|clock| Value::Time(clock.nanos / 1000)),
            Type::Binary | Type::Fixed(_) => Value::parse(without_hex_prefix(text), ty).ok(),
            Type::Geometry { .. } | Type::Geography { .. } => parse_geometry(text).map(Value::Binary),
            _ => Value::parse(text, ty).ok(),
        };
        value.ok_or_else(|| not_of_type(cell, ty))
    }

    fn settle<T>(&mut self, reading: Reading<T>, field: &Field, text: &str, placeholder: T) -> Result<T> {
        let id = field.id();
        let [(style, first), (_, second)] = match reading {
            Reading::Plain(value) => return Ok(value),
            Reading::Only(style, value) => {
                self.evidence.entry(id).or_default().record(style, self.line, text);
                return Ok(value);
            }
            Reading::Either(both) => both,
        };
        let chosen = match self.assumed.get(&id) {
            Some(assumed) => Some(*assumed),
            None => {
                let evidence = self.evidence.entry(id).or_default();
                evidence.is_coarse = matches!(field.ty(), Type::Int | Type::Long | Type::Decimal { scale: ..3, .. });
                evidence.record_doubt(style, self.line, text);
                self.decide(id)?
            }
        };
        Ok(match chosen {
            Some(chosen) if chosen == style => first,
            Some(_) => second,
            None => placeholder,
        })
    }

    fn decide(&mut self, id: FieldId) -> Result<Option<Style>> {
        if matches!(self.doubts, Doubts::Ignore) {
            return Ok(None);
        }
        self.evidence.values().for_each(|evidence| self.hints.add(evidence));
        match self.evidence.entry(id).or_default().verdict(self.hints) {
            Ok(style) => {
                self.assumed.extend(style.map(|style| (id, style)));
                Ok(style)
            }
            Err(error) => match std::mem::replace(&mut self.doubts, Doubts::Fail) {
                Doubts::LookAhead(look_ahead) => {
                    self.evidence = look_ahead().map_err(|_| error.with_field(self.path(id)))?;
                    self.decide(id)
                }
                _ => Err(error.with_field(self.path(id))),
            },
        }
    }
}

fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let yes = among(["true", "t", "yes", "y", "1"]);
    (yes || among(["false", "f", "no", "n", "0"])).then_some(yes)
}

fn from_number(plain: &str, ty: &Type) -> Option<Value> {
    // Too large a number parses as infinity, and too small a one as zero.
    let faithful = |value: f64| match value {
        0.0 => plain.bytes().take_while(|byte| !matches!(byte, b'e' | b'E')).all(|byte| !matches!(byte, b'1'..=b'9')),
        _ => !value.is_infinite() || plain.ends_with("inf"),
    };
    match ty {
        Type::Float => plain.parse().ok().filter(|value: &f32| faithful((*value).into())).map(Value::Float),
        Type::Double => plain.parse().ok().filter(|value| faithful(*value)).map(Value::Double),
        Type::Int => plain.parse().map(Value::Int).or_else(|_| Value::parse(plain, ty)).ok(),
        Type::Long => plain.parse().map(Value::Long).or_else(|_| Value::parse(plain, ty)).ok(),
        _ => Value::parse(plain, ty).ok(),
    }
}

/// 20240131 as 2024-01-31.
fn spread_digits(text: &str) -> Option<String> {
    (text.len() == 8).then(|| Some(format!("{}-{}-{}", text.get(..4)?, text.get(4..6)?, text.get(6..)?)))?
}

fn from_moment(moment: Moment, text: &str, ty: &Type) -> Result<Value> {
    if moment.short_year {
        return Err(short_year(text));
    }
    let has_offset = moment.clock.and_then(|clock| clock.offset).is_some_and(|offset| offset != 0);
    if has_offset && !matches!(ty, Type::Timestamptz | Type::TimestamptzNs) {
        return Err(Error::invalid(format_args!(
            "{} has an offset from UTC, which type {ty} cannot hold",
            shown(text)
        )));
    }
    let nanos = moment.nanos();
    let count = |unit: i128| i64::try_from(nanos / unit).ok().filter(|_| nanos % unit == 0);
    let value = match ty {
        Type::Date => count(NANOS_PER_DAY).and_then(|days| days.try_into().ok()).map(Value::Date),
        Type::Timestamp => count(1000).map(Value::Timestamp),
        Type::Timestamptz => count(1000).map(Value::Timestamptz),
        Type::TimestampNs => count(1).map(Value::TimestampNs),
        _ => count(1).map(Value::TimestamptzNs),
    };
    value.ok_or_else(|| does_not_fit(text, ty))
}

fn without_hex_prefix(text: &str) -> &str {
    ["0x", "0X", "\\x"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text)
}

/// Well-known binary, from its hexadecimal or from well-known text.
pub fn parse_geometry(text: &str) -> Option<Vec<u8>> {
    if let Ok(Value::Binary(bytes)) = Value::parse(without_hex_prefix(text), &Type::Binary) {
        return matches!(bytes.as_slice(), [0 | 1, rest @ ..] if rest.len() >= 8).then_some(bytes);
    }
    // The parser recurses as deep as the brackets go, and stops at the last one whatever follows.
    let (mut depth, mut closed) = (0usize, false);
    for byte in text.bytes() {
        depth = (depth + usize::from(byte == b'(')).checked_sub((byte == b')').into())?;
        if closed || depth > MAX_TYPE_DEPTH {
            return None;
        }
        closed = byte == b')' && depth == 0;
    }
    let shape: wkt::Wkt<f64> = text.parse().ok()?;
    let mut bytes = Vec::new();
    wkb::writer::write_geometry(&mut bytes, &shape, &Default::default()).ok()?;
    Some(bytes)
}

pub(crate) fn short_year(text: &str) -> Error {
    Error::invalid(format_args!(
        "{} is ambiguous: its year has two digits; say where the year is with --date-order dmy, mdy or ymd, which \
         reads such years as 1969 to 2068",
        shown(text)
    ))
}

fn does_not_fit(text: &str, ty: &Type) -> Error {
    Error::invalid(format_args!("{} does not fit type {ty}: it is out of range, or would lose digits", shown(text)))
}

pub(crate) fn not_of_type(cell: &Cell<'_>, ty: &Type) -> Error {
    let text = cell.text().trim();
    let advice = match ty {
        _ if matches!(cell, Cell::Field(_)) && is_word_for_null(text) => {
            format!("; if it stands for null, say so with --null '{text}'")
        }
        Type::Date | Type::Timestamp | Type::Timestamptz | Type::TimestampNs | Type::TimestamptzNs
            if text.parse::<f64>().is_ok() =>
        {
            "; a serial number does not say its unit or its first day, so write dates such as 2024-01-31".to_owned()
        }
        Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. } if text.ends_with('%') => {
            "; 12% could be stored as 12 or as 0.12, so save the column as plain numbers".to_owned()
        }
        Type::Binary | Type::Fixed(_) => "; bytes are written in hexadecimal".to_owned(),
        Type::Geometry { .. } | Type::Geography { .. } => "; write well-known text, such as POINT (1 2)".to_owned(),
        _ if !ty.is_primitive() => "; write it as JSON".to_owned(),
        _ => String::new(),
    };
    Error::invalid(format_args!("{} is not a value of type {ty}{advice}", shown(text)))
}
