//! The sample of map output from which a total order is cut.

use serde::{Deserialize, Serialize};

use super::KeyRange;

/// Cuts are at most this long. A prefix of a group is as good a cut as the group.
const MAX_KEY: usize = 1024;

/// The groups of the records that drew the lowest numbers.
///
/// A record's number depends only on its split and its place there, so the sample is the same
/// however splits are dealt to tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySample {
    partitions: u32,
    entries: Vec<(u64, Vec<u8>)>,
    /// No higher number can be in the sample.
    threshold: u64,
}

impl KeySample {
    /// An empty sample, sized for this many partitions.
    pub fn new(partitions: u32) -> Self {
        Self::from_entries(partitions, Vec::new())
    }

    pub(super) fn from_entries(partitions: u32, entries: Vec<(u64, Vec<u8>)>) -> Self {
        Self { partitions, entries, threshold: u64::MAX }
    }

    pub(super) fn into_entries(mut self) -> Vec<(u64, Vec<u8>)> {
        self.trim();
        self.entries
    }

    /// Offers one record of a split's map output.
    #[inline]
    pub fn offer<'k>(&mut self, split: u32, record: u64, group: impl FnOnce() -> &'k [u8]) {
        let number = scramble((u64::from(split) << 40).wrapping_add(record));
        if number <= self.threshold {
            let group = group();
            self.add((number, group[..group.len().min(MAX_KEY)].to_vec()));
        }
    }

    /// Adds the sample of other records.
    pub fn merge(&mut self, other: Self) {
        other.entries.into_iter().for_each(|entry| self.add(entry));
    }

    /// One range for each partition, as even as whole groups allow. Any left over are empty.
    pub fn ranges(self) -> Vec<KeyRange> {
        let partitions = self.partitions as usize;
        let mut keys: Vec<_> = self.into_entries().into_iter().map(|(_, key)| key).collect();
        keys.sort_unstable();

        let mut cuts = Vec::new();
        let (mut left, mut taken) = (keys.len(), 0);
        for group in keys.chunk_by(|a, b| a == b) {
            // A group goes to the partition that would hold more than half of it.
            let open = partitions - cuts.len();
            if taken > 0 && open > 1 && (2 * taken + group.len()) * open > 2 * left {
                cuts.push(group[0].clone());
                (left, taken) = (left - taken, 0);
            }
            taken += group.len();
        }
        let mut ranges = KeyRange::between(cuts);
        ranges.resize(partitions, KeyRange::EMPTY);
        ranges
    }

    /// 500 keys a partition make the sizes of most differ by under a tenth.
    fn capacity(&self) -> usize {
        (self.partitions as usize * 500).clamp(5000, 100_000)
    }

    fn add(&mut self, entry: (u64, Vec<u8>)) {
        self.entries.push(entry);
        if self.entries.len() > self.capacity() * 5 / 4 {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let capacity = self.capacity();
        if self.entries.len() > capacity {
            self.threshold = self.entries.select_nth_unstable(capacity).1.0;
            self.entries.truncate(capacity);
        }
    }
}

/// SplitMix64's mixing step. Cuts are visible in the output, so this may never change.
#[inline]
fn scramble(mut number: u64) -> u64 {
    number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}
