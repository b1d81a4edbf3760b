//! One source of a [`Merger`](super::Merger), with the codes of its next keys worked out ahead.
//!
//! Each step of a merge waits for the one before. Parsing frames and comparing neighbours need not,
//! so they are done apart, in a loop whose steps the processor can overlap.

use std::hint::select_unpredictable;

use anyhow::Result;

use crate::format::ifile::{Frame, Reader, Record};
use crate::scan;

/// A key's code and its source. From the top: the column's number inverted (32 bits), its bytes
/// (64), how many of those the key has (8), and the source (24), by which the earlier one wins a tie.
pub type Node = u128;

const COLUMN: usize = 8;
const SOURCE_BITS: u32 = 24;
/// The bits of a node that name its source.
pub const SOURCE: Node = (1 << SOURCE_BITS) - 1;
/// The code of a key that equals its base.
pub const EQUAL: Node = 0;
/// The code of a source that has ended.
pub const ENDED: Node = !SOURCE;

/// How many records are prepared at once.
const AHEAD: usize = 64;

/// The code of a key that shares `shared` bytes with its base.
#[inline(always)]
pub fn code(key: &[u8], shared: usize) -> Node {
    let column = shared / COLUMN;
    let rest = &key[column * COLUMN..];
    let bytes = (scan::word(rest) as u64).swap_bytes();
    let len = rest.len().min(COLUMN);
    Node::from(!(column as u32)) << 96 | Node::from(bytes) << 32 | (len as Node) << SOURCE_BITS
}

/// The offset in its key of the column that a node holds.
#[inline(always)]
pub fn column_start(node: Node) -> usize {
    !(node >> 96) as u32 as usize * COLUMN
}

/// Whether the column that a node holds is too short to be anything but its key's last.
#[inline(always)]
pub fn ends_key(node: Node) -> bool {
    usize::from((node >> SOURCE_BITS) as u8) < COLUMN
}

/// A record in the reader's buffer, and its code with the previous key for a base.
#[derive(Clone, Copy, Default)]
struct Prepared {
    code: Node,
    frame: Frame,
}

/// See the module.
pub struct Lane<'a> {
    reader: Reader<'a>,
    prepared: Box<[Prepared; AHEAD]>,
    current: usize,
    len: usize,
}

impl<'a> Lane<'a> {
    /// A lane before the first record of `reader`.
    pub fn new(reader: Reader<'a>) -> Self {
        Self { reader, prepared: Box::new([Prepared::default(); AHEAD]), current: 0, len: 0 }
    }

    /// Moves to the first record, and returns its code with nothing for a base.
    pub fn start(&mut self) -> Result<Node> {
        Ok(if self.advance()? == ENDED { ENDED } else { code(self.current().key(), 0) })
    }

    /// Moves to the next record, and returns its code.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Node> {
        self.current += 1;
        if self.current >= self.len {
            self.prepare()?;
        }
        scan::prefetch(&self.prepared[..], self.current + 2);
        Ok(self.prepared[self.current % AHEAD].code)
    }

    /// The record that the lane is on.
    #[inline(always)]
    pub fn current(&self) -> Current<'_> {
        Current { buffer: self.reader.buffer(), frame: &self.prepared[self.current % AHEAD].frame }
    }

    #[inline(never)]
    fn prepare(&mut self) -> Result<()> {
        (self.current, self.len) = (0, 0);
        if !self.reader.advance()? {
            self.prepared[0].code = ENDED;
            return Ok(());
        }
        let (buffer, mut base) = (self.reader.buffer(), self.reader.previous_key());
        let mut len = 0;
        for (prepared, frame) in self.prepared.iter_mut().zip(self.reader.buffered()) {
            let key = frame.key(buffer);
            let shared = scan::common_prefix(std::mem::replace(&mut base, key), key);
            let code = select_unpredictable(shared == key.len(), EQUAL, code(key, shared));
            (*prepared, len) = (Prepared { code, frame }, len + 1);
        }
        self.len = len;
        self.reader.skip_to(self.prepared[len - 1].frame);
        Ok(())
    }
}

/// The record that a merger is on.
#[derive(Clone, Copy)]
pub struct Current<'a> {
    buffer: &'a [u8],
    frame: &'a Frame,
}

impl<'a> Current<'a> {
    /// Its sort key.
    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        self.frame.key(self.buffer)
    }

    /// Its key and its value.
    #[inline(always)]
    pub fn record(self) -> Record<'a> {
        self.frame.record(self.buffer)
    }

    /// All of it, as it is stored.
    #[inline(always)]
    pub fn frame(self) -> &'a [u8] {
        &self.buffer[self.frame.start..self.frame.end]
    }
}
