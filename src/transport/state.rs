//! What every transport shares.

use std::sync::Arc;

use super::address::Address;
use crate::control::Control;
use crate::tools::{Catalog, Toolbox};

pub struct Shared {
    pub control: Arc<Control>,
    pub catalog: Arc<Catalog>,
    /// What `/mcp` serves, or `None` where it is switched off.
    pub toolbox: Option<Arc<dyn Toolbox>>,
    pub address: Address,
}

pub type State = axum::extract::State<Arc<Shared>>;
pub type Router = axum::Router<Arc<Shared>>;
