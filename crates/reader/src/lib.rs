//! Plans and reads scans of Apache Iceberg tables as Arrow batches.
