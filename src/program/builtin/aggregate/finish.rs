//! The reduce side of the aggregates: from rows to printed figures.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use bigdecimal::num_bigint::BigInt;
use bstr::BString;

use super::{Cell, Heap, ROW_KEY, Rows, aggregates_of, is_labelled};
use crate::format::ifile::Record;
use crate::job::{Partition, Shape};
use crate::key::{Aggregate, Function, Layout, push_short};
use crate::program::builtin::PassThrough;
use crate::program::{Groups, Output, ReduceProgram, SpillSink};
use crate::sort::{Origin, Sorter};

/// A mean has this many more places than its numbers, before trailing zeros are dropped.
const MEAN_PLACES: u32 = 12;

/// Prints each group's key and figures, from runs of partial state.
pub struct Finish;

impl Finish {
    /// The shape of what is printed for `layout`.
    pub fn shape(layout: &Layout) -> Shape {
        let shape = &layout.shape;
        let figure = |Aggregate { function, field }: &Aggregate| match field {
            Some(field) => [function.name().as_bytes(), &field.name(shape)].join(&b'_').into(),
            None => BString::from(function.name()),
        };
        let keys = layout.group.iter().flat_map(|part| part.field.names(shape));
        shape.derived(keys.chain(aggregates_of(layout).iter().map(figure)).collect())
    }
}

impl ReduceProgram for Finish {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let mut printer = StatePrinter::new(input.layout());
        while let Some(mut group) = input.next_group()? {
            let group_len = group.stored_key().len();
            while let Some(record) = group.next_stored()? {
                match record.key.get(group_len) {
                    None | Some(&ROW_KEY) => {
                        printer.rows.merge_stored(&mut printer.row, record.value())?
                    }
                    Some(&mark) => printer.count_distinct(mark, !group.repeats_key()),
                }
            }
            out.build(|bytes| printer.print_group(group.stored_key(), bytes))?;
        }
        Ok(())
    }

    fn is_divisible(&self) -> bool {
        true
    }
}

/// Aggregates runs of whole records, by folding them as a map would have.
pub struct Refold {
    /// The layout that the map would have used.
    pub folded: Arc<Layout>,
}

impl ReduceProgram for Refold {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let context = out.context();
        let sorter = Sorter { layout: self.folded.clone(), ..context.sorter.clone() };
        let origin = Origin { partition: Some(Partition(0)), ..Origin::default() };
        let mut sink = SpillSink::new(&sorter, origin, None)?;
        Output::with(&mut sink, &self.folded.shape, context, |records| {
            PassThrough.run(input, records)
        })?;
        sink.into_collector()?
            .0
            .read_back(|rows| Finish.run(&mut Groups::new(rows, &self.folded)?, out))
    }

    fn is_divisible(&self) -> bool {
        true
    }
}

/// Turns the partial state of aggregates into text.
pub struct StatePrinter<'a> {
    layout: &'a Layout,
    labelled: bool,
    rows: Rows,
    row: Vec<i128>,
    /// By the aggregate's position.
    distinct: Vec<i64>,
    figure: Vec<u8>,
}

impl<'a> StatePrinter<'a> {
    /// A printer for the records of `layout`, whose payload is state.
    pub fn new(layout: &'a Layout) -> Self {
        let rows = Rows::new(layout);
        let (row, distinct) =
            (vec![Cell::EMPTY.0; rows.width()], vec![0; aggregates_of(layout).len()]);
        Self { layout, labelled: is_labelled(layout), rows, row, distinct, figure: Vec::new() }
    }

    /// Appends the key's fields and the figures that this record alone would give.
    pub fn push_record(&mut self, out: &mut Vec<u8>, record: Record) -> Result<()> {
        let group = self.layout.group_of(record.key);
        match record.key.get(group.len()) {
            None | Some(&ROW_KEY) => self.rows.merge_stored(&mut self.row, record.value())?,
            Some(&mark) => self.count_distinct(mark, true),
        }
        self.print_group(group, out);
        Ok(())
    }

    fn count_distinct(&mut self, mark: u8, is_new: bool) {
        if let Some(count) = self.distinct.get_mut(usize::from(mark) - 1) {
            *count += i64::from(is_new);
        }
    }

    /// Appends a group's record, and forgets its figures.
    #[inline]
    fn print_group(&mut self, group: &[u8], out: &mut Vec<u8>) {
        let (layout, heap) = (self.layout, &mut self.rows.heap);
        let mut cells = self.row.iter_mut().map(|cell| Cell(std::mem::take(cell)));
        let mut next = || cells.next().unwrap_or_default();
        if !(self.labelled && heap.take_text(next(), out)) {
            layout.push_group(out, group);
        }
        for (position, aggregate) in aggregates_of(layout).iter().enumerate() {
            if position > 0 || !layout.group.is_empty() {
                push_short(out, layout.shape.syntax.separator());
            }
            let start = out.len();
            match (aggregate.function, &mut next) {
                (Function::Distinct, _) => push_number(
                    out,
                    Cell::small(std::mem::take(&mut self.distinct[position]), 0),
                    heap,
                ),
                (Function::Count | Function::Sum, next) => push_number(out, next(), heap),
                (Function::Mean, next) => push_mean(out, next(), next(), heap),
                (Function::Min | Function::Max, next) => match next() {
                    Cell::EMPTY => {}
                    cell => push_number(out, cell, heap),
                },
            }
            if layout.rules.decimal_comma {
                self.figure.clear();
                self.figure
                    .extend(out.drain(start..).map(|byte| if byte == b'.' { b',' } else { byte }));
                layout.shape.syntax.push_field(out, &self.figure);
            }
        }
    }
}

/// An empty cell is 0.
#[inline]
fn push_number(out: &mut Vec<u8>, cell: Cell, heap: &mut Heap) {
    match cell.decimal().map(|(mantissa, scale)| (i64::try_from(mantissa), scale)) {
        Some((Ok(mantissa), scale)) => {
            push_decimal(out, itoa::Buffer::new().format(mantissa), scale.into())
        }
        _ => drop(out.write(heap.take_number(cell).to_plain_string().as_bytes())),
    }
}

/// Rounds halves away from zero. With nothing to average, the field is empty.
fn push_mean(out: &mut Vec<u8>, sum: Cell, count: Cell, heap: &mut Heap) {
    let Some((count @ 1.., _)) = count.decimal() else { return };
    let twice_raised = 2 * 10_i128.pow(MEAN_PLACES);
    match sum.decimal().filter(|&(sum, _)| i64::try_from(sum).is_ok()) {
        Some((sum, scale)) => {
            let mean = (sum * twice_raised + sum.signum() * count) / (2 * count);
            push_decimal(
                out,
                itoa::Buffer::new().format(mean),
                usize::from(scale) + MEAN_PLACES as usize,
            );
        }
        None => {
            let (sum, scale) = heap.take_number(sum).into_bigint_and_scale();
            let half = BigInt::from_biguint(sum.sign(), count.unsigned_abs().into());
            let mean = (sum * twice_raised + half) / (2 * count);
            push_decimal(out, &mean.to_string(), scale as usize + MEAN_PLACES as usize);
        }
    }
    while out.pop_if(|byte| *byte == b'0').is_some() {}
    out.pop_if(|byte| *byte == b'.');
}

/// Appends an integer's text with a point before its last `scale` digits.
#[inline]
fn push_decimal(out: &mut Vec<u8>, mantissa: &str, scale: usize) {
    if scale == 0 {
        return out.extend_from_slice(mantissa.as_bytes());
    }
    let (sign, digits) = mantissa.as_bytes().split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(sign);
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.push(b'.');
    out.resize(out.len() + scale - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}
