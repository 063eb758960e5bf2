//! Decoding manifest lists and manifests.

mod decode;
mod inherit;
mod inspect;
mod layout;
mod list;
mod matching;
mod metric_maps;
mod partition;
mod reader;
mod view;

pub use list::read_manifest_list;
pub use reader::ManifestReader;
pub use view::EntryView;
