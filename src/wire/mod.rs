//! How mrkit's processes talk: typed messages, many channels over one byte stream, and TLS.

mod channel;
mod fault;
mod link;
mod message;
mod tls;

#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use channel::{Channel, Inflow, Outflow};
pub use fault::{Fault, FaultKind};
pub use link::{Link, Side};
pub use message::{ask, receive, receive_within, send};
pub use tls::{Secret, Tls, TlsReader, TlsWriter};

/// Locks a mutex whose data is sound even if another holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
