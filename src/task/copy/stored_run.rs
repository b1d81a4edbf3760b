//! A run that is named by its location, and read through its store.

use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Intake, SegmentSource, Stored};
use crate::format::ifile::detect_codec;
use crate::format::index::Entry;
use crate::sort::{Data, Run, RunFile, Segment};
use crate::storage::{Location, Stamp, Store, Volume};

/// The data file of a run, here or elsewhere.
pub struct StoredRun {
    location: Location,
    store: Arc<dyn Store>,
    stamp: Stamp,
}

impl StoredRun {
    /// Finds the data file, and reads the index and the sidecar beside it.
    pub fn open(location: Location) -> Result<(Self, Run)> {
        let store = location.store()?;
        let stamp = store.status(location.path()).with_context(|| location.to_string())?.stamp;
        let this = Self { location, store, stamp };

        let [_, sidecar_path, index_path] = RunFile::existing(this.location.path()).paths();
        let name = |path: &Path| this.location.with_path(path).to_string();
        let index = this.read_whole(&index_path).with_context(|| name(&index_path))?;
        let sidecar = match this.read_whole(&sidecar_path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| name(&sidecar_path))?),
        };
        let find_codec = |first: Entry| {
            let mut start = Vec::new();
            this.read(0, first.stored_len.min(CODEC_PROBE))?.read_to_end(&mut start)?;
            detect_codec(first, || &start[..])
        };
        let file = RunFile::existing(this.location.to_os_string());
        let run = Run::from_parts(file, stamp.size, &index, sidecar.as_deref(), find_codec)?;
        Ok((this, run))
    }

    /// The source of one of the run's segments.
    pub fn source(self, place: usize, segment: Segment) -> impl SegmentSource {
        Source { run: self, place, segment }
    }

    fn read_whole(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (stamp, mut bytes) = (self.store.status(path)?.stamp, Vec::new());
        self.store.open(path, stamp, 0..stamp.size)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn read(&self, offset: u64, len: u64) -> Result<Box<dyn Read + Send>> {
        let opened = self.store.open(self.location.path(), self.stamp, offset..offset + len);
        opened.with_context(|| self.location.to_string())
    }
}

/// More than any codec reads before it gives its first bytes.
const CODEC_PROBE: u64 = 4 << 20;

struct Source {
    run: StoredRun,
    place: usize,
    segment: Segment,
}

impl SegmentSource for Source {
    fn place(&self) -> usize {
        self.place
    }

    fn fetch(self, intake: &Intake) -> Result<Option<Vec<Stored>>> {
        if self.run.location.volume == Volume::Local {
            return Ok(Some(vec![Stored::in_place(self.segment)]));
        }
        let (Data::File { offset, .. } | Data::Memory { offset, .. }) = *self.segment.data();
        let info = self.segment.info().clone();
        let mut bytes = self.run.read(offset, info.stored_len)?;
        Ok(Some(vec![intake.receive(info, &mut bytes)?]))
    }
}
