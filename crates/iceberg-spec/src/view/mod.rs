//! View metadata: a stored query, with the history of its definitions. Start at [`ViewMetadata`].

mod apply;
mod metadata;
mod version;

pub use metadata::{ViewLogEntry, ViewMetadata};
pub use version::{ViewRepresentation, ViewVersion, ViewVersionId};
