//! Moving cuts to where a file can be entered.
//!
//! Most cuts may fall anywhere, since readers find the next record by themselves. They cannot in a
//! header, in compressed data, or where only the text before tells whether a line starts a record:
//! in CSV, and with several lines to a record. There the file is first summed up, all stretches at
//! once, and each cut moves onto the line feed that ends a record.

use std::num::NonZeroU64;
use std::ops::{ControlFlow, Range};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use rayon::prelude::*;

use super::preamble::{Origin, Preamble};
use super::source::explain;
use super::text::{Text, count_lines, too_long};
use super::{Source, Split, members};
use crate::job::{Compression, Format, InputFormat, MAX_RECORD_BYTES, RecordEnd, Usage};
use crate::scan;

/// Whether a line feed may be inside a record, with nothing near it to say so.
pub(super) fn needs_proof(format: &InputFormat) -> bool {
    match format.record_end {
        RecordEnd::Lines(count) if count.get() > 1 => true,
        _ => format.format == Format::Csv && !format.csv.literal_quotes,
    }
}

/// Moves each of the ascending `cuts`, which are inside `file`, to a place that depends on no other
/// cut. One that cannot be made goes to either end of the file. `proven` cuts are known to be at
/// the ends of records.
pub(super) fn align(
    file: &Split,
    format: &InputFormat,
    cuts: &mut [u64],
    proven: bool,
) -> Result<()> {
    if cuts.is_empty() {
        return Ok(());
    }
    let size = file.stamp.size;
    if format.format == Format::Paths {
        cuts.fill(size);
        return Ok(());
    }
    let named = |error| explain(&file.location.to_string(), error);
    let mut text = Text::open(file, format)?;
    let preamble = Preamble::read(&mut text, format, Origin::Input)?;
    let codec = text.source().codec();
    let divisible = !text.is_transcoded()
        && preamble.table.as_ref().is_none_or(|table| table.has_line_feeds)
        && match codec {
            Some(_) if needs_proof(format) => false,
            Some(codec) => members::is_divisible(file, codec).map_err(named)?,
            None => true,
        };
    if !divisible {
        cuts.fill(size);
        return Ok(());
    }
    if let Some(codec) = codec {
        move_forward(cuts, size, |_, range| {
            members::find_member(file, codec, range).map_err(named)
        })?;
    }
    let in_header = count_in_header(file, format, cuts, &preamble)?;
    let (early, cuts) = cuts.split_at_mut(in_header);
    early.fill(0);
    if proven || !needs_proof(format) {
        return Ok(());
    }
    let lines = Lines { file, first: preamble.end };
    match (&preamble.table, &format.record_end) {
        (Some(table), _) => lines.align(cuts, &table.dialect),
        (None, RecordEnd::Lines(count)) => lines.align(cuts, &Counted(count.get())),
        (None, _) => Ok(()),
    }
}

/// Moves each cut to what `find` finds before the next one, or else to wherever that one goes.
fn move_forward(
    cuts: &mut [u64],
    size: u64,
    find: impl Fn(usize, Range<u64>) -> Result<Option<u64>> + Sync,
) -> Result<()> {
    let found: Vec<Option<u64>> = (0..cuts.len())
        .into_par_iter()
        .map(|index| find(index, cuts[index]..cuts.get(index + 1).map_or(size, |&next| next)))
        .collect::<Result<_>>()?;
    let mut next = size;
    for (cut, found) in cuts.iter_mut().zip(found).rev() {
        next = found.unwrap_or(next);
        *cut = next;
    }
    Ok(())
}

/// How many of the cuts come before the first record.
fn count_in_header(
    file: &Split,
    format: &InputFormat,
    cuts: &[u64],
    preamble: &Preamble,
) -> Result<usize> {
    if !format.has_header() {
        return Ok(0);
    }
    for (index, &cut) in cuts.iter().enumerate() {
        let mut source = Source::open(&file.part(0..cut), format.compression)?;
        if source.limit().is_none() {
            source.peek(preamble.end as usize)?;
        }
        if source.limit().is_none_or(|limit| limit >= preamble.end) {
            return Ok(index);
        }
    }
    Ok(cuts.len())
}

/// A way of telling which lines start records, by a state that is 0 before those that do.
pub(super) trait LineStates: Sync {
    /// What a run of lines does to any state. The default does nothing.
    type Effect: Default + Send;

    /// Adds whole lines to the run.
    fn extend(&self, effect: &mut Self::Effect, lines: &[u8]);

    /// The state after the run.
    fn apply(&self, effect: &Self::Effect, state: usize) -> usize;
}

/// Records of so many lines.
struct Counted(usize);

impl LineStates for Counted {
    type Effect = usize;

    fn extend(&self, count: &mut usize, lines: &[u8]) {
        *count += count_lines(lines) as usize;
    }

    fn apply(&self, count: &usize, state: usize) -> usize {
        (state + count) % self.0
    }
}

/// The lines of a plain file from the offset `first`.
struct Lines<'a> {
    file: &'a Split,
    first: u64,
}

impl Lines<'_> {
    fn align<S: LineStates>(&self, cuts: &mut [u64], states: &S) -> Result<()> {
        let effects: Vec<S::Effect> = (0..cuts.len())
            .into_par_iter()
            .map(|index| {
                let start = index.checked_sub(1).map(|before| cuts[before]);
                let mut effect = S::Effect::default();
                self.read(start, cuts[index], |_, lines| {
                    states.extend(&mut effect, lines);
                    ControlFlow::Continue(())
                })?;
                Ok(effect)
            })
            .collect::<Result<_>>()?;
        let after = effects.iter().scan(0, |state, effect| {
            *state = states.apply(effect, *state);
            Some(*state)
        });
        let at_cuts: Vec<usize> = after.collect();

        move_forward(cuts, self.file.stamp.size, |index, range| {
            let mut state = at_cuts[index];
            self.read(Some(range.start), range.end, |mut offset, lines| {
                for line in lines.lines_with_terminator() {
                    if state == 0 {
                        return ControlFlow::Break(offset - 1);
                    }
                    let mut effect = S::Effect::default();
                    states.extend(&mut effect, line);
                    state = states.apply(&effect, state);
                    offset += line.len() as u64;
                }
                ControlFlow::Continue(())
            })
        })
    }

    /// Shows `visit` runs of the lines between two cuts, each with its offset.
    fn read(
        &self,
        start: Option<u64>,
        end: u64,
        mut visit: impl FnMut(u64, &[u8]) -> ControlFlow<u64>,
    ) -> Result<Option<u64>> {
        if start == Some(end) {
            return Ok(None);
        }
        let format = InputFormat {
            format: Format::Raw,
            compression: Compression::Given(None),
            ..InputFormat::default()
        };
        let split = self.file.part(start.unwrap_or(0)..end);
        let mut text = Text::open(&split, &format)?;
        if start.is_none() {
            text.skip_to(self.first)?;
        }
        while !text.has_ended() || !text.bytes().is_empty() {
            text.fill()?;
            let held = text.bytes();
            let whole = held.rfind_byte(b'\n').map_or(0, |at| at + 1);
            let lines = if text.has_ended() { held } else { &held[..whole] };
            if held.len() - whole > MAX_RECORD_BYTES {
                return Err(text.blame(whole, &too_long()));
            }
            if let ControlFlow::Break(found) = visit(split.start + text.source().position(), lines)
            {
                return Ok(Some(found));
            }
            text.consume(lines.len());
        }
        text.source().verify().map(|()| None)
    }
}

/// A cut on every `count`th line feed after the header, but for the file's last byte.
pub(super) fn line_cuts(file: &Split, format: &InputFormat, count: NonZeroU64) -> Result<Vec<u64>> {
    let mut text = Text::open(file, format)?;
    ensure!(
        text.source().codec().is_none() && !text.is_transcoded(),
        Usage(format!(
            "{}: --lines-per-split cannot cut a compressed or UTF-16 file; pipe it in instead",
            file.location
        ))
    );
    let first = Preamble::read(&mut text, format, Origin::Input)?.end;
    let (mut cuts, mut seen) = (Vec::new(), 0_u64);
    Lines { file, first }.read(None, file.stamp.size, |offset, lines| {
        for at in scan::positions(lines, b'\n').map(|at| offset + at as u64) {
            seen += 1;
            // A cut at 0 would be no cut, so an empty first line takes the second along.
            if seen % count == 0 && at > 0 && at + 1 < file.stamp.size {
                cuts.push(at);
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(cuts)
}
