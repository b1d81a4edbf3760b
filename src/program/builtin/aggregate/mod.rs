//! `:count`, `:sum`, `:min`, `:max`, `:mean` and `:distinct`
//!
//! A group's partial state is a row of [`Cell`]s. The [`Folder`] makes a row of each record and
//! merges those of equal keys in a hash table; [`combine`] merges them again once they are sorted;
//! and [`Finish`] prints the figures. Each value of a `:distinct` is a key of its own within its
//! group, so that sorting counts them in bounded memory.

mod cell;
mod finish;
mod folder;
mod pile;

use std::cmp::Ordering;

use anyhow::Result;

pub use finish::{Finish, Refold, StatePrinter};
pub use folder::Folder;

use crate::format::ifile::{Frame, Record};
use crate::key::{Aggregate, Function, KeyField, Layout, Summary};
use crate::sort::{Merger, RunWriter};
use cell::{Cell, Heap};

/// With a `:distinct`, the byte after the group in the key that holds the row. In the other keys
/// that byte is the aggregate's position plus one, and a value follows.
const ROW_KEY: u8 = 0;

/// Whether any of `aggregates` makes keys of its values.
pub fn has_distinct(aggregates: &[Aggregate]) -> bool {
    aggregates.iter().any(|aggregate| aggregate.function == Function::Distinct)
}

fn aggregates_of(layout: &Layout) -> &[Aggregate] {
    match &layout.summary {
        Some(Summary::Aggregates(aggregates)) => aggregates,
        _ => &[],
    }
}

/// Whether a row starts with its key's first spelling, which the key itself does not keep.
fn is_labelled(layout: &Layout) -> bool {
    layout.group.iter().any(KeyField::is_lossy)
}

/// How two cells of a column become one.
#[derive(Clone, Copy)]
enum Rule {
    Add,
    Extreme(Ordering),
    First,
}

/// The columns of a layout's rows, and the values too large for their cells.
struct Rows {
    rules: Vec<Rule>,
    heap: Heap,
}

impl Rows {
    fn new(layout: &Layout) -> Self {
        let figures = aggregates_of(layout).iter().flat_map(|aggregate| -> &[Rule] {
            match aggregate.function {
                Function::Count | Function::Sum => &[Rule::Add],
                Function::Min => &[Rule::Extreme(Ordering::Less)],
                Function::Max => &[Rule::Extreme(Ordering::Greater)],
                Function::Mean => &[Rule::Add, Rule::Add],
                Function::Distinct => &[],
            }
        });
        let label = is_labelled(layout).then_some(Rule::First);
        Self { rules: label.into_iter().chain(figures.copied()).collect(), heap: Heap::default() }
    }

    fn width(&self) -> usize {
        self.rules.len()
    }

    fn keeps_first(&self) -> bool {
        matches!(self.rules[..], [Rule::First, ..])
    }

    /// Merges the cell of a later row into a column of `row`.
    #[inline(always)]
    fn merge_cell(heap: &mut Heap, rule: Rule, into: &mut i128, later: Cell) {
        let Cell(merged) = match rule {
            Rule::Add => heap.add(Cell(*into), later),
            Rule::Extreme(wanted) => heap.extreme(Cell(*into), later, wanted),
            Rule::First => heap.first(Cell(*into), later),
        };
        *into = merged;
    }

    /// Merges later rows, given column after column, into those that start at `places` in `cells`.
    fn merge_columns(&mut self, cells: &mut [i128], places: &[usize], later: &[Cell]) {
        for (column, later) in later.chunks(places.len()).enumerate() {
            self.merge_column(column, cells, places.iter().copied().zip(later.iter().copied()));
        }
    }

    /// Merges each later cell into one column of the row that starts at its place.
    #[inline(never)]
    fn merge_column(
        &mut self,
        column: usize,
        cells: &mut [i128],
        later: impl Iterator<Item = (usize, Cell)>,
    ) {
        let cells = &mut cells[column..];
        let mut merge = |rule, (place, later): (usize, _)| {
            Self::merge_cell(&mut self.heap, rule, &mut cells[place], later)
        };
        // The usual rule gets a loop of its own.
        match self.rules[column] {
            Rule::Add => later.for_each(|pair| merge(Rule::Add, pair)),
            rule => later.for_each(|pair| merge(rule, pair)),
        }
    }

    /// Merges a later row, given in its stored form.
    #[inline]
    fn merge_stored(&mut self, row: &mut [i128], mut state: &[u8]) -> Result<()> {
        for (&rule, into) in self.rules.iter().zip(row) {
            let later = self.heap.load(&mut state)?;
            if *into == Cell::EMPTY.0 {
                *into = later.0;
            } else {
                Self::merge_cell(&mut self.heap, rule, into, later);
            }
        }
        Ok(())
    }

    /// Replaces `state` with the stored form of `row`, which is left empty.
    #[inline]
    fn store(&mut self, row: &mut [i128], state: &mut Vec<u8>) {
        state.clear();
        row.iter_mut().for_each(|cell| self.heap.store(Cell(std::mem::take(cell)), state));
    }
}

/// Writes one row for each key, and returns the number of rows that it read.
pub fn combine(mut input: Merger, layout: &Layout, out: &mut RunWriter) -> Result<u64> {
    let mut rows = Rows::new(layout);
    let (mut row, mut first, mut state) =
        (vec![Cell::EMPTY.0; rows.width()], Vec::new(), Vec::new());
    while let Some(reader) = input.current() {
        reader.frame().clone_into(&mut first);
        input.advance()?;
        if !input.repeats_key() {
            out.frame(&first)?;
            continue;
        }
        let first = Frame::at(&first, 0).unwrap_or_default().record(&first);
        rows.merge_stored(&mut row, first.value())?;
        while let Some(reader) = input.current().filter(|_| input.repeats_key()) {
            rows.merge_stored(&mut row, reader.record().value())?;
            input.advance()?;
        }
        rows.store(&mut row, &mut state);
        out.record(Record::new(first.key, &state))?;
    }
    Ok(input.passed())
}
