//! Tests of names and tables. The catalog trait is tested through its implementations.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod manifests;
mod names;
mod opening;
mod tables;

use sastrugi_spec::{Field, Schema, Type};

fn schema() -> Schema {
    Schema::new([Field::required(1, "id", Type::Long)]).unwrap()
}
