//! Reading the fields of Hadoop's binary files from bytes that may be cut short or damaged.

use byteorder::{BigEndian, ByteOrder};

use super::{Damaged, vint};

/// A position in a file's bytes. Nothing is copied, so no length field can cause an allocation.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    all: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    /// Starts at the first of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { all: bytes, rest: bytes }
    }

    /// The number of bytes taken so far.
    pub fn offset(&self) -> usize {
        self.all.len() - self.rest.len()
    }

    /// Whether every byte has been taken.
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// An error about the bytes at the current position.
    pub fn damaged(&self, what: &str) -> Damaged {
        Damaged(format!("{what} at offset {}", self.offset()))
    }

    /// Takes `count` bytes.
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Damaged> {
        let taken = self.rest.split_off(..count);
        taken.ok_or_else(|| self.damaged(&format!("{count} bytes are missing or cut short")))
    }

    /// Takes a big-endian 32-bit integer.
    pub fn int(&mut self) -> Result<i32, Damaged> {
        self.bytes(4).map(BigEndian::read_i32)
    }

    /// Takes a big-endian 64-bit integer.
    pub fn long(&mut self) -> Result<i64, Damaged> {
        self.bytes(8).map(BigEndian::read_i64)
    }

    /// Takes a variable-length integer that may not be negative.
    pub fn count(&mut self) -> Result<u64, Damaged> {
        let value = vint::take(&mut self.rest);
        let value = value.ok_or_else(|| self.damaged("a number is cut short"))?;
        u64::try_from(value).map_err(|_| self.damaged("a negative length ends"))
    }

    /// Takes a variable-length count and that many bytes, as a Text is stored.
    pub fn text(&mut self) -> Result<&'a [u8], Damaged> {
        let length = self.count()?;
        self.bytes(usize::try_from(length).unwrap_or(usize::MAX))
    }
}

/// Appends `bytes` as a Text is stored: the inverse of [`Cursor::text`].
#[inline]
pub fn push_text(out: &mut Vec<u8>, bytes: &[u8]) {
    vint::push(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}
