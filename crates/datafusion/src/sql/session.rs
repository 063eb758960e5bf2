//! The entry point for SQL.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use futures::future::{BoxFuture, join_all};
use sastrugi::Lake;

use super::Run;
use super::names::Scope;
use super::types::ColumnTypes;
use super::using::{change_settings, register};
use crate::IcebergCatalog;
use crate::functions::functions;
use crate::meaning::{CheckedWrites, Operands, Shields, SqlMeaning, correct_logical_rules, correct_physical_rules};
use crate::settings::Settings;

/// A DataFusion session that runs every statement on Iceberg tables. Clones share their catalogs and settings.
///
/// `docs/sql.md` in the repository has the statements, and the rules for names.
///
/// ```
/// use sastrugi_datafusion::Session;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (warehouse, _) = sastrugi_testkit::orders().await;
/// let session = Session::new();
/// session.attach("lake", sastrugi::connect(warehouse.path()).await?);
/// session.sql("USE db").await?;
/// session.sql("UPDATE orders SET total = total * 2 WHERE status = 'paid'").await?;
/// assert_eq!(session.sql("SELECT * FROM orders WHERE total > 200").await?.count().await?, 2);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Session {
    context: SessionContext,
    is_confined: bool,
}

impl Session {
    /// A session with the [default config](Self::default_config), and no catalog yet.
    pub fn new() -> Self {
        Self::from_context(SessionContext::new_with_config(Self::default_config()))
    }

    /// DataFusion's defaults, but that `0.1` is an exact decimal, and `information_schema` is on.
    pub fn default_config() -> SessionConfig {
        let mut config = SessionConfig::new().with_information_schema(true).with_option_extension(Settings::default());
        config.options_mut().sql_parser.parse_float_as_decimal = true;
        config
    }

    /// A session in a context of your own, with its memory limit, functions, analyzer rules and other tables.
    ///
    /// The context gains our functions, our options, our rules against DataFusion's wrong results, and our rules for
    /// types, which replace any `TypePlanner` that it has.
    pub fn from_context(context: SessionContext) -> Self {
        let shared = context.state_ref();
        let mut state = shared.write();
        let mut builder = SessionStateBuilder::new_from_existing(state.clone())
            .with_session_id(state.session_id().to_owned())
            .with_type_planner(Arc::new(ColumnTypes));
        // Ours must see an operator before a planner that settles it does.
        builder.expr_planners().get_or_insert_default().insert(0, Arc::new(Operands));
        builder.scalar_functions().get_or_insert_default().extend(functions());
        let rules = &mut builder.analyzer().get_or_insert_default().rules;
        rules.insert(0, Arc::new(SqlMeaning));
        rules.push(Arc::new(Shields));
        rules.push(Arc::new(CheckedWrites));
        correct_logical_rules(&mut builder.optimizer().get_or_insert_default().rules);
        correct_physical_rules(&mut builder.physical_optimizers().get_or_insert_default().rules);
        *state = builder.build();
        // In DataFusion 55 the first drops rows that other aggregates need, and the second breaks plans with structs.
        let optimizer = &mut state.config_mut().options_mut().optimizer;
        optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        optimizer.enable_leaf_expression_pushdown = false;
        drop(state);
        change_settings(&context, |_| ());
        Self { context, is_confined: false }
    }

    /// Makes it fit to serve others: statements can then reach only the attached catalogs.
    ///
    /// It refuses `ATTACH`, `DETACH`, `COPY`, temporary and external tables, folders and files that a statement names,
    /// and settings of DataFusion's runtime.
    #[must_use]
    pub fn confined(self) -> Self {
        Self { is_confined: true, ..self }
    }

    /// The context underneath.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Adds a catalog, in place of any of the same name. The first is the one in use until `USE` names another.
    pub fn attach(&self, name: impl Into<String>, lake: Lake) {
        self.attach_with(name, IcebergCatalog::new(lake));
    }

    /// Like [`attach`](Self::attach), for a provider that connects later or folds names.
    pub fn attach_with(&self, name: impl Into<String>, catalog: IcebergCatalog) {
        register(&self.context, name.into(), catalog);
    }

    /// Runs one statement. [`split_statements`](crate::split_statements) divides a script.
    ///
    /// A query is planned, and runs when its frame is read. It sees one snapshot of each table, however often it names
    /// the table. Any other statement has run and committed when this returns; one that writes rows gives their `count`.
    ///
    /// # Errors
    /// DataFusion's. [`into_error`](crate::into_error) gives the kind of one that began in Sastrugi.
    pub fn sql(&self, statement: &str) -> impl Future<Output = datafusion::error::Result<DataFrame>> + Send + use<> {
        let (Self { context, is_confined }, text) = (self.clone(), statement.to_owned());
        async move {
            let state = context.state();
            let run = Run { scope: Scope::of(&state)?, state, context: &context, text: &text, is_confined };
            Ok(run.statement().await?)
        }
    }

    /// Waits, for at most `timeout`, until the catalogs that were used have sent their reports of scans. Call it before
    /// the program ends.
    pub fn flush_reports(&self, timeout: Duration) -> BoxFuture<'static, ()> {
        let catalogs = self.context.catalog_names().into_iter().filter_map(|name| self.context.catalog(&name));
        let lakes: Vec<Lake> =
            catalogs.filter_map(|catalog| catalog.downcast_ref::<IcebergCatalog>()?.connected().cloned()).collect();
        Box::pin(async move {
            join_all(lakes.iter().map(|lake| lake.catalog().flush_reports(timeout))).await;
        })
    }
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("catalogs", &self.context.catalog_names()).finish_non_exhaustive()
    }
}
