//! Operations on rows, read back through the reader.

mod add_files;
mod concurrency;
mod delete;
mod delete_files;
mod lineage;
mod merge;
mod overwrite;
mod shop;
mod update;
mod upsert;
