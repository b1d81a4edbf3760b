//! Sorting entries by what they hold of their keys, most significant bits first.
//!
//! Text uses few of its bits, and keys that share prefixes fewer still. So each pass first finds
//! the bits in which its entries differ, and distributes by those alone.

use rayon::prelude::*;

use super::entry::{self, Entry};

/// Fewer entries are sorted faster by comparing them.
const RADIX_FROM: usize = 96;

/// Fewer entries are not worth sharing among threads.
const PARALLEL_FROM: usize = 1 << 15;

/// More buckets than this would not each keep a line in the cache.
const MAX_BITS: u32 = 12;

/// Entries in the order in which their records came, and as much room again.
pub struct Stretch<'a> {
    pub entries: &'a mut [Entry],
    pub spare: &'a mut [Entry],
    /// Whether other threads may help.
    pub parallel: bool,
}

impl<'a> Stretch<'a> {
    /// Takes the first `len` entries off.
    #[inline]
    pub fn split_off(&mut self, len: usize) -> Self {
        let (entries, spare);
        (entries, self.entries) = std::mem::take(&mut self.entries).split_at_mut(len);
        (spare, self.spare) = std::mem::take(&mut self.spare).split_at_mut(len);
        Self { entries, spare, parallel: self.parallel }
    }

    /// Whether to divide the work among threads.
    pub fn is_shared(&self) -> bool {
        self.parallel && self.entries.len() >= PARALLEL_FROM
    }

    /// Sorts the entries.
    pub fn sort(&mut self) {
        Stretch { entries: self.entries, spare: self.spare, parallel: self.parallel }
            .sort_to(false);
    }

    /// Each pass moves entries to the other array, so the last step may have to move them back.
    #[inline]
    fn sort_to(self, ends_in_spare: bool) {
        if self.entries.len() < RADIX_FROM {
            self.entries.sort_unstable();
        } else if !self.entries.is_sorted() {
            return self.distribute(ends_in_spare);
        }
        if ends_in_spare {
            self.spare.copy_from_slice(self.entries);
        }
    }

    fn distribute(self, ends_in_spare: bool) {
        let (shared, Self { entries, spare, parallel }) = (self.is_shared(), self);
        let differing = entries.iter().fold(0, |bits, entry| bits | entry ^ entries[0]);
        let digit = Digit::new(differing, (entries.len().ilog2() - 1).min(MAX_BITS));

        let mut ends = vec![0_u32; 1 << digit.bits];
        entries.iter().for_each(|entry| ends[digit.of(entry)] += 1);
        ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for entry in &*entries {
            let end = &mut ends[digit.of(entry)];
            spare[*end as usize] = *entry;
            *end += 1;
        }

        let mut rest = Self { entries: spare, spare: entries, parallel };
        if entry::tied(&(differing & !digit.taken), &0) {
            // Each bucket is one tie, and in order.
            if !ends_in_spare {
                rest.spare.copy_from_slice(rest.entries);
            }
            return;
        }
        ends.dedup();
        let lens = ends.iter().scan(0, |start, &end| Some(end - std::mem::replace(start, end)));
        let buckets = lens.map(|len| rest.split_off(len as usize));
        let sort = |bucket: Self| bucket.sort_to(!ends_in_spare);
        if shared {
            Vec::from_iter(buckets).into_par_iter().for_each(sort)
        } else {
            buckets.for_each(sort)
        }
    }
}

/// Gathers the differing bits of up to three of an entry's bytes.
struct Digit {
    /// For each byte, from the top: its index, and the shift and the mask that put its bits in
    /// their place at the top of a `u32`.
    parts: [(usize, u32, usize); 3],
    bits: u32,
    /// The bits of an entry that are gathered.
    taken: Entry,
}

impl Digit {
    fn new(differing: Entry, most_bits: u32) -> Self {
        let mut digit = Self { parts: Default::default(), bits: 0, taken: 0 };
        let bytes = differing.to_le_bytes().into_iter().enumerate().skip(entry::PLACE_BYTES).rev();
        for (part, (index, byte)) in
            digit.parts.iter_mut().zip(bytes.filter(|&(_, byte)| byte != 0))
        {
            let top = byte.ilog2() + 1;
            let width = (top - byte.trailing_zeros()).min(most_bits - digit.bits);
            let mask = ((1 << width) - 1) << (top - width);
            digit.bits += width;
            digit.taken |= (mask as Entry) << (8 * index);
            *part = (index, u32::BITS - digit.bits - (top - width), mask);
        }
        digit
    }

    #[inline(always)]
    fn of(&self, entry: &Entry) -> usize {
        let part = |(index, shift, mask): (usize, u32, usize)| {
            (usize::from(entry::byte(entry, index)) & mask) << shift
        };
        self.parts.into_iter().map(part).fold(0, |digit, part| digit | part)
            >> (u32::BITS - self.bits)
    }
}
