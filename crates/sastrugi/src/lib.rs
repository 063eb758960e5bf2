//! An async SDK for Apache Iceberg tables.
