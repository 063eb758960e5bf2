//! Settling values such as 03/04/2024 and 1,200 by the other values of their column.

use sastrugi_spec::{Error, Result};

use super::Style;
use crate::cell::shown;

/// A value in a file.
#[derive(Clone, Debug)]
struct Sighting {
    line: u64,
    text: String,
}

/// What one column of one file has shown of its style.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// The first value that only makes sense in each style.
    shown: Vec<(Style, Sighting)>,
    /// The first value that makes sense in two, and the first of those two.
    doubt: Option<(Style, Sighting)>,
    /// The column's type keeps fewer than three digits of a fraction, which is a reason to doubt 1.000.
    pub(crate) is_coarse: bool,
    /// The first amount with a currency sign.
    currency: Option<(char, Sighting)>,
}

/// What the rest of a file says about decimal marks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FileHints {
    semicolons: bool,
    points: bool,
    commas: bool,
}

impl FileHints {
    pub(crate) fn new(semicolons: bool) -> Self {
        Self { semicolons, ..Self::default() }
    }

    pub(crate) fn add(&mut self, column: &Evidence) {
        self.points |= column.shown.iter().any(|(style, _)| *style == Style::DecimalPoint);
        self.commas |= column.shown.iter().any(|(style, _)| *style == Style::DecimalComma);
    }
}

impl Evidence {
    pub(crate) fn record(&mut self, style: Style, line: u64, text: &str) {
        if self.shown.iter().all(|(known, _)| *known != style) {
            self.shown.push((style, Sighting { line, text: text.to_owned() }));
        }
    }

    /// Records a value that has a meaning in `style` and another in its opposite.
    pub(crate) fn record_doubt(&mut self, style: Style, line: u64, text: &str) {
        self.doubt.get_or_insert_with(|| (style, Sighting { line, text: text.to_owned() }));
    }

    /// Fails if the column has had another sign: without them, the amounts would pass for one currency.
    pub(crate) fn record_currency(&mut self, sign: char, line: u64, text: &str) -> Result<()> {
        match self.currency.get_or_insert_with(|| (sign, Sighting { line, text: text.to_owned() })) {
            (known, _) if *known == sign => Ok(()),
            (_, first) => Err(Error::invalid(format_args!(
                "{} is in another currency than {} on line {}",
                shown(text),
                shown(&first.text),
                first.line
            ))),
        }
    }

    pub(crate) fn currency(&self) -> Option<char> {
        self.currency.as_ref().map(|(sign, _)| *sign)
    }

    /// The style to read the doubtful values in, or `None` if there are none.
    pub(crate) fn verdict(&self, file: FileHints) -> Result<Option<Style>> {
        let Some((style, doubt)) = &self.doubt else { return Ok(None) };
        let is_date = matches!(style, Style::DayFirst | Style::MonthFirst);
        let conflict = match self.shown.as_slice() {
            [(only, _)] => return Ok(Some(*only)),
            [(_, one), (_, other), ..] => format!(
                ", and the column has both {} on line {} and {} on line {}",
                shown(&one.text),
                one.line,
                shown(&other.text),
                other.line
            ),
            [] if is_date => String::new(),
            // 1.200 is the standard spelling of a fraction, so it takes a reason to doubt it. 1,200 never is.
            [] => match (doubt.text.contains([',', '，']), file) {
                (false, FileHints { commas: false, points, semicolons })
                    if points || !(semicolons || self.is_coarse) =>
                {
                    return Ok(Some(Style::DecimalPoint));
                }
                (true, FileHints { semicolons: true, commas: true, points: false }) => {
                    return Ok(Some(Style::DecimalComma));
                }
                _ => String::new(),
            },
        };
        Err(self.undecided(&conflict))
    }

    pub(crate) fn undecided(&self, detail: &str) -> Error {
        let Some((style, Sighting { line, text })) = &self.doubt else { return Error::invalid(detail) };
        let (question, option) = match style {
            Style::DayFirst | Style::MonthFirst => ("the day or the month first", "--date-order dmy or mdy"),
            _ => ("a decimal mark or a thousands mark", "--decimal-mark point or comma"),
        };
        Error::invalid(format_args!(
            "line {line}: {} is ambiguous: it could have {question}{detail}; say which with {option}",
            shown(text)
        ))
    }
}
