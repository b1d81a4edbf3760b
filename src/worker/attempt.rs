//! One attempt, on its own thread: its folder and its means, the task itself, and what it leaves.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};

use super::gather::Wanted;
use super::{Activity, Assignment, Keys, Load, Piece, Product, Report, Work, Worker, log_path};
use crate::format::Damaged;
use crate::input::Split;
use crate::job::{AttemptId, BadData, Codec, Counter, Monitor, Partition, Partitioning, TaskKind};
use crate::program::process::{Launch, Log};
use crate::sort::{Data, KeySample, Run, RunFolder, Segment, plan_ranges};
use crate::storage::{Draft, Receipt};
use crate::task::{self, Attempt, MapInput, ReduceInput};

/// The variables that tell a command where to leave files for the output.
pub const SIDE_FILE_VARIABLES: [&str; 2] = ["mapreduce_task_output_dir", "mapred_work_output_dir"];
/// The folder, in an attempt's own, of the files that it adds to the output.
const SIDE_FILES: &str = "output";
/// The top of the tree that its commands work in.
const PRIVATE_TREE: &str = "work";
/// How finely a map describes the spread of its keys.
const POINTS: u64 = 64;

/// How an attempt is doing.
#[derive(Default)]
pub(super) struct Vitals {
    pub monitor: Arc<Monitor>,
    waits: AtomicUsize,
}

impl Vitals {
    pub fn activity(&self) -> Activity {
        let monitor = &self.monitor;
        if self.waits.load(Relaxed) > 0 {
            let _ = monitor.tick();
        }
        Activity {
            ticks: monitor.ticks(),
            consumed: monitor.consumed(),
            copied: monitor.counted(Counter::ReduceShuffleBytes),
            awaited_ms: monitor.awaited_ms(),
            phase: monitor.phase(),
            status: monitor.status(),
        }
    }

    /// Waits for something that is not the attempt's fault, so that it does not time out.
    fn excuse<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.waits.fetch_add(1, Relaxed);
        let result = wait();
        self.waits.fetch_sub(1, Relaxed);
        result
    }
}

/// What a successful attempt hands back.
#[derive(Default)]
pub(super) struct Harvest {
    pub product: Product,
    pub keys: Keys,
    pub runs: Vec<Run>,
}

impl Worker {
    pub(super) fn attempt(
        &self,
        assignment: Assignment,
        folder: &Path,
        vitals: &Vitals,
    ) -> Result<Harvest> {
        let id = assignment.id;
        let log = log_path(self.around.logs.as_deref().unwrap_or(folder), id);
        let result = self.perform(assignment, folder, &log, vitals);
        if self.around.logs.is_none()
            && let Ok(text) = fs::read(&log)
        {
            (self.around.report)(Report::Log(id, text));
        }
        result
    }

    fn perform(
        &self,
        Assignment { id, sharing, maps, work }: Assignment,
        folder: &Path,
        log: &Path,
        vitals: &Vitals,
    ) -> Result<Harvest> {
        let grant = vitals.excuse(|| self.budget(id.task.kind).grant(sharing));
        let launch = self.furnish(folder, log, vitals);
        let attempt = Attempt {
            job: self.setup.job.clone(),
            pipeline: self.pipeline.clone(),
            id,
            scratch: Arc::new(RunFolder::new(folder)),
            memory: grant.allowance.memory,
            threads: grant.allowance.threads,
            open_files: grant.allowance.open_files,
            launch: launch.with_context(|| format!("cannot prepare the folder {folder:?}"))?,
        };
        let mut harvest = match work {
            Work::Map { first, splits } if attempt.job.logic.reducers == 0 => {
                self.map_only(&attempt, first, splits, vitals)?
            }
            Work::Map { first, splits } => self.map(&attempt, first, splits, maps)?,
            Work::Reduce(pieces) => self.reduce(attempt, &pieces, maps, vitals)?,
        };
        self.send_side_files(id, &folder.join(SIDE_FILES), "".as_ref(), &mut harvest.product)?;
        for made in [SIDE_FILES, PRIVATE_TREE] {
            let _ = fs::remove_dir_all(folder.join(made));
        }
        harvest.product.counters = vitals.monitor.counters();
        harvest.product.awaited_ms = vitals.monitor.awaited_ms();
        harvest.runs.iter().for_each(Run::keep);
        Ok(harvest)
    }

    /// Makes the attempt's folder, and says how its commands are to be started.
    fn furnish(&self, folder: &Path, log: &Path, vitals: &Vitals) -> io::Result<Launch> {
        let side_files = folder.join(SIDE_FILES);
        fs::create_dir_all(&side_files)?;
        let shipment = self.setup.shipment.as_ref();
        let private =
            shipment.map(|all| all.furnish(&self.around.files, &folder.join(PRIVATE_TREE)));
        Ok(Launch {
            folder: private.transpose()?,
            settings: self.setup.job.commands.clone(),
            variables: SIDE_FILE_VARIABLES
                .map(|name| (name.into(), side_files.clone().into()))
                .into(),
            monitor: vitals.monitor.clone(),
            log: Arc::new(Log::file(log.to_owned())),
        })
    }

    fn map_only(
        &self,
        attempt: &Attempt,
        first: u32,
        splits: Vec<Split>,
        vitals: &Vitals,
    ) -> Result<Harvest> {
        let (prints, mut row) = (self.setup.output.is_none(), Vec::new());
        let mut harvest = self.write_part(attempt.id, first, vitals, |out| {
            row = task::run_map_only(attempt, first, inputs(splits), first == 0 || !prints, out)?;
            Ok(())
        })?;
        let header = &mut harvest.product.header;
        match attempt.job.output_codec.map(Codec::compressor) {
            _ if row.is_empty() || !prints => {}
            Some(mut codec) => codec.push(&row, header).and_then(|()| codec.end_stream(header))?,
            None => *header = row,
        }
        Ok(harvest)
    }

    /// Spills are merged here only as far as a reduce could not read all the maps' in one pass.
    fn map(&self, attempt: &Attempt, first: u32, splits: Vec<Split>, maps: u32) -> Result<Harvest> {
        let means = self.budget(TaskKind::Reduce).whole().share(1);
        let width = task::merge_width(&attempt.job, means.memory, means.threads, means.open_files);
        let max_runs = (width / maps as usize).max(1);
        let task::MapOutput { runs, digest, .. } =
            task::run_map(attempt, first, inputs(splits), max_runs)?;
        let name = |run: &Run| run.path().file_name().unwrap_or_default().display().to_string();
        let product = Product {
            digest,
            folder: attempt.scratch.path().display().to_string(),
            runs: runs.iter().map(name).collect(),
            stored: runs.iter().map(Run::stored_len).sum(),
            records: runs.iter().filter_map(Run::records).sum(),
            ..Product::default()
        };
        Ok(Harvest { product, keys: self.keys_of(&runs), runs })
    }

    pub(super) fn keys_of(&self, runs: &[Run]) -> Keys {
        let logic = &self.setup.job.logic;
        let sample = (logic.partitioning == Partitioning::TotalOrder).then(|| {
            let mut sample = KeySample::new(logic.reducers);
            runs.iter().for_each(|run| sample.merge(run.sample()));
            sample
        });
        if self.around.peers.is_none() {
            return Keys { sample, points: Vec::new() };
        }
        let segments: Vec<_> = runs.iter().flat_map(Run::segments).collect();
        let bytes: u64 = segments.iter().map(|segment| segment.info().raw_len).sum();
        let ranges = plan_ranges(segments.iter().map(Segment::info), bytes / POINTS);
        let each = bytes / ranges.len() as u64;
        Keys { sample, points: ranges.into_iter().map(|range| (range.start, each)).collect() }
    }

    fn reduce(
        &self,
        mut attempt: Attempt,
        pieces: &[Piece],
        maps: u32,
        vitals: &Vitals,
    ) -> Result<Harvest> {
        let wanted = |piece| Wanted { worker: self, maps, piece };
        let gather = |piece| {
            let segments = wanted(piece).gather(&attempt.merging())?;
            Ok(ReduceInput {
                partition: Partition(piece.part),
                segments,
                with_heading: piece.heading,
            })
        };
        let reduced = pieces.iter().map(gather).collect::<Result<Vec<_>>>().and_then(|inputs| {
            let loads = inputs.iter().map(|input| Load::of(&input.segments, &attempt.job.commands));
            (self.around.report)(Report::Copied(attempt.id, loads.collect()));
            let segments = inputs.iter().flat_map(|input| &input.segments);
            let in_memory = segments.map(|segment| match segment.data() {
                Data::Memory { bytes, .. } => bytes.len(),
                Data::File { .. } => 0,
            });
            attempt.memory = attempt.memory.saturating_sub(in_memory.sum());
            self.write_part(attempt.id, pieces[0].part, vitals, |out| {
                task::run_reduces(&attempt, &inputs, out)
            })
        });
        reduced.inspect_err(|error| {
            if error.is::<Damaged>() {
                pieces.iter().for_each(|piece| wanted(piece).report_damage());
            }
        })
    }

    fn write_part(
        &self,
        id: AttemptId,
        number: u32,
        vitals: &Vitals,
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<Harvest> {
        let suffix = self.setup.job.output_codec.map_or("", Codec::suffix);
        let mut draft = (self.around.drafts)(id, format!("part-{number:05}{suffix}").into())?;
        write(&mut Patient { draft: &mut *draft, vitals })?;
        let parts = vec![vitals.excuse(|| draft.finish())?];
        Ok(Harvest { product: Product { parts, ..Product::default() }, ..Harvest::default() })
    }

    /// Copies what commands left in `top`, at or below `name`, to the output.
    fn send_side_files(
        &self,
        id: AttemptId,
        top: &Path,
        name: &Path,
        product: &mut Product,
    ) -> Result<()> {
        let path = top.join(name);
        let blame = || format!("cannot read {path:?}");
        let found = fs::metadata(&path).with_context(blame)?;
        if found.is_dir() {
            return fs::read_dir(&path).with_context(blame)?.try_for_each(|entry| {
                self.send_side_files(id, top, &name.join(entry?.file_name()), product)
            });
        }
        let homeless =
            format!("a task wrote the side file {name:?}, which needs an output folder (-o)");
        ensure!(self.setup.output.is_some(), BadData(homeless));
        ensure!(found.is_file(), BadData(format!("the side file {name:?} is not a regular file")));
        let send = || -> Result<Receipt> {
            let mut draft = (self.around.drafts)(id, name.into())?;
            io::copy(&mut File::open(&path)?, &mut draft)?;
            draft.finish()
        };
        product.side_files.push(send().with_context(|| format!("the side file {name:?}"))?);
        Ok(())
    }
}

fn inputs(splits: Vec<Split>) -> Vec<MapInput> {
    splits.into_iter().map(MapInput::from).collect()
}

/// A draft whose reader, such as a pager, may take as long as it likes.
struct Patient<'a> {
    draft: &'a mut dyn Draft,
    vitals: &'a Vitals,
}

impl Write for Patient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.vitals.excuse(|| self.draft.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.vitals.excuse(|| self.draft.flush())
    }
}
