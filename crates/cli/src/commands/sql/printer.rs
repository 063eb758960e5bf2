//! Runs statements in turn, and sends each result to the output or to standard error.

use std::io::Write;

use futures::TryStreamExt;
use sastrugi::arrow::array::RecordBatch;
use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::{Int64Type, UInt64Type};

use super::engine::{Answer, Engine};
use super::script::Statement;
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::output::{Destination, Format, Output, OutputArguments, Plain, json_objects};
use crate::progress::{Progress, Status};
use crate::terminal::{counted, escape, tell};

pub(super) struct Printer {
    format: Format,
    is_file: bool,
    /// Absent while a result is being written to it.
    destination: Option<Destination>,
    has_printed: bool,
}

impl Printer {
    /// Opens the output first, so that nothing is committed if it cannot be written.
    pub(super) fn new(output: &OutputArguments) -> Outcome<Self> {
        let (format, destination) = (output.format()?, Some(output.destination()?));
        Ok(Self { format, is_file: output.is_file(), destination, has_printed: false })
    }

    pub(super) async fn run(mut self, statements: &[Statement<'_>], engine: &mut Engine, stop: &Interrupt) -> Outcome {
        let last_query = statements.iter().rposition(Statement::is_query);
        let holds_one = matches!(self.format, Format::Csv | Format::Arrow | Format::Parquet);
        for (at, statement) in statements.iter().enumerate() {
            let is_last = at + 1 == statements.len();
            let is_printed = match last_query {
                Some(last_query) if holds_one => at == last_query,
                _ => is_last || statement.is_query(),
            };
            let outcome = self.run_one(statement, is_printed, engine, stop).await;
            outcome.map_err(|failure| {
                statement.locate(match failure {
                    Failure::Interrupted => Failure::CutShort("interrupted; the statement changed nothing".to_owned()),
                    // To end in silence would hide that changes were left undone.
                    Failure::ClosedPipe if !statements[at + 1..].iter().all(Statement::is_query) => {
                        Failure::Failed("the output was closed, so the later statements did not run".to_owned())
                    }
                    other => other,
                })
            })?;
        }
        if self.is_file && !self.has_printed {
            tell("note: no statement had a result, so --output was not written");
            return Ok(());
        }
        self.destination.map_or(Ok(()), Destination::finish)
    }

    async fn run_one(
        &mut self,
        statement: &Statement<'_>,
        is_printed: bool,
        engine: &mut Engine,
        stop: &Interrupt,
    ) -> Outcome {
        let progress = Progress::start("running", Status::default);
        let answer = engine.run(statement, stop).await?;
        if answer.schema.fields().is_empty() {
            return count_rows(answer).await.map(drop);
        }
        let reading = async {
            if is_printed && self.format == Format::Table && statement.gives_prose() {
                self.print_prose(answer, progress).await
            } else if is_printed {
                self.print(answer, progress).await
            } else if statement.is_query() {
                let rows = counted(count_rows(answer).await?, "row");
                drop(progress);
                tell(format_args!("note: {statement}: {rows} left out, as this format holds only the last query's"));
                Ok(())
            } else {
                drop(progress);
                report(statement, answer).await
            }
        };
        // Any other statement has had its effect by now, so it must be reported.
        if statement.is_query() { stop.unless_signalled(reading).await } else { reading.await }
    }

    async fn print(&mut self, mut answer: Answer, progress: Progress) -> Outcome {
        // A query that fails at once leaves no header behind.
        let mut next = answer.batches.try_next().await?;
        let mut progress = Some(progress);
        let plain = Plain::new(&answer.schema, self.format);
        let mut output = Output::new(self.format, self.next_result()?, plain.schema())?;
        progress.take_if(|_| output.shows_rows());
        while let Some(batch) = next {
            output.write(&plain.convert(&batch)?)?;
            next = answer.batches.try_next().await?;
        }
        drop(progress);
        Ok(self.destination.insert(output.end()?).flush()?)
    }

    /// Each value on lines of its own.
    async fn print_prose(&mut self, answer: Answer, progress: Progress) -> Outcome {
        let plain = Plain::new(&answer.schema, self.format);
        let batches: Vec<_> = answer.batches.try_collect().await?;
        drop(progress);
        let mut out = self.next_result()?;
        for batch in batches {
            let batch = plain.convert(&batch)?;
            let columns = || batch.columns().iter().filter_map(|column| column.as_string_opt::<i32>());
            let values = (0..batch.num_rows()).flat_map(|row| columns().map(move |column| column.value(row)));
            values.flat_map(str::lines).try_for_each(|line| writeln!(out, "{}", escape(line)))?;
        }
        Ok(self.destination.insert(out).flush()?)
    }

    fn next_result(&mut self) -> Outcome<Destination> {
        let mut destination = self.destination.take().unwrap_or_else(Destination::stdout);
        if std::mem::replace(&mut self.has_printed, true) && self.format == Format::Table {
            writeln!(destination)?;
        }
        Ok(destination)
    }
}

async fn count_rows(answer: Answer) -> Outcome<u64> {
    Ok(answer.batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows() as u64)).await?)
}

/// Tells what a write or a procedure did.
async fn report(statement: &Statement<'_>, mut answer: Answer) -> Outcome {
    let plain = Plain::new(&answer.schema, Format::Jsonl);
    while let Some(batch) = answer.batches.try_next().await? {
        let lines = match rows_written(&batch) {
            Some(rows) => vec![counted(rows, "row")],
            None => json_objects(&plain.convert(&batch)?)?,
        };
        lines.iter().for_each(|line| tell(statement.about(format_args!("{}: {line}", statement.verb))));
    }
    Ok(())
}

fn rows_written(batch: &RecordBatch) -> Option<u64> {
    let count = batch.column_by_name("count").filter(|count| batch.num_columns() == 1 && count.len() == 1)?;
    let signed = || count.as_primitive_opt::<Int64Type>()?.value(0).try_into().ok();
    count.as_primitive_opt::<UInt64Type>().map(|count| count.value(0)).or_else(signed)
}
