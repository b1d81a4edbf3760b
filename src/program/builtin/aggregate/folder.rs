//! The map side of the aggregates: records become rows, and rows of one key become one.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::table::{MAX_KEY, Table};
use super::{Cell, Heap, ROW_KEY, Rows, aggregates_of, is_labelled};
use crate::format::ifile::Record;
use crate::input::Batch;
use crate::job::{FieldRules, Partition};
use crate::key::{Field, FieldReader, Fields, Function, KeyEncoder, Layout, Slot, number};
use crate::program::collect::Router;
use crate::program::output::BadRecord;

/// Hashing is judged each time that the table has taken this many new keys, and when it is full.
const TRIAL: usize = 1 << 18;

/// Hashing that did not pay rests for this many rows.
const REST: usize = 32 * TRIAL;

const ONE: Cell = Cell::small(1, 0);

/// Where a cell of a record's row comes from.
#[derive(Clone, Copy)]
enum Source {
    Label,
    One,
    /// One, unless the field is blank.
    Present(Slot),
    Number(Slot),
}

/// Folds records into rows.
pub struct Folder {
    layout: Arc<Layout>,
    reader: FieldReader,
    encoder: KeyEncoder,
    sources: Vec<Source>,
    /// The fields whose values become keys, each with the byte that marks those.
    distinct: Vec<(u8, Slot)>,
    /// Blank records have a first field, but no other.
    skips_blanks: bool,
    label: Vec<u8>,
    pile: Pile,
}

impl Folder {
    /// A folder whose table takes at most `memory` bytes.
    pub fn new(layout: &Arc<Layout>, memory: usize) -> Result<Self> {
        let mut reader = FieldReader::new(&layout.shape, layout.rules);
        let encoder = KeyEncoder::new(layout, &layout.group, &mut reader)?;
        let (mut sources, mut distinct) =
            (Vec::from_iter(is_labelled(layout).then_some(Source::Label)), Vec::new());
        for (mark, aggregate) in (ROW_KEY + 1..=u8::MAX).zip(aggregates_of(layout)) {
            match (
                aggregate.function,
                aggregate.field.as_ref().map(|field| reader.want(field)).transpose()?,
            ) {
                (_, None) => sources.push(Source::One),
                (Function::Count, Some(slot)) => sources.push(Source::Present(slot)),
                (Function::Distinct, Some(slot)) => distinct.push((mark, slot)),
                (Function::Mean, Some(slot)) => {
                    sources.extend([Source::Number(slot), Source::Present(slot)])
                }
                (_, Some(slot)) => sources.push(Source::Number(slot)),
            }
        }
        let figures = aggregates_of(layout).iter().filter_map(|aggregate| aggregate.field.as_ref());
        let mut fields = layout.group.iter().map(|part| &part.field).chain(figures);
        let skips_blanks = fields.any(|field| !matches!(field, Field::Whole | Field::At(0)));
        let rows = Rows::new(layout);
        let table = Table::new(rows.width(), memory)?;
        let pile = Pile { rows, table, state: Vec::new(), resting: 0, tried: 0, judged_at: 0 };
        Ok(Self {
            layout: layout.clone(),
            reader,
            encoder,
            sources,
            distinct,
            skips_blanks,
            label: vec![],
            pile,
        })
    }

    /// Takes the mapper's records.
    pub fn batch(&mut self, batch: Batch, router: &mut Router) -> Result<()> {
        router.bytes += batch.bytes.len() as u64;
        BadRecord::for_each(
            batch,
            self.layout.shape.terminator.len(),
            #[inline(always)]
            |_, record| self.record(record, router),
        )
    }

    /// Passes on all that the table holds.
    pub fn drain(&mut self, router: &mut Router) -> Result<()> {
        self.pile.table.absorb(&mut self.pile.rows);
        self.pile.drain(router)
    }

    #[inline(always)]
    fn record(&mut self, record: &[u8], router: &mut Router) -> Result<()> {
        if record.is_empty() && self.skips_blanks {
            router.records += 1;
            return Ok(());
        }
        let (fields, pile) = (self.reader.read(record)?, &mut self.pile);
        for &source in &self.sources {
            let heap = &mut pile.rows.heap;
            let Cell(cell) = match source {
                Source::Number(slot) => read_number(fields.get(slot), self.layout.rules, heap)
                    .with_context(|| format!("field {}", slot_name(slot, &self.layout)))?,
                Source::One => ONE,
                Source::Present(slot) => {
                    Cell::small((!fields.get(slot).trim_ascii().is_empty()).into(), 0)
                }
                Source::Label => {
                    heap.text(label(&mut self.label, &self.layout, &self.encoder, fields))
                }
            };
            pile.table.staged_rows.push(cell);
        }
        if self.distinct.is_empty() {
            let key = self.encoder.encode(fields)?;
            return pile.add(router.note(record, key)?, key, router);
        }

        let key = self.encoder.build(fields)?;
        let (partition, group) = (router.note(record, key)?, key.len());
        key.push(ROW_KEY);
        pile.add(partition, key, router)?;
        for &(mark, slot) in self.distinct.iter().filter(|&&(_, slot)| !fields.get(slot).is_empty())
        {
            key.truncate(group);
            key.push(mark);
            key.extend_from_slice(fields.get(slot));
            pile.table.staged_rows.extend(self.sources.iter().map(|_| Cell::EMPTY.0));
            pile.add(partition, key, router)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn read_number(text: &[u8], rules: FieldRules, heap: &mut Heap) -> Result<Cell> {
    match number::read_short(text).filter(|_| rules.has_plain_numbers()) {
        Some((mantissa, scale)) => Ok(Cell::small(mantissa, scale)),
        None => {
            Ok(number::read_cell(text, rules, |number| heap.number(number))?.unwrap_or_default())
        }
    }
}

fn label<'a>(
    text: &'a mut Vec<u8>,
    layout: &Layout,
    encoder: &KeyEncoder,
    fields: Fields,
) -> &'a [u8] {
    text.clear();
    for (index, slot) in encoder.slots().enumerate() {
        layout.push_group_field(text, index, fields.get(slot));
    }
    text
}

#[cold]
fn slot_name(slot: Slot, layout: &Layout) -> String {
    let mut reader = FieldReader::new(&layout.shape, layout.rules);
    let figures = aggregates_of(layout).iter().filter_map(|aggregate| aggregate.field.as_ref());
    let mut fields = layout.group.iter().map(|part| &part.field).chain(figures);
    let field = fields.find(|field| reader.want(field).is_ok_and(|found| found == slot));
    crate::job::excerpt(&field.unwrap_or(&Field::Whole).name(&layout.shape))
}

/// Sends rows through the table while that pays, and otherwise straight to the sort buffer.
struct Pile {
    rows: Rows,
    table: Table,
    state: Vec<u8>,
    resting: usize,
    /// The rows that the table took since it was last judged, and its length then.
    tried: usize,
    judged_at: usize,
}

impl Pile {
    /// Adds the row that was last put in the table's `staged_rows`.
    #[inline(always)]
    fn add(&mut self, partition: Option<Partition>, key: &[u8], router: &mut Router) -> Result<()> {
        if self.resting > 0 || partition.is_some() || key.len() > MAX_KEY {
            return self.pass(partition, key, router);
        }
        self.table.stage(key);
        if self.table.is_due() { self.absorb(router) } else { Ok(()) }
    }

    #[inline(never)]
    fn pass(
        &mut self,
        partition: Option<Partition>,
        key: &[u8],
        router: &mut Router,
    ) -> Result<()> {
        self.resting = self.resting.saturating_sub(1);
        let start = self.table.staged_rows.len() - self.rows.width();
        self.rows.store(&mut self.table.staged_rows[start..], &mut self.state);
        self.table.staged_rows.truncate(start);
        router.put(partition, Record::new(key, &self.state))
    }

    #[inline(never)]
    fn absorb(&mut self, router: &mut Router) -> Result<()> {
        self.tried += self.table.absorb(&mut self.rows);
        let has_room = self.table.make_room(self.rows.heap.bytes())?;
        let new = self.table.len() - self.judged_at;
        if has_room && new < TRIAL {
            return Ok(());
        }
        // Among evenly spread keys, the share of repeats grows with the size of the table.
        let pays = (self.tried - new) * self.table.headroom().max(1) >= self.tried / 4;
        (self.tried, self.judged_at) = (0, self.table.len());
        self.resting = if pays { 0 } else { REST };
        if pays && has_room { Ok(()) } else { self.drain(router) }
    }

    fn drain(&mut self, router: &mut Router) -> Result<()> {
        self.judged_at = 0;
        self.table.drain(|key, row| {
            self.rows.store(row, &mut self.state);
            router.put(None, Record::new(key, &self.state))
        })
    }
}
