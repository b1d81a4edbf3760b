//! The map side of the aggregates: records become rows, and rows of one key become one.

use std::sync::Arc;

use anyhow::{Context, Error, Result};

use super::pile::Pile;
use super::{Cell, Heap, ROW_KEY, aggregates_of, is_labelled};
use crate::input::Batch;
use crate::job::{FieldRules, Partition};
use crate::key::{
    Field, FieldReader, Fields, Function, KeyEncoder, KeyField, Layout, Sheet, Slot, number,
};
use crate::program::collect::Router;
use crate::program::output::BadRecord;
use crate::program::table::{Keys, ShortKey};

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
    reader: FieldReader,
    /// Blank records have a first field, but no other.
    skips_blanks: bool,
    columns: Columns,
}

/// Makes the keys and the cells of a sheet, one column at a time.
struct Columns {
    layout: Arc<Layout>,
    encoder: KeyEncoder,
    sources: Vec<Source>,
    /// The fields whose values become keys, each with the byte that marks those.
    distinct: Vec<(u8, Slot)>,
    cells: Vec<Cell>,
    /// The keys that are not fields as they stand.
    built: Keys,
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
        let (pile, cells, built) = (Pile::new(layout, memory)?, Vec::new(), Keys::default());
        let columns =
            Columns { layout: layout.clone(), encoder, sources, distinct, cells, built, pile };
        Ok(Self { reader, skips_blanks, columns })
    }

    /// Takes the mapper's records.
    pub fn batch(&mut self, batch: Batch, router: &mut Router) -> Result<()> {
        router.bytes += batch.bytes.len() as u64;
        let (skips_blanks, mut blanks) = (self.skips_blanks, 0);
        let mut records = batch.spans(self.columns.layout.shape.terminator.len()).filter(|span| {
            let is_skipped = span.is_empty() && skips_blanks;
            blanks += u64::from(is_skipped);
            !is_skipped
        });
        loop {
            let sheet = self.reader.read_sheet(batch.bytes, &mut records);
            let sheet = sheet.map_err(|(offset, cause)| BadRecord::wrap(offset, cause))?;
            if sheet.rows().len() == 0 {
                break;
            }
            self.columns.fold(sheet, router)?;
        }
        drop(records);
        router.pass_over(blanks);
        Ok(())
    }

    /// Whether [`tally`](Self::tally) can be given this value.
    pub fn takes_tally(&self, value: &[u8]) -> bool {
        self.row_of(value).is_some()
    }

    /// Takes a record of two fields for each key, with `value` for the second.
    pub fn tally(&mut self, keys: &[ShortKey], value: &[u8], router: &mut Router) -> Result<()> {
        let row = self.row_of(value).context("these records cannot be tallied")?;
        router.records += keys.len() as u64;
        router.bytes += keys.iter().map(|key| key.len() + value.len() + 2).sum::<usize>() as u64;
        self.columns.pile.add_to_each(keys, &row, router)
    }

    /// The row of every record whose second field is `value`, if its first is only the key.
    /// Other figures keep the first spelling of a number, so their order matters.
    fn row_of(&self, value: &[u8]) -> Option<Vec<Cell>> {
        let layout = &self.columns.layout;
        let is_plain =
            layout.group == [KeyField::plain(Field::At(0))] && layout.rules.has_plain_numbers();
        let (mantissa, scale) = number::read_short(value, b'.').filter(|_| is_plain)?;
        let cells = aggregates_of(layout).iter().map(|aggregate| {
            match (aggregate.function, &aggregate.field) {
                (Function::Count, None) => Some(ONE),
                (Function::Sum, Some(Field::At(1))) => Some(Cell::small(mantissa, scale)),
                _ => None,
            }
        });
        cells.collect()
    }

    /// Passes on all that the table holds.
    pub fn drain(&mut self, router: &mut Router) -> Result<()> {
        self.columns.pile.drain(router)
    }
}

impl Columns {
    #[inline(never)]
    fn fold(&mut self, sheet: Sheet, router: &mut Router) -> Result<()> {
        self.cells.clear();
        for source in 0..self.sources.len() {
            self.read_cells(sheet, self.sources[source])?;
        }
        let keys = match self.encoder.verbatim() {
            Some(slot) => Vec::from_iter(sheet.column(slot)),
            None => {
                self.built.clear();
                let mark = (!self.distinct.is_empty()).then_some(ROW_KEY);
                for fields in sheet.rows() {
                    let key = self.encoder.build(fields).map_err(|cause| blame(fields, cause))?;
                    self.built.push(&[key, mark.as_slice()]);
                }
                self.built.list()
            }
        };
        let partitions = router.note_all(sheet, &keys)?;
        self.pile.add(&keys, &self.cells, &partitions, router)?;

        for &(mark, slot) in &self.distinct {
            let (mut values, mut homes) = (Keys::default(), Vec::<Partition>::new());
            for (row, value) in
                sheet.column(slot).enumerate().filter(|(_, value)| !value.is_empty())
            {
                values.push(&[&keys[row][..keys[row].len() - 1], &[mark], value]);
                homes.extend(partitions.get(row));
            }
            self.pile.add(&values.list(), &[], &homes, router)?;
        }
        Ok(())
    }

    fn read_cells(&mut self, sheet: Sheet, source: Source) -> Result<()> {
        let start = self.cells.len();
        self.cells.resize(start + sheet.rows().len(), ONE);
        let (heap, rules) = (self.pile.heap(), self.layout.rules);
        let rows = sheet.rows().zip(&mut self.cells[start..]);
        match source {
            Source::One => {}
            Source::Present(slot) => rows.for_each(|(fields, cell)| {
                *cell = Cell::small((!fields.get(slot).trim_ascii().is_empty()).into(), 0);
            }),
            Source::Number(slot) => {
                let cells = &mut self.cells[start..];
                if read_short_numbers(sheet, slot, rules.decimal_mark(), cells) {
                    return Ok(());
                }
                for (fields, cell) in sheet.rows().zip(cells) {
                    *cell = read_number(fields.get(slot), rules, heap).map_err(|cause| {
                        blame(
                            fields,
                            cause.context(format!("field {}", slot_name(slot, &self.layout))),
                        )
                    })?;
                }
            }
            Source::Label => {
                let mut text = Vec::new();
                rows.for_each(|(fields, cell)| {
                    *cell = heap.text(label(&mut text, &self.layout, &self.encoder, fields))
                });
            }
        }
        Ok(())
    }
}

#[cold]
fn blame(fields: Fields, cause: Error) -> Error {
    BadRecord::wrap(fields.offset(), cause)
}

/// Fills `cells`, unless the column holds anything but short, plain numbers.
#[inline(never)]
fn read_short_numbers(sheet: Sheet, slot: Slot, mark: u8, cells: &mut [Cell]) -> bool {
    for (text, cell) in sheet.column(slot).zip(cells) {
        let Some((mantissa, scale)) = number::read_short(text, mark) else { return false };
        *cell = Cell::small(mantissa, scale);
    }
    true
}

#[inline(always)]
fn read_number(text: &[u8], rules: FieldRules, heap: &mut Heap) -> Result<Cell> {
    match number::read_short(text, rules.decimal_mark()) {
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
