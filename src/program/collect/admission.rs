//! Dropping, before they are sorted, records that can no longer be among the first of their group.

use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::key::{Layout, Summary};

/// A larger filter would miss the cache, and cost as much as the sorting that it saves.
const MAX_BYTES: usize = 16 << 20;

/// What an allocation and its handle take besides their contents.
const OVERHEAD: usize = 64;

/// The filter is judged after each stretch of this many records.
const TRIAL: u32 = 1 << 18;

/// A filter that dropped too little rests for this many records.
const REST: u32 = 16 * TRIAL;

/// Remembers the least keys of as many groups as it has room for.
pub struct Admission {
    layout: Arc<Layout>,
    wanted: usize,
    /// By group: what follows it in its least keys so far.
    least: HashMap<Box<[u8]>, BinaryHeap<Vec<u8>>>,
    room: usize,
    seen: u32,
    dropped: u32,
    resting: u32,
}

impl Admission {
    /// A filter, if only the start of each group is wanted.
    pub fn new(layout: &Arc<Layout>, memory: usize) -> Option<Self> {
        let Some(Summary::Top(wanted)) = layout.summary else {
            return None;
        };
        let (least, seen, dropped, resting) = Default::default();
        let room = memory.min(MAX_BYTES);
        Some(Self {
            layout: layout.clone(),
            wanted: wanted.get(),
            least,
            room,
            seen,
            dropped,
            resting,
        })
    }

    /// False only if enough earlier records of the group have keys that are no greater.
    pub fn admits(&mut self, key: &[u8]) -> bool {
        if self.resting > 0 {
            self.resting -= 1;
            return true;
        }
        let admitted = self.offer(key);
        self.seen += 1;
        self.dropped += u32::from(!admitted);
        if self.seen == TRIAL {
            self.resting = if self.dropped < TRIAL / 3 { REST } else { 0 };
            (self.seen, self.dropped) = (0, 0);
        }
        admitted
    }

    fn offer(&mut self, key: &[u8]) -> bool {
        let (group, order) = key.split_at(self.layout.group_of(key).len());
        let mut reserve =
            |bytes: usize| self.room.checked_sub(bytes).map(|left| self.room = left).is_some();
        match self.least.get_mut(group) {
            Some(least) if least.len() == self.wanted => {
                let Some(mut greatest) = least.peek_mut().filter(|greatest| *order < greatest[..])
                else {
                    return false;
                };
                if reserve(order.len().saturating_sub(greatest.capacity())) {
                    order.clone_into(&mut greatest);
                }
            }
            Some(least) if reserve(order.len() + OVERHEAD) => least.push(order.to_vec()),
            None if reserve(key.len() + 3 * OVERHEAD) => {
                self.least.insert(group.into(), [order.to_vec()].into());
            }
            _ => {}
        }
        true
    }
}
