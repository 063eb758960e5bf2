//! Delete files: by position, and by key.

mod equality;
mod ledger;
mod position;
mod position_file;
mod upsert;

pub use self::equality::EqualityDeleteWriter;
pub use self::position::{PositionDeleteWriter, PositionDeletes, set_vector};
pub use self::upsert::UpsertWriter;
