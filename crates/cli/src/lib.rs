//! The sastrugi command line for Apache Iceberg tables.
