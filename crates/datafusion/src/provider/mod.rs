//! Catalogs, namespaces, tables and views, as DataFusion's traits.

mod catalog;
mod columns;
mod metadata;
mod table;
mod view;

pub use self::catalog::IcebergCatalog;
pub(crate) use self::catalog::{schema_name, split_metadata_name};
pub(crate) use self::columns::{Columns, METADATA_COLUMNS, arrow_field};
pub(crate) use self::metadata::MetadataProvider;
pub use self::table::IcebergTable;
pub(crate) use self::table::{ReadFilter, Version};
