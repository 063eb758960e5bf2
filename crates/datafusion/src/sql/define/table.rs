//! `CREATE TABLE`, with or without a query.

use datafusion::arrow::datatypes::Schema as ArrowSchema;
use datafusion::common::TableReference;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi::{CreateTable, Lake};
use sastrugi_arrow::from_arrow_schema_for;
use sastrugi_catalog::{Table, TableName};
use sastrugi_spec::{ErrorKind, Field, FormatVersion, IdentifierCase, Schema, Type};

use super::IfTaken;
use super::terms::{Term, texts};
use crate::IcebergTable;
use crate::error::{Result, invalid, unless};
use crate::functions::is_variant;
use crate::sql::Run;
use crate::sql::bind::Binder;
use crate::sql::change::into_columns;
use crate::sql::cursor::Cursor;
use crate::sql::names::reference;
use crate::sql::types::TypeReader;
use crate::write::{Intent, loosened};

#[derive(Default)]
struct Definition {
    columns: Vec<Field>,
    partitioning: Vec<Term>,
    order: Vec<Term>,
    location: Option<String>,
    properties: Vec<(String, String)>,
}

impl Run<'_> {
    pub(super) async fn create_table(&self, cursor: &mut Cursor<'_>, if_taken: IfTaken) -> Result<DataFrame> {
        let place = self.table_place(&cursor.name()?)?;
        place.provider.ensure_exists().await?;
        let (lake, case, name) = (place.lake().await?, place.case().await?, place.name_to_create().await?);
        let mut definition = self.definition(cursor, case)?;
        if !cursor.accept("AS") {
            cursor.finish()?;
            if definition.columns.is_empty() {
                return invalid("a table needs columns, or AS and a query");
            }
            let create =
                definition.request(lake.create_table(name, Schema::new(definition.columns.clone())?), case, if_taken);
            self.begin_change();
            if_taken.allow(create.await)?;
            return self.nothing();
        }
        let old = unless(ErrorKind::NotFound, lake.load_table(&name).await)?.map(|it| it.metadata().format_version());
        if old.is_some() && if_taken == IfTaken::Keep {
            return self.count(0);
        }
        let rows = Binder::new(self.state.clone()).query(cursor.rest(), &self.scope, Some(case)).await?;
        if definition.columns.is_empty() {
            definition.columns = columns_for(&rows, definition.format_version(old)?)?.fields().to_vec();
        }
        let create =
            definition.request(lake.create_table(&name, Schema::new(definition.columns.clone())?), case, if_taken);
        let Some(transaction) = if_taken.allow(create.transaction().await)? else { return self.count(0) };
        let table = IcebergTable::new(transaction.table()).in_catalog(&place.catalog);
        let filled = self.fill(&table, reference(&place.catalog, &name), rows).await;
        if filled.is_ok() {
            let _committed = transaction.commit().await?;
        } else if old.is_none() {
            withdraw(&lake, &name, table.table()).await.unwrap_or_else(|_| self.begin_change());
        }
        self.count(filled?)
    }

    async fn fill(&self, table: &IcebergTable, name: TableReference, rows: LogicalPlan) -> Result<u64> {
        let fields = table.own_columns().fields();
        let rows = into_columns(rows, &fields.iter().collect::<Vec<_>>(), fields)?;
        self.write(table.destination()?.logical_plan(name, rows, Intent::Append)?).await
    }

    fn definition(&self, cursor: &mut Cursor<'_>, case: IdentifierCase) -> Result<Definition> {
        let (mut definition, mut types) = (Definition::default(), TypeReader::new(case));
        if *cursor.peek(0) == Token::LParen {
            definition.columns = cursor.bracketed(|cursor| {
                let name = cursor.identifier()?;
                self.column(cursor, &mut types, &name)
            })?;
        }
        loop {
            if cursor.accept("USING") {
                cursor.require("iceberg")?;
            } else if cursor.accept_any(&["PARTITIONED BY", "PARTITION BY"]) {
                definition.partitioning.extend(cursor.list(Term::parse)?);
            } else if cursor.accept_any(&["SORTED BY", "ORDERED BY"]) {
                definition.order.extend(cursor.list(Term::parse_sort_key)?);
            } else if cursor.accept("COMMENT") {
                definition.properties.push(("comment".to_owned(), cursor.string()?));
            } else if cursor.accept("LOCATION") {
                self.ensure_free("LOCATION")?;
                definition.location = Some(cursor.string()?);
            } else if cursor.accept_any(&["TBLPROPERTIES", "WITH"]) {
                definition.properties.extend(cursor.properties()?);
            } else {
                return self.check_properties(&definition.properties).map(|()| definition);
            }
        }
    }
}

impl Definition {
    /// A table that is replaced keeps its `old` version, unless another is given.
    fn format_version(&self, old: Option<FormatVersion>) -> Result<FormatVersion> {
        match self.properties.iter().rfind(|(key, _)| key == "format-version") {
            Some((_, version)) => Ok(version.parse()?),
            None => Ok(old.unwrap_or(FormatVersion::V2)),
        }
    }

    fn request(&self, create: CreateTable, case: IdentifierCase, if_taken: IfTaken) -> CreateTable {
        let mut create = self.location.iter().fold(create, CreateTable::location).properties(self.properties.clone());
        if !self.partitioning.is_empty() {
            create = create.partition_by(texts(&self.partitioning, &self.columns, case));
        }
        if !self.order.is_empty() {
            create = create.sort_by(texts(&self.order, &self.columns, case));
        }
        if if_taken == IfTaken::Replace { create.or_replace() } else { create }
    }
}

/// Drops the empty table that a catalog without staging has made already, which would pass for the finished one.
async fn withdraw(lake: &Lake, name: &TableName, ours: &Table) -> sastrugi_spec::Result<()> {
    match unless(ErrorKind::NotFound, lake.load_table(name).await)? {
        Some(it) if it.metadata().uuid() == ours.metadata().uuid() && it.metadata().snapshots().is_empty() => {
            lake.drop_table(name).await
        }
        _ => Ok(()),
    }
}

/// Optional columns that can hold the rows of a query.
pub(super) fn columns_for(rows: &LogicalPlan, version: FormatVersion) -> Result<Schema> {
    let fields: Vec<_> = rows.schema().fields().iter().map(|field| loosened(field)).collect();
    let schema = from_arrow_schema_for(&ArrowSchema::new(fields.clone()), version)?;
    let columns = schema.fields().iter().zip(&fields).map(|(column, given)| match is_variant(given.data_type()) {
        true => column.clone().with_type(Type::Variant),
        false => column.clone(),
    });
    Ok(Schema::new(columns)?)
}
