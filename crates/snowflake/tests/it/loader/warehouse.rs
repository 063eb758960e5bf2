//! Just enough of one table and its transactions to tell which rows a load leaves.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{ArrayRef, Date32Array, Int64Array, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use sastrugi_snowflake::loader::Loader;
use sastrugi_testkit::snowflake_sql::{Executed, Reply, SqlStandIn};

use crate::sql::fixture::settings;

pub(super) const OLD_IDS: [i128; 2] = [-1, -2];
pub(super) const ORDERS: [[&str; 2]; 2] = [["ID", "NUMBER(19,0)"], ["DAY", "DATE"]];
/// 2024-01-31.
pub(super) const DAY: i32 = 19_753;

pub(super) struct Warehouse {
    pub(super) stand_in: SqlStandIn,
    pub(super) loader: Loader,
    model: Arc<Mutex<Model>>,
}

#[derive(Default)]
struct Model {
    columns: Vec<[String; 2]>,
    has_table: bool,
    has_dataset: bool,
    ids: Vec<i128>,
    /// By session.
    uncommitted: HashMap<usize, Vec<i128>>,
    copied: Vec<RecordBatch>,
    /// The start of a statement, and what the next such statement gets in place of being carried out.
    overrides: Vec<(String, Reply)>,
}

impl Warehouse {
    /// With a table of these names and types, which has [`OLD_IDS`].
    pub(super) async fn with_table(columns: &[[&str; 2]]) -> Self {
        let warehouse = Self::empty(columns).await;
        {
            let mut model = warehouse.model.lock().unwrap();
            (model.has_table, model.has_dataset, model.ids) = (true, true, OLD_IDS.to_vec());
        }
        warehouse
    }

    /// With no dataset. A table that is created has these columns.
    pub(super) async fn empty(columns: &[[&str; 2]]) -> Self {
        let columns = columns.iter().map(|column| column.map(str::to_owned)).collect();
        let model = Arc::new(Mutex::new(Model { columns, ..Model::default() }));
        let shared = Arc::clone(&model);
        let stand_in = SqlStandIn::start(move |statement| shared.lock().unwrap().answer(statement)).await;
        let loader = Loader::new(&settings(&stand_in).database("db").schema("shop").build().unwrap()).unwrap();
        Self { stand_in, loader, model }
    }

    pub(super) fn answer_next(&self, start: &str, reply: Reply) {
        self.model.lock().unwrap().overrides.push((start.to_owned(), reply));
    }

    /// The committed values of the first column, if that is a number.
    pub(super) fn ids(&self) -> Vec<i128> {
        self.model.lock().unwrap().ids.clone()
    }

    pub(super) fn copied(&self) -> Vec<RecordBatch> {
        self.model.lock().unwrap().copied.clone()
    }

    /// The first word of each statement so far, and the second after `CREATE`.
    pub(super) fn steps(&self) -> Vec<String> {
        let step = |text: &String| {
            Vec::from_iter(text.split(' ').take(if text.starts_with("CREATE") { 2 } else { 1 })).join(" ")
        };
        self.stand_in.texts().iter().map(step).collect()
    }

    pub(super) fn last(&self, start: &str) -> String {
        self.stand_in.texts().into_iter().rfind(|text| text.starts_with(start)).unwrap()
    }
}

impl Model {
    fn answer(&mut self, statement: &Executed) -> Reply {
        let (text, session) = (statement.text.as_str(), statement.session.unwrap());
        if let Some(place) = self.overrides.iter().position(|(start, _)| text.starts_with(start)) {
            return self.overrides.remove(place).1;
        }
        let verb = text.split(' ').next().unwrap();
        // As in Snowflake, DDL commits, and so does a statement outside a transaction.
        if matches!(verb, "COMMIT" | "CREATE") {
            self.uncommitted.remove(&session).into_iter().for_each(|ids| self.ids = ids);
        }
        let ids = self.uncommitted.get_mut(&session).unwrap_or(&mut self.ids);
        match verb {
            "DESCRIBE" if self.has_table => return Reply::rows(["name", "type"], self.columns.clone()),
            "DESCRIBE" => return Reply::not_found("Table"),
            "SHOW" => return Reply::rows(["name"], [[if self.has_dataset { "SHOP" } else { "SHOPPING" }]]),
            "DELETE" => return Reply::affected("deleted", std::mem::take(ids).len()),
            "COPY" => {
                let files = Vec::from_iter(statement.staged.iter().map(|file| read_parquet(file)));
                let numbers = files.iter().filter_map(|file| file.column(0).as_primitive_opt::<Decimal128Type>());
                ids.extend(numbers.flatten().flatten());
                self.copied.extend(files.clone());
                return Reply::rows(["ROWS_LOADED"], files.iter().map(|file| [file.num_rows().to_string()]));
            }
            "BEGIN" => assert!(self.uncommitted.insert(session, self.ids.clone()).is_none()),
            "ROLLBACK" => drop(self.uncommitted.remove(&session)),
            _ => {}
        }
        self.has_dataset |= text.starts_with("CREATE SCHEMA");
        self.has_table |= text.starts_with("CREATE TABLE");
        Reply::ok()
    }
}

fn read_parquet(file: &[u8]) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(Bytes::copy_from_slice(file)).unwrap();
    builder.with_batch_size(1 << 20).build().unwrap().next().unwrap().unwrap()
}

/// Rows for [`ORDERS`], all on one day.
pub(super) fn orders(ids: impl IntoIterator<Item = i64>, day: i32) -> RecordBatch {
    let ids = Int64Array::from_iter_values(ids);
    let days = Date32Array::from(vec![day; ids.len()]);
    RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef), ("day", Arc::new(days))]).unwrap()
}
