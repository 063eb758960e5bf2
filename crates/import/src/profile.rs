//! What the values of one text column have in common, and so the narrowest type that holds them all.

use std::sync::Arc;

use sastrugi_spec::{Result, Type};

use crate::cell::{Cell, shown};
use crate::options::Options;
use crate::scalar::short_year;
use crate::spelling::datetime::{self, Moment};
use crate::spelling::{Evidence, FileHints, Reading, Style, number};

/// Where a value was read.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) file: &'a Arc<str>,
    pub(crate) line: u64,
    pub(crate) options: &'a Options,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Boolean,
    Number,
    /// A date or a timestamp without an offset.
    Local,
    Instant,
    Time,
    Text,
}

/// The value that made a column text, where others in it have a type.
pub(crate) struct Misfit {
    pub(crate) file: Arc<str>,
    pub(crate) description: String,
}

#[derive(Default)]
pub(crate) struct Profile {
    kind: Option<Kind>,
    first: Option<Misfit>,
    misfit: Option<Misfit>,
    /// How many values were looked at after the column turned out to be text.
    texts: usize,
    numbers: Numbers,
    has_time: bool,
    has_nanos: bool,
    beyond_nanos: bool,
    short_year: Option<(u64, String)>,
    /// Of the current file only, as each may have its own style.
    pub(crate) evidence: Evidence,
    /// What the numbers come to if the doubtful ones are read with a decimal point, and with a decimal comma.
    doubtful: [Numbers; 2],
}

#[derive(Clone, Copy, Default)]
struct Numbers {
    whole_digits: usize,
    scale: usize,
    /// Some value has a fraction, has an exponent or is not finite.
    fractional: bool,
    needs_floating: bool,
    beyond_long: bool,
    beyond_double: bool,
    /// Some value could be a code, and some value is surely an amount.
    codes: bool,
    amounts: bool,
}

impl Numbers {
    fn of(plain: &str) -> Self {
        let body = plain.trim_start_matches('-');
        if !body.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            return Self { fractional: true, needs_floating: true, ..Self::default() };
        }
        let (whole, fraction) = body.split_once('.').unwrap_or((body, ""));
        let scale = fraction.len();
        let survives = || body.parse::<f64>().is_ok_and(|value| scale < 400 && format!("{value:.scale$}") == body);
        Self {
            whole_digits: whole.len(),
            scale,
            fractional: whole.len() < body.len(),
            amounts: whole.len() < body.len(),
            beyond_long: whole.len() > 18 && plain.parse::<i64>().is_err(),
            beyond_double: body.trim_matches(['0', '.']).len() > 15 && !survives(),
            ..Self::default()
        }
    }

    fn add(&mut self, other: Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.fractional |= other.fractional;
        self.needs_floating |= other.needs_floating;
        self.beyond_long |= other.beyond_long;
        self.beyond_double |= other.beyond_double;
        self.codes |= other.codes;
        self.amounts |= other.amounts;
    }

    fn ty(&self) -> Type {
        let exact = u8::try_from(self.scale).ok().filter(|_| self.whole_digits + self.scale <= 38);
        match exact {
            _ if self.codes && !self.amounts => Type::String,
            _ if !self.fractional && !self.beyond_long => Type::Long,
            _ if self.fractional && !self.beyond_double => Type::Double,
            Some(scale) if !self.needs_floating => Type::Decimal { precision: 38, scale },
            _ => Type::String,
        }
    }
}

impl Profile {
    /// Takes in a cell that is neither an array nor an object.
    pub(crate) fn observe(&mut self, cell: &Cell<'_>, place: Place<'_>) {
        // A text column is looked at a little longer, to tell one that starts with a stray word from prose.
        let settled = self.kind == Some(Kind::Text) && (self.misfit.is_some() || self.texts > 3);
        if settled || cell.is_blank() {
            return;
        }
        let kind = self.classify(cell, place);
        let here = || Misfit {
            file: place.file.clone(),
            description: format!("{} on line {}", shown(cell.text().trim()), place.line),
        };
        match self.kind {
            None => (self.kind, self.first) = (Some(kind), Some(here())),
            Some(Kind::Text) if kind == Kind::Text => self.texts += 1,
            Some(Kind::Text) => self.misfit = self.first.take(),
            Some(known) if known == kind => {}
            Some(_) => (self.kind, self.misfit) = (Some(Kind::Text), Some(here())),
        }
    }

    fn classify(&mut self, cell: &Cell<'_>, place: Place<'_>) -> Kind {
        let text = cell.text().trim();
        match cell {
            Cell::Boolean(_) => return Kind::Boolean,
            Cell::Number(plain) => {
                self.numbers.add(Numbers::of(plain));
                return Kind::Number;
            }
            Cell::Field(_) if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
                return Kind::Boolean;
            }
            Cell::Field(_) if !matches!(self.kind, Some(Kind::Local | Kind::Instant)) => {
                if let Some(kind) = self.classify_number(text, place) {
                    return kind;
                }
            }
            _ => {}
        }
        if let Some(reading) = datetime::read(text, place.options.date_order) {
            return self.classify_moment(reading, text, place.line);
        }
        // 3:15 is as likely a score or a duration.
        let clock = datetime::read_clock(text).filter(|_| text.len() > 4 || text.ends_with(['m', 'M']));
        match clock.filter(|clock| clock.offset.is_none() && clock.nanos % 1000 == 0) {
            Some(_) => Kind::Time,
            None => Kind::Text,
        }
    }

    fn classify_number(&mut self, text: &str, place: Place<'_>) -> Option<Kind> {
        let (currency, amount) = number::split_currency(text);
        let reading = number::read(&amount, place.options.decimal_mark)?;
        if currency.is_some_and(|sign| self.evidence.record_currency(sign, place.line, text).is_err()) {
            return Some(Kind::Text);
        }
        let plain = match reading {
            Reading::Plain(plain) => plain,
            Reading::Only(style, plain) => {
                self.evidence.record(style, place.line, text);
                plain
            }
            Reading::Either([(style, with_point), (_, with_comma)]) => {
                self.evidence.record_doubt(style, place.line, text);
                self.doubtful[0].add(Numbers::of(&with_point));
                self.doubtful[1].add(Numbers::of(&with_comma));
                return Some(Kind::Number);
            }
        };
        // Nan and Inf are also names, so they do not make a column numeric by themselves.
        let codes = (currency.is_none() && number::could_be_code(text)) || plain.ends_with(char::is_alphabetic);
        let numbers = Numbers::of(&plain);
        self.numbers.add(Numbers { codes, amounts: numbers.amounts && !codes, ..numbers });
        Some(if number::has_leading_zero(&plain) { Kind::Text } else { Kind::Number })
    }

    fn classify_moment(&mut self, reading: Reading<Moment>, text: &str, line: u64) -> Kind {
        let moment = match reading {
            Reading::Plain(moment) => moment,
            Reading::Only(style, moment) => {
                self.evidence.record(style, line, text);
                moment
            }
            Reading::Either([(style, moment), _]) => {
                self.evidence.record_doubt(style, line, text);
                moment
            }
        };
        // Versions and sort codes look like 1.2.10 and 10-11-12, and phone numbers like 2024 11 12.
        let is_short_date = text.contains('/') || (text.len() == "31.01.24".len() && text.contains('.'));
        let numeric = !text.contains(char::is_alphabetic) && moment.clock.is_none();
        if numeric && (text.split(' ').count() == 3 && !text.contains('.') || moment.short_year && !is_short_date) {
            return Kind::Text;
        }
        if moment.short_year {
            self.short_year.get_or_insert_with(|| (line, text.to_owned()));
        }
        self.has_time |= moment.clock.is_some();
        self.has_nanos |= moment.nanos() % 1000 != 0;
        self.beyond_nanos |= i64::try_from(moment.nanos()).is_err();
        if moment.clock.is_some_and(|clock| clock.offset.is_some()) { Kind::Instant } else { Kind::Local }
    }

    pub(crate) fn is_number(&self) -> bool {
        self.kind == Some(Kind::Number)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.kind.is_none()
    }

    /// Settles the doubtful values of the file that has just ended.
    pub(crate) fn end_file(&mut self, hints: FileHints) -> Result<()> {
        let (evidence, doubtful) = (std::mem::take(&mut self.evidence), std::mem::take(&mut self.doubtful));
        if self.kind == Some(Kind::Text) {
            return Ok(());
        }
        if let Some((line, text)) = &self.short_year {
            return Err(short_year(text).context(format_args!("line {line}")));
        }
        match evidence.verdict(hints)? {
            Some(Style::DecimalPoint) => self.numbers.add(doubtful[0]),
            Some(Style::DecimalComma) => self.numbers.add(doubtful[1]),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn misfit(&self) -> Option<&Misfit> {
        self.misfit.as_ref()
    }

    pub(crate) fn ty(&self) -> Type {
        match self.kind {
            None | Some(Kind::Text) => Type::String,
            Some(Kind::Boolean) => Type::Boolean,
            Some(Kind::Number) => self.numbers.ty(),
            Some(Kind::Time) => Type::Time,
            Some(Kind::Local | Kind::Instant) if self.has_nanos && self.beyond_nanos => Type::String,
            Some(Kind::Local) if self.has_nanos => Type::TimestampNs,
            Some(Kind::Local) if self.has_time => Type::Timestamp,
            Some(Kind::Local) => Type::Date,
            Some(Kind::Instant) if self.has_nanos => Type::TimestamptzNs,
            Some(Kind::Instant) => Type::Timestamptz,
        }
    }
}
