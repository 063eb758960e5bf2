//! Puffin files and deletion vectors.

mod deletion_vectors;
mod files;
