//! Encoding manifest lists and manifests.

mod builder;
mod encode;
mod list;
mod partition;
mod schemas;
mod summary;
mod writer;

pub use builder::ManifestWriterBuilder;
pub use list::{ManifestList, ManifestListWriter};
pub use writer::ManifestWriter;
