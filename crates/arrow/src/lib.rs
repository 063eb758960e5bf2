//! Apache Iceberg schemas, values, transforms and filters on Arrow arrays.
