//! The reduce task: the segments of one partition in, a part out.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, bail};

use super::Attempt;
use super::in_order::write_in_order;
use super::part::Part;
use crate::job::{BadData, Counter, Job, Partition, Phase};
use crate::program::{Context, Groups, Output, Pipeline, WriteSink};
use crate::sort::{Merger, Segment, plan_ranges};

/// What reading one segment of ordinary records takes.
const SEGMENT_MEMORY: usize = 80 << 10;

/// Threads are not added at the price of merges narrower than this.
const LEAST_WIDTH: usize = 16;

/// Partitions of fewer bytes are too short to divide into ranges well.
const SMALL_PARTITION: usize = 16 << 20;

/// The most runs of ordinary records that a reduce with these means merges in one pass.
pub fn merge_width(job: &Job, memory: usize, threads: usize, open_files: usize) -> usize {
    let by_means = (memory / 2 / SEGMENT_MEMORY).min(open_files) / threads;
    by_means
        .max(LEAST_WIDTH.min(open_files))
        .min(job.sort.merge_factor.unwrap_or(usize::MAX))
        .max(2)
}

/// One partition for [`run_reduces`].
pub struct ReduceInput {
    /// Its number.
    pub partition: Partition,
    /// Its segments, in the order of the input.
    pub segments: Vec<Segment>,
    /// Whether the result's heading goes before it.
    pub with_heading: bool,
}

/// Reduces partitions to `out`, one after another. If all are small, each gets one thread and
/// several are under way at once.
pub fn run_reduces(
    attempt: &Attempt,
    inputs: &[ReduceInput],
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let reduce = |attempt: &Attempt, input: &ReduceInput, out: &mut (dyn Write + Send)| {
        run_reduce(attempt, input.partition, input.segments.clone(), input.with_heading, out)
    };
    let threads = affordable_threads(attempt);
    let memory = attempt.memory / 2 / threads;
    let is_small = |input: &ReduceInput| {
        let bytes: u64 = input.segments.iter().map(|segment| segment.info().raw_len).sum();
        bytes <= SMALL_PARTITION.min(memory / 2) as u64
    };
    if inputs.len() < threads.max(2) || !inputs.iter().all(is_small) {
        return inputs.iter().try_for_each(|input| reduce(attempt, input, out));
    }
    let share =
        Attempt { threads: 1, memory, open_files: attempt.open_files / threads, ..attempt.clone() };
    write_in_order(inputs.len(), threads, memory, out, |at, out| reduce(&share, &inputs[at], out))
}

/// Reduces `segments`, which are in the order of the input, to `out`; under the result's heading,
/// if that is wanted.
pub fn run_reduce(
    attempt: &Attempt,
    partition: Partition,
    segments: Vec<Segment>,
    with_heading: bool,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let (pipeline, segments) = fit(attempt, segments)?;
    let threads = if pipeline.is_divisible() { affordable_threads(attempt) } else { 1 };
    // Of each thread's memory, half is for its merge, and the rest for its program and its output.
    let mut context = attempt.context(partition.0);
    context.sorter.layout = pipeline.layout.clone();
    context.sorter.memory /= 2 * threads;
    context.sorter.open_files /= threads;
    context.sorter.threads = 1;

    attempt.monitor().enter(Phase::Merge);
    let segments = context.sorter.narrow(segments, usize::MAX)?;
    attempt.monitor().enter(Phase::Reduce);
    context.sorter.memory /= 2;

    let mut part = Part::new(attempt, out);
    if with_heading {
        part.write_heading(&pipeline)?;
    }
    let read = AtomicU64::new(0);
    let reduce = |segments: &[Segment], out: &mut dyn Write| {
        read.fetch_add(reduce_range(&pipeline, &context, segments, out)?, Relaxed);
        Ok(())
    };
    if threads == 1 {
        reduce(&segments, &mut part)?;
    } else {
        let held = context.sorter.memory;
        let ranges =
            plan_ranges(segments.iter().map(Segment::info), range_bytes(&segments, threads, held));
        write_in_order(ranges.len(), threads, held, &mut part, |range, out| {
            reduce(
                &Vec::from_iter(segments.iter().map(|segment| segment.slice(&ranges[range]))),
                out,
            )
        })?;
    }
    Segment::reconcile(&segments, read.into_inner())?;
    part.finish()
}

fn affordable_threads(attempt: &Attempt) -> usize {
    let merges = attempt.open_files.min(attempt.memory / 2 / SEGMENT_MEMORY) / LEAST_WIDTH;
    attempt.threads.min(merges).max(1)
}

/// The pipeline for the segments' layout, and those of them that hold any records.
fn fit(attempt: &Attempt, mut segments: Vec<Segment>) -> Result<(Arc<Pipeline>, Vec<Segment>)> {
    let mut pipeline = attempt.pipeline.clone();
    let named =
        segments.iter().map(Segment::info).find(|info| info.layout.shape.column_names().is_some());
    if let Some(first) = named.filter(|_| pipeline.reshape.is_some()) {
        pipeline = pipeline.for_shape(&first.layout.shape)?.into();
        // A mapper that printed nothing printed no header either.
        segments.retain(|segment| segment.info().records != Some(0));
    }
    for info in segments.iter().map(Segment::info) {
        if let Some(what) = info.layout.difference(&pipeline.layout) {
            bail!(BadData(format!("{} and other map outputs have different {what}", info.name)));
        }
    }
    Ok((pipeline, segments))
}

/// Ranges are long enough that the blocks at their ends, which are read twice, cost little; and
/// otherwise so short that their output stays in cache until its turn.
fn range_bytes(segments: &[Segment], threads: usize, held: usize) -> u64 {
    let total: u64 = segments.iter().map(|segment| segment.info().raw_len).sum();
    let blocks: usize = segments.iter().map(|segment| segment.info().seek_points().count()).sum();
    let ends = total / blocks.max(1) as u64 * segments.len() as u64;
    let wanted = (16 * ends).max(4 << 20).min(held as u64 / 2).max(2 * ends);
    wanted.min((total / (4 * threads as u64)).max(256 << 10))
}

/// Returns the number of records that it read.
fn reduce_range(
    pipeline: &Pipeline,
    context: &Context,
    segments: &[Segment],
    out: &mut dyn Write,
) -> Result<u64> {
    let monitor = context.monitor();
    let progress = |bytes| monitor.consume(bytes);
    let mut input = Groups::new(Merger::open(segments, &progress)?, &pipeline.layout)?;
    let mut sink = WriteSink::for_result(out, pipeline, context)?;
    Output::with(&mut sink, &pipeline.output_shape, context, |out| {
        pipeline.reducer.run(&mut input, out)
    })?;
    let (groups, records) = input.finish()?;
    monitor.count(Counter::ReduceInputGroups, groups);
    monitor.count(Counter::ReduceInputRecords, records);
    monitor.count(Counter::ReduceOutputRecords, sink.finish()?);
    Ok(records)
}
