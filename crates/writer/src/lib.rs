//! Writes Arrow batches to Apache Iceberg tables.
