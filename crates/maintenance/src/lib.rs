//! Keeps Apache Iceberg tables healthy.
