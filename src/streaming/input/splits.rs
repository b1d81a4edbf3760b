//! Where the old API cuts files, and how it numbers the splits.

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::text::{LineRules, Lines};
use super::{InputFormat, sequence};
use crate::format::properties::Properties;
use crate::input::{Input, MAX_SPLITS, Source, Split, even_cuts};
use crate::job::{Codec, Compression, Usage};
use crate::streaming::window;

const LOCAL_BLOCK: u64 = 32 << 20;
/// A SequenceFile has a sync mark about this often, so smaller splits would be empty.
const LEAST_SEQUENCE_SPLIT: u64 = 100 << 10;

impl InputFormat {
    /// The splits of `files`, largest first, which is the order of the maps.
    pub fn splits(&self, properties: &Properties, files: &[Input]) -> Result<Vec<Split>> {
        let total: u64 = files.iter().map(|file| file.status.stamp.size).sum();
        let goal = total / properties.number("mapreduce.job.maps", 0..)?.unwrap_or(2).max(1);
        let local_block = properties.size("fs.local.block.size")?.unwrap_or(LOCAL_BLOCK);
        let least = properties.size("mapreduce.input.fileinputformat.split.minsize")?.unwrap_or(0);
        let least =
            least.max(if matches!(self, Self::Sequence(_)) { LEAST_SEQUENCE_SPLIT } else { 1 });

        let mut splits = Vec::new();
        for Input { location, status, side } in files {
            let (file, store) =
                (Split::of_file(location.clone(), status.stamp, *side), location.store()?);
            let size = goal.min(status.block_size.unwrap_or(local_block)).max(least);
            check_count(splits.len() as u64 + file.length / size)?;
            for part in self.divide(&file, size)? {
                let hosts = store.hosts(location.path(), part.start..part.end());
                splits.push(Split { hosts: hosts.context(location.clone())?, ..part });
            }
        }
        splits.sort_by_key(|split| Reverse(split.length));
        Ok(splits)
    }

    fn divide(&self, file: &Split, size: u64) -> Result<Vec<Split>> {
        let extension = file.location.path().extension().unwrap_or_default();
        ensure!(
            !["lzo", "lzo_deflate"].iter().any(|it| extension.eq_ignore_ascii_case(it)),
            Usage(format!("{}: mrkit has no equal for LzoCodec", file.location))
        );
        let codec = Codec::from_suffix(file.location.path(), &[]);
        let mut cuts = even_cuts(file.length, size);
        match self {
            Self::NLine(rules, count) => {
                let refusal = || {
                    Usage(format!("NLineInputFormat cannot split the compressed {}", file.location))
                };
                ensure!(codec.is_none(), refusal());
                return by_lines(file, rules, *count);
            }
            Self::Sequence(_) => {}
            Self::Auto(_) if sequence::is_sequence_file(file)? => {}
            Self::Text(LineRules { delimiter: Some(delimiter), .. })
            | Self::Auto(LineRules { delimiter: Some(delimiter), .. })
                if overlaps_itself(delimiter) =>
            {
                cuts.retain(|_| codec.is_none());
                cuts = cuts
                    .iter()
                    .map(|&cut| certain_delimiter(file, cut, delimiter))
                    .collect::<Result<_>>()?;
                cuts.retain(|&cut| cut < file.length);
                cuts.dedup();
            }
            _ => cuts.retain(|_| codec.is_none_or(|codec| codec == Codec::Bzip2)),
        }
        let edges: Vec<u64> = [0].into_iter().chain(cuts).chain([file.length]).collect();
        Ok(edges.array_windows().map(|&[start, end]| file.part(start..end)).collect())
    }
}

fn check_count(splits: u64) -> Result<()> {
    let refusal = || format!("the input has more than {MAX_SPLITS} splits; make them larger");
    ensure!(splits <= MAX_SPLITS, Usage(refusal()));
    Ok(())
}

/// Each split ends a byte before its last line does, since a reader goes on to a terminator.
fn by_lines(file: &Split, rules: &LineRules, count: u64) -> Result<Vec<Split>> {
    let (mut lines, mut starts, mut seen) = (Lines::open(file, rules)?, Vec::new(), 0);
    while lines.advance()? {
        lines.for_each(|offset, _| {
            starts.extend((seen % count == 0).then_some(offset));
            seen += 1;
        })?;
        check_count(starts.len() as u64)?;
    }
    starts.push(file.length);
    let part = |&[start, end]: &[u64; 2]| file.part(start.saturating_sub(1)..end - 1);
    Ok(starts.array_windows().map(part).collect())
}

fn overlaps_itself(delimiter: &[u8]) -> bool {
    (1..delimiter.len()).any(|shift| delimiter.starts_with(&delimiter[shift..]))
}

/// The first place from `cut` on where `delimiter` stands and no earlier one reaches into it. In
/// `xxx`, only a reader that came from the front knows which two letters are the delimiter `xx`.
fn certain_delimiter(file: &Split, cut: u64, delimiter: &[u8]) -> Result<u64> {
    let reach = delimiter.len() - 1;
    let from = cut.saturating_sub(reach as u64);
    let mut source = Source::open(&file.part(from..file.length), Compression::Given(None))?;
    let found = window::measure(&mut source, |held, _| {
        let is_start = |at: &usize| held[*at..].starts_with(delimiter);
        let mut starts = held.find_iter(&delimiter[..1]).filter(is_start);
        Ok(starts.find(|&at| {
            from + at as u64 >= cut && !(at.saturating_sub(reach)..at).any(|it| is_start(&it))
        }))
    })?;
    Ok(from + found as u64)
}
