//! Single values into arrays, and out of them.

mod build;
mod defaults;
mod read;

pub use self::build::{repeat_value, values_to_array};
pub use self::defaults::complete_default;
pub use self::read::{nested_column, scalar_at, value_at};
