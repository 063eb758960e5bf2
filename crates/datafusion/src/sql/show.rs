//! `SHOW` and `DESCRIBE`.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, StringArray};
use datafusion::logical_expr::{ident, lit};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_catalog::{LoadedView, Table, TableName};
use sastrugi_spec::{ErrorKind, Field, IdentifierCase, Schema, Value};

use super::Run;
use super::bind::{Binder, Source, view_text};
use super::cursor::Cursor;
use super::names::{Place, iceberg_catalog, quoted};
use super::results::texts;
use super::types::{member_text, string_literal, type_text};
use crate::error::{Result, invalid, unless};

/// A table or a view.
enum Stored {
    Table(Table),
    View(TableName, LoadedView),
}

impl Stored {
    fn schema(&self) -> &Schema {
        match self {
            Self::Table(table) => table.metadata().current_schema(),
            Self::View(_, view) => view.metadata().current_schema(),
        }
    }

    fn properties(&self) -> std::collections::BTreeMap<String, String> {
        match self {
            Self::Table(table) => {
                let version = ("format-version".to_owned(), table.metadata().format_version().to_string());
                table.metadata().properties().clone().into_iter().chain([version]).collect()
            }
            Self::View(_, view) => view.metadata().properties().clone(),
        }
    }
}

impl Run<'_> {
    /// `None` for what DataFusion shows itself, such as settings and functions.
    pub(super) async fn show(&self, cursor: &mut Cursor<'_>) -> Result<Option<DataFrame>> {
        let frame = if cursor.accept("CATALOGS") {
            let mut names = self.state.catalog_list().catalog_names();
            names.retain(|name| iceberg_catalog(&self.state, name).is_some());
            names.sort();
            like(cursor, self.columns([("catalog", texts(names))])?, "catalog")?
        } else if cursor.accept_any(&["SCHEMAS", "NAMESPACES", "DATABASES"]) {
            let place = self.within(cursor)?;
            let mut all = place.lake().await?.list_namespaces().await?;
            if !place.parts.is_empty() {
                let outer = place.existing_namespace().await?;
                all.retain(|it| *it != outer && it.levels().starts_with(outer.levels()));
            }
            like(cursor, self.columns([("namespace", texts(all.iter().map(ToString::to_string)))])?, "namespace")?
        } else if cursor.sees("TABLES") || cursor.sees("VIEWS") {
            let of_views = !cursor.accept("TABLES") && cursor.accept("VIEWS");
            let names = names_in(&self.within(cursor)?, of_views).await?;
            let namespaces = texts(names.iter().map(|name| name.namespace().to_string()));
            like(
                cursor,
                self.columns([("namespace", namespaces), ("name", texts(names.iter().map(TableName::name)))])?,
                "name",
            )?
        } else if cursor.accept_any(&["COLUMNS IN", "COLUMNS FROM"]) {
            let name = cursor.name()?;
            like(cursor, self.columns_of(&name).await?, "column_name")?
        } else if cursor.accept("TBLPROPERTIES") {
            let mut properties = stored(&self.table_place(&cursor.name()?)?).await?.properties();
            if *cursor.peek(0) == Token::LParen {
                let keys = cursor.bracketed(Cursor::text)?;
                properties.retain(|key, _| keys.contains(key));
            }
            self.columns([("key", texts(properties.keys())), ("value", texts(properties.values()))])?
        } else if cursor.accept_any(&["CREATE TABLE", "CREATE VIEW"]) {
            let place = self.table_place(&cursor.name()?)?;
            self.columns([("statement", texts([definition(&stored(&place).await?, place.case().await?)?]))])?
        } else if cursor.accept_any(&["CURRENT NAMESPACE", "CURRENT SCHEMA"]) {
            let text = |text: Option<String>| Arc::new(StringArray::from(vec![text])) as _;
            let namespace = self.scope.namespace.as_ref().map(ToString::to_string);
            self.columns([("catalog", text(self.scope.catalog.clone())), ("namespace", text(namespace))])?
        } else {
            return Ok(None);
        };
        cursor.finish().map(|()| Some(frame))
    }

    /// `None` for the description of a query.
    pub(super) async fn describe(&self, cursor: &mut Cursor<'_>) -> Result<Option<DataFrame>> {
        cursor.accept_any(&["TABLE", "VIEW"]);
        cursor.accept_any(&["EXTENDED", "FORMATTED"]);
        match cursor.name().ok().filter(|_| cursor.rest().is_empty()) {
            Some(name) => self.columns_of(&name).await.map(Some),
            None => Ok(None),
        }
    }

    /// The catalog or the namespace after `IN`, if there is one.
    fn within(&self, cursor: &mut Cursor<'_>) -> Result<Place> {
        let name = if cursor.accept_any(&["IN", "FROM"]) { cursor.name()? } else { Vec::new() };
        self.scope.place(&self.state, &name, 0)
    }

    async fn columns_of(&self, name: &[Ident]) -> Result<DataFrame> {
        let relation = Binder::new(self.state.clone()).relation(name, None, &self.scope).await?;
        let arrow = match &relation.source {
            Source::Table(table) => return self.list_columns(table.own_columns()),
            Source::View(provider) | Source::Metadata(provider) => provider.schema(),
            Source::Foreign(_) => self.context.table_provider(relation.reference).await?.schema(),
        };
        self.list_columns(&sastrugi_arrow::from_arrow_schema(&arrow)?)
    }

    fn list_columns(&self, schema: &Schema) -> Result<DataFrame> {
        let fields = || schema.fields().iter();
        self.columns([
            ("column_name", texts(fields().map(Field::name))),
            ("data_type", texts(fields().map(|field| type_text(field.ty(), IdentifierCase::Exact)))),
            ("is_nullable", Arc::new(fields().map(|field| Some(!field.is_required())).collect::<BooleanArray>()) as _),
            ("default", Arc::new(fields().map(|it| it.write_default().map(Value::to_string)).collect::<StringArray>())),
            ("comment", Arc::new(fields().map(Field::doc).collect::<StringArray>())),
        ])
    }
}

/// Keeps the rows whose `column` fits the pattern after `LIKE`, in which `*` is as `%`.
fn like(cursor: &mut Cursor<'_>, frame: DataFrame, column: &str) -> Result<DataFrame> {
    if !cursor.accept("LIKE") && !matches!(cursor.peek(0), Token::SingleQuotedString(_)) {
        return Ok(frame);
    }
    Ok(frame.filter(ident(column).ilike(lit(cursor.string()?.replace('*', "%"))))?)
}

/// Those of the namespace that is named or in use, or else of all.
async fn names_in(place: &Place, of_views: bool) -> Result<Vec<TableName>> {
    let lake = place.lake().await?;
    let namespaces = match &place.namespace {
        _ if !place.parts.is_empty() => vec![place.existing_namespace().await?],
        Some(in_use) => vec![in_use.clone()],
        None => lake.list_namespaces().await?,
    };
    let mut names = Vec::new();
    for namespace in namespaces {
        names.extend(match of_views {
            true => unless(ErrorKind::Unsupported, lake.list_views(namespace).await)?.unwrap_or_default(),
            false => lake.list_tables(namespace).await?,
        });
    }
    Ok(names)
}

async fn stored(place: &Place) -> Result<Stored> {
    let table = place.with_table_name(|lake, name| async move { lake.load_table(name).await.map(Stored::Table) }).await;
    match table {
        Err(miss) if miss.is_not_found() => {
            let view = |lake: sastrugi::Lake, name: TableName| async move {
                lake.load_view(&name).await.map(|view| Stored::View(name, view))
            };
            place.with_table_name(view).await.map_err(|_| miss)
        }
        table => table,
    }
}

/// The statement that would make it again.
fn definition(stored: &Stored, case: IdentifierCase) -> Result<String> {
    let full_name = |name: &TableName| {
        let parts = name.namespace().levels().iter().map(String::as_str).chain([name.name()]);
        parts.map(|part| quoted(part, case)).collect::<Vec<_>>().join(".")
    };
    let (schema, list) = (stored.schema(), |items: Vec<String>| format!("(\n  {}\n)", items.join(",\n  ")));
    let table = match stored {
        Stored::Table(table) => table,
        Stored::View(name, view) => {
            let Some((_, query)) = view_text(view) else { return invalid(format_args!("the view {name} has no SQL")) };
            let columns = list(schema.fields().iter().map(|field| quoted(field.name(), case)).collect());
            return Ok(format!("CREATE VIEW {} {columns} AS\n{query}", full_name(name)));
        }
    };
    let column = |field: &Field| {
        let default = field.write_default().map(|value| match value {
            Value::Binary(_) => format!(" DEFAULT X'{value}'"),
            _ => format!(" DEFAULT {}", string_literal(&value.to_string())),
        });
        format!("{} {}{}", quoted(field.name(), case), member_text(field, case), default.unwrap_or_default())
    };
    let (metadata, name) = (table.metadata(), table.name().map(full_name).unwrap_or_default());
    let mut text = format!("CREATE TABLE {name} {}", list(schema.fields().iter().map(column).collect()));
    if !metadata.default_spec().is_unpartitioned() {
        text += &format!("\nPARTITIONED BY ({})", metadata.default_spec().describe(schema));
    }
    if !metadata.default_sort_order().is_unsorted() {
        text += &format!("\nSORTED BY ({})", metadata.default_sort_order().describe(schema));
    }
    let properties = stored.properties().into_iter();
    let properties = properties.map(|(key, value)| format!("{} = {}", string_literal(&key), string_literal(&value)));
    Ok(format!("{text}\nTBLPROPERTIES {}", list(properties.collect())))
}
