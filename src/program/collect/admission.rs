//! Dropping, before they are sorted, records that can no longer be among the first of their group.

use std::collections::BinaryHeap;
use std::sync::Arc;

use anyhow::Result;

use crate::key::{Layout, Summary};
use crate::program::table::{BATCH_KEYS, Keys, Table};
use crate::program::trial::Trial;
use crate::scan;

/// The first 15 bytes of what orders a record in its group, and then how many there are: 16 for
/// more. Of two different ranks, the lower is that of the earlier record.
type Rank = u128;

/// What an allocation and its handle take besides their contents.
const OVERHEAD: usize = 96;

/// Remembers the least ranks of as many groups as it has room for.
///
/// A group's row has two cells. The first is the *bar*, complemented so that an empty cell bars
/// nothing: enough earlier records rank no higher. The second is the number of the group's heap,
/// from 1, if more than one record is wanted.
pub struct Admission {
    layout: Arc<Layout>,
    wanted: usize,
    table: Table,
    heaps: Vec<BinaryHeap<Rank>>,
    heap_bytes: usize,
    trial: Trial,
    groups: Keys,
    ranks: Vec<Rank>,
}

impl Admission {
    /// The most records that are offered at once.
    pub const BATCH: usize = BATCH_KEYS / 2;

    /// A filter, if only the start of each group is wanted.
    pub fn new(layout: &Arc<Layout>, memory: usize) -> Result<Option<Self>> {
        let Some(Summary::Top(wanted)) = layout.summary else {
            return Ok(None);
        };
        let (layout, wanted, table) = (layout.clone(), wanted.get(), Table::new(2, memory)?);
        let (heaps, heap_bytes, trial, groups, ranks) = Default::default();
        Ok(Some(Self { layout, wanted, table, heaps, heap_bytes, trial, groups, ranks }))
    }

    /// Whether to admit the next `records` unseen, since too few have been dropped.
    pub fn rests(&mut self, records: usize) -> bool {
        self.trial.rests(records)
    }

    /// Adds a record, by its sort key, to those that are to be decided.
    #[inline(always)]
    pub fn offer(&mut self, key: &[u8]) {
        let (group, order) = key.split_at(self.layout.group_of(key).len());
        self.groups.push(&[group]);
        self.ranks.push(scan::word(order).swap_bytes() & !0xff | order.len().min(16) as Rank);
    }

    /// Decides the records that were offered, and returns the numbers of those that are admitted.
    pub fn decide(&mut self) -> Result<Vec<usize>> {
        let groups = self.groups.list();
        let mut admitted = Vec::from_iter(0..groups.len());
        if Table::takes(&groups) {
            let (cells, places) = self.table.find_rows(&groups);
            admitted.retain(|&record| {
                let (row, rank) = (&mut cells[places[record]..][..2], self.ranks[record]);
                let bar = !row[0] as Rank;
                // Equal ranks that do not hold their whole keys decide nothing.
                if rank >= bar {
                    return rank == bar && rank as u8 == 16;
                }
                if self.wanted == 1 {
                    row[0] = !rank as i128;
                    return true;
                }
                if row[1] == 0 {
                    self.heaps.push(BinaryHeap::new());
                    (row[1], self.heap_bytes) =
                        (self.heaps.len() as i128, self.heap_bytes + OVERHEAD);
                }
                let least = &mut self.heaps[row[1] as usize - 1];
                if least.len() == self.wanted {
                    least.pop();
                } else {
                    self.heap_bytes += 2 * size_of::<Rank>();
                }
                least.push(rank);
                if let Some(&bar) = least.peek().filter(|_| least.len() == self.wanted) {
                    row[0] = !bar as i128;
                }
                true
            });
        }
        self.trial.note(groups.len() as u64, (groups.len() - admitted.len()) as u64);
        self.groups.clear();
        self.ranks.clear();
        if !self.table.make_room(self.heap_bytes)? {
            // Forgetting only admits more.
            self.table.drain(|_, row| {
                row.fill(0);
                Ok(())
            })?;
            (self.heaps, self.heap_bytes) = Default::default();
        }
        Ok(admitted)
    }
}
