//! Merging sorted sources with a tree of losers and offset-value codes.
//!
//! Keys are cut into columns of eight bytes. A key's code names the first column in which it
//! differs from a smaller key, its base, and holds that column. Two codes with one base order their
//! keys unless they are equal, and the loser's code is then right for the winner as its base too.
//! So most matches compare two integers, however long a prefix the keys share.

use std::hint::select_unpredictable;

use anyhow::Result;

use super::Segment;
use super::lane::{self, Current, ENDED, EQUAL, Lane, Node, SOURCE, code};
use crate::format::ifile::Reader;
use crate::scan;

/// Is told how many stored bytes were just read, and may stop the reading.
pub type Progress<'a> = &'a (dyn Fn(u64) -> Result<()> + Sync);

/// A cursor on the records of several sources, in order.
pub struct Merger<'a> {
    lanes: Vec<Lane<'a>>,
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
    pub fn new(readers: Vec<Reader<'a>>) -> Result<Self> {
        let count = readers.len();
        let mut winners = vec![ENDED; count];
        let mut lanes = Vec::from_iter(readers.into_iter().map(Lane::new));
        for (source, lane) in lanes.iter_mut().enumerate() {
            winners.push(lane.start()? | source as Node);
        }
        let mut merger = Self { lanes, losers: vec![ENDED; count], winner: ENDED, passed: 0 };
        for node in (1..count).rev() {
            (winners[node], merger.losers[node]) =
                merger.play(winners[2 * node], winners[2 * node + 1]);
        }
        merger.winner = winners.get(1).copied().unwrap_or(ENDED);
        Ok(merger)
    }

    /// The current record, or `None` at the end.
    #[inline(always)]
    pub fn current(&self) -> Option<Current<'_>> {
        (self.winner < ENDED).then(|| self.lanes[source(self.winner)].current())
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
        let next = self.lanes[source].advance()?;
        let mut winner = next | source as Node;
        self.passed += 1;
        // A repeated key goes on winning: any equal one in an earlier source has been passed.
        if next != EQUAL {
            let mut node = (self.lanes.len() + source) / 2;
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
        let (low, high) = ordered(a, b);
        if a ^ b > SOURCE || high <= SOURCE || low >= ENDED {
            return (low, high);
        }
        if lane::ends_key(low) { (low, EQUAL | high & SOURCE) } else { self.break_tie(low, high) }
    }

    #[inline(never)]
    fn break_tie(&self, earlier: Node, later: Node) -> (Node, Node) {
        let key = |node| self.lanes[source(node)].current().key();
        let (a, b) = (key(earlier), key(later));
        let known = lane::column_start(earlier);
        let shared = known + scan::common_prefix(&a[known..], &b[known..]);
        match (a.get(shared), b.get(shared)) {
            (None, None) => (earlier, EQUAL | later & SOURCE),
            (a_byte, b_byte) if a_byte < b_byte => (earlier, code(b, shared) | later & SOURCE),
            _ => (later, code(a, shared) | earlier & SOURCE),
        }
    }
}

/// The lesser and the greater, without a branch. The compiler would choose between 128-bit values
/// by one, which here is mispredicted half of the time.
#[inline(always)]
fn ordered(a: Node, b: Node) -> (Node, Node) {
    let half = |shift: u32| {
        Node::from(select_unpredictable(a < b, (a >> shift) as u64, (b >> shift) as u64)) << shift
    };
    let low = half(64) | half(0);
    (low, a ^ b ^ low)
}

#[inline(always)]
fn source(node: Node) -> usize {
    (node & SOURCE) as usize
}
