//! A row filter and a column mask, as an analyzer rule of an engine that embeds Sastrugi.
//!
//! Names are folded before any rule runs. So the rule compares exact names, and governs `SELECT card FROM
//! sf.sales.orders` just as it does `SELECT "CARD" FROM sf."SALES"."ORDERS"`.

use std::sync::Arc;

use sastrugi::spec::IdentifierCase;
use sastrugi_datafusion::datafusion::assert_batches_eq;
use sastrugi_datafusion::datafusion::common::config::ConfigOptions;
use sastrugi_datafusion::datafusion::common::tree_node::Transformed;
use sastrugi_datafusion::datafusion::common::{Column, ScalarValue, TableReference};
use sastrugi_datafusion::datafusion::error::Result;
use sastrugi_datafusion::datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use sastrugi_datafusion::datafusion::optimizer::AnalyzerRule;
use sastrugi_datafusion::{IcebergCatalog, Session};

/// Shows only some rows of a table, and stars in place of one of its string columns.
#[derive(Debug)]
pub(crate) struct Policy {
    pub(crate) table: TableReference,
    pub(crate) rows: Expr,
    pub(crate) masked: &'static str,
}

impl Policy {
    fn govern(&self, scan: LogicalPlan) -> Result<LogicalPlan> {
        // A policy for a column that is not there must fail the query, and not let it through.
        let masked = scan.schema().index_of_column(&Column::from_name(self.masked))?;
        let mut columns: Vec<Expr> = scan.schema().iter().map(Expr::from).collect();
        columns[masked] = lit(ScalarValue::new_utf8view("****")).alias_qualified(Some(self.table.clone()), self.masked);
        LogicalPlanBuilder::from(scan).filter(self.rows.clone())?.project(columns)?.build()
    }
}

impl AnalyzerRule for Policy {
    fn name(&self) -> &str {
        "policy"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let governed = plan.transform_up_with_subqueries(|node| match &node {
            LogicalPlan::TableScan(scan) if scan.table_name == self.table => self.govern(node).map(Transformed::yes),
            _ => Ok(Transformed::no(node)),
        });
        Ok(governed?.data)
    }
}

#[tokio::main]
pub(crate) async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let session = Session::new();
    let catalog = IcebergCatalog::new(sastrugi::connect(folder.path()).await?);
    session.attach_with("sf", catalog.identifier_case(IdentifierCase::Upper));
    session.sql("CREATE TABLE sf.sales.orders (id INT, region STRING, card STRING)").await?;
    session.sql("INSERT INTO sf.sales.orders VALUES (1, 'eu', '4111'), (2, 'us', '5500')").await?;

    let table = TableReference::full("sf", "SALES", "ORDERS");
    session.context().add_analyzer_rule(Arc::new(Policy {
        table,
        rows: ident("REGION").eq(lit("eu")),
        masked: "CARD",
    }));

    for query in ["SELECT id, card FROM sf.sales.orders", r#"SELECT "ID", "CARD" FROM sf."SALES"."ORDERS""#] {
        let rows = session.sql(query).await?.collect().await?;
        assert_batches_eq!(
            ["+----+------+", "| ID | CARD |", "+----+------+", "| 1  | **** |", "+----+------+"],
            &rows
        );
    }
    Ok(())
}
