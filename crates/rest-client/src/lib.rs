//! A client for Apache Iceberg REST catalogs.
