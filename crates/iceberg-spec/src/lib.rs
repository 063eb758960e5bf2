//! The Apache Iceberg format as data and pure functions.
