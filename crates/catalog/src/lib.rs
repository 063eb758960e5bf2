//! The Apache Iceberg catalog trait, and tables loaded through it.
