//! Tests of the SQLite catalog.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commits;
mod conformance;
mod full_disk;
mod layouts;
mod locations;
mod opening;
mod postgres;
mod processes;

use std::path::Path;

use sastrugi_spec::{Field, Schema, Type};

fn schema() -> Schema {
    Schema::new([Field::required(1, "id", Type::Long)]).unwrap()
}

/// The catalog's database, as another program would open it.
fn database(folder: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.join("catalog.db")).unwrap()
}
