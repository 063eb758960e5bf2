//! The plan of a stored view.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use sastrugi_catalog::{LoadedView, Namespace, TableName};
use sastrugi_spec::{Error, IdentifierCase, Type};

use super::Binder;
use crate::error::{Result, invalid, unsupported};
use crate::provider::arrow_field;
use crate::sql::names::{Scope, iceberg_catalog, reference};
use crate::sql::text::{is_word, tokenize};
use crate::write::{assigned, loosened};

/// The dialect that our views are stored under.
pub(crate) const DIALECT: &str = "datafusion";
/// The property with the names that a view's query gave its columns when the view was made, as a JSON list.
pub(crate) const QUERY_COLUMNS: &str = "sastrugi.query-column-names";

pub(crate) fn view_columns(view: &LoadedView) -> SchemaRef {
    let fields = view.metadata().current_schema().fields().iter().map(|field| loosened(&arrow_field(field)));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The dialect and the query: ours if the view has it, or else its first.
pub(crate) fn view_text(view: &LoadedView) -> Option<(&str, &str)> {
    let version = view.metadata().current_version();
    let first = || version.representations().iter().find_map(|it| it.dialect().zip(it.sql()));
    version.sql(DIALECT).map(|text| (DIALECT, text)).or_else(first)
}

/// Whether a token would run without an error, and give other values than the view's author saw.
fn means_something_else(token: &TokenWithSpan, dialect: &str) -> bool {
    match &token.token {
        _ if dialect == DIALECT => false,
        Token::Div | Token::LBracket => true,
        Token::SingleQuotedString(text) => text.contains('\\'),
        Token::Word(word) if word.quote_style == Some('"') => dialect.eq_ignore_ascii_case("spark"),
        _ => is_word(token, "concat"),
    }
}

fn would_round(given: &DataType, stored: &Type) -> bool {
    let scale = match stored {
        Type::Int | Type::Long => 0,
        Type::Decimal { scale, .. } => i16::from(*scale),
        Type::Date => return matches!(given, DataType::Timestamp(..)),
        _ => return false,
    };
    given.is_floating() || matches!(given, DataType::Decimal128(_, digits) if i16::from(*digits) > scale)
}

impl Binder {
    pub(crate) async fn view_plan(
        &self,
        catalog: &str,
        name: &TableName,
        view: &LoadedView,
        outer: &[TableReference],
    ) -> Result<LogicalPlan> {
        let Some((dialect, text)) = view_text(view) else { return unsupported("a view without SQL") };
        let tokens = tokenize(text)?;
        if let Some(odd) = tokens.iter().find(|token| means_something_else(token, dialect)) {
            let feature = format!("{} in the dialect {dialect:?}, where it may mean something else,", odd.token);
            return Err(Error::unsupported(feature)
                .with_hint(format_args!("give the view a query in {DIALECT:?}"))
                .into());
        }
        let (version, views) = (view.metadata().current_version(), [outer, &[reference(catalog, name)]].concat());
        let default_catalog = version.default_catalog().unwrap_or(catalog).to_owned();
        let scope = Scope {
            null_order: Some(match dialect.to_lowercase().as_str() {
                "spark" | "hive" | "flink" => "nulls_min",
                "trino" | "duckdb" => "nulls_last",
                _ => "nulls_max",
            }),
            ..Scope::of_view(default_catalog, Namespace::new(version.default_namespace()).ok(), views)
        };
        let folding = match iceberg_catalog(&self.state, catalog) {
            Some(catalog) => Some(catalog.case().await?).filter(|case| *case != IdentifierCase::Exact),
            None => None,
        };
        let plan = self.nested_query(&tokens, &scope, folding).await?;
        let (given, fields) = (plan.schema().clone(), view.metadata().current_schema().fields());

        // `SELECT *` may give more columns than it did, or in another order.
        let property = |key| view.metadata().properties().get(key);
        let recorded: Option<Vec<String>> = match dialect {
            DIALECT => property(QUERY_COLUMNS).and_then(|names| serde_json::from_str(names).ok()),
            "spark" => property("spark.query-column-names").map(|names| names.split(',').map(str::to_owned).collect()),
            _ => None,
        };
        let recorded = recorded.filter(|names| names.len() == fields.len());
        let mut columns = Vec::new();
        for (place, field) in fields.iter().enumerate() {
            let wanted = recorded.as_ref().map_or(field.name(), |names| &names[place]);
            let is_named = |place: &usize| given.fields().get(*place).is_some_and(|it| it.name() == wanted);
            let by_name = || Some(place).filter(is_named).or_else(|| (0..given.fields().len()).find(is_named));
            // Engines differ in what they call a computed column.
            let is_column = wanted.chars().all(|c| c.is_alphanumeric() || c == '_');
            let by_place = Some(place).filter(|_| given.fields().len() == fields.len());
            let found = match recorded {
                Some(_) => by_name().or(by_place.filter(|_| !is_column || dialect != DIALECT)),
                None => by_place.or_else(by_name),
            };
            let Some(found) = found else {
                return invalid(format_args!("its query no longer has a column {wanted:?}"));
            };
            if would_round(given.field(found).data_type(), field.ty()) {
                return invalid(format_args!("its column {wanted:?} no longer fits the type {}", field.ty()));
            }
            columns.push(assigned(Expr::from(given.qualified_field(found)), field, &given)?.alias(field.name()));
        }
        Ok(LogicalPlanBuilder::from(plan).project(columns)?.build()?)
    }
}
