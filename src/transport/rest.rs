//! REST: a route for each operation in the table, and the OpenAPI document that describes them.

mod openapi;
mod routes;

pub use routes::routes;
