//! `CREATE`, `ALTER` and `DROP`.

mod alter;
mod columns;
mod drop;
mod references;
mod table;
mod terms;
mod view;

use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use sastrugi_catalog::Namespace;
use sastrugi_spec::ErrorKind;

use super::cursor::Cursor;
use super::names::fold;
use super::{NAMESPACE_WORDS, Run};
use crate::error::{Result, invalid, unless};

/// What `CREATE` does if the name is taken.
#[derive(Clone, Copy, PartialEq)]
enum IfTaken {
    Fail,
    Keep,
    Replace,
}

impl IfTaken {
    fn parse(cursor: &mut Cursor<'_>, replaces: bool) -> Result<Self> {
        match (replaces, cursor.accept("IF NOT EXISTS")) {
            (true, true) => invalid("a statement takes either OR REPLACE or IF NOT EXISTS"),
            (true, false) => Ok(Self::Replace),
            (false, true) => Ok(Self::Keep),
            (false, false) => Ok(Self::Fail),
        }
    }

    fn allow<T>(self, outcome: sastrugi_spec::Result<T>) -> Result<Option<T>> {
        Ok(if self == Self::Keep { unless(ErrorKind::AlreadyExists, outcome)? } else { Some(outcome?) })
    }
}

impl Run<'_> {
    /// `None` for what DataFusion creates itself, such as an external table.
    pub(super) async fn create(&self, cursor: &mut Cursor<'_>, tokens: &[TokenWithSpan]) -> Result<Option<DataFrame>> {
        let replaces = cursor.accept("OR REPLACE");
        let (before, _) = tokens.split_at(tokens.len() - cursor.rest().len());
        if cursor.accept_any(&["TEMPORARY TABLE", "TEMP TABLE"]) {
            // Those are the only tables that DataFusion has, and it refuses the word.
            let table = TokenWithSpan::wrap(Token::make_keyword("TABLE"));
            return Box::pin(self.query(&[before, &[table], cursor.rest()].concat())).await.map(Some);
        } else if cursor.accept_any(&["TEMPORARY VIEW", "TEMP VIEW"]) {
            let if_taken = IfTaken::parse(cursor, replaces)?;
            self.create_temporary_view(cursor, if_taken).await?;
        } else if cursor.accept_any(&["TABLE", "ICEBERG TABLE"]) {
            let if_taken = IfTaken::parse(cursor, replaces)?;
            return self.create_table(cursor, if_taken).await.map(Some);
        } else if cursor.accept("VIEW") {
            let if_taken = IfTaken::parse(cursor, replaces)?;
            self.create_view(cursor, if_taken).await?;
        } else if cursor.accept_any(&NAMESPACE_WORDS) {
            let if_taken = IfTaken::parse(cursor, replaces)?;
            self.create_namespace(cursor, if_taken).await?;
        } else if ["EXTERNAL", "UNBOUNDED", "FUNCTION"].iter().any(|word| cursor.sees(word)) {
            return Ok(None);
        } else {
            return cursor.expected("TABLE, VIEW or SCHEMA");
        }
        self.nothing().map(Some)
    }

    async fn create_namespace(&self, cursor: &mut Cursor<'_>, if_taken: IfTaken) -> Result<()> {
        let (place, mut properties) = (self.scope.place(&self.state, &cursor.name()?, 1)?, Vec::new());
        while !cursor.rest().is_empty() {
            if cursor.accept("COMMENT") {
                properties.push(("comment".to_owned(), cursor.string()?));
            } else if cursor.accept("LOCATION") {
                properties.push(("location".to_owned(), cursor.string()?));
            } else if cursor.accept_any(&["WITH PROPERTIES", "WITH DBPROPERTIES", "WITH"]) {
                properties.extend(cursor.properties()?);
            } else {
                cursor.finish()?;
            }
        }
        self.check_properties(&properties)?;
        place.provider.ensure_exists().await?;
        let (lake, case) = (place.lake().await?, place.case().await?);
        let namespace = Namespace::new(place.parts.iter().map(|part| fold(part, case)))?;
        self.begin_change();
        if let Some(outer) = namespace.parent() {
            lake.create_namespace(outer).await?;
        }
        if_taken.allow(lake.catalog().create_namespace(&namespace, properties.into_iter().collect()).await).map(drop)
    }
}
