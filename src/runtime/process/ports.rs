//! Free ports for instances.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use parking_lot::Mutex;

/// Below the ports that the kernel gives to outgoing connections, one of which could otherwise take
/// a port before a slow service binds it.
const RANGE: Range<u16> = 10_000..30_000;

static HELD: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// Given to no other instance until dropped.
pub struct Port(pub u16);

impl Port {
    pub fn take() -> io::Result<Self> {
        let mut held = HELD.lock();
        let is_free = |port: &u16| !held.contains(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
        let port = (0..1000)
            .map(|_| rand::random_range(RANGE))
            .find(is_free)
            .ok_or_else(|| io::Error::other("no port is free"))?;
        held.insert(port);
        Ok(Self(port))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        HELD.lock().remove(&self.0);
    }
}
