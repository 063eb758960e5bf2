//! Reads and writes the files of Apache Iceberg tables by location.
