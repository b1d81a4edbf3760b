//! Why a job is slow, and what would help.

use bytesize::ByteSize;

use super::words::{count, grouped, percent, span};
use super::{Attempt, Record, State};
use crate::cluster::Outcome;
use crate::job::{Counter, TaskKind, excerpt};

/// Nothing that takes fewer milliseconds is worth a word.
const NOTICEABLE: u64 = 2000;
/// What is this many times larger or slower than its peers stands out.
const UNEVEN: u64 = 2;

/// One reason why a job is slow.
#[derive(Clone, Debug)]
pub struct Advice {
    /// What kind of reason it is.
    pub cause: Cause,
    /// The evidence, and then the remedy.
    pub text: String,
}

/// The reasons that are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// One key has much of the map output.
    HeavyKey,
    /// One partition has, though no single key is to blame.
    HeavyPartition,
    /// One reducer works while the other slots are idle.
    LoneReducer,
    /// One map does.
    LoneMap,
    /// One host maps much more slowly than the others.
    SlowHost,
    /// Maps mostly wait for the user's command.
    SlowMapper,
    /// Reduces do.
    SlowReducer,
    /// Many records with few keys are sorted and moved.
    NoCombiner,
}

/// All that stands out in a job, running or finished.
pub fn advise(record: &Record) -> Vec<Advice> {
    let found = [
        uneven_reduces(record),
        lone_map(record),
        slow_host(record),
        slow_command(record, TaskKind::Map),
        slow_command(record, TaskKind::Reduce),
        no_combiner(record),
    ];
    found.into_iter().flatten().map(|(cause, text)| Advice { cause, text }).collect()
}

type Found = Option<(Cause, String)>;

/// Whether the job would be much shorter without this much time.
fn matters(record: &Record, time: u64) -> bool {
    time >= NOTICEABLE.max(record.elapsed / 4)
}

fn uneven_reduces(record: &Record) -> Found {
    let (outline, slots) = (&record.submitted.outline, record.slots());
    let (parts, total) = (record.parts(), record.partitioned_bytes());
    let part = parts.first().filter(|part| slots > 1 && matters(record, part.time))?;
    let others = u64::from(outline.partitions.saturating_sub(1));
    if others > 0 && part.bytes * others < UNEVEN * (total - part.bytes) {
        return None;
    }
    let (number, time) = (part.number, span(part.time));
    if let Some(heavy) = part.heavy.first().filter(|heavy| heavy.bytes >= part.bytes / 2) {
        let remedy = match outline.combines {
            true => "a finer key (-k)",
            false => "a combiner (-c) or a finer key (-k)",
        };
        let (key, share) = (excerpt(heavy.key.as_bytes()), percent(heavy.bytes, total));
        let text = format!(
            "the key {key} has about {share} of the map output, and its partition, {number}, has \
             taken {time}; -R cannot divide a key, but {remedy} can lighten it"
        );
        return Some((Cause::HeavyKey, text));
    }
    if others > 0 {
        let (share, all) = (percent(part.bytes, total), outline.partitions);
        let text = format!(
            "partition {number} of {all} has {share} of the map output, and has taken {time}; a \
             larger -R, or --total-order, spreads its keys"
        );
        return Some((Cause::HeavyPartition, text));
    }
    let text = format!(
        "one reducer has run alone for {time}; -R {slots} runs one in each slot, and with \
         --total-order their output stays sorted"
    );
    (!outline.divisible).then_some((Cause::LoneReducer, text))
}

fn lone_map(record: &Record) -> Found {
    let (outline, maps) = (&record.submitted.outline, record.attempts_of(TaskKind::Map));
    let longest = maps.clone().max_by_key(|map| map.work_time())?;
    let others = maps.filter(|map| map.id.task != longest.id.task);
    let alone = longest.end.saturating_sub(others.map(|map| map.end).fold(longest.start, u64::max));
    let task = record.maps.get(longest.id.task.number as usize)?;
    // A task of ordinary size is alone only if its host or its command is slow.
    let is_large = task.bytes * record.slots() as u64 >= outline.bytes;
    if record.slots() == 1 || outline.pipes > 0 || !is_large || !matters(record, alone) {
        return None;
    }
    let time = span(alone);
    let text = match &outline.undivided {
        Some((file, bytes)) if *bytes >= task.bytes / 2 => format!(
            "one map has read {file:?} alone for {time}, since its codec cannot be split; \
             bgzip, pzstd and bzip2 write files that can"
        ),
        _ if task.splits == 1 => format!(
            "one map has run alone for {time}; a smaller --split-size or --lines-per-split shares \
             its {} out",
            ByteSize(task.bytes)
        ),
        _ => return None,
    };
    Some((Cause::LoneMap, text))
}

/// A map that has not finished is credited with all its bytes, so a host is at least this slow.
fn slow_host(record: &Record) -> Found {
    let mut totals = vec![(0, 0); record.hosts.len()];
    for map in record.attempts_of(TaskKind::Map).filter(|map| !map.has_failed()) {
        totals[map.host].0 += map.bytes;
        totals[map.host].1 += map.work_time();
    }
    let paces = record.hosts.iter().zip(totals).filter(|(_, (bytes, _))| *bytes > 0);
    let pace = |bytes: u64, time: u64| time.max(1) as f64 / bytes as f64;
    let mut paces =
        Vec::from_iter(paces.map(|(host, (bytes, time))| (pace(bytes, time), time, host)));
    paces.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (slowest, time, host) = paces.pop()?;
    let times = slowest / paces.get(paces.len() / 2)?.0;
    let text = format!(
        "the host {} maps {times:.1} times as slowly as the others; --speculate repeats its last \
         tasks elsewhere, or give it fewer slots in --hosts",
        host.name
    );
    (times >= UNEVEN as f64 && matters(record, time / host.slots.max(1) as u64))
        .then_some((Cause::SlowHost, text))
}

fn slow_command(record: &Record, kind: TaskKind) -> Found {
    let attempts = record.attempts_of(kind).filter(|attempt| attempt.awaited > 0);
    let awaited: u64 = attempts.clone().map(|attempt| attempt.awaited).sum();
    let worked: u64 = attempts.clone().map(Attempt::work_time).sum();
    let first = attempts.clone().map(|attempt| attempt.end - attempt.work_time()).min()?;
    let last = attempts.map(|attempt| attempt.end).max()?;
    if awaited < worked / 3 * 2 || !matters(record, last - first) {
        return None;
    }
    let outline = &record.submitted.outline;
    let is_command = |text: &&String| !text.starts_with(':');
    let (cause, programs) = match kind {
        TaskKind::Map => {
            (Cause::SlowMapper, vec![("mapper", &outline.mapper), ("combiner", &outline.combiner)])
        }
        TaskKind::Reduce => (Cause::SlowReducer, vec![("reducer", &outline.reducer)]),
    };
    let named = programs.iter().filter_map(|(role, text)| {
        Some(format!("the {role} {}", excerpt(text.as_ref().filter(is_command)?.as_bytes())))
    });
    let named = named.reduce(|a, b| format!("{a} or {b}"));
    let text = format!(
        "{} is the bottleneck: tasks spend {} of their time waiting for it; make it faster, or use \
         a built-in or --hosts; if it waits for a network itself, raise -j",
        named.unwrap_or_else(|| format!("the {}", programs[0].0)),
        percent(awaited, worked)
    );
    Some((cause, text))
}

fn no_combiner(record: &Record) -> Found {
    const RECORDS_A_KEY: u64 = 20;
    const WORTH_COMBINING: u64 = 64 << 20;
    let (outline, bytes) = (&record.submitted.outline, record.partitioned_bytes());
    let [records, groups, results] =
        [Counter::ReduceInputRecords, Counter::ReduceInputGroups, Counter::ReduceOutputRecords]
            .map(|counter| record.counters.get(counter));
    let condenses = records >= RECORDS_A_KEY * groups.max(results);
    let is_over = record.state == State::Ended(Outcome::Succeeded) && record.elapsed >= NOTICEABLE;
    let text = format!(
        "{} records with only {} were sorted and moved; a combiner such as -c :sum would \
         shrink those {} in the maps",
        grouped(records),
        count(groups as usize, "key"),
        ByteSize(bytes)
    );
    (is_over && condenses && !outline.combines && bytes >= WORTH_COMBINING)
        .then_some((Cause::NoCombiner, text))
}
