//! The loader, on the stand-in. `interop/` has it on fakesnow, which runs the SQL.

mod columns;
mod failures;
mod statements;
mod warehouse;
