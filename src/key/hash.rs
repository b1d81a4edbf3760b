//! Hadoop's hash partitioner.

use crate::job::Partition;

/// The hash of an empty `Text`, which longer ones continue from.
pub const TEXT_SEED: i32 = 1;

/// Continues Hadoop's hash over `bytes`, which count as signed.
#[inline]
pub fn extend(hash: i32, bytes: &[u8]) -> i32 {
    let step = |hash: i32, byte: &u8| hash.wrapping_mul(31).wrapping_add(i32::from(*byte as i8));
    // Eight bytes are hashed apart from the rest, which shortens the chain of dependent steps.
    let (eights, rest) = bytes.as_chunks::<8>();
    let hash = eights.iter().fold(hash, |hash, eight| {
        let shifted = hash.wrapping_mul(31_i32.wrapping_pow(8));
        shifted.wrapping_add(eight.iter().fold(0, step))
    });
    rest.iter().fold(hash, step)
}

/// The partition that `hash` selects.
#[inline]
pub fn partition(hash: i32, partitions: u32) -> Partition {
    Partition((hash & i32::MAX) as u32 % partitions)
}
