//! Finds room for the bytes that fetchers bring.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};

use crate::job::{Cancelled, Monitor};
use crate::sort::{Data, Segment, SegmentInfo, Sorter};

/// Stores fetched segments. All fetchers share one.
pub struct Intake<'a> {
    sorter: &'a Sorter,
    /// Bytes of segments in memory, with those on their way there.
    used: Arc<AtomicUsize>,
    closed: AtomicBool,
}

/// A segment that can be read here. Dropping it gives back its memory or its file.
pub struct Stored {
    pub(super) segment: Segment,
    pub(super) room: Option<Room>,
}

impl Stored {
    /// A segment on this host, which is read where it is.
    pub fn in_place(segment: Segment) -> Self {
        Self { segment, room: None }
    }
}

/// A claim on the intake's memory.
pub(super) struct Room {
    pub bytes: usize,
    used: Arc<AtomicUsize>,
}

impl Drop for Room {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

impl<'a> Intake<'a> {
    pub(super) fn new(sorter: &'a Sorter) -> Self {
        Self { sorter, used: Arc::default(), closed: AtomicBool::new(false) }
    }

    /// Reads exactly the segment's bytes from `stored`. If they are cut off or fail their
    /// checksum, the error is [`Damaged`](crate::format::Damaged).
    pub fn receive(&self, info: SegmentInfo, stored: &mut dyn Read) -> Result<Stored> {
        let Some(room) = self.claim(info.stored_len) else {
            return self.receive_on_disk(info, stored);
        };
        let mut bytes = Vec::with_capacity(room.bytes);
        info.transfer(stored, |chunk| {
            bytes.extend_from_slice(chunk);
            self.tick()
        })?;
        let segment = Segment::new(info, Data::Memory { bytes: bytes.into(), offset: 0 });
        Ok(Stored { segment, room: Some(room) })
    }

    /// Fails once the copy step is cancelled or has failed. A source that waits calls it often.
    pub fn tick(&self) -> Result<()> {
        ensure!(!self.closed.load(Relaxed), Cancelled);
        self.monitor().tick()
    }

    /// The monitor of the task that is copying.
    pub fn monitor(&self) -> &Monitor {
        &self.sorter.monitor
    }

    pub(super) fn receive_on_disk(&self, info: SegmentInfo, from: &mut dyn Read) -> Result<Stored> {
        let (mut file, name) = self.sorter.folder.create("segment")?;
        info.transfer(from, |chunk| {
            file.write_all(chunk).with_context(|| format!("cannot write {:?}", name.path()))?;
            self.tick()
        })?;
        Ok(Stored::in_place(Segment::new(info, Data::File { file: name.into(), offset: 0 })))
    }

    /// The bytes that segments may take in memory.
    pub(super) fn capacity(&self) -> usize {
        (self.sorter.memory as f64 * self.sorter.settings.copy.memory_share) as usize
    }

    /// Makes the fetchers stop.
    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    fn claim(&self, bytes: u64) -> Option<Room> {
        let largest = self.capacity() as f64 * self.sorter.settings.copy.segment_share;
        let bytes = (bytes as f64 <= largest).then_some(bytes as usize)?;
        let add = |used| Some(used + bytes).filter(|&used| used <= self.capacity());
        self.used.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Room { bytes, used: self.used.clone() })
    }
}
