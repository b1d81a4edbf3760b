//! How large splits are.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

/// Hadoop's block size, for files that have none of their own.
const DEFAULT_BLOCK: u64 = 128 << 20;

/// `auto` aims for this many splits, so that as many cores have work.
const AUTO_SPLITS: u64 = 64;

/// A smaller split takes less time than starting a mapper command for it.
const MIN_AUTO: u64 = 4 << 20;

/// The splits of a pipe wait in memory.
const MAX_AUTO_IN_PIPE: u64 = 16 << 20;

/// What takes the place of the block size in Hadoop's rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SplitSize {
    /// The file's own block size, or 128 MiB.
    #[default]
    Block,
    /// The same, but less if that would give the whole input fewer than 64 splits.
    Auto,
    /// This many bytes.
    Bytes(u64),
}

/// How inputs are turned into splits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitSettings {
    /// The block size.
    pub size: SplitSize,
    /// The least split size. It wins over `max`.
    pub min: u64,
    /// The greatest split size.
    pub max: Option<u64>,
    /// Cut after every so many lines, whatever their size.
    pub lines: Option<NonZeroU64>,
    /// Read every file once beforehand, and leave out those that fail.
    pub skip_bad_files: bool,
}

impl SplitSettings {
    /// Hadoop's max(min, min(max, block)), for one file of an input of `total` bytes.
    pub(super) fn size_in_file(&self, block: Option<u64>, total: u64) -> u64 {
        let block = block.unwrap_or(DEFAULT_BLOCK);
        let block = match self.size {
            SplitSize::Block => block,
            SplitSize::Auto => block.min(total.div_ceil(AUTO_SPLITS).max(MIN_AUTO)),
            SplitSize::Bytes(bytes) => bytes,
        };
        block.min(self.max.unwrap_or(u64::MAX)).max(self.min).max(1)
    }

    /// The size of the split that starts `offset` bytes into a pipe.
    pub(super) fn size_in_pipe(&self, offset: u64) -> u64 {
        let block = (self.size == SplitSize::Auto).then_some(MAX_AUTO_IN_PIPE);
        self.size_in_file(block, offset.saturating_mul(4))
    }
}

/// Hadoop's cuts: one every `size` bytes while more than 1.1 times as many remain.
pub fn even_cuts(len: u64, size: u64) -> Vec<u64> {
    let remains = |cut: &u64| 10 * u128::from(len - (cut - size)) > 11 * u128::from(size);
    std::iter::successors(Some(size), |cut| cut.checked_add(size)).take_while(remains).collect()
}
