//! Sockets: accepting HTTP connections, and outbound HTTP under the address rules.

pub mod address;
pub mod certificate;
pub mod fetch;
pub mod listen;
pub mod probe;
pub mod registry;
