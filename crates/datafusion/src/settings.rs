//! The options under `sastrugi.`, which `SET` and `USE` change.

#![allow(unreachable_pub, reason = "DataFusion's macro makes the fields public")]

use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::extensions_options;

extensions_options! {
    pub(crate) struct Settings {
        /// The catalog of names that have none.
        pub catalog: Option<String>, default = None
        /// The namespace of names that have none.
        pub namespace: Option<String>, default = None
        /// Whether INSERT OVERWRITE replaces only the partitions that it has rows for.
        pub dynamic_overwrite: bool, default = false
    }
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "sastrugi";
}

impl Settings {
    pub(crate) fn of(options: &ConfigOptions) -> Self {
        options.extensions.get::<Self>().cloned().unwrap_or_default()
    }
}
