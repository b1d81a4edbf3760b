//! Moves map output from the worker that holds it to the one that reduces it.
//!
//! A fetch is a [`Request`], then the descriptions of the segments, then their stored bytes.
//! It runs over TLS from worker to worker, or failing that through the driver.

mod client;
mod connection;
mod directory;
mod server;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use client::{Client, Delivery, Refusal};
pub use directory::{Directory, Holding, News, Peer};
pub use server::Shelf;

use crate::job::{AttemptId, Partition};
use crate::schedule::WorkerId;
use crate::sort::KeyRange;

/// Asks for some of one map's output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Who should have it. Behind a translated address, another worker may answer.
    pub holder: WorkerId,
    /// The attempt that made it.
    pub map: AttemptId,
    /// The segment of each run.
    pub partition: Partition,
    /// The keys that are wanted of those.
    pub range: KeyRange,
}

/// Where a worker listens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    /// A name or a number.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

/// How long a fetch waits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timeouts {
    /// For a connection, before it goes through the driver instead.
    pub connect: Duration,
    /// For the next bytes.
    pub read: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { connect: Duration::from_secs(5), read: Duration::from_secs(180) }
    }
}
