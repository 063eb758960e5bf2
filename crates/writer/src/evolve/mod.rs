//! Changes to a table's definition. None of them rewrites a file.

pub(crate) mod edit;
pub(crate) mod names;
mod property_checks;
mod schema;
mod settings;
mod spec;

use sastrugi_catalog::CreateTableRequest;
use sastrugi_spec::Result;

pub use self::schema::{ColumnPosition, NewField, UpdateSchema};
pub use self::settings::{SetLocation, SetSortOrder, UpdateProperties};
pub use self::spec::UpdateSpec;
pub(crate) use self::spec::same_term;

/// Refuses in a new table the names and properties that a change to an existing one may not bring in.
pub fn check_new_table(request: &CreateTableRequest) -> Result<()> {
    let table = request.to_metadata(request.location().unwrap_or("/table"))?;
    names::check(table.current_schema(), None, &[])?;
    property_checks::check_new(&table)
}
