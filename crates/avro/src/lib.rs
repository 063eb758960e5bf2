//! Avro container files, read and written by field id.
