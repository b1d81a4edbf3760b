//! Merging sorted sources with a tree of losers and offset-value codes.
//!
//! Keys are cut into columns of eight bytes. A key's code names the first column in which it
//! differs from a smaller key, its base, and holds that column. Two codes with one base order their
//! keys unless they are equal, and the loser's code is then right for the winner as its base too.
//! So most matches compare two integers, however long a prefix the keys share.

use std::hint::select_unpredictable;

use anyhow::Result;

use super::Segment;
use crate::format::ifile::Reader;
use crate::key::scan;

/// Is told how many stored bytes were just read, and may stop the reading.
pub type Progress<'a> = &'a (dyn Fn(u64) -> Result<()> + Sync);

/// From the top: the column's number inverted (32 bits), its bytes (64), how many of those the key
/// has (8), and the source (24), which settles ties in favour of the earlier one.
type Node = u128;

const COLUMN: usize = 8;
const SOURCE_BITS: u32 = 24;
const SOURCE: Node = (1 << SOURCE_BITS) - 1;
/// The code of a key that equals its base.
const EQUAL: Node = 0;
/// The code of a source that has ended.
const ENDED: Node = !SOURCE;

/// A cursor on the records of several sources, in order.
pub struct Merger<'a> {
    readers: Vec<Reader<'a>>,
    /// Each loser's base is the key that beat it. Node `n` has children `2n` and `2n + 1`.
    losers: Vec<Node>,
    /// Its base is the previous record's key.
    winner: Node,
    passed: u64,
}

impl<'a> Merger<'a> {
    /// A cursor on the first record of `segments`.
    pub fn open(segments: &'a [Segment], progress: Progress<'a>) -> Result<Self> {
        Self::new(segments.iter().map(|segment| segment.reader(progress)).collect::<Result<_>>()?)
    }

    /// A cursor on the first record of `readers`, which have not been advanced.
    pub fn new(mut readers: Vec<Reader<'a>>) -> Result<Self> {
        let count = readers.len();
        let mut winners = vec![ENDED; count];
        for (source, reader) in readers.iter_mut().enumerate() {
            let first = if reader.advance()? { code(reader.key(), 0) } else { ENDED };
            winners.push(first | source as Node);
        }
        let mut merger = Self { readers, losers: vec![ENDED; count], winner: ENDED, passed: 0 };
        for node in (1..count).rev() {
            (winners[node], merger.losers[node]) =
                merger.play(winners[2 * node], winners[2 * node + 1]);
        }
        merger.winner = winners.get(1).copied().unwrap_or(ENDED);
        Ok(merger)
    }

    /// The reader that is on the current record, or `None` at the end.
    #[inline(always)]
    pub fn current(&self) -> Option<&Reader<'a>> {
        (self.winner < ENDED).then(|| &self.readers[source(self.winner)])
    }

    /// Whether there is a current record, and its key is the previous record's.
    #[inline(always)]
    pub fn repeats_key(&self) -> bool {
        self.winner <= SOURCE
    }

    /// The number of records before the current one.
    pub fn passed(&self) -> u64 {
        self.passed
    }

    /// Moves past the current record, which must exist.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        let source = source(self.winner);
        let reader = &mut self.readers[source];
        let next =
            if reader.advance()? { code_after(reader.previous_key(), reader.key()) } else { ENDED };
        let mut winner = next | source as Node;
        self.passed += 1;
        // A repeated key goes on winning: any equal one in an earlier source has been passed.
        if next != EQUAL {
            let mut node = (self.readers.len() + source) / 2;
            while node > 0 {
                (winner, self.losers[node]) = self.play(winner, self.losers[node]);
                node /= 2;
            }
        }
        self.winner = winner;
        Ok(())
    }

    /// The winner and the loser of two nodes that have one base.
    #[inline(always)]
    fn play(&self, a: Node, b: Node) -> (Node, Node) {
        let (low, high) = (select_unpredictable(a < b, a, b), select_unpredictable(a < b, b, a));
        if a ^ b > SOURCE || high <= SOURCE || low >= ENDED {
            return (low, high);
        }
        self.break_tie(low, high)
    }

    #[inline(never)]
    fn break_tie(&self, earlier: Node, later: Node) -> (Node, Node) {
        let key = |node| self.readers[source(node)].key();
        let (a, b) = (key(earlier), key(later));
        let known = !(earlier >> 96) as u32 as usize * COLUMN;
        let shared = known + scan::common_prefix(&a[known..], &b[known..]);
        match (a.get(shared), b.get(shared)) {
            (None, None) => (earlier, EQUAL | later & SOURCE),
            (a_byte, b_byte) if a_byte < b_byte => (earlier, code(b, shared) | later & SOURCE),
            _ => (later, code(a, shared) | earlier & SOURCE),
        }
    }
}

#[inline(always)]
fn source(node: Node) -> usize {
    (node & SOURCE) as usize
}

#[inline(always)]
fn code_after(base: &[u8], key: &[u8]) -> Node {
    let shared = scan::common_prefix(base, key);
    if shared == key.len() { EQUAL } else { code(key, shared) }
}

/// The code of a key that shares `shared` bytes with its base.
#[inline(always)]
fn code(key: &[u8], shared: usize) -> Node {
    let column = shared / COLUMN;
    let rest = &key[column * COLUMN..];
    let bytes = (scan::word(rest) as u64).swap_bytes();
    let len = rest.len().min(COLUMN);
    Node::from(!(column as u32)) << 96 | Node::from(bytes) << 32 | (len as Node) << SOURCE_BITS
}
