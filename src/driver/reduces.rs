//! Divides the result among reduce tasks: one for each part, or several where that lets more
//! hosts help and cannot show in the bytes.

use std::collections::HashSet;

use crate::job::{Logic, Partition, Partitioning};
use crate::sort::{KeyRange, KeySample};
use crate::worker::{Keys, Piece, content_hash};

/// A smaller piece is not worth its fetches.
const LEAST_PIECE: u64 = 1 << 20;
/// Neighbouring points are joined when there are more than this.
const MOST_POINTS: usize = 1 << 17;

/// Parts that are printed share tasks, of which there are still at least this many.
const LEAST_TASKS: u32 = 16;
const MOST_PARTS_A_TASK: u32 = 64;

/// How the parts are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spread {
    /// Each by one task, side by side.
    Parts,
    /// One after another, each on all cores, so that each is printed as it is made.
    Singly,
    /// In ranges of keys, if there are fewer parts than workers.
    Pieces,
}

/// A job's reduce tasks.
pub(super) struct Reduces {
    pub spread: Spread,
    parts: u32,
    /// Set if the parts are ranges of one stored partition.
    sample: Option<KeySample>,
    /// Whether all parts go to one stream, which has one heading.
    prints: bool,
    points: Vec<(Vec<u8>, u64)>,
    /// The maps whose keys have been counted.
    heard: HashSet<u32>,
    pieces: Vec<Piece>,
    pieces_a_task: usize,
}

impl Reduces {
    pub fn new(logic: &Logic, spread: Spread, prints: bool) -> Self {
        let is_total = logic.partitioning == Partitioning::TotalOrder && logic.reducers > 1;
        let sample = is_total.then(|| KeySample::new(logic.reducers));
        let (points, heard, pieces) = Default::default();
        let together = if spread == Spread::Singly { logic.reducers / LEAST_TASKS } else { 1 };
        let pieces_a_task = together.clamp(1, MOST_PARTS_A_TASK) as usize;
        Self { spread, parts: logic.reducers, sample, prints, points, heard, pieces, pieces_a_task }
    }

    /// Whether the plan has to wait for all the maps' keys.
    pub fn needs_keys(&self, workers: usize) -> bool {
        self.sample.is_some() || self.spread == Spread::Pieces && (self.parts as usize) < workers
    }

    pub fn learn(&mut self, map: u32, keys: Keys) {
        if !self.pieces.is_empty() || !self.heard.insert(map) {
            return;
        }
        if let (Some(all), Some(sample)) = (&mut self.sample, keys.sample) {
            all.merge(sample);
        }
        self.points.extend(keys.points);
        if self.points.len() > MOST_POINTS {
            self.points.sort();
            let join =
                |pair: &[(Vec<u8>, u64)]| (pair[0].0.clone(), pair.iter().map(|it| it.1).sum());
            self.points = self.points.chunks(2).map(join).collect();
        }
    }

    /// Plans about `tasks` pieces, or one for each part if that is more. Returns each task's parts.
    pub fn plan(&mut self, tasks: usize) -> Vec<Vec<u32>> {
        let wholes: Vec<_> = match self.sample.take() {
            Some(sample) => {
                sample.ranges().into_iter().map(|range| (Partition(0), range)).collect()
            }
            None => (0..self.parts).map(|part| (Partition(part), KeyRange::default())).collect(),
        };
        let mut points = std::mem::take(&mut self.points);
        points.sort();
        let worthwhile = points.iter().map(|point| point.1).sum::<u64>() / LEAST_PIECE;
        let each = if self.spread == Spread::Pieces {
            worthwhile.min(tasks as u64) / u64::from(self.parts)
        } else {
            1
        };
        for (part, (partition, whole)) in (0..).zip(wholes) {
            for (number, range) in divide(whole, &points, each).into_iter().enumerate() {
                let heading = number == 0 && (part == 0 || !self.prints);
                self.pieces.push(Piece { part, partition, range, heading });
            }
        }
        let parts = |pieces: &[Piece]| pieces.iter().map(|piece| piece.part).collect();
        self.pieces.chunks(self.pieces_a_task).map(parts).collect()
    }

    pub fn len(&self) -> u32 {
        self.pieces.len().div_ceil(self.pieces_a_task) as u32
    }

    pub fn pieces(&self, task: u32) -> &[Piece] {
        self.pieces.chunks(self.pieces_a_task).nth(task as usize).unwrap_or_default()
    }

    /// Tells a task's pieces from any other, without putting keys on record.
    pub fn fingerprint(&self, task: u32) -> String {
        let bytes = postcard::to_stdvec(self.pieces(task)).expect("a piece is plain data");
        content_hash(&bytes[..]).expect("memory can be read")
    }
}

/// At most `count` ranges that make up `whole`, with about even weights of the sorted `points`.
fn divide(whole: KeyRange, points: &[(Vec<u8>, u64)], count: u64) -> Vec<KeyRange> {
    if count < 2 {
        return vec![whole];
    }
    let within = || points.iter().filter(|(key, _)| whole.contains(key));
    let total: u64 = within().map(|point| point.1).sum();
    let (mut cuts, mut passed) = (Vec::<Vec<u8>>::new(), 0);
    for (key, weight) in within() {
        let next = cuts.len() as u64 + 1;
        if next < count
            && passed * count >= total * next
            && key > cuts.last().unwrap_or(&whole.start)
        {
            cuts.push(key.clone());
        }
        passed += weight;
    }
    KeyRange::between(cuts).iter().map(|range| range.intersection(&whole)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_their_part_and_never_divide_a_key() {
        let points: Vec<_> = b"abcccccdefgh".iter().map(|&key| (vec![key], 10)).collect();
        let whole = KeyRange { start: b"b".into(), end: Some(b"h".into()) };
        let pieces = divide(whole.clone(), &points, 5);
        let starts: Vec<_> = pieces.iter().map(|range| range.start[0]).collect();
        assert_eq!(starts, b"bcdef");
        assert!(pieces.windows(2).all(|pair| pair[0].end.as_ref() == Some(&pair[1].start)));
        assert_eq!(pieces[4].end, whole.end);
    }
}
