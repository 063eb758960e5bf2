//! `ALTER`.

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::{Table, TableName, UpdateNamespaceRequest};
use sastrugi_maintenance::Upgrade;
use sastrugi_spec::IdentifierCase;
use sastrugi_writer::{SetLocation, SetSortOrder, UpdateProperties, UpdateSpec};

use super::references::reference_change;
use super::terms::{Term, texts};
use crate::error::{Result, invalid};
use crate::sql::cursor::Cursor;
use crate::sql::names::{Place, fold};
use crate::sql::{NAMESPACE_WORDS, Run};

type Commit = BoxFuture<'static, sastrugi_spec::Result<Table>>;

impl Run<'_> {
    pub(in crate::sql) async fn alter(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        if cursor.accept_any(&NAMESPACE_WORDS) {
            return self.alter_namespace(cursor).await;
        }
        let is_view = cursor.accept("VIEW");
        if !is_view && !cursor.accept_any(&["TABLE", "ICEBERG TABLE"]) {
            return cursor.expected("TABLE, VIEW or SCHEMA");
        }
        let (if_there, place) = (cursor.accept("IF EXISTS"), self.table_place(&cursor.name()?)?);
        if cursor.accept("RENAME TO") {
            let new_name = cursor.name()?;
            cursor.finish()?;
            return self
                .rename(&place, &new_name, is_view)
                .await
                .or_else(|miss| if if_there && miss.is_not_found() { Ok(()) } else { Err(miss) });
        } else if is_view {
            return cursor.expected("RENAME TO");
        }
        let table = match self.load(&place).await {
            Err(miss) if if_there && miss.is_not_found() => return Ok(()),
            table => table?,
        };
        let commit = self.table_change(cursor, &table, place.case().await?)?;
        cursor.finish()?;
        self.begin_change();
        Ok(commit.await.map(drop)?)
    }

    async fn rename(&self, place: &Place, new_name: &[Ident], is_view: bool) -> Result<()> {
        let mut new = self.table_place(new_name)?;
        if new.parts.len() == new_name.len() {
            new.provider = place.provider.clone();
        } else if new.catalog != place.catalog {
            return invalid("a table or a view cannot move to another catalog");
        }
        let case = place.case().await?;
        let full = if new.parts.len() > 1 { Some(new.new_table_name().await?) } else { None };
        let last = new_name.last().map(|name| fold(name, case)).unwrap_or_default();
        self.begin_change();
        let rename = |lake: sastrugi::Lake, old: TableName| {
            // A name without a namespace keeps the old one's.
            let new = full.clone().map_or_else(|| TableName::new(old.namespace().clone(), &last), Ok);
            async move { if is_view { lake.rename_view(old, new?).await } else { lake.rename_table(old, new?).await } }
        };
        place.with_table_name(rename).await
    }

    fn table_change(&self, cursor: &mut Cursor<'_>, table: &Table, case: IdentifierCase) -> Result<Commit> {
        let columns = table.metadata().current_schema().fields();
        let term = |cursor: &mut Cursor<'_>| Result::<_>::Ok(Term::parse(cursor)?.text(columns, case));
        // A field is given by its name, or as it was added.
        let old_field = |cursor: &mut Cursor<'_>| {
            let names = table.metadata().default_spec().fields().iter().map(|field| field.name());
            let word =
                cursor.clone().identifier().ok().filter(|_| !matches!(cursor.peek(1), Token::LParen | Token::Period));
            let is_it = |name: &&str| word.as_ref().is_some_and(|it| *name == it.value || *name == fold(it, case));
            let name = names.into_iter().find(is_it);
            term(cursor).map(|term| name.map_or(term, str::to_owned))
        };
        let add_field = |cursor: &mut Cursor<'_>, update: UpdateSpec| {
            let term = term(cursor)?;
            Result::<_>::Ok(match cursor.accept("AS") {
                true => update.add_named_field(fold(&cursor.identifier()?, case), term),
                false => update.add_field(term),
            })
        };
        Ok(if cursor.accept("ADD PARTITION FIELD") {
            add_field(cursor, UpdateSpec::new(table))?.into_future()
        } else if cursor.accept("DROP PARTITION FIELD") {
            UpdateSpec::new(table).remove_field(old_field(cursor)?).into_future()
        } else if cursor.accept("REPLACE PARTITION FIELD") {
            let update = UpdateSpec::new(table).remove_field(old_field(cursor)?);
            cursor.require("WITH")?;
            add_field(cursor, update)?.into_future()
        } else if cursor.accept_any(&["WRITE ORDERED BY", "WRITE LOCALLY ORDERED BY"]) {
            SetSortOrder::new(table, texts(&cursor.list(Term::parse_sort_key)?, columns, case)).into_future()
        } else if cursor.accept("WRITE UNORDERED") {
            SetSortOrder::new(table, "").into_future()
        } else if cursor.accept("SET LOCATION") {
            self.ensure_free("LOCATION")?;
            SetLocation::new(table, cursor.string()?).into_future()
        } else if cursor.accept_any(&["SET TBLPROPERTIES", "SET PROPERTIES"]) {
            let properties = cursor.properties()?;
            self.check_properties(&properties)?;
            set_properties(table.clone(), properties).boxed()
        } else if cursor.accept_any(&["UNSET TBLPROPERTIES", "UNSET PROPERTIES"]) {
            cursor.accept("IF EXISTS");
            cursor
                .bracketed(Cursor::text)?
                .into_iter()
                .fold(UpdateProperties::new(table), UpdateProperties::remove)
                .into_future()
        } else if let Some(update) = reference_change(cursor, table)? {
            update.into_future()
        } else if let Some(update) = self.column_change(cursor, table, case)? {
            update.into_future()
        } else {
            return cursor.expected("ADD, ALTER, CREATE, DROP, RENAME, REPLACE, SET, UNSET or WRITE");
        })
    }

    async fn alter_namespace(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        let place = self.scope.place(&self.state, &cursor.name()?, 1)?;
        let mut request = UpdateNamespaceRequest::new(place.existing_namespace().await?);
        if cursor.accept("UNSET PROPERTIES") {
            request = cursor.bracketed(Cursor::text)?.into_iter().fold(request, UpdateNamespaceRequest::remove);
        } else if cursor.accept_any(&["SET PROPERTIES", "SET DBPROPERTIES"]) {
            let properties = cursor.properties()?;
            self.check_properties(&properties)?;
            request = properties.into_iter().fold(request, |request, (key, value)| request.set(key, value));
        } else {
            return cursor.expected("SET PROPERTIES or UNSET PROPERTIES");
        }
        cursor.finish()?;
        self.begin_change();
        Ok(place.lake().await?.catalog().update_namespace(request).await?)
    }
}

/// `format-version` is no property, and upgrades the table once the others are set.
async fn set_properties(mut table: Table, mut properties: Vec<(String, String)>) -> sastrugi_spec::Result<Table> {
    let versions = properties.extract_if(.., |(key, _)| key == "format-version");
    let version = versions.last().map(|(_, version)| version.parse()).transpose()?;
    if !properties.is_empty() {
        table =
            properties.into_iter().fold(UpdateProperties::new(&table), |it, (key, value)| it.set(key, value)).await?;
    }
    if let Some(version) = version {
        Upgrade::new(&table, version).await?;
    }
    Ok(table)
}
