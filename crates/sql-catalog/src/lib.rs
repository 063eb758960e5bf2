//! An embedded Apache Iceberg catalog on SQLite.
