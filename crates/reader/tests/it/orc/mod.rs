//! ORC data and delete files.

mod encodings;
mod files;
mod stripes;
mod values;
