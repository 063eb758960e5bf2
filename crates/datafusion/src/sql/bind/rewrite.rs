//! Turning the second parse into a statement that DataFusion can plan.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, Ident, ObjectName, TableFactor, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::merged_keys::mark_joins;
use super::survey::{self, Survey};
use super::{Relation, clauses, end_of, identifiers, stars};
use crate::error::{Fault, Result, invalid, refuse};
use crate::functions::Function;
use crate::sql::names::in_quotes;
use crate::sql::text::is_word;

/// Plans the tables that have been bound, which the statement now calls `""."".NUMBER`.
#[derive(Debug, Default)]
pub(super) struct BoundTables(Vec<(TableReference, Arc<dyn TableProvider>)>);

impl RelationPlanner for BoundTables {
    fn plan_relation(
        &self,
        factor: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> datafusion::error::Result<RelationPlanning> {
        if let TableFactor::Table { name, alias, args: None, .. } = &factor
            && let [catalog, _, number] = identifiers(name).as_slice()
            && catalog.value.is_empty()
            && let Some((reference, provider)) = number.value.parse().ok().and_then(|number: usize| self.0.get(number))
        {
            let plan =
                LogicalPlanBuilder::scan(reference.clone(), provider_as_source(provider.clone()), None)?.build()?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))));
        }
        Ok(RelationPlanning::Original(Box::new(factor)))
    }
}

/// Spells `UPDATE SET *` as `UPDATE SET "*" = 0`, and `INSERT *` as `INSERT ROW`, which the parser takes.
pub(super) fn spell_out_stars(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut spelled: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let words = match spelled.as_slice() {
            _ if token.token != Token::Mul => vec![token.token],
            [.., update, set] if is_word(update, "UPDATE") && is_word(set, "SET") => {
                vec![Token::make_word("*", Some('"')), Token::Eq, Token::Number("0".to_owned(), false)]
            }
            [.., then, insert] if is_word(then, "THEN") && is_word(insert, "INSERT") => {
                vec![Token::make_keyword("ROW")]
            }
            _ => vec![token.token],
        };
        spelled.extend(words.into_iter().map(|word| TokenWithSpan::new(word, token.span)));
    }
    spelled
}

pub(super) struct Rewriter<'a> {
    relations: &'a HashMap<Location, Relation>,
    /// The metadata columns that each table has been given.
    extras: &'a HashMap<Location, Vec<String>>,
    paths: std::slice::Iter<'a, ast::JsonPath>,
    common_tables: &'a HashMap<Location, Location>,
    /// The folded name of each common table expression, by where its definition ends.
    defined: HashMap<Location, String>,
    tables: &'a mut BoundTables,
}

fn exactly<'a>(parts: impl IntoIterator<Item = &'a str>) -> ObjectName {
    parts.into_iter().map(|part| Ident::with_quote('"', part)).collect::<Vec<_>>().into()
}

fn full_name(reference: &TableReference) -> ObjectName {
    exactly(reference.to_vec().iter().map(String::as_str))
}

fn flow(outcome: Result<()>) -> ControlFlow<Fault> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(
        relations: &'a HashMap<Location, Relation>,
        extras: &'a HashMap<Location, Vec<String>>,
        survey: &'a Survey,
        tables: &'a mut BoundTables,
    ) -> Self {
        Self {
            relations,
            extras,
            paths: survey.paths.iter(),
            common_tables: &survey.common_tables,
            defined: HashMap::new(),
            tables,
        }
    }

    pub(super) fn rewrite(mut self, statement: &mut Statement) -> Result<()> {
        survey::visit(statement, &mut self).break_value().map_or(Ok(()), Err)
    }

    fn table(&mut self, factor: &mut TableFactor) -> Result<()> {
        clauses::table(factor)?;
        let TableFactor::Table { name, alias, args, .. } = factor else { return Ok(()) };
        let typed = identifiers(name).pop().unwrap_or_else(|| "".into());
        if args.is_some() && typed.quote_style.is_none() && name.0.len() == 1 {
            *name = vec![Ident::new(typed.value.to_lowercase())].into();
        }
        let Some(end) = end_of(name) else { return Ok(()) };
        let (own_name, exact) =
            match (self.common_tables.get(&end).and_then(|it| self.defined.get(it)), self.relations.get(&end)) {
                (Some(defined), _) => (defined.as_str(), exactly([defined.as_str()])),
                (_, Some(relation)) if let Some(provider) = relation.provider() => {
                    self.tables.0.push((relation.reference.clone(), provider));
                    (relation.reference.table(), exactly(["", "", &(self.tables.0.len() - 1).to_string()]))
                }
                (_, Some(relation)) => (relation.reference.table(), full_name(&relation.reference)),
                _ => return Ok(()),
            };
        // Columns can then be qualified by the name as the statement folds it.
        if alias.is_none() && typed.value != own_name {
            *alias = Some(ast::TableAlias { explicit: true, name: typed, columns: Vec::new(), at: None });
        }
        *name = exact;
        Ok(())
    }

    fn expression(&mut self, expression: &mut Expr) -> Result<()> {
        let take = |inner: &mut Expr| std::mem::replace(inner, Expr::value(ast::Value::Null));
        *expression = match expression {
            Expr::JsonAccess { value, path } => {
                let path = path_text(self.paths.next().unwrap_or(path))?;
                call(Function::VariantGet, vec![take(value), Expr::value(ast::Value::SingleQuotedString(path))])
            }
            Expr::Cast { expr, data_type, kind: ast::CastKind::Cast | ast::CastKind::DoubleColon, .. }
                if let Some(function) = converter(data_type) =>
            {
                call(function, vec![take(expr)])
            }
            Expr::TypedString(typed) if let Some(function) = converter(&typed.data_type) => {
                call(function, vec![Expr::Value(typed.value.clone())])
            }
            // A number with an exponent is a double, though other numbers are exact.
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })
                if digits.contains(['e', 'E']) =>
            {
                clauses::to_type(
                    Expr::value(ast::Value::SingleQuotedString(digits.clone())),
                    ast::DataType::DoublePrecision,
                )
            }
            // DataFusion's has nanoseconds and no zone.
            Expr::Function(it)
                if ["now", "current_timestamp"].contains(&it.name.to_string().to_lowercase().as_str()) =>
            {
                clauses::to_type(take(expression), ast::DataType::Timestamp(None, ast::TimezoneInfo::WithTimeZone))
            }
            // DataFusion takes its pattern for a regular expression.
            Expr::SimilarTo { .. } => return refuse(&[("SIMILAR TO (use LIKE or ~)", true)]),
            // The name of a catalog does not fold.
            Expr::CompoundIdentifier(parts) if parts.len() > 3 && parts[0].quote_style.is_none() => {
                let mut catalogs = self.relations.values().filter_map(|relation| relation.reference.catalog());
                if let Some(catalog) = catalogs.find(|name| name.eq_ignore_ascii_case(&parts[0].value)) {
                    catalog.clone_into(&mut parts[0].value);
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        Ok(())
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = Fault;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Fault> {
        if let ast::Statement::Insert(ast::Insert { table: ast::TableObject::TableName(name), .. }) = statement
            && let Some(relation) = end_of(name).and_then(|end| self.relations.get(&end))
        {
            *name = full_name(&relation.reference);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Fault> {
        let names = query.with.iter().flat_map(|with| &with.cte_tables).map(|table| &table.alias.name);
        self.defined.extend(names.map(|name| (name.span.end, name.value.clone())));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Fault> {
        flow(clauses::query(query))
    }

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Fault> {
        stars::exclude(self.extras, select);
        flow(clauses::select(select))
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Fault> {
        flow(self.table(factor))
    }

    fn post_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Fault> {
        select.from.iter_mut().for_each(mark_joins);
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Fault> {
        if let TableFactor::NestedJoin { table_with_joins, .. } = factor {
            mark_joins(table_with_joins);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Fault> {
        flow(self.expression(expression))
    }
}

/// The function that a cast to this type is.
fn converter(ty: &ast::DataType) -> Option<Function> {
    match ty {
        ast::DataType::Uuid => Some(Function::ToUuid),
        ast::DataType::Custom(name, _) => match name.to_string().to_lowercase().as_str() {
            "variant" => Some(Function::ToVariant),
            "geometry" | "geography" => Some(Function::GeomFromText),
            _ => None,
        },
        _ => None,
    }
}

fn call(function: Function, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| ast::FunctionArg::Unnamed(argument.into())).collect();
    Expr::Function(ast::Function {
        name: exactly([function.name()]),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn path_text(path: &ast::JsonPath) -> Result<String> {
    let mut text = "$".to_owned();
    for step in &path.path {
        let _ = match step {
            ast::JsonPathElem::Dot { key, quoted: false } => write!(text, ".{key}"),
            ast::JsonPathElem::Dot { key, .. } => write!(text, "[{}]", in_quotes(key)),
            ast::JsonPathElem::Bracket { key } | ast::JsonPathElem::ColonBracket { key } => match key {
                Expr::Value(it) if let ast::Value::Number(index, _) = &it.value => write!(text, "[{index}]"),
                Expr::Value(it) if let ast::Value::SingleQuotedString(name) = &it.value => {
                    write!(text, "[{}]", in_quotes(name))
                }
                _ => return invalid(format_args!("a path takes a number or a string in brackets, not {key}")),
            },
        };
    }
    Ok(text)
}
