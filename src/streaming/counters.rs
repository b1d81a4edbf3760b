//! The block of counters that ends a job's messages, which scripts parse.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::job::Counter::{self, *};
use crate::job::Counters;

const MAX_GROUP_CHARACTERS: usize = 127;
const MAX_NAME_CHARACTERS: usize = 63;

const JOB: &[Counter] =
    &[FailedMaps, FailedReduces, KilledMaps, KilledReduces, LaunchedMaps, LaunchedReduces];
const MAP_ONLY: &[Counter] = &[MapInputRecords, MapOutputRecords, InputSplitBytes, SpilledRecords];
const FRAMEWORK: &[Counter] = &[
    MapInputRecords,
    MapOutputRecords,
    MapOutputBytes,
    MapOutputMaterializedBytes,
    InputSplitBytes,
    CombineInputRecords,
    CombineOutputRecords,
    ReduceInputGroups,
    ReduceShuffleBytes,
    ReduceInputRecords,
    ReduceOutputRecords,
    SpilledRecords,
    ShuffledMaps,
];

/// `Counters: N`, and then each group and its counters, in Hadoop's order and spelling.
pub fn block(counters: &Counters, has_reduces: bool) -> String {
    let of_engine = |counter: &Counter| {
        let (group, name) = counter.label();
        // Hadoop's own names have these blanks.
        let padded = |text: &str, is_padded| format!("{text}{}", if is_padded { " " } else { "" });
        let label =
            (padded(group, group.ends_with("Counters")), padded(name, *counter == ShuffledMaps));
        (label, counters.get(*counter) as i64)
    };
    let mut of_programs = BTreeMap::<_, i64>::new();
    for (group, name, value) in counters.iter().filter(|it| !Counter::GROUPS.contains(&it.0)) {
        let label = (shown(group, MAX_GROUP_CHARACTERS), shown(name, MAX_NAME_CHARACTERS));
        let total = of_programs.entry(label).or_default();
        *total = total.saturating_add(value);
    }
    let all: Vec<_> = (JOB.iter().map(of_engine).filter(|&(_, value)| value != 0))
        .chain(if has_reduces { FRAMEWORK } else { MAP_ONLY }.iter().map(of_engine))
        .chain(of_programs)
        .chain([BytesRead, BytesWritten].iter().map(of_engine))
        .collect();

    let mut text = format!("Counters: {}", all.len());
    for group in all.chunk_by(|left, right| left.0.0 == right.0.0) {
        write!(text, "\n\t{}", group[0].0.0).expect("a String takes any text");
        for ((_, name), value) in group {
            write!(text, "\n\t\t{name}={value}").expect("a String takes any text");
        }
    }
    text
}

/// The start of a name, without what a terminal would obey.
fn shown(name: &str, limit: usize) -> String {
    let harmless =
        |it: char| if it.is_control() && it != '\t' { char::REPLACEMENT_CHARACTER } else { it };
    name.chars().take(limit).map(harmless).collect()
}
