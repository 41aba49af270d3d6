//! The command line, and the wiring of everything at start-up.

mod app;
mod choice;
mod commands;
mod connect;
mod data;
mod demo;
mod sample;
mod serve;
mod table;
mod telemetry;
mod token;
mod user;

pub use app::{App, ServeOptions};
pub use commands::run;
