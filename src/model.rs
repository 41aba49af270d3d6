//! Plain types and pure rules. Nothing here does I/O, so all of it is tested without a server.

pub mod access;
pub mod approval;
pub mod audit;
pub mod config;
pub mod diff;
pub mod error;
pub mod estate;
pub mod guard;
pub mod id;
pub mod instance;
pub mod log;
pub mod name;
pub mod page;
pub mod plan;
pub mod redact;
pub mod release;
pub mod replay;
pub mod secret;
pub mod service;
pub mod session;
pub mod spec;
pub mod staging;
pub mod task;
pub mod time;
pub mod watch;
