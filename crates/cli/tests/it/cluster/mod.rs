//! Coordinators and workers as processes of their own.

mod killing;
mod processes;
mod secrets;
