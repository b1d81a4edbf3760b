//! Merging rows by hashing while that pays, and otherwise sending them straight to be sorted.

use anyhow::Result;

use super::{Cell, Heap, Rows};
use crate::format::ifile::Record;
use crate::job::Partition;
use crate::key::Layout;
use crate::program::collect::Router;
use crate::program::table::{Keys, ShortKey, Table};

/// Hashing is judged each time that the table has taken this many new keys, and when it is full.
const TRIAL: usize = 1 << 18;

/// Hashing that did not pay rests for this many rows.
const REST: usize = 32 * TRIAL;

/// The rows that have not reached the sort buffer yet.
pub struct Pile {
    rows: Rows,
    table: Table,
    state: Vec<u8>,
    resting: usize,
    /// The rows that the table took since it was last judged, and its length then.
    tried: usize,
    judged_at: usize,
}

impl Pile {
    /// A pile whose table takes at most `memory` bytes.
    pub fn new(layout: &Layout, memory: usize) -> Result<Self> {
        let rows = Rows::new(layout);
        let table = Table::new(rows.width(), memory)?;
        Ok(Self { rows, table, state: Vec::new(), resting: 0, tried: 0, judged_at: 0 })
    }

    /// Where the large values of cells go.
    pub fn heap(&mut self) -> &mut Heap {
        &mut self.rows.heap
    }

    /// Adds a row for each key. `cells` has their columns one after another, or nothing if the rows
    /// are empty. `partitions` has theirs, or nothing if keys decide.
    pub fn add(
        &mut self,
        keys: &[&[u8]],
        cells: &[Cell],
        partitions: &[Partition],
        router: &mut Router,
    ) -> Result<()> {
        if self.resting == 0 && partitions.is_empty() && Table::takes(keys) {
            let (table, places) = self.table.find_rows(keys);
            self.rows.merge_columns(table, places, cells);
            self.tried += keys.len();
            return self.judge(router);
        }
        // Rows of one key must stay in order, since the first has the key's spelling.
        if self.rows.keeps_first() {
            self.drain(router)?;
        }
        self.resting = self.resting.saturating_sub(keys.len());
        for (row, key) in keys.iter().enumerate() {
            self.state.clear();
            for column in 0..self.rows.width() {
                let cell = cells.get(column * keys.len() + row).copied().unwrap_or_default();
                self.rows.heap.store(cell, &mut self.state);
            }
            router.put(partitions.get(row).copied(), Record::new(key, &self.state))?;
        }
        Ok(())
    }

    /// Adds the same `row` for each key.
    pub fn add_to_each(
        &mut self,
        keys: &[ShortKey],
        row: &[Cell],
        router: &mut Router,
    ) -> Result<()> {
        if self.resting > 0 {
            let mut texts = Keys::default();
            keys.iter().for_each(|key| texts.push(&[&key.bits().to_le_bytes()[..key.len()]]));
            let cells = row.iter().flat_map(|&cell| std::iter::repeat_n(cell, keys.len()));
            return self.add(&texts.list(), &Vec::from_iter(cells), &[], router);
        }
        let (table, places) = self.table.find_short_rows(keys);
        for (column, &cell) in row.iter().enumerate() {
            self.rows.merge_column(column, table, places.iter().map(|&place| (place, cell)));
        }
        self.tried += keys.len();
        self.judge(router)
    }

    /// Passes on all that the table holds.
    pub fn drain(&mut self, router: &mut Router) -> Result<()> {
        self.judged_at = 0;
        self.table.drain(|key, row| {
            self.rows.store(row, &mut self.state);
            router.put(None, Record::new(key, &self.state))
        })
    }

    fn judge(&mut self, router: &mut Router) -> Result<()> {
        let has_room = self.table.make_room(self.rows.heap.bytes())?;
        let new = self.table.len() - self.judged_at;
        if has_room && new < TRIAL {
            return Ok(());
        }
        // Among evenly spread keys, the share of repeats grows with the size of the table. It can
        // grow as far as memory and the input allow, of which as much may be left as has passed.
        let growth = self.table.headroom().clamp(1, (router.records as usize / (6 * TRIAL)).max(4));
        let pays = self.tried.saturating_sub(new) * growth >= self.tried / 4;
        (self.tried, self.judged_at) = (0, self.table.len());
        self.resting = if pays { 0 } else { REST };
        if pays && has_room { Ok(()) } else { self.drain(router) }
    }
}
