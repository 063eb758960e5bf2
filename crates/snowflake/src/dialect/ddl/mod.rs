//! Statements for Iceberg tables: creating one that Snowflake manages, and showing Snowflake one that it does not.
//!
//! ```
//! use sastrugi_snowflake::dialect::ddl::{RegisterTable, refresh_to};
//!
//! let table = "shop.orders".parse()?;
//! let register = RegisterTable::from_metadata_file(&table, &"files".parse()?, &"lake".parse()?, "orders/v1.json");
//! assert_eq!(
//!     register.to_sql()?,
//!     r#"CREATE ICEBERG TABLE "SHOP"."ORDERS" EXTERNAL_VOLUME = '"LAKE"' CATALOG = '"FILES"' METADATA_FILE_PATH = 'orders/v1.json'"#
//! );
//! assert_eq!(refresh_to(&table, "orders/v2.json")?, r#"ALTER ICEBERG TABLE "SHOP"."ORDERS" REFRESH 'orders/v2.json'"#);
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```

mod columns;
mod create;
mod integration;
mod register;
mod volume;

pub use create::CreateTable;
pub use integration::{CatalogAuth, CreateCatalogIntegration};
pub use register::{RegisterTable, refresh, refresh_to, table_information};
use sastrugi_spec::{Error, Result};
pub use volume::CreateExternalVolume;

use super::name::is_unquoted;
use super::string_literal;

/// What `CREATE` does when the name is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfExists {
    /// It fails.
    #[default]
    Fail,
    /// It does nothing: `IF NOT EXISTS`.
    Keep,
    /// It replaces the object: `OR REPLACE`.
    Replace,
}

impl IfExists {
    fn create(self, kind: &str, name: impl std::fmt::Display) -> String {
        match self {
            Self::Fail => format!("CREATE {kind} {name}"),
            Self::Keep => format!("CREATE {kind} IF NOT EXISTS {name}"),
            Self::Replace => format!("CREATE OR REPLACE {kind} {name}"),
        }
    }
}

/// The `KEY = value` clauses of a statement, in the order in which they were first set. `Debug` shows only the keys.
#[derive(Clone, Default)]
struct Options(Vec<(String, String)>);

impl Options {
    /// Sets a clause to SQL that is known to be safe.
    fn set(&mut self, key: &str, sql: impl Into<String>) {
        let (key, sql) = (key.to_ascii_uppercase(), sql.into());
        match self.0.iter_mut().find(|(known, _)| *known == key) {
            Some((_, old)) => *old = sql,
            None => self.0.push((key, sql)),
        }
    }

    fn set_text(&mut self, key: &str, text: &str) {
        self.set(key, string_literal(text));
    }

    /// Sets a user's option, bare if it is a number or one word, since Snowflake wants keywords without quotes.
    fn set_any(&mut self, key: &str, value: &str) {
        let is_keyword = is_unquoted(value) && !value.contains(|c: char| c.is_ascii_lowercase());
        if is_keyword || value.parse::<u64>().is_ok() { self.set(key, value) } else { self.set_text(key, value) }
    }

    fn to_sql(&self) -> Result<String> {
        let clause = |(key, value): &(String, String)| match is_unquoted(key) {
            true => Ok(format!("{key} = {value}")),
            false => Err(Error::invalid(format_args!("{key:?} is not the name of an option"))),
        };
        Ok(self.0.iter().map(clause).collect::<Result<Vec<_>>>()?.join(" "))
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(key, _)| key)).finish()
    }
}
