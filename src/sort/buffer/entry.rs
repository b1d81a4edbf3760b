//! The 16 bytes that stand for a record while it is sorted.

use crate::job::Partition;
use crate::scan;

/// The bytes of a key that an entry can hold.
pub const WINDOW: usize = 11;

/// From the top: some bytes of the key, how many the key has from there on, and where the record
/// is. Later records have higher places, so sorting entries as numbers is stable.
pub type Entry = u128;

/// An entry that holds the start of `rest`.
#[inline(always)]
pub fn new(rest: &[u8], place: u32) -> Entry {
    let window = scan::word(rest).swap_bytes() >> 40;
    window << 40 | (rest.len().min(WINDOW + 1) as Entry) << 32 | Entry::from(place)
}

/// The low bytes of an entry, which hold the place.
pub const PLACE_BYTES: usize = size_of::<u32>();

/// One byte of an entry, counted from the lowest. Loading it is cheaper than shifting 128 bits.
#[inline(always)]
pub fn byte(entry: &Entry, index: usize) -> u8 {
    const LAST: usize = size_of::<Entry>() - 1;
    bytemuck::bytes_of(entry)[(if cfg!(target_endian = "little") { index } else { !index }) & LAST]
}

/// Where the record is.
#[inline(always)]
pub fn place(entry: Entry) -> u32 {
    entry as u32
}

/// Whether the entries say the same of their keys.
#[inline(always)]
pub fn tied(a: &Entry, b: &Entry) -> bool {
    a >> 32 == b >> 32
}

/// Whether the key goes on past what the entry holds.
#[inline(always)]
pub fn has_more(entry: Entry) -> bool {
    (entry >> 32) as u8 as usize > WINDOW
}

/// The form of a record's first entry, in which its partition takes the place of some key bytes.
#[derive(Clone, Copy)]
pub struct First {
    partition_bytes: usize,
}

impl First {
    /// The form for this many partitions.
    pub fn new(partitions: u32) -> Self {
        Self {
            partition_bytes: (u32::BITS - (partitions - 1).leading_zeros()).div_ceil(8) as usize,
        }
    }

    /// The bytes of the key that an entry holds.
    pub fn key_bytes(self) -> usize {
        WINDOW - self.partition_bytes
    }

    /// A record's entry.
    #[inline(always)]
    pub fn entry(self, partition: Partition, key: &[u8], place: u32) -> Entry {
        if self.partition_bytes == 0 {
            return new(key, place);
        }
        let bits = 8 * self.partition_bytes;
        let window =
            Entry::from(partition.0) << (88 - bits) | scan::word(key).swap_bytes() >> (40 + bits);
        let len = (key.len() + self.partition_bytes).min(WINDOW + 1);
        window << 40 | (len as Entry) << 32 | Entry::from(place)
    }

    /// The partition in an entry.
    pub fn partition(self, entry: Entry) -> Partition {
        Partition(entry.unbounded_shr(128 - 8 * self.partition_bytes as u32) as u32)
    }
}
