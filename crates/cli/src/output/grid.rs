//! Aligned columns for people, printed as the rows arrive.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use console::{Term, measure_text_width, style, truncate_str};

use super::Destination;
use crate::terminal::{counted, escape};

/// The widths are those of the first rows: this many, or on a terminal as many as come in this time.
const MEASURED_ROWS: usize = 1000;
const MEASURED_TIME: Duration = Duration::from_millis(500);
/// A terminal is not fitted at the price of columns narrower than this.
const NARROWEST: usize = 32;
/// One long value does not pad every other row beyond this.
const WIDEST: usize = 120;
const NULL: &str = "null";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Align {
    /// Text, which is cut short to fit a terminal.
    Left,
    /// Text that is never cut.
    Whole,
    /// Numbers, which are never cut.
    Right,
}

type Row = Vec<Option<String>>;

pub(crate) struct Grid {
    header: Vec<String>,
    aligns: Vec<Align>,
    noun: &'static str,
    terminal_width: Option<usize>,
    started: Instant,
    waiting: Vec<Row>,
    /// Set once the header has been printed.
    widths: Option<Vec<usize>>,
    longest_text: usize,
    rows: u64,
}

impl Grid {
    /// `noun` is what the last line counts.
    pub(crate) fn new<'a>(
        columns: impl IntoIterator<Item = (&'a str, Align)>,
        noun: &'static str,
        out: &Destination,
    ) -> Self {
        let (header, aligns) = columns.into_iter().map(|(name, align)| (escape(name).into_owned(), align)).unzip();
        Self {
            header,
            aligns,
            noun,
            terminal_width: out.is_terminal().then(|| Term::stdout().size().1.into()),
            started: Instant::now(),
            waiting: Vec::new(),
            widths: None,
            longest_text: usize::MAX,
            rows: 0,
        }
    }

    pub(crate) fn push(&mut self, mut row: Row, out: &mut Destination) -> io::Result<()> {
        row.iter_mut().flatten().for_each(|cell| *cell = escape(cell).into_owned());
        self.rows += 1;
        self.waiting.push(row);
        if self.widths.is_some() || self.waiting.len() >= MEASURED_ROWS { self.print_waiting(out) } else { Ok(()) }
    }

    /// Call this when more rows may be slow to come.
    pub(crate) fn flush(&mut self, out: &mut Destination) -> io::Result<()> {
        if out.is_terminal() && self.started.elapsed() > MEASURED_TIME {
            self.print_waiting(out)?;
        }
        out.flush()
    }

    pub(crate) fn finish(mut self, out: &mut Destination) -> io::Result<()> {
        self.print_waiting(out)?;
        writeln!(out, "({})", counted(self.rows, self.noun))
    }

    fn print_waiting(&mut self, out: &mut Destination) -> io::Result<()> {
        if self.widths.is_none() {
            let widths = self.measure();
            let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
            self.widths = Some(widths);
            self.print(&self.header.iter().cloned().map(Some).collect(), out)?;
            writeln!(out, "{rule}")?;
        }
        std::mem::take(&mut self.waiting).iter().try_for_each(|row| self.print(row, out))
    }

    fn measure(&mut self) -> Vec<usize> {
        let mut widths: Vec<usize> = self.header.iter().map(|name| measure_text_width(name)).collect();
        for row in &self.waiting {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = measure_text_width(cell.as_deref().unwrap_or(NULL)).max(*width).min(WIDEST);
            }
        }
        let cut_to = |longest: usize| {
            let cut = move |(width, align): (&usize, &Align)| {
                if *align == Align::Left { longest.min(*width) } else { *width }
            };
            widths.iter().zip(&self.aligns).map(cut)
        };
        if let Some(terminal) = self.terminal_width {
            let fits = |longest: &usize| cut_to(*longest).map(|width| width + 3).sum::<usize>() <= terminal + 3;
            self.longest_text = (NARROWEST..=WIDEST).rev().find(fits).unwrap_or(NARROWEST);
        }
        cut_to(self.longest_text).collect()
    }

    fn print(&self, row: &Row, out: &mut Destination) -> io::Result<()> {
        let mut line = String::new();
        let columns = self.widths.iter().flatten().zip(&self.aligns);
        for (index, (cell, (width, align))) in row.iter().zip(columns).enumerate() {
            let text = match cell {
                None if out.is_terminal() => style(NULL).dim().to_string().into(),
                None => NULL.into(),
                Some(text) if *align == Align::Left && measure_text_width(text) > self.longest_text => {
                    truncate_str(text, self.longest_text, "…")
                }
                Some(text) => text.into(),
            };
            let padding = " ".repeat(width.saturating_sub(measure_text_width(&text)));
            let separator = if index == 0 { "" } else { " │ " };
            line.extend(if *align == Align::Right {
                [separator, &padding, &text]
            } else {
                [separator, &text, &padding]
            });
        }
        writeln!(out, "{}", line.trim_end())
    }
}
