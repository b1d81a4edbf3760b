//! Putting entries in the order of their whole keys.
//!
//! Entries are sorted as numbers. Only where they tie are the keys themselves touched, to load the
//! entries with the next bytes and sort those again.

use rayon::prelude::*;

use super::Records;
use super::entry::{self, Entry, WINDOW};
use crate::key::scan;

/// How many records ahead memory is asked for.
pub const LOOKAHEAD: usize = 16;

/// Fewer entries are not worth sharing among threads.
const PARALLEL_FROM: usize = 1 << 15;

/// Keys that keep branching a few at a time are compared whole from this many rounds on.
const MAX_ROUNDS: usize = 32;

/// One round of sorting entries whose keys agree up to the bytes that they hold.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub records: &'a Records<'a>,
    /// The offset in the keys after the bytes that the entries hold.
    pub next: usize,
    pub number: usize,
    pub parallel: bool,
}

impl Round<'_> {
    /// Sorts by what the entries hold.
    pub fn sort(self, entries: &mut [Entry]) {
        if self.shares(entries) {
            entries.par_sort_unstable();
        } else {
            entries.sort_unstable();
        }
    }

    /// Orders each stretch of sorted entries that tie.
    pub fn settle_ties(self, entries: &mut [Entry]) {
        if self.shares(entries) {
            let middle = entries[entries.len() / 2];
            let tie_start = entries.partition_point(|entry| entry >> 32 < middle >> 32);
            let (before, rest) = entries.split_at_mut(tie_start);
            let (tie, after) =
                rest.split_at_mut(rest.partition_point(|entry| entry::tied(entry, &middle)));
            rayon::join(
                || self.settle(tie),
                || rayon::join(|| self.settle_ties(before), || self.settle_ties(after)),
            );
            return;
        }
        let (mut start, mut fetched) = (0, 0);
        while let Some(first) = entries.get(start) {
            let len = entries[start..].iter().take_while(|entry| entry::tied(entry, first)).count();
            if len > 1 && entry::has_more(*first) {
                // Ties are often too short to look ahead within, so this looks across them.
                let ahead = fetched.max(start)..entries.len().min(start + LOOKAHEAD);
                fetched = ahead.end;
                ahead.for_each(|at| self.records.prefetch_key(entries[at], self.next));
                self.settle(&mut entries[start..start + len]);
            }
            start += len;
        }
    }

    fn settle(mut self, tie: &mut [Entry]) {
        if tie.len() < 2 || !entry::has_more(tie[0]) {
            return;
        }
        let (records, from) = (self.records, self.next);
        if self.number == MAX_ROUNDS || tie.len() == 2 {
            return tie.sort_unstable_by_key(|&entry| (&records.key(entry)[from..], entry));
        }
        let shared = self.reload(tie, from);
        self.next += WINDOW;
        // What all the keys share is passed over in one step, however long it is.
        if shared >= WINDOW {
            if tie.iter().all(|&entry| records.key(entry).len() == from + shared) {
                return;
            }
            self.reload(tie, from + shared);
            self.next += shared;
        }
        self.number += 1;
        self.sort(tie);
        self.settle_ties(tie);
    }

    /// Loads entries with their keys' bytes from `offset` on. Returns how many bytes all of those
    /// keys share there, if that is at least a window, and otherwise some smaller number.
    fn reload(self, entries: &mut [Entry], offset: usize) -> usize {
        let first = &self.records.key(entries[0])[offset..];
        let mut shared = first.len();
        for at in 0..entries.len() {
            if let Some(&ahead) = entries.get(at + LOOKAHEAD) {
                self.records.prefetch_key(ahead, offset);
            }
            let rest = &self.records.key(entries[at])[offset..];
            if shared >= WINDOW {
                shared = scan::common_prefix(&first[..shared], rest);
            }
            entries[at] = entry::new(rest, entry::place(entries[at]));
        }
        shared
    }

    fn shares(self, entries: &[Entry]) -> bool {
        self.parallel && entries.len() >= PARALLEL_FROM
    }
}
