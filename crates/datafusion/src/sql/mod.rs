//! Running statements.

mod bind;
mod call;
mod change;
mod constant;
mod cursor;
mod define;
mod names;
mod query;
mod results;
mod session;
mod show;
mod text;
mod types;
mod using;

use datafusion::execution::SessionState;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, ErrorKind};

pub(crate) use self::bind::{Binder, is_key_list, view_columns, view_text};
pub(crate) use self::change::HIDDEN_PREFIX;
use self::cursor::Cursor;
use self::names::{Place, Scope};
pub use self::session::Session;
pub use self::text::{is_complete, is_setting, split_statements};
pub(crate) use self::types::parse_type;
use crate::error::{Result, invalid};
use crate::write::CommitFence;

const NAMESPACE_WORDS: [&str; 3] = ["SCHEMA", "NAMESPACE", "DATABASE"];

/// What one statement runs in.
struct Run<'a> {
    context: &'a SessionContext,
    state: SessionState,
    scope: Scope,
    text: &'a str,
    is_confined: bool,
}

impl Run<'_> {
    async fn statement(&self) -> Result<DataFrame> {
        let mut tokens = text::tokenize(self.text)?;
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        if tokens.iter().any(|token| token.token == Token::SemiColon) {
            return invalid("this takes one statement at a time");
        }
        // Boxed, so that no caller's stack holds the states of all statements.
        match Box::pin(self.own_statement(&tokens)).await? {
            Some(result) => Ok(result),
            None => Box::pin(self.query(&tokens)).await,
        }
    }

    /// Runs the statement if it is one that we parse ourselves.
    async fn own_statement(&self, tokens: &[TokenWithSpan]) -> Result<Option<DataFrame>> {
        let cursor = &mut Cursor::new(tokens);
        if cursor.accept("SHOW") {
            return self.show(cursor).await;
        } else if cursor.accept_any(&["DESCRIBE", "DESC"]) {
            return self.describe(cursor).await;
        } else if cursor.accept("CREATE") {
            return self.create(cursor, tokens).await;
        } else if cursor.accept("DROP") {
            return self.drop(cursor).await;
        } else if cursor.accept("CALL") {
            return self.call(cursor).await.map(Some);
        } else if cursor.accept_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
            let name = cursor.rest();
            cursor.name().and(cursor.finish())?;
            let delete = ["DELETE", "FROM"].map(|word| TokenWithSpan::wrap(Token::make_keyword(word)));
            return Box::pin(self.query(&[&delete, name].concat())).await.map(Some);
        } else if cursor.accept("ALTER") {
            self.alter(cursor).await?;
        } else if cursor.accept("USE") {
            self.use_name(cursor).await?;
        } else if cursor.accept("ATTACH") {
            self.attach(cursor).await?;
        } else if cursor.accept("DETACH") {
            self.detach(cursor)?;
        } else {
            return Ok(None);
        }
        self.nothing().map(Some)
    }

    fn table_place(&self, name: &[Ident]) -> Result<Place> {
        self.scope.table_place(&self.state, name)
    }

    async fn load(&self, place: &Place) -> Result<Table> {
        place.with_table_name(load_table).await
    }

    /// To be called before anything in a catalog changes.
    fn begin_change(&self) {
        CommitFence::cross(self.state.config());
    }

    /// Refuses what reaches beyond the attached catalogs, if the session serves others.
    fn ensure_free(&self, feature: impl std::fmt::Display) -> Result<()> {
        match self.is_confined {
            true => {
                Err(Error::new(ErrorKind::Unauthorized, format_args!("{feature} is not allowed on a server")).into())
            }
            false => Ok(()),
        }
    }

    fn check_properties(&self, properties: &[(String, String)]) -> Result<()> {
        let names_folder = |key: &str| key == "location" || key.starts_with("write.") && key.ends_with(".path");
        let mut folders = properties.iter().filter(|(key, _)| names_folder(key));
        folders.try_for_each(|(key, _)| self.ensure_free(format_args!("setting {key}")))
    }
}

async fn load_table(lake: sastrugi::Lake, name: sastrugi_catalog::TableName) -> sastrugi_spec::Result<Table> {
    lake.load_table(name).await
}
