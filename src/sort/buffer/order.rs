//! Putting entries in the order of their whole keys.
//!
//! Entries are sorted as numbers. Only where they tie are the keys themselves touched, to load the
//! entries with the next bytes and sort those again.

use super::Records;
use super::entry::{self, Entry, WINDOW};
use super::radix::Stretch;
use crate::scan;

/// How many records ahead memory is asked for.
pub const LOOKAHEAD: usize = 32;

/// Keys that keep branching a few at a time are compared whole from this many rounds on.
const MAX_ROUNDS: usize = 32;

/// One round of sorting entries whose keys agree up to the bytes that they hold.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub records: &'a Records<'a>,
    /// The offset in the keys after the bytes that the entries hold.
    pub next: usize,
    pub number: usize,
}

impl Round<'_> {
    /// Orders each stretch of sorted entries that tie.
    pub fn settle_ties(self, mut rest: Stretch) {
        if rest.is_shared() {
            let middle = rest.entries[rest.entries.len() / 2];
            let before =
                rest.split_off(rest.entries.partition_point(|entry| entry >> 32 < middle >> 32));
            let tie =
                rest.split_off(rest.entries.partition_point(|entry| entry::tied(entry, &middle)));
            rayon::join(
                || self.settle(tie),
                || rayon::join(|| self.settle_ties(before), || self.settle_ties(rest)),
            );
            return;
        }
        let is_open = |pair: &[Entry]| entry::tied(&pair[0], &pair[1]) && entry::has_more(pair[0]);
        let mut fetched = 0_usize;
        while let Some(start) = rest.entries.windows(2).position(is_open) {
            rest.split_off(start);
            // Ties are often too short to look ahead within, so this looks across them.
            let ahead = rest.entries.iter().take(LOOKAHEAD).skip(fetched.saturating_sub(start));
            ahead.for_each(|&entry| self.records.prefetch_key(entry, self.next));
            let len = rest
                .entries
                .iter()
                .take_while(|entry| entry::tied(entry, &rest.entries[0]))
                .count();
            fetched = LOOKAHEAD.saturating_sub(len);
            self.settle(rest.split_off(len));
        }
    }

    fn settle(mut self, mut tie: Stretch) {
        if tie.entries.len() < 2 || !entry::has_more(tie.entries[0]) {
            return;
        }
        let (records, from) = (self.records, self.next);
        if self.number == MAX_ROUNDS || tie.entries.len() == 2 {
            return tie.entries.sort_unstable_by_key(|&entry| (&records.key(entry)[from..], entry));
        }
        let shared = self.reload(tie.entries, from);
        self.next += WINDOW;
        // What all the keys share is passed over in one step, however long it is.
        if shared >= WINDOW {
            if tie.entries.iter().all(|&entry| records.key(entry).len() == from + shared) {
                return;
            }
            self.reload(tie.entries, from + shared);
            self.next += shared;
        }
        self.number += 1;
        tie.sort();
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
}
