//! The second pass: the rows that take the place of touched rows and files.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, Int64Array, RecordBatch};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use arrow_select::interleave::interleave_record_batch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::{TaskRows, read_numbered};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, FieldId, Result, Schema};
use sastrugi_storage::internal::compute;

use super::edit::{Edit, Fate};
use super::find::Touched;
use super::settings::Mode;
use crate::lineage::{schema_with_lineage, with_metadata_column};
use crate::tasks::CORES;

/// Rows for new files, with their lineage if the table has any.
pub(super) struct Rewritten {
    pub(super) rows: RecordBatch,
    pub(super) replaced: u64,
}

struct Rewriter {
    edit: Arc<dyn Edit>,
    mode: Mode,
    files: Arc<[Touched]>,
    /// The numbers of the files that are read.
    reading: Vec<usize>,
    /// For a file whose untouched rows are copied.
    copying: Projection,
    /// For a file of which only the replaced rows are read.
    replacing: Projection,
    output: SchemaRef,
    has_lineage: bool,
}

/// Columns of the table, and the same followed by any lineage columns and `_pos`.
struct Projection {
    columns: Schema,
    all: Schema,
}

/// The rows come in the order of their files and positions, so that data that was clustered stays so.
pub(super) fn rewritten_rows(
    metadata: &TableMetadata,
    files: &Arc<[Touched]>,
    edit: &Arc<dyn Edit>,
    mode: Mode,
    reader: &TaskReader,
) -> Result<BoxStream<'static, Result<Rewritten>>> {
    let (table, output) = (metadata.current_schema(), schema_with_lineage(metadata)?);
    let lineage = output.fields().get(table.fields().len()..).unwrap_or_default();
    let projection = |columns: Schema| {
        let with_lineage = Schema::new(columns.fields().iter().chain(lineage).cloned())?;
        Ok::<_, Error>(Projection { all: with_metadata_column(&with_lineage, FieldId::POS, "_pos")?, columns })
    };
    let gives_rows =
        |file: &Touched| file.whole == Some(Fate::Replace) || !file.replaced.is_empty() || is_copied(file, mode);
    let rewriter = Arc::new(Rewriter {
        edit: edit.clone(),
        mode,
        files: files.clone(),
        reading: files.iter().enumerate().filter(|(_, file)| gives_rows(file)).map(|(number, _)| number).collect(),
        copying: projection(table.clone())?,
        replacing: projection(table.select(edit.replacing_fields(table)))?,
        output: to_arrow_schema(&output, StringLayout::Plain).into(),
        has_lineage: !lineage.is_empty(),
    });
    let planner = rewriter.clone();
    let tasks = (0..rewriter.reading.len()).map(move |number| planner.task(number));
    let rewriting = read_numbered(reader, tasks, *CORES).map_ok(move |(number, rows)| {
        let rewriter = rewriter.clone();
        compute(move || rewriter.rewrite(number, rows))
    });
    Ok(rewriting.try_buffered(*CORES).boxed())
}

fn is_copied(file: &Touched, mode: Mode) -> bool {
    mode == Mode::CopyOnWrite && !file.emptied
}

impl Rewriter {
    fn file(&self, number: usize) -> (&Touched, &Projection) {
        let file = &self.files[self.reading[number]];
        (file, if is_copied(file, self.mode) { &self.copying } else { &self.replacing })
    }

    fn task(&self, number: usize) -> TaskRows {
        let (file, projection) = self.file(number);
        let wanted = (file.whole.is_none() && !is_copied(file, self.mode)).then(|| file.replaced.runs().collect());
        (file.task.reshaped(&projection.all, BoundExpr::True), wanted)
    }

    fn rewrite(&self, number: usize, mut rows: RecordBatch) -> Result<Rewritten> {
        let (file, projection) = self.file(number);
        let positions = rows.remove_column(rows.num_columns() - 1);
        let positions = positions.as_primitive::<Int64Type>().values();
        let fates: Vec<Fate> = positions.iter().map(|position| file.fate_at(position.cast_unsigned())).collect();
        let with = |wanted: Fate| {
            let chosen = BooleanArray::from(fates.iter().map(|fate| *fate == wanted).collect::<Vec<_>>());
            filter_record_batch(&rows, &chosen).map_err(Error::invalid)
        };
        let old = with(Fate::Replace)?;
        let replaced = old.num_rows() as u64;
        if replaced == 0 {
            return Ok(Rewritten { rows: with(Fate::Keep)?, replaced });
        }
        let new = self.replace(&projection.columns, &old)?;
        if !fates.contains(&Fate::Keep) {
            return Ok(Rewritten { rows: new, replaced });
        }
        let mut next_new = 0..;
        let places = fates.iter().enumerate().filter_map(|(row, fate)| match fate {
            Fate::Keep => Some((1, row)),
            Fate::Replace => Some((0, next_new.next()?)),
            Fate::Delete => None,
        });
        let rows = interleave_record_batch(&[&new, &rows], &places.collect::<Vec<_>>()).map_err(Error::invalid)?;
        Ok(Rewritten { rows, replaced })
    }

    /// A changed row keeps its id, and inherits the sequence number of the commit through a null.
    fn replace(&self, schema: &Schema, old: &RecordBatch) -> Result<RecordBatch> {
        let count = schema.fields().len();
        let values = old.project(&(0..count).collect::<Vec<_>>()).map_err(Error::invalid)?;
        let mut columns = self.edit.replace(schema, &values)?.into_parts().1;
        if self.has_lineage {
            columns.extend([old.column(count).clone(), Arc::new(Int64Array::new_null(old.num_rows()))]);
        }
        RecordBatch::try_new(self.output.clone(), columns).map_err(Error::invalid)
    }
}
