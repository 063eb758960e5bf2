//! `MERGE`: a join of the table and the source, in which each row takes the first clause that it fits.

use datafusion::common::{DFSchema, JoinType};
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion::sql::sqlparser::ast::{self, MergeAction, MergeClauseKind, MergeInsertKind};
use sastrugi_spec::{Error, Field};

use super::assignments::{Values, alias_of, check_count, with_defaults};
use super::{Target, refuse};
use crate::error::{Result, invalid};
use crate::sql::bind::Planner;
use crate::write::assigned;

pub(super) async fn plan(planner: &Planner, target: &Target, merge: ast::Merge) -> Result<LogicalPlan> {
    refuse(&[("RETURNING", merge.output.is_some())])?;
    if merge.clauses.is_empty() {
        return invalid("MERGE needs at least one WHEN clause");
    }
    let alias = alias_of(&merge.table, target);
    let alone = |relation| vec![ast::TableWithJoins { relation, joins: Vec::new() }];
    let (table, source) = (planner.tables(alone(merge.table)).await?, planner.tables(alone(merge.source)).await?);
    let (table_columns, source_columns) = (table.schema().clone(), source.schema().clone());
    let (marker, number) = (target.own_name("_source"), target.own_name("_clause"));
    let source = with_column(source, lit(true).alias(&marker))?.build()?;

    let has = |wanted: fn(&MergeClauseKind) -> bool| merge.clauses.iter().any(|clause| wanted(&clause.clause_kind));
    let join = match (
        has(|kind| *kind == MergeClauseKind::NotMatchedBySource),
        has(|kind| matches!(kind, MergeClauseKind::NotMatched | MergeClauseKind::NotMatchedByTarget)),
    ) {
        (true, true) => JoinType::Full,
        (true, false) => JoinType::Left,
        (false, true) => JoinType::Right,
        (false, false) => JoinType::Inner,
    };
    let both = table_columns.join(&source_columns)?;
    let on = planner.expression(*merge.on, &both)?;
    let joined = LogicalPlanBuilder::from(table).join_on(source, join, [on])?.build()?;

    let (in_table, in_source) = (target.is_present(&both)?, ident(marker).is_not_null());
    let (mut conditions, mut new_rows) = (Vec::new(), Vec::new());
    for (place, clause) in (0i32..).zip(merge.clauses) {
        let (sides, schema) = match clause.clause_kind {
            MergeClauseKind::Matched => (in_table.clone().and(in_source.clone()), &both),
            MergeClauseKind::NotMatchedBySource => (!in_source.clone(), &*table_columns),
            _ => (!in_table.clone(), &*source_columns),
        };
        let condition = clause.predicate.map(|condition| planner.expression(condition, schema)).transpose()?;
        conditions.push((condition.into_iter().fold(sides, Expr::and), lit(place)));
        let row = new_row(clause.action, &Values { planner, target, schema }, &alias, &source_columns, &both)?;
        new_rows.extend(row.map(|row| (place, row)));
    }
    let rows =
        with_column(joined, case(None, conditions).alias(&number))?.filter(ident(&number).is_not_null())?.build()?;

    let comes = ident(&number).in_list(new_rows.iter().map(|(place, _)| lit(*place)).collect(), false);
    let choose = |column: usize| {
        case(Some(ident(&number)), new_rows.iter().map(|(place, row)| (lit(*place), row[column].clone())).collect())
    };
    let new = (!new_rows.is_empty()).then(|| (comes, (0..target.fields().len()).map(choose).collect()));
    target.change("merge", rows, new)
}

fn with_column(plan: LogicalPlan, column: Expr) -> Result<LogicalPlanBuilder> {
    let columns: Vec<Expr> = plan.schema().iter().map(Expr::from).chain([column]).collect();
    Ok(LogicalPlanBuilder::from(plan).project(columns)?)
}

fn case(operand: Option<Expr>, branches: Vec<(Expr, Expr)>) -> Expr {
    let branches = branches.into_iter().map(|(when, then)| (Box::new(when), Box::new(then)));
    Expr::Case(Case::new(operand.map(Box::new), branches.collect(), None))
}

/// The row that a clause writes, unless it deletes.
fn new_row(
    action: MergeAction,
    values: &Values<'_>,
    alias: &str,
    source: &DFSchema,
    both: &DFSchema,
) -> Result<Option<Vec<Expr>>> {
    let fields = values.target.fields();
    let from_source = || fields.iter().map(|field| namesake(field, source)).collect::<Result<_>>();
    Ok(Some(match action {
        MergeAction::Delete { .. } => return Ok(None),
        MergeAction::Update(update) => {
            refuse(&[(
                "WHERE after UPDATE in MERGE",
                update.update_predicate.is_some() || update.delete_predicate.is_some(),
            )])?;
            match update.assignments.as_slice() {
                [only] if only.target.to_string() == "\"*\"" && values.schema == both => from_source()?,
                _ => values.updated(update.assignments, Some(alias), both)?,
            }
        }
        MergeAction::Insert(insert) => {
            refuse(&[("WHERE after INSERT in MERGE", insert.insert_predicate.is_some())])?;
            let MergeInsertKind::Values(mut given) = insert.kind else { return from_source().map(Some) };
            let Some(row) = given.rows.pop().filter(|_| given.rows.is_empty()) else {
                return invalid("INSERT in MERGE takes one row of values");
            };
            let columns = values.columns(&insert.columns, Some(alias))?;
            check_count(columns.len(), row.content.len())?;
            let row =
                columns.iter().zip(row.content).map(|(field, value)| Ok((field.id(), values.value(value, field)?)));
            with_defaults(fields, row.collect::<Result<Vec<_>>>()?)?
        }
    }))
}

/// The source's column for `field`, by its name in any case.
fn namesake(field: &Field, source: &DFSchema) -> Result<Expr> {
    let named = |is_same: fn(&str, &str) -> bool| source.iter().filter(move |(_, it)| is_same(it.name(), field.name()));
    let exact: Vec<_> = named(|a, b| a == b).collect();
    match if exact.is_empty() { named(str::eq_ignore_ascii_case).collect() } else { exact }.as_slice() {
        [column] => assigned(Expr::from(*column), field, source),
        _ => Err(Error::invalid("* needs one column of this name in the source").with_field(field.name()).into()),
    }
}
