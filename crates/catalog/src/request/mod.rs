//! What callers ask of a catalog. Fields are private, so that requests can grow.

mod namespace;
mod table;
mod view;

pub use namespace::UpdateNamespaceRequest;
pub use table::{CommitRequest, CreateTableRequest, RegisterRequest};
pub use view::{CommitViewRequest, CreateViewRequest};
