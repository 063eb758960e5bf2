//! Changes to a table's definition. None of them rewrites a file.

pub(crate) mod edit;
mod property_checks;
mod schema;
mod settings;
mod spec;
mod upgrade;

pub use self::schema::{NewField, Position, UpdateSchema};
pub use self::settings::{SetLocation, SetSortOrder, UpdateProperties};
pub use self::spec::UpdateSpec;
pub use self::upgrade::UpgradeFormat;
