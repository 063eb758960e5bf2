//! The new row that a `SET` list, or a list of columns and values, stands for.

use datafusion::common::DFSchema;
use datafusion::functions::core::expr_fn::{get_field, named_struct};
use datafusion::logical_expr::{Expr, lit};
use datafusion::sql::sqlparser::ast::{self, ObjectName};
use sastrugi_spec::{ColumnPath, Error, Field, Type};

use super::Target;
use crate::error::{Result, invalid, unsupported};
use crate::sql::bind::Planner;
use crate::write::{assigned, default_value};

pub(super) struct Values<'a> {
    pub(super) planner: &'a Planner,
    pub(super) target: &'a Target,
    /// The columns that the values may name.
    pub(super) schema: &'a DFSchema,
}

impl Values<'_> {
    /// An expression, or the word `DEFAULT`.
    pub(super) fn value(&self, value: ast::Expr, field: &Field) -> Result<Expr> {
        let value = match value {
            ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default") => {
                default_value(field)?
            }
            value => self.planner.expression(value, self.schema)?,
        };
        assigned(value, field, self.schema)
    }

    /// The field that is assigned to, after any name of the table.
    fn path(&self, name: &ObjectName, table_alias: Option<&str>) -> Result<ColumnPath> {
        let parts: Vec<&str> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
        let (columns, whole) = (self.target.table().own_columns(), ColumnPath::new(parts.iter().copied()));
        let path = match parts.split_first() {
            Some((first, rest))
                if Some(*first) == table_alias && !rest.is_empty() && columns.find(&whole).is_none() =>
            {
                ColumnPath::new(rest.iter().copied())
            }
            _ => whole,
        };
        columns.resolve(&path)?;
        Ok(path)
    }

    /// The columns that a list names, or all if it is empty.
    pub(super) fn columns(&self, names: &[ObjectName], table_alias: Option<&str>) -> Result<Vec<&Field>> {
        let mut fields: Vec<&Field> = Vec::new();
        for name in names {
            let path = self.path(name, table_alias)?;
            match self.target.table().own_columns().resolve(&path)? {
                _ if path.parts().len() > 1 => return unsupported("inserting into a field of a column"),
                field if fields.iter().any(|it| it.id() == field.id()) => return named_twice(field),
                field => fields.push(field),
            }
        }
        Ok(if names.is_empty() { self.target.fields().iter().collect() } else { fields })
    }

    /// A value for each of the table's columns, with the old one where there is no assignment.
    pub(super) fn updated(
        &self,
        assignments: Vec<ast::Assignment>,
        table_alias: Option<&str>,
        rows: &DFSchema,
    ) -> Result<Vec<Expr>> {
        let mut given = Vec::new();
        for ast::Assignment { target, value } in assignments {
            let pairs = match (target, value) {
                (ast::AssignmentTarget::ColumnName(name), value) => vec![(name, value)],
                (ast::AssignmentTarget::Tuple(names), ast::Expr::Tuple(values)) if names.len() == values.len() => {
                    names.into_iter().zip(values).collect()
                }
                _ => return invalid("a list of columns after SET takes a list of as many values"),
            };
            for (name, value) in pairs {
                let path = self.path(&name, table_alias)?;
                given.push((self.value(value, self.target.table().own_columns().resolve(&path)?)?, path));
            }
        }
        let given: Vec<_> = given.iter().map(|(value, path)| (path.parts(), value)).collect();
        self.target
            .fields()
            .iter()
            .map(|field| replaced(field, self.target.old_value(field, rows)?, &given, rows))
            .collect()
    }
}

fn named_twice<T>(field: &Field) -> Result<T> {
    Err(Error::invalid("it is given more than one value").with_field(field.name()).into())
}

/// The value of `field` once those of `given` that lie in it are assigned.
fn replaced(field: &Field, old: Expr, given: &[(&[String], &Expr)], rows: &DFSchema) -> Result<Expr> {
    let own = given
        .iter()
        .filter_map(|(path, value)| Some((path.split_first().filter(|it| it.0 == field.name())?.1, *value)));
    let own: Vec<_> = own.collect();
    match (own.as_slice(), field.ty()) {
        ([], _) => assigned(old, field, rows),
        ([([], value)], _) => Ok((*value).clone()),
        (own, _) if own.iter().any(|(path, _)| path.is_empty()) => named_twice(field),
        (own, Type::Struct(members)) => {
            let mut arguments = Vec::new();
            for member in members.fields() {
                arguments
                    .extend([lit(member.name()), replaced(member, get_field(old.clone(), member.name()), own, rows)?]);
            }
            assigned(named_struct(arguments), field, rows)
        }
        _ => unsupported("assigning to a part of a list or a map"),
    }
}

/// A value for each of `all`: its own among those that are `given`, or else its default.
pub(super) fn with_defaults(
    all: &[Field],
    given: impl IntoIterator<Item = (sastrugi_spec::FieldId, Expr)>,
) -> Result<Vec<Expr>> {
    let mut given: std::collections::HashMap<_, _> = given.into_iter().collect();
    let default = |field| assigned(default_value(field)?, field, &DFSchema::empty());
    all.iter().map(|field| given.remove(&field.id()).map_or_else(|| default(field), Ok)).collect()
}

pub(super) fn check_count(columns: usize, values: usize) -> Result<()> {
    if columns == values { Ok(()) } else { invalid(format_args!("{values} values are given for {columns} columns")) }
}

/// The name by which a statement's columns are qualified.
pub(super) fn alias_of(factor: &ast::TableFactor, target: &Target) -> String {
    match factor {
        ast::TableFactor::Table { alias: Some(alias), .. } => alias.name.value.clone(),
        _ => target.reference().table().to_owned(),
    }
}
