//! Which files a table needs, and deleting others without touching any that is not its own.

mod kept;
mod named;
mod neighbours;
mod roots;
mod spelling;
mod stock;

pub(crate) use self::kept::Removal;
pub use self::kept::{KeepReason, KeptFile};
pub(crate) use self::named::{Named, metadata_files, statistics_files};
pub(crate) use self::neighbours::{Neighbours, folders_written_to};
pub(crate) use self::roots::{Roots, ensure_collectable};
pub(crate) use self::spelling::{InUse, Kind, file_name, lies_under};
pub(crate) use self::stock::Stock;
