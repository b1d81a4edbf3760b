//! Hadoop's variable-length integers.
//!
//! A value in -112..=127 is one signed byte. Any other is a marker byte, which gives the sign
//! and a count, and then that many big-endian bytes of the value or, if negative, its complement.

/// The most bytes that one integer takes.
pub const MAX_LEN: usize = 9;

const POSITIVE_MARKER: i8 = -112;
const NEGATIVE_MARKER: i8 = -120;

/// The number of bytes that `value` takes.
#[inline]
pub fn len(value: i64) -> usize {
    if (i64::from(POSITIVE_MARKER)..=127).contains(&value) {
        return 1;
    }
    let magnitude = if value < 0 { !value } else { value };
    MAX_LEN - magnitude.leading_zeros() as usize / 8
}

/// Writes `value` at the start of `out`, which must have room, and returns its length.
#[inline]
pub fn put(out: &mut [u8], value: i64) -> usize {
    let count = len(value) - 1;
    if count == 0 {
        out[0] = value as u8;
        return 1;
    }
    let (marker, magnitude) = match value {
        ..0 => (NEGATIVE_MARKER, !value),
        0.. => (POSITIVE_MARKER, value),
    };
    out[0] = (marker - count as i8) as u8;
    for (place, byte) in out[1..=count].iter_mut().rev().enumerate() {
        *byte = (magnitude >> (8 * place)) as u8;
    }
    1 + count
}

/// Appends `value` to `out`.
#[inline]
pub fn push(out: &mut Vec<u8>, value: i64) {
    let mut bytes = [0; MAX_LEN];
    match put(&mut bytes, value) {
        1 => out.push(bytes[0]),
        len => out.extend_from_slice(&bytes[..len]),
    }
}

/// The number of bytes in the integer that starts with `first`.
#[inline]
pub fn len_from_first(first: u8) -> usize {
    match first as i8 {
        POSITIVE_MARKER.. => 1,
        marker @ NEGATIVE_MARKER.. => 1 + (POSITIVE_MARKER - marker) as usize,
        marker => 1 + (NEGATIVE_MARKER - marker) as usize,
    }
}

/// Takes an integer off the front of `bytes`, unless they end inside it.
#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<i64> {
    let (&first, rest) = bytes.split_first()?;
    if first as i8 >= POSITIVE_MARKER {
        *bytes = rest;
        return Some(i64::from(first as i8));
    }
    let (digits, rest) = rest.split_at_checked(len_from_first(first) - 1)?;
    *bytes = rest;
    let magnitude = (digits.iter()).fold(0, |value, &byte| value << 8 | i64::from(byte));
    Some(if (first as i8) < NEGATIVE_MARKER { !magnitude } else { magnitude })
}
