//! A byte stream that knows its offset and distrusts lengths.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};

use crate::format::{Damaged, vint};

/// The rest of a file.
pub struct Source<R> {
    bytes: R,
    offset: u64,
    /// The most bytes that one field may hold.
    limit: usize,
}

impl<R: BufRead> Source<R> {
    pub fn new(bytes: R, offset: u64, limit: usize) -> Self {
        Self { bytes, offset, limit }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.bytes.fill_buf()?.is_empty())
    }

    pub fn damaged(&self, what: &str) -> Damaged {
        Damaged(format!("{what} at offset {}", self.offset))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        self.fill(&mut array)?;
        Ok(array)
    }

    pub fn int(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn vint(&mut self) -> Result<i64> {
        let mut bytes = [0; vint::MAX_LEN];
        self.fill(&mut bytes[..1])?;
        let length = vint::len_from_first(bytes[0]);
        self.fill(&mut bytes[1..length])?;
        Ok(vint::take(&mut &bytes[..]).expect("all of it was read"))
    }

    /// Replaces `into` with the next `length` bytes. It grows only as bytes really arrive.
    pub fn field(&mut self, length: i64, into: &mut Vec<u8>) -> Result<()> {
        ensure!(
            usize::try_from(length).is_ok_and(|length| length <= self.limit),
            self.damaged(&format!("a length of {length}, not within 0 to {}, ends", self.limit))
        );
        into.clear();
        let read = (&mut self.bytes).take(length as u64).read_to_end(into)?;
        ensure!(read as i64 == length, self.damaged("the file ends inside the field"));
        self.offset += read as u64;
        Ok(())
    }

    /// A [`field`](Self::field) that follows its variable-length count.
    pub fn counted(&mut self, into: &mut Vec<u8>) -> Result<()> {
        let length = self.vint()?;
        self.field(length, into)
    }

    /// Reads through the next occurrence of `pattern`. Returns false if the file ends first.
    pub fn skip_through(&mut self, pattern: &[u8]) -> Result<bool> {
        let mut window = Vec::new();
        loop {
            let (carried, fresh) = (window.len(), self.bytes.fill_buf()?);
            if fresh.is_empty() {
                return Ok(false);
            }
            window.extend_from_slice(fresh);
            let found = memchr::memmem::find(&window, pattern);
            let used = found.map_or(window.len(), |start| start + pattern.len()) - carried;
            self.bytes.consume(used);
            self.offset += used as u64;
            if found.is_some() {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(pattern.len() - 1));
        }
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        match self.bytes.read_exact(bytes) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                return Err(self.damaged("the file ends inside the field").into());
            }
            result => result?,
        }
        self.offset += bytes.len() as u64;
        Ok(())
    }
}
