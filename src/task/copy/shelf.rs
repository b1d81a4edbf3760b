//! The segments copied so far, in input order, and the choice of which to merge.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};

use super::{Copied, Intake, Stored};
use crate::sort::{Mergeable, Segment, Sorter};

pub struct Shelf<'a> {
    sorter: Sorter,
    intake: &'a Intake<'a>,
    pieces: Vec<Piece>,
    arrived: BTreeSet<usize>,
    /// With fewer pieces on disk than this, none need merging.
    crowded_at: usize,
}

struct Piece {
    places: Range<usize>,
    stored: Stored,
}

impl Piece {
    fn memory(&self) -> Option<usize> {
        self.stored.room.as_ref().map(|room| room.bytes)
    }

    /// Whether no record that is yet to come belongs between the two.
    fn precedes(&self, next: &Self) -> bool {
        self.places.end >= next.places.start
    }
}

impl<'a> Shelf<'a> {
    pub fn new(sorter: Sorter, intake: &'a Intake<'a>) -> Self {
        Self { sorter, intake, pieces: Vec::new(), arrived: BTreeSet::new(), crowded_at: 0 }
    }

    pub fn insert(&mut self, place: usize, stored: Vec<Stored>) -> Result<()> {
        ensure!(self.arrived.insert(place), "map output {place} was copied twice");
        let at = self.pieces.partition_point(|piece| piece.places.start < place);
        let pieces = stored.into_iter().map(|stored| Piece { places: place..place + 1, stored });
        self.pieces.splice(at..at, pieces);
        Ok(())
    }

    /// Makes room in memory, and keeps down the number of files.
    pub fn tidy(&mut self) -> Result<()> {
        let threshold = self.intake.capacity() as f64 * self.sorter.settings.copy.merge_share;
        while self.pieces.iter().filter_map(Piece::memory).sum::<usize>() as f64 > threshold
            && let Some(stretch) = self.fullest_in_memory()
        {
            self.merge(stretch)?;
        }
        while let Some(stretch) = self.smallest_on_crowded_disk() {
            self.merge(stretch)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Copied>> {
        let missing = (0..).zip(&self.arrived).find(|(place, arrived)| place != *arrived);
        ensure!(missing.is_none(), "map output {} never arrived", missing.map_or(0, |gap| gap.0));
        let copied = |Piece { places, stored }| Copied { segment: stored.segment, places };
        Ok(self.pieces.into_iter().map(copied).collect())
    }

    /// The neighbours in memory that hold most bytes, as many of them as one merge can read.
    fn fullest_in_memory(&self) -> Option<Range<usize>> {
        let joined = |a: &Piece, b: &Piece| a.precedes(b) && a.memory().and(b.memory()).is_some();
        let bytes = |pieces: &[Piece]| pieces.iter().filter_map(Piece::memory).sum::<usize>();
        let stretches = self.pieces.chunk_by(joined).filter(|stretch| bytes(stretch) > 0);
        let fullest = stretches.min_by_key(|stretch| Reverse(bytes(stretch)))?;
        // These need no files, and Hadoop does not hold them to the merge factor either.
        let mut unlimited = Sorter { open_files: usize::MAX, ..self.sorter.clone() };
        unlimited.settings.merge_factor = None;
        self.range_of(&fullest[..unlimited.width(&segments(fullest)).min(fullest.len())])
    }

    /// As in Hadoop, files are merged once there are two passes' worth, less one.
    fn smallest_on_crowded_disk(&mut self) -> Option<Range<usize>> {
        let on_disk = self.pieces.iter().filter(|piece| piece.memory().is_none()).count();
        if on_disk < self.crowded_at {
            return None;
        }
        let width = self.sorter.width(&segments(&self.pieces));
        self.crowded_at = 2 * width - 1;
        if on_disk < self.crowded_at {
            return None;
        }
        let windows = self.pieces.chunk_by(Piece::precedes).flat_map(|run| run.windows(width));
        let bytes = |pieces: &&[Piece]| -> u64 {
            pieces.iter().map(|piece| piece.stored.segment.stored_len()).sum()
        };
        self.range_of(windows.min_by_key(bytes)?)
    }

    fn range_of(&self, stretch: &[Piece]) -> Option<Range<usize>> {
        let start = self.pieces.element_offset(stretch.first()?)?;
        Some(start..start + stretch.len())
    }

    /// Replaces neighbours by one file. A piece with no neighbour is written out as it is.
    fn merge(&mut self, stretch: Range<usize>) -> Result<()> {
        let pieces = &self.pieces[stretch.clone()];
        let stored = match &segments(pieces)[..] {
            [alone] => self.intake.receive_on_disk(alone.info().clone(), &mut alone.stored()?)?,
            segments => Stored::in_place(Segment::merge(&self.sorter, segments)?),
        };
        let places = pieces[0].places.start..pieces[pieces.len() - 1].places.end;
        self.pieces.splice(stretch, [Piece { places, stored }]);
        Ok(())
    }
}

fn segments(pieces: &[Piece]) -> Vec<Segment> {
    pieces.iter().map(|piece| piece.stored.segment.clone()).collect()
}
