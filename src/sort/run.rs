//! A sorted file: Hadoop's data and index, and mrkit's sidecar.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::segment::Seekable;
use super::{Data, KeyRange, KeySample, RunFile, Segment, SegmentInfo};
use crate::format::Damaged;
use crate::format::ifile::{CHECKSUM_LEN, detect_codec};
use crate::format::index::{self, Entry};
use crate::format::sidecar::{Position, Sidecar};
use crate::job::{AttemptId, Codec, Partition};
use crate::key::Layout;

/// Consecutive spills of one [`Collector`](super::Collector).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spills {
    /// A random number that stands for the collector.
    pub writer: u64,
    /// Counted from 0 in the order of writing.
    pub numbers: Range<u32>,
}

/// Where a run's records came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The spills that were merged into it, in order.
    pub spills: Vec<Spills>,
    /// The job's splits that its map task read.
    pub splits: Option<Range<u32>>,
    /// That task's attempt.
    pub attempt: Option<AttemptId>,
    /// The partition, if the run holds only that one of the job's.
    pub partition: Option<Partition>,
}

impl Origin {
    /// The origin of a merge of runs.
    pub fn merged<'a>(origins: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut origins = origins.into_iter();
        let mut merged = origins.next().cloned().unwrap_or_default();
        for origin in origins {
            if (&origin.splits, origin.attempt) != (&merged.splits, merged.attempt) {
                (merged.splits, merged.attempt) = (None, None);
            }
            for next in &origin.spills {
                match merged.spills.last_mut() {
                    Some(last)
                        if (last.writer, last.numbers.end) == (next.writer, next.numbers.start) =>
                    {
                        last.numbers.end = next.numbers.end;
                    }
                    _ => merged.spills.push(next.clone()),
                }
            }
        }
        merged
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub codec: Option<Codec>,
    pub layout: Arc<Layout>,
    pub origin: Origin,
}

/// A file of sorted segments. One that mrkit has just written is removed when its last clone and
/// its last segment are dropped, unless it is [kept](Self::keep).
#[derive(Clone, Debug)]
pub struct Run {
    file: Arc<RunFile>,
    entries: Arc<[Entry]>,
    /// For one of Hadoop's files, a stand-in that has no blocks.
    sidecar: Arc<Sidecar<Header>>,
}

impl Run {
    /// Completes a run whose data is written.
    pub(super) fn create(
        file: RunFile,
        entries: Vec<Entry>,
        sidecar: Sidecar<Header>,
    ) -> Result<Self> {
        let [_, sidecar_path, index_path] = file.paths();
        let index = index::encode(entries.iter().copied());
        for (path, bytes) in [(sidecar_path, sidecar.encode()?), (index_path, index)] {
            fs::write(&path, bytes).with_context(|| format!("cannot write {path:?}"))?;
        }
        Ok(Self { file: file.into(), entries: entries.into(), sidecar: sidecar.into() })
    }

    /// Opens the run whose data is at `path`, and checks that its files belong together.
    pub fn open(path: &Path) -> Result<Self> {
        let file = RunFile::existing(path);
        let [_, sidecar_path, index_path] = file.paths();
        let len = fs::metadata(path).with_context(|| format!("{path:?}"))?.len();
        let index = fs::read(&index_path).with_context(|| format!("{index_path:?}"))?;
        let sidecar = match fs::read(&sidecar_path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("{sidecar_path:?}"))?),
        };
        let first_codec = |first| {
            let data = File::open(path)?;
            detect_codec(first, || super::segment::FileRange::new(&data, 0..len))
        };
        Self::from_parts(file, len, &index, sidecar.as_deref(), first_codec)
    }

    /// Like [`open`](Self::open), for files that were read elsewhere. `len` is the data's length.
    /// Without a sidecar, `find_codec` is given the index's first entry.
    pub fn from_parts(
        file: RunFile,
        len: u64,
        index: &[u8],
        sidecar: Option<&[u8]>,
        find_codec: impl FnOnce(Entry) -> Result<Option<Codec>>,
    ) -> Result<Self> {
        let [path, sidecar_path, index_path] = file.paths();
        let entries = index::decode(index).with_context(|| format!("{index_path:?}"))?;
        let listed = entries.last().map_or(0, |last| last.offset + last.stored_len);
        ensure!(
            listed == len,
            Damaged(format!("{path:?} has {len} bytes, but its index lists {listed}"))
        );
        let sidecar = match sidecar {
            Some(bytes) => {
                matching_sidecar(bytes, &entries).with_context(|| format!("{sidecar_path:?}"))?
            }
            None => {
                let codec = find_codec(entries[0]).with_context(|| format!("{path:?}"))?;
                let layout = Layout { reducers: entries.len() as u32, ..Layout::default() };
                let header = Header { codec, layout: layout.into(), origin: Origin::default() };
                Sidecar { header, blocks: Default::default(), segment_ends: vec![], sample: vec![] }
            }
        };
        Ok(Self { file: file.into(), entries: entries.into(), sidecar: sidecar.into() })
    }

    /// The data file's path.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The run's files.
    pub fn file(&self) -> &RunFile {
        &self.file
    }

    /// Leaves the files on disk from now on.
    pub fn keep(&self) {
        self.file.set_kept(true);
    }

    /// What the records mean.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.sidecar.header.layout
    }

    /// How the segments are compressed.
    pub fn codec(&self) -> Option<Codec> {
        self.sidecar.header.codec
    }

    /// Where the records came from.
    pub fn origin(&self) -> &Origin {
        &self.sidecar.header.origin
    }

    /// The index: one entry a segment.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Whether the run has a sidecar, which Hadoop's have not.
    pub fn has_sidecar(&self) -> bool {
        !self.sidecar.segment_ends.is_empty()
    }

    /// The run's share of the sample from which a total order is cut.
    pub fn sample(&self) -> KeySample {
        KeySample::from_entries(self.layout().reducers, self.sidecar.sample.clone())
    }

    /// The number of records in all segments, if the sidecar says.
    pub fn records(&self) -> Option<u64> {
        (0..self.entries.len()).map(|segment| Some(self.end_of(segment)?.records)).sum()
    }

    /// The bytes of the data file.
    pub fn stored_len(&self) -> u64 {
        self.entries.last().map_or(0, |last| last.offset + last.stored_len)
    }

    /// The segment at this place in the file, which must exist.
    pub fn segment(&self, partition: Partition) -> Segment {
        let at = partition.index();
        let (entry, codec) = (self.entries[at], self.codec());
        let seekable = (self.has_sidecar() && codec.is_none_or(Codec::concatenates)).then(|| {
            let blocks = self.sidecar.blocks.slice(self.sidecar.blocks_of(at));
            Seekable { start: Position::default(), blocks, reaches_end: true }
        });
        let info = SegmentInfo {
            name: format!(
                "{:?}, partition {}",
                self.path(),
                self.origin().partition.unwrap_or(partition)
            ),
            layout: self.layout().clone(),
            codec,
            stored_len: entry.stored_len,
            raw_len: entry.raw_len,
            records: self.end_of(at).map(|end| end.records),
            range: KeyRange::default(),
            seekable,
        };
        Segment::new(info, Data::File { file: self.file.clone(), offset: entry.offset })
    }

    /// Every segment, in order.
    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        (0..self.entries.len() as u32).map(|partition| self.segment(Partition(partition)))
    }

    /// Reads and checks every segment.
    pub fn verify(&self) -> Result<()> {
        self.segments().try_for_each(|segment| segment.verify())
    }

    fn end_of(&self, segment: usize) -> Option<Position> {
        Some(self.sidecar.blocks.ends()[self.sidecar.segment_ends.get(segment)? - 1])
    }
}

fn matching_sidecar(bytes: &[u8], entries: &[Entry]) -> Result<Sidecar<Header>> {
    let sidecar = Sidecar::<Header>::decode(bytes)?;
    let Header { layout, origin, .. } = &sidecar.header;
    let ends = sidecar.segment_ends.iter().map(|&blocks| sidecar.blocks.ends()[blocks - 1]);
    let lengths = ends.map(|end| (end.stored + CHECKSUM_LEN, end.raw));
    let partitions = if origin.partition.is_some() { 1 } else { layout.stored_partitions() };
    ensure!(
        entries.len() == partitions as usize
            && lengths.eq(entries.iter().map(|entry| (entry.stored_len, entry.raw_len))),
        Damaged("the sidecar was written for another file".into())
    );
    Ok(sidecar)
}
