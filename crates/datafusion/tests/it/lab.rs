//! A session on a temporary warehouse, with results as text.

use std::sync::Arc;

use sastrugi::Lake;
use sastrugi_datafusion::datafusion::arrow::array::{Array, RecordBatch};
use sastrugi_datafusion::datafusion::arrow::util::display::array_value_to_string;
use sastrugi_datafusion::datafusion::physical_plan::{ExecutionPlan, collect};
use sastrugi_datafusion::datafusion::prelude::SessionContext;
use sastrugi_datafusion::{Session, into_error, split_statements};
use sastrugi_spec::{Error, ErrorKind};
use sastrugi_testkit::{FaultyCatalog, Warehouse, assert_error};

pub(crate) struct Lab {
    pub(crate) warehouse: Warehouse,
    pub(crate) catalog: Arc<FaultyCatalog>,
    pub(crate) session: Session,
}

/// Each row with bars between its values.
pub(crate) fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let cell = |column: &dyn Array, row| match column.logical_nulls().is_some_and(|nulls| nulls.is_null(row)) {
        true => "NULL".to_owned(),
        false => array_value_to_string(column, row).unwrap(),
    };
    let line = |batch: &RecordBatch, row| batch.columns().iter().map(|it| cell(it, row)).collect::<Vec<_>>().join("|");
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row))).collect()
}

pub(crate) async fn try_rows(session: &Session, statement: &str) -> Result<Vec<String>, Error> {
    let batches = session.sql(statement).await.map_err(into_error)?.collect().await.map_err(into_error)?;
    let mut rows = lines(&batches);
    if !statement.contains("ORDER BY") && !statement.starts_with("DESC") {
        rows.sort();
    }
    Ok(rows)
}

pub(crate) fn nodes(plan: &Arc<dyn ExecutionPlan>, name: &str) -> Vec<Arc<dyn ExecutionPlan>> {
    let own = (plan.name() == name).then(|| plan.clone());
    own.into_iter().chain(plan.children().into_iter().flat_map(|child| nodes(child, name))).collect()
}

impl Lab {
    /// The catalog `lake` with its namespace `db` in use, after a script. Plans have four partitions on any machine.
    pub(crate) async fn new(script: &str) -> Self {
        let warehouse = Warehouse::new().await;
        let catalog = FaultyCatalog::new(warehouse.catalog());
        let config = Session::default_config().with_target_partitions(4);
        let session = Session::from_context(SessionContext::new_with_config(config));
        session.attach("lake", Lake::new(warehouse.catalog()));
        session.attach("faulty", Lake::new(catalog.clone()));
        let lab = Self { warehouse, catalog, session };
        lab.run(&format!("USE db; {script}")).await;
        lab
    }

    /// The rows of the last statement, sorted unless it orders them.
    pub(crate) async fn run(&self, script: &str) -> Vec<String> {
        let mut rows = Vec::new();
        for statement in split_statements(script).unwrap() {
            rows = try_rows(&self.session, statement).await.unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
        rows
    }

    pub(crate) async fn check(&self, script: &str, expected: &[&str]) {
        assert_eq!(self.run(script).await, expected, "{script}");
    }

    pub(crate) async fn refuses(&self, statement: &str, kind: ErrorKind, fragment: &str) {
        let outcome = try_rows(&self.session, statement).await;
        assert!(outcome.is_err(), "{statement} gave {outcome:?}");
        assert_error(outcome, kind, fragment);
    }

    /// Runs a query, and returns its rows and its plan with the metrics.
    pub(crate) async fn executed(&self, query: &str) -> (Vec<String>, Arc<dyn ExecutionPlan>) {
        let plan = self.session.sql(query).await.unwrap().create_physical_plan().await.unwrap();
        (lines(&collect(plan.clone(), self.session.context().task_ctx()).await.unwrap()), plan)
    }

    /// A metric summed over the scans of a query.
    pub(crate) async fn metric(&self, query: &str, name: &str) -> usize {
        let scans = nodes(&self.executed(query).await.1, "IcebergScanExec");
        let named = |scan: &Arc<dyn ExecutionPlan>| scan.metrics().unwrap().sum(|it| it.value().name() == name);
        scans.iter().map(|scan| named(scan).unwrap_or_else(|| panic!("no metric {name}")).as_usize()).sum()
    }

    pub(crate) async fn snapshot(&self, table: &str) -> i64 {
        self.warehouse.load(table).await.metadata().current_snapshot().unwrap().id().0
    }
}

pub(crate) const ORDERS: &str = "
    CREATE TABLE orders (id BIGINT NOT NULL, status STRING, total DECIMAL(9, 2));
    INSERT INTO orders VALUES (1, 'paid', 40), (2, 'void', 250), (3, 'paid', 120.5);";
