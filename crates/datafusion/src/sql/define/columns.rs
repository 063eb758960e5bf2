//! Defining and changing columns.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Volatility};
use datafusion::sql::sqlparser::ast::Ident;
use sastrugi_catalog::Table;
use sastrugi_spec::{ColumnPath, Field, IdentifierCase, Value};
use sastrugi_writer::{ColumnPosition, NewField, UpdateSchema};

use crate::error::{Result, unsupported};
use crate::sql::Run;
use crate::sql::bind::plan_expression;
use crate::sql::constant::constant;
use crate::sql::cursor::Cursor;
use crate::sql::names::{column_path, fold};
use crate::sql::types::TypeReader;

impl Run<'_> {
    /// Reads what follows a column's name: its type, `NOT NULL`, `COMMENT` and `DEFAULT`.
    pub(super) fn column(&self, cursor: &mut Cursor<'_>, types: &mut TypeReader, name: &Ident) -> Result<Field> {
        let ty = types.read(cursor)?;
        let mut field = types.field(name, ty);
        loop {
            field = if cursor.accept("NOT NULL") {
                field.with_required(true)
            } else if cursor.accept("COMMENT") {
                field.with_doc(cursor.string()?)
            } else if cursor.accept("DEFAULT") {
                let value = self.default(cursor, &field)?;
                field.with_write_default(value)
            } else if cursor.accept("NULL") {
                field
            } else {
                return Ok(field);
            };
        }
    }

    fn default(&self, cursor: &mut Cursor<'_>, field: &Field) -> Result<Option<Value>> {
        let expression = cursor.operand()?;
        let varies = |part: &Expr| {
            Ok(matches!(part, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
        };
        // Iceberg stores a value, so `now()` would be the time of this statement for ever.
        if plan_expression(&self.state, expression.clone(), &DFSchema::empty())?.exists(varies)? {
            return unsupported(format_args!("the default {expression}, which is no constant,"));
        }
        constant(&self.state, &expression, field)
    }

    /// Reads a change of columns, if one comes next.
    pub(super) fn column_change(
        &self,
        cursor: &mut Cursor<'_>,
        table: &Table,
        case: IdentifierCase,
    ) -> Result<Option<UpdateSchema>> {
        let schema = table.metadata().current_schema();
        let path = |cursor: &mut Cursor<'_>| Result::<_>::Ok(column_path(&cursor.name()?, schema.fields(), case));
        let mut update = UpdateSchema::new(table);
        if cursor.accept("SET IDENTIFIER FIELDS") {
            update = update.set_identifier_fields(cursor.list(path)?);
        } else if cursor.accept("DROP IDENTIFIER FIELDS") {
            let dropped = cursor.list(|cursor| Ok(schema.resolve(&path(cursor)?)?.id()))?;
            let kept = schema.identifier_field_ids().iter().filter(|id| !dropped.contains(id));
            update = update.set_identifier_fields(kept.filter_map(|id| schema.path(*id)));
        } else if cursor.accept_any(&["ADD COLUMNS", "ADD COLUMN", "ADD"]) {
            let (if_missing, mut types) = (cursor.accept("IF NOT EXISTS"), TypeReader::new(case));
            let added = cursor.list(|cursor| {
                let name = path(cursor)?;
                Ok((self.column(cursor, &mut types, &"".into())?, position(cursor, &name, table, case)?, name))
            })?;
            for (field, position, name) in added.into_iter().filter(|it| !if_missing || schema.find(&it.2).is_none()) {
                let new = if field.is_required() { NewField::required } else { NewField::optional };
                let new = field.doc().into_iter().fold(new(name.clone(), field.ty().clone()), NewField::with_doc);
                update = update.add_field(field.write_default().cloned().into_iter().fold(new, NewField::with_default));
                update = position.into_iter().fold(update, |update, place| update.move_column(name.clone(), place));
            }
        } else if cursor.accept_any(&["DROP COLUMNS", "DROP COLUMN", "DROP"]) {
            let if_there = cursor.accept("IF EXISTS");
            let names = cursor.list(path)?.into_iter().filter(|name| !if_there || schema.find(name).is_some());
            update = names.fold(update, UpdateSchema::drop_column);
        } else if cursor.accept_any(&["RENAME COLUMN", "RENAME"]) {
            let name = path(cursor)?;
            cursor.require("TO")?;
            update = update.rename_column(name, fold(&cursor.identifier()?, case));
        } else if cursor.accept_any(&["ALTER COLUMN", "ALTER"]) {
            let name = path(cursor)?;
            update = if cursor.accept_any(&["TYPE", "SET DATA TYPE"]) {
                update.widen_column(name, TypeReader::new(case).read(cursor)?)
            } else if cursor.accept("COMMENT") {
                update.set_doc(name, cursor.string()?)
            } else if cursor.accept("DROP NOT NULL") {
                update.make_optional(name)
            } else if cursor.accept("DROP DEFAULT") {
                update.drop_default(name)
            } else if cursor.accept("SET DEFAULT") {
                match self.default(cursor, schema.resolve(&name)?)? {
                    Some(value) => update.set_default(name, value),
                    None => update.drop_default(name),
                }
            } else if cursor.sees("SET NOT NULL") {
                return unsupported("making a column required, when any file may hold a null in it,");
            } else if let Some(place) = position(cursor, &name, table, case)? {
                update.move_column(name, place)
            } else {
                return cursor.expected("TYPE, COMMENT, DROP NOT NULL, SET DEFAULT, DROP DEFAULT, FIRST or AFTER");
            };
        } else {
            return Ok(None);
        }
        Ok(Some(update))
    }
}

/// `FIRST`, or `AFTER` a field beside `name`.
fn position(
    cursor: &mut Cursor<'_>,
    name: &ColumnPath,
    table: &Table,
    case: IdentifierCase,
) -> Result<Option<ColumnPosition>> {
    if !cursor.accept("AFTER") {
        return Ok(cursor.accept("FIRST").then_some(ColumnPosition::First));
    }
    let outer = name.parent().into_iter().flat_map(|outer| outer.parts().to_vec()).map(|it| Ident::with_quote('"', it));
    let given = cursor.name()?;
    let other: Vec<Ident> = if given.len() == 1 { outer.chain(given).collect() } else { given };
    Ok(Some(ColumnPosition::After(column_path(&other, table.metadata().current_schema().fields(), case))))
}
