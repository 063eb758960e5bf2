//! The settings that decide what a file leaves open.

use encoding_rs::Encoding;
use sastrugi_spec::{FormatVersion, Type};

/// The format of an input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// Delimited text.
    Csv,
    /// One JSON object after another, or one array of them.
    JsonLines,
    /// Apache Parquet.
    Parquet,
}

/// The order of the parts of a date such as 03/04/05.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// Day, month, year.
    DayFirst,
    /// Month, day, year.
    MonthFirst,
    /// Year, month, day.
    YearFirst,
}

/// The mark before the fraction of a number. The other one may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// 1,200.5
    Point,
    /// 1.200,5
    Comma,
}

/// Where a CSV file names its columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Header {
    /// On the first line, or below a title.
    #[default]
    Detect,
    /// On this line, counted from 1. What is above it is skipped.
    Line(u64),
    /// Nowhere: the fields are the table's columns, in order.
    Absent,
}

/// What becomes of spaces around an unquoted CSV field in a string column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// They are part of the value, unless the header shows that the file pads its delimiters.
    #[default]
    Keep,
    /// They are removed.
    Trim,
}

/// How a CSV file writes a field that holds a quote, a delimiter or a line end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quoting {
    /// In quotes, with its own quotes written twice, as in RFC 4180 and spreadsheets.
    #[default]
    Doubled,
    /// In quotes, with a backslash before its own quotes and backslashes.
    Backslash,
    /// It cannot: a quote is a character like any other, as in many tab-separated files.
    None,
}

/// What becomes of a CSV row that has a field for each column, and no value in any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlankRows {
    /// It is left out, as a spreadsheet saves its empty rows so.
    #[default]
    Skip,
    /// It is a row of nulls.
    Keep,
}

/// What becomes of a column that the table does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnknownColumns {
    /// It is an error, since its values would be lost.
    #[default]
    Refuse,
    /// It is left out.
    Ignore,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) format: Option<InputFormat>,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) delimiter: Option<u8>,
    pub(crate) quoting: Quoting,
    pub(crate) header: Header,
    pub(crate) blank_rows: BlankRows,
    pub(crate) footer_rows: Option<usize>,
    pub(crate) padding: Padding,
    pub(crate) null_texts: Vec<String>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) unknown_columns: UnknownColumns,
    pub(crate) format_version: Option<FormatVersion>,
    pub(crate) column_types: Vec<(String, Type)>,
}
