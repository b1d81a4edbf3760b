//! An open-addressing hash table from keys to rows, built to hide the latency of memory.
//!
//! Keys come a few hundred at a time. Each step is done for all of them, and asks for the cache
//! lines that the next will need. Short keys are in their slots.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::fast::RandomState;

use crate::input::Batch;
use crate::scan;
use crate::sort::Pages;

/// Longer keys are not worth a copy in the table.
const MAX_KEY: usize = 4 << 10;

/// The most keys that are looked up at once.
pub const BATCH_KEYS: usize = 1 << 10;

/// How many keys ahead memory is asked for.
const AHEAD: usize = 48;

const FIRST_CAPACITY: usize = 2 * BATCH_KEYS;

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
    fn long(hash: u64, len: usize) -> Self {
        Self(i128::MIN | (len as i128) << 96 | i128::from(hash))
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

/// A key of up to 15 bytes, in the form in which a table holds it.
#[derive(Clone, Copy)]
pub struct ShortKey(Tag);

impl ShortKey {
    /// The key, unless it is too long.
    #[inline(always)]
    pub(super) fn new(key: &[u8]) -> Option<Self> {
        (key.len() < 16).then(|| Self(Tag::short(key)))
    }

    /// A number that no other key has.
    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.0.0 as u128
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        (self.bits() >> 120) as usize - 1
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

    /// For each key of the batch, its tag and its home among the slots.
    hashed: Vec<(Tag, usize)>,
    places: Vec<usize>,
    /// The keys of the batch that were not found at a glance.
    strays: Vec<usize>,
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
            arena: Pages::new(budget + BATCH_KEYS * MAX_KEY)?,
            arena_len: 0,
            budget,
            hasher: RandomState::default(),
            hashed: Vec::new(),
            places: Vec::new(),
            strays: Vec::new(),
        })
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many times its present size the budget would let the table grow to.
    pub fn headroom(&self) -> usize {
        self.budget / self.bytes()
    }

    /// Whether [`find_rows`](Self::find_rows) can be given these keys.
    pub fn takes(keys: &[&[u8]]) -> bool {
        // Not `all`: with no early exit the loop is vectorised.
        let longest = keys.iter().fold(0, |longest, key| longest | key.len());
        longest < MAX_KEY && (1..=BATCH_KEYS).contains(&keys.len())
    }

    /// Finds the row of each key, which is empty if the key is new. Returns all cells, and where
    /// among them each of those rows starts.
    pub fn find_rows(&mut self, keys: &[&[u8]]) -> (&mut [i128], &[usize]) {
        self.hash(keys);
        self.find_hashed(|index| keys[index])
    }

    /// As [`find_rows`](Self::find_rows), for at most [`BATCH_KEYS`] short keys.
    pub fn find_short_rows(&mut self, keys: &[ShortKey]) -> (&mut [i128], &[usize]) {
        let (hasher, stride, mask) = (self.hasher.clone(), self.stride, self.mask);
        self.hashed.resize(keys.len(), (Tag::FREE, 0));
        for (hashed, &ShortKey(tag)) in self.hashed.iter_mut().zip(keys) {
            *hashed = (tag, (hasher.hash_one(tag.0) as usize & mask) * stride);
        }
        self.find_hashed(|_| &[])
    }

    #[inline(always)]
    fn find_hashed<'k>(&mut self, long_key: impl Fn(usize) -> &'k [u8]) -> (&mut [i128], &[usize]) {
        self.try_homes();
        self.prefetch_for_strays();
        for stray in 0..self.strays.len() {
            let index = self.strays[stray];
            self.places[index] = self.probe(self.hashed[index], long_key(index)) + 1;
        }
        (&mut self.slots, &self.places)
    }

    /// Makes room for another batch, unless that and `other_bytes` would pass the budget.
    pub fn make_room(&mut self, other_bytes: usize) -> Result<bool> {
        let (capacity, used) = (self.mask + 1, self.bytes() + other_bytes);
        let filled = |eighths: usize| self.len + BATCH_KEYS > capacity / 8 * eighths;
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
        if self.len == 0 {
            return Ok(());
        }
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

    #[inline(never)]
    fn hash(&mut self, keys: &[&[u8]]) {
        let (hasher, stride, mask) = (self.hasher.clone(), self.stride, self.mask);
        self.hashed.resize(keys.len(), (Tag::FREE, 0));
        for (hashed, &key) in self.hashed.iter_mut().zip(keys) {
            let tag = if key.len() < 16 {
                Tag::short(key)
            } else {
                Tag::long(hasher.hash_one(key), key.len())
            };
            *hashed = (tag, (tag.hash(&hasher) & mask) * stride);
        }
    }

    /// Settles the short keys that are in their home slots, without a branch, and lists the others.
    #[inline(never)]
    fn try_homes(&mut self) {
        let (slots, hashed) = (&self.slots[..], &self.hashed[..]);
        hashed.iter().take(AHEAD).for_each(|&(_, home)| scan::prefetch(slots, home));
        self.places.resize(hashed.len(), 0);
        self.strays.resize(hashed.len(), 0);
        let (strays, mut count) = (&mut self.strays[..], 0);
        for (index, (&(tag, home), place)) in hashed.iter().zip(&mut self.places).enumerate() {
            scan::prefetch(slots, hashed.get(index + AHEAD).map_or(home, |ahead| ahead.1));
            (*place, strays[count]) = (home + 1, index);
            count += usize::from((Tag(slots[home]) != tag) | tag.is_long());
        }
        self.strays.truncate(count);
    }

    /// Asks for what probing will need next: a long key's bytes, or else the following slots.
    #[inline(never)]
    fn prefetch_for_strays(&self) {
        let (slots, arena) = (&self.slots[..], &self.arena[..]);
        for (tag, home) in self.strays.iter().map(|&index| self.hashed[index]) {
            match Tag(slots[home]) {
                found if tag.is_long() && found.resembles(tag) => prefetch_key(arena, found),
                _ => scan::prefetch(slots, home + 2 * self.stride),
            }
        }
    }

    /// The slot of a key, which is added if it is new.
    #[inline(always)]
    fn probe(&mut self, (tag, mut at): (Tag, usize), key: &[u8]) -> usize {
        let (slots, arena) = (&mut self.slots[..], &mut self.arena[..]);
        loop {
            let found = Tag(slots[at]);
            let same = match tag.is_long() {
                false => found == tag,
                true => found.resembles(tag) && found.key(arena) == key,
            };
            if same {
                return at;
            }
            if found == Tag::FREE {
                slots[at] = tag.0;
                if tag.is_long() {
                    slots[at] |= (self.arena_len as i128) << 64;
                    arena[self.arena_len..][..key.len()].copy_from_slice(key);
                    self.arena_len += key.len();
                }
                self.len += 1;
                return at;
            }
            at = if at + self.stride == slots.len() { 0 } else { at + self.stride };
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

/// Keys that are put together for a batch, end to end.
#[derive(Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, pieces: &[&[u8]]) {
        pieces.iter().for_each(|piece| scan::append(&mut self.bytes, piece));
        self.ends.push(self.bytes.len());
    }

    pub fn list(&self) -> Vec<&[u8]> {
        Batch { bytes: &self.bytes, ends: Some(&self.ends) }.records().collect()
    }
}
