//! Finding and creating tables.

use std::fmt;

use arrow_schema::{Field, Schema};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::column::{Column, Route, is_text};
use crate::dialect::{Identifier, SqlType, string_literal};
use crate::sql::Client;

#[derive(Clone, Debug)]
pub(super) struct TableName {
    pub(super) database: Identifier,
    pub(super) dataset: Identifier,
    pub(super) table: Identifier,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.database, self.dataset, self.table)
    }
}

/// The columns that can be loaded.
#[derive(Clone, Debug)]
pub(super) struct Table(pub(super) Vec<TableColumn>);

#[derive(Clone, Debug)]
pub(super) struct TableColumn {
    pub(super) name: Identifier,
    /// An unknown type matters only if the input has that column.
    pub(super) ty: Result<SqlType>,
    required: bool,
}

/// How an Arrow schema becomes a new table.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Creation {
    pub(super) keep_case: bool,
    /// A schema that was given means its nullability. A batch's is often an accident of its values.
    pub(super) keep_required: bool,
}

impl Table {
    /// `None` if there is no such table that the role can see.
    pub(super) async fn describe(client: &Client, name: &TableName) -> Result<Option<Self>> {
        let rows = match client.query(format!("DESCRIBE TABLE {name}")).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            rows => rows?.into_text().await?,
        };
        let stored = rows.iter().filter(|row| row.get("kind") != Some("VIRTUAL")).map(|row| {
            let name = Identifier::exact(row.get("name").unwrap_or_default())?;
            let ty = row.get("type").unwrap_or_default().parse();
            Ok(TableColumn { name, ty, required: row.get("null?") == Some("N") })
        });
        Ok(Some(Self(stored.collect::<Result<_>>()?)))
    }

    /// The table that would hold batches of `schema`.
    pub(super) fn design(schema: &Schema, creation: Creation) -> Result<Self> {
        let columns = schema.fields().iter().map(|field| {
            let exact = || Identifier::exact(field.name());
            let name = folded(field.name()).filter(|_| !creation.keep_case).map_or_else(exact, Ok)?;
            let required = creation.keep_required && !field.is_nullable();
            Ok(TableColumn { name, ty: Ok(column_type(field)?), required })
        });
        Ok(Self(columns.collect::<Result<_>>()?))
    }

    /// Creates the table, and its dataset if that is missing too. Tells whether it was.
    pub(super) async fn create(&self, client: &Client, name: &TableName) -> Result<bool> {
        let TableName { database, dataset, .. } = name;
        // `IF NOT EXISTS` would need the privilege to create schemas even where there is nothing to create.
        let show = format!("SHOW SCHEMAS IN DATABASE {database} STARTS WITH {}", string_literal(dataset.as_str()));
        let schemas = client.query(show).await?.into_text().await?;
        let is_new_dataset = !schemas.iter().any(|row| row.get("name") == Some(dataset.as_str()));
        if is_new_dataset {
            client.execute(format!("CREATE SCHEMA IF NOT EXISTS {database}.{dataset}")).await?;
        }
        let columns = self.0.iter().map(|column| {
            Ok(format!("{} {}{}", column.name, column.ty.clone()?, if column.required { " NOT NULL" } else { "" }))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?.join(", ");
        client.execute(format!("CREATE TABLE IF NOT EXISTS {name} ({columns})")).await?;
        Ok(is_new_dataset)
    }

    /// `source`, with the type that a load would convert it to, if it would.
    pub(super) fn retyped(&self, source: &Field) -> Result<Field> {
        let Some(TableColumn { name, ty: Ok(ty), .. }) = self.find(source.name())? else { return Ok(source.clone()) };
        Ok(match Column::new(name.clone(), ty.clone(), source) {
            column @ Column { route: Route::Exact(_), .. } => column.checked_field(source).with_name(source.name()),
            _ => source.clone(),
        })
    }

    /// The column that the caller's `name` stands for: the exact one, or else the folded one, or else the only one that
    /// differs by case alone.
    pub(super) fn find(&self, name: &str) -> Result<Option<&TableColumn>> {
        let named = |name: &str| self.0.iter().find(|column| column.name.as_str() == name);
        if let Some(column) = named(name).or_else(|| named(folded(name)?.as_str())) {
            return Ok(Some(column));
        }
        let mut alike = self.0.iter().filter(|column| column.name.as_str().eq_ignore_ascii_case(name));
        match (alike.next(), alike.next()) {
            (Some(one), Some(other)) => {
                Err(Error::invalid(format_args!("it could be {} or {}", one.name, other.name)).with_field(name))
            }
            (found, _) => Ok(found),
        }
    }
}

/// What `name` would be if it were written in SQL without quotes.
fn folded(name: &str) -> Option<Identifier> {
    Identifier::exact(name.to_ascii_uppercase()).ok().filter(Identifier::is_plain)
}

fn column_type(field: &Field) -> Result<SqlType> {
    if field.extension_type_name() == Some("arrow.json") && is_text(field.data_type()) {
        return Ok(SqlType::Variant);
    }
    Ok(match SqlType::from_arrow(field)?.into_ty() {
        SqlType::Binary(_) => SqlType::Binary(None),
        ty => ty,
    })
}
