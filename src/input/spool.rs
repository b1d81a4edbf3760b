//! Records kept in memory, so that a task can be tried again when its input cannot be read again.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::{Batch, RecordReader, Split};
use crate::storage::Location;

/// The clean records of a stretch of a pipe.
#[derive(Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spool {
    batches: Vec<(BString, Option<Vec<usize>>)>,
    /// The records that the pipe delivered before these.
    pub(super) earlier: u64,
}

impl Spool {
    pub(super) fn push(&mut self, batch: Batch) {
        self.batches.push((batch.bytes.into(), batch.ends.map(<[_]>::to_vec)));
    }

    /// The records, as they were read.
    fn batches(&self) -> impl Iterator<Item = Batch<'_>> {
        self.batches.iter().map(|(bytes, ends)| Batch { bytes, ends: ends.as_deref() })
    }
}

impl fmt::Debug for Spool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Spool({} batches)", self.batches.len())
    }
}

pub(super) struct SpoolReader {
    location: Location,
    spool: Arc<Spool>,
    delivered: usize,
    consumed: u64,
    length: u64,
}

impl SpoolReader {
    pub(super) fn new(split: &Split, spool: Arc<Spool>) -> Self {
        let (location, length) = (split.location.clone(), split.length);
        Self { location, spool, delivered: 0, consumed: 0, length }
    }
}

impl RecordReader for SpoolReader {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        let Some((bytes, ends)) = self.spool.batches.get(self.delivered) else {
            self.consumed = self.length;
            return Ok(None);
        };
        self.delivered += 1;
        self.consumed = self.length.min(self.consumed + bytes.len() as u64);
        Ok(Some(Batch { bytes, ends: ends.as_deref() }))
    }

    fn consumed(&self) -> u64 {
        self.consumed
    }

    fn locate(&self, record_in_batch: usize) -> String {
        let passed = self.spool.batches().take(self.delivered.saturating_sub(1));
        let within = passed.map(|batch| batch.count()).sum::<usize>() + record_in_batch;
        let name = super::pipe::name_of(&self.location);
        format!("{name}, record {}", self.spool.earlier + within as u64 + 1)
    }
}
