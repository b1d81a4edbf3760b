//! An open-addressing hash table from keys to rows, built to hide the latency of memory.
//!
//! Keys are staged a few hundred at a time. Staging one asks for its slot's cache line, which has
//! arrived by the time that the batch is probed. Short keys are in their slots.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::quality::RandomState;

use super::Rows;
use crate::key::scan;
use crate::sort::Pages;

/// Longer keys are not worth a copy in the table.
pub const MAX_KEY: usize = 16 << 10;

const STAGED_KEYS: usize = 256;
const STAGED_BYTES: usize = 64 << 10;
const FIRST_CAPACITY: usize = 1 << 10;

/// The first word of a slot. Its top byte is 0 if the slot is free; or one more than the length of
/// a key of up to 15 bytes, which the rest holds; or has its high bit set for a longer key.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Tag(i128);

impl Tag {
    const FREE: Self = Self(0);
    const OFFSET: i128 = (u32::MAX as i128) << 64;

    #[inline(always)]
    fn short(key: &[u8]) -> Self {
        Self(scan::word(key) as i128 | (key.len() as i128 + 1) << 120)
    }

    #[inline(always)]
    fn long(hash: u64, offset: usize, len: usize) -> Self {
        Self(i128::MIN | (len as i128) << 96 | (offset as i128) << 64 | i128::from(hash))
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.0 < 0
    }

    /// Whether two long keys have the same hash and length.
    #[inline(always)]
    fn resembles(self, other: Self) -> bool {
        (self.0 ^ other.0) & !Self::OFFSET == 0
    }

    #[inline(always)]
    fn offset(self) -> usize {
        (self.0 >> 64) as u32 as usize
    }

    /// A long key's bytes.
    #[inline(always)]
    fn key(self, arena: &[u8]) -> &[u8] {
        &arena[self.offset()..][..(self.0 >> 96) as u16 as usize]
    }

    #[inline(always)]
    fn hash(self, hasher: &RandomState) -> usize {
        (if self.is_long() { self.0 as u64 } else { hasher.hash_one(self.0) }) as usize
    }
}

/// See the module.
pub struct Table {
    /// A tag and a row in each slot.
    slots: Pages<i128>,
    stride: usize,
    mask: usize,
    len: usize,
    /// The long keys.
    arena: Pages<u8>,
    arena_len: usize,
    budget: usize,
    hasher: RandomState,

    /// Tags with their hashes. Long keys are in `staged_bytes`.
    staged: Vec<(Tag, usize)>,
    staged_bytes: Vec<u8>,
    /// The caller appends a row for each key that it stages.
    pub staged_rows: Vec<i128>,
}

impl Table {
    /// An empty table of rows of `width` cells, which will stay within `budget` bytes.
    pub fn new(width: usize, budget: usize) -> Result<Self> {
        let budget = budget.min(1 << 30);
        Ok(Self {
            slots: Pages::new(FIRST_CAPACITY * (width + 1))?,
            stride: width + 1,
            mask: FIRST_CAPACITY - 1,
            len: 0,
            arena: Pages::new(budget + 2 * STAGED_BYTES)?,
            arena_len: 0,
            budget,
            hasher: RandomState::default(),
            staged: Vec::with_capacity(STAGED_KEYS),
            staged_bytes: Vec::new(),
            staged_rows: Vec::new(),
        })
    }

    /// The number of keys, leaving out staged ones.
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many times its present size the budget would let the table grow to.
    pub fn headroom(&self) -> usize {
        self.budget / self.bytes()
    }

    /// Stages a key of at most [`MAX_KEY`] bytes.
    #[inline(always)]
    pub fn stage(&mut self, key: &[u8]) {
        let tag = if key.len() < 16 { Tag::short(key) } else { self.stage_long(key) };
        let hash = tag.hash(&self.hasher);
        scan::prefetch(&self.slots, (hash & self.mask) * self.stride);
        self.staged.push((tag, hash));
    }

    /// Whether [`absorb`](Self::absorb) must be called before more is staged.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.staged.len() >= STAGED_KEYS || self.staged_bytes.len() >= STAGED_BYTES
    }

    /// Merges the staged rows into the table, and returns how many there were.
    pub fn absorb(&mut self, rows: &mut Rows) -> usize {
        if !self.staged_bytes.is_empty() {
            self.prefetch_long_keys();
        }
        let (slots, arena) = (&mut self.slots[..], &mut self.arena[..]);
        let (stride, mask) = (self.stride, self.mask);
        for (index, &(tag, hash)) in self.staged.iter().enumerate() {
            let row = &self.staged_rows[index * (stride - 1)..][..stride - 1];
            let mut at = hash & mask;
            loop {
                let slot = &mut slots[at * stride..][..stride];
                let found = Tag(slot[0]);
                let same = match tag.is_long() {
                    false => found == tag,
                    true => found.resembles(tag) && found.key(arena) == tag.key(&self.staged_bytes),
                };
                if same {
                    break rows.merge(&mut slot[1..], row);
                }
                if found == Tag::FREE {
                    slot[0] = tag.0;
                    if tag.is_long() {
                        let key = tag.key(&self.staged_bytes);
                        slot[0] = Tag::long(hash as u64, self.arena_len, key.len()).0;
                        arena[self.arena_len..][..key.len()].copy_from_slice(key);
                        self.arena_len += key.len();
                    }
                    self.len += 1;
                    break slot[1..].copy_from_slice(row);
                }
                at = (at + 1) & mask;
            }
        }
        self.staged_bytes.clear();
        self.staged_rows.clear();
        self.staged.drain(..).len()
    }

    /// Makes room for another batch, unless that and `other_bytes` would pass the budget.
    pub fn make_room(&mut self, other_bytes: usize) -> Result<bool> {
        let (capacity, used) = (self.mask + 1, self.bytes() + other_bytes);
        let filled = |eighths: usize| self.len + STAGED_KEYS > capacity / 8 * eighths;
        // A table that is in cache anyway is kept sparse, since each collision is a branch missed.
        let crowded = filled(if capacity < 1 << 16 { 2 } else { 5 });
        if crowded && used + 2 * size_of_val(&self.slots[..]) <= self.budget {
            self.grow()?;
            return Ok(true);
        }
        Ok(!filled(6) && used <= self.budget)
    }

    /// Empties the table, giving `each` every key with its row, which it must leave empty.
    pub fn drain(&mut self, mut each: impl FnMut(&[u8], &mut [i128]) -> Result<()>) -> Result<()> {
        const AHEAD: usize = 24;
        let (slots, arena) = (&mut self.slots[..], &self.arena[..]);
        for at in (0..slots.len()).step_by(self.stride) {
            if let Some(&ahead) =
                slots.get(at + AHEAD * self.stride).filter(|&&tag| Tag(tag).is_long())
            {
                prefetch_key(arena, Tag(ahead));
            }
            let tag = Tag(std::mem::take(&mut slots[at]));
            let (row, short) = (&mut slots[at + 1..at + self.stride], tag.0.to_le_bytes());
            if tag.is_long() {
                each(tag.key(arena), row)?;
            } else if tag != Tag::FREE {
                each(&short[..usize::from(short[15]) - 1], row)?;
            }
        }
        (self.len, self.arena_len) = (0, 0);
        Ok(())
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + self.arena_len
    }

    #[inline]
    fn stage_long(&mut self, key: &[u8]) -> Tag {
        let tag = Tag::long(self.hasher.hash_one(key), self.staged_bytes.len(), key.len());
        self.staged_bytes.extend_from_slice(key);
        tag
    }

    fn prefetch_long_keys(&self) {
        let slots = &self.slots[..];
        for &(tag, hash) in self.staged.iter().filter(|(tag, _)| tag.is_long()) {
            let probes = (hash..).map(|at| Tag(slots[(at & self.mask) * self.stride]));
            if let Some(found) =
                probes.take_while(|&found| found != Tag::FREE).find(|found| found.resembles(tag))
            {
                prefetch_key(&self.arena, found);
            }
        }
    }

    fn grow(&mut self) -> Result<()> {
        let mut grown = Pages::new(2 * self.slots.len())?;
        let (slots, stride, mask) = (&mut grown[..], self.stride, 2 * self.mask + 1);
        for slot in self.slots.chunks_exact(stride).filter(|slot| Tag(slot[0]) != Tag::FREE) {
            let mut at = Tag(slot[0]).hash(&self.hasher) & mask;
            while Tag(slots[at * stride]) != Tag::FREE {
                at = (at + 1) & mask;
            }
            slots[at * stride..][..stride].copy_from_slice(slot);
        }
        (self.slots, self.mask) = (grown, mask);
        Ok(())
    }
}

#[inline(always)]
fn prefetch_key(arena: &[u8], tag: Tag) {
    let key = tag.key(arena);
    scan::prefetch(key, 0);
    scan::prefetch(key, key.len() - 1);
}
