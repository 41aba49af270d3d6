//! Sockets: accepting HTTP connections, and outbound HTTP under the address rules.

pub mod address;
pub mod fetch;
pub mod listen;
pub mod probe;
