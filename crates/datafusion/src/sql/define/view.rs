//! `CREATE VIEW`.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_spec::{Error, ErrorKind, FormatVersion, IdentifierCase, Schema};

use super::IfTaken;
use super::table::columns_for;
use crate::error::{Result, invalid};
use crate::sql::Run;
use crate::sql::bind::{Binder, DIALECT, QUERY_COLUMNS, TemporaryView, renamed};
use crate::sql::cursor::Cursor;
use crate::sql::names::{Scope, fold, reference};
use crate::sql::text::Offsets;

/// What comes before `AS`.
struct Heading {
    name: Vec<Ident>,
    /// Each with its comment.
    columns: Vec<(Ident, Option<String>)>,
    properties: Vec<(String, String)>,
}

impl Heading {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut heading = Self { name: cursor.name()?, columns: Vec::new(), properties: Vec::new() };
        if *cursor.peek(0) == Token::LParen {
            heading.columns = cursor.bracketed(|cursor| {
                Ok((cursor.identifier()?, cursor.accept("COMMENT").then(|| cursor.string()).transpose()?))
            })?;
        }
        while !cursor.accept("AS") {
            if cursor.accept("COMMENT") {
                heading.properties.push(("comment".to_owned(), cursor.string()?));
            } else if cursor.accept("TBLPROPERTIES") {
                heading.properties.extend(cursor.properties()?);
            } else {
                return cursor.expected("AS");
            }
        }
        Ok(heading)
    }

    fn aliases(&self, case: IdentifierCase) -> Vec<String> {
        self.columns.iter().map(|(name, _)| fold(name, case)).collect()
    }
}

impl Run<'_> {
    pub(super) async fn create_view(&self, cursor: &mut Cursor<'_>, if_taken: IfTaken) -> Result<()> {
        let heading = Heading::parse(cursor)?;
        self.check_properties(&heading.properties)?;
        let place = self.table_place(&heading.name)?;
        place.provider.ensure_exists().await?;
        let (lake, case, name) = (place.lake().await?, place.case().await?, place.name_to_create().await?);

        // The query is bound as it will be each time that it is read.
        let catalog = self.scope.catalog.clone().unwrap_or_else(|| place.catalog.clone());
        let namespace = self.scope.namespace.clone().unwrap_or_else(|| name.namespace().clone());
        let scope = Scope::of_view(catalog.clone(), Some(namespace.clone()), vec![reference(&place.catalog, &name)]);
        let folding = Some(case).filter(|case| *case != IdentifierCase::Exact);
        let plan = Binder::new(self.state.clone()).query(cursor.rest(), &scope, folding).await?;
        let query_columns: Vec<&String> = plan.schema().fields().iter().map(|field| field.name()).collect();
        let query_columns = (QUERY_COLUMNS.to_owned(), serde_json::to_string(&query_columns).map_err(Error::invalid)?);
        let mut columns = columns_for(&renamed(plan, &heading.aliases(case))?, FormatVersion::V3)?.fields().to_vec();
        for (column, comment) in columns.iter_mut().zip(heading.columns).filter_map(|(it, (_, doc))| Some((it, doc?))) {
            *column = column.clone().with_doc(comment);
        }

        let text = Offsets::new(self.text).text_of(cursor.rest()).unwrap_or_default();
        let mut view = lake.create_view(name, Schema::new(columns)?).sql(DIALECT, text).default_namespace(namespace);
        view = heading
            .properties
            .into_iter()
            .chain([query_columns])
            .fold(view, |view, (key, value)| view.property(key, value));
        if catalog != place.catalog {
            view = view.default_catalog(catalog);
        }
        self.begin_change();
        if_taken.allow(if if_taken == IfTaken::Replace { view.or_replace() } else { view }.await).map(drop)
    }

    pub(super) async fn create_temporary_view(&self, cursor: &mut Cursor<'_>, if_taken: IfTaken) -> Result<()> {
        self.ensure_free("a temporary view")?;
        let (heading, defaults) = (Heading::parse(cursor)?, &self.state.config_options().catalog);
        let [name] = heading.name.as_slice() else { return invalid("a temporary view has no namespace") };
        let name = fold(name, IdentifierCase::Lower);
        let full =
            TableReference::full(defaults.default_catalog.as_str(), defaults.default_schema.as_str(), name.as_str());
        match if_taken {
            _ if !self.context.table_exist(full.clone())? => {}
            IfTaken::Fail => return Err(Error::new(ErrorKind::AlreadyExists, format!("{name} exists already")).into()),
            IfTaken::Keep => return Ok(()),
            IfTaken::Replace => {}
        }
        let (binder, scope) =
            (Binder::new(self.state.clone()), Scope { views: vec![full.clone()], ..self.scope.clone() });
        let view = TemporaryView::new(&binder, cursor.rest(), heading.aliases(IdentifierCase::Exact), scope).await?;
        self.context.deregister_table(full.clone())?;
        self.context.register_table(full, Arc::new(view))?;
        Ok(())
    }
}
