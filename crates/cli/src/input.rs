//! The arguments that name input files and say how to read them.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sastrugi::import::{
    BlankRows, DateOrder, DecimalMark, Header, Import, InputFormat, Padding, Quoting, UnknownColumns,
};

use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Reading the files (needed only when an error asks)")]
pub(crate) struct InputArguments {
    /// CSV, JSON Lines or Parquet files; - is standard input
    #[arg(value_name = "FILE", required = true, help_heading = None)]
    files: Vec<PathBuf>,
    /// The format of the files
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<Format>,
    /// The encoding of text that is neither UTF-8 nor UTF-16, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The character between CSV fields, or "tab"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// How a quote inside a quoted CSV field is written; with none, quotes are ordinary text
    #[arg(long, value_name = "STYLE", default_value = "doubled")]
    quoting: Quotes,
    /// The line that names the columns, from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// There is no header: the fields are the table's columns, in order
    #[arg(long, conflicts_with = "header_line")]
    no_header: bool,
    /// Leave out this many rows at the end of each CSV file
    #[arg(long, value_name = "N")]
    footer_rows: Option<u16>,
    /// Load a CSV row that has no values as a row of nulls
    #[arg(long)]
    keep_blank_rows: bool,
    /// Remove spaces around unquoted CSV strings
    #[arg(long)]
    trim: bool,
    /// A CSV field that stands for null, such as NA; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// How to read dates such as 03/04/2024
    #[arg(long, value_name = "ORDER")]
    date_order: Option<Order>,
    /// How to read numbers such as 1,200
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<Mark>,
    /// Leave out columns that the table does not have
    #[arg(long)]
    ignore_unknown_columns: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    #[value(alias = "json")]
    Jsonl,
    Parquet,
}

#[derive(Clone, Copy, ValueEnum)]
enum Quotes {
    Doubled,
    Backslash,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text.parse().map_err(|_| "write one character, or tab"),
    }
}

impl InputArguments {
    pub(crate) fn import(&self) -> Outcome<Import> {
        let is_stdin = |file: &PathBuf| file.as_os_str() == "-";
        if self.files.iter().filter(|file| is_stdin(file)).count() > 1 {
            return Err(Failure::Usage("standard input can be read only once".to_owned()));
        }
        let mut import = self.files.iter().fold(Import::new(), |import, file| match is_stdin(file) {
            true => import.reader("standard input", std::io::stdin()),
            false => import.file(file),
        });
        import = self.encoding.iter().fold(import, |import, label| import.encoding(label));
        import = self.delimiter.into_iter().fold(import, Import::delimiter);
        import = self.footer_rows.map(usize::from).into_iter().fold(import, Import::footer_rows);
        import = self.null.iter().fold(import, Import::null);
        if let Some(format) = self.input_format {
            import = import.input_format(match format {
                Format::Csv => InputFormat::Csv,
                Format::Jsonl => InputFormat::JsonLines,
                Format::Parquet => InputFormat::Parquet,
            });
        }
        if let Some(order) = self.date_order {
            import = import.date_order(match order {
                Order::Dmy => DateOrder::DayFirst,
                Order::Mdy => DateOrder::MonthFirst,
                Order::Ymd => DateOrder::YearFirst,
            });
        }
        if let Some(mark) = self.decimal_mark {
            import = import.decimal_mark(match mark {
                Mark::Point => DecimalMark::Point,
                Mark::Comma => DecimalMark::Comma,
            });
        }
        Ok(import
            .quoting(match self.quoting {
                Quotes::Doubled => Quoting::Doubled,
                Quotes::Backslash => Quoting::Backslash,
                Quotes::None => Quoting::None,
            })
            .blank_rows(if self.keep_blank_rows { BlankRows::Keep } else { BlankRows::Skip })
            .header(self.header_line.map_or(if self.no_header { Header::Absent } else { Header::Detect }, Header::Line))
            .padding(if self.trim { Padding::Trim } else { Padding::Keep })
            .unknown_columns(if self.ignore_unknown_columns { UnknownColumns::Ignore } else { UnknownColumns::Refuse }))
    }
}
