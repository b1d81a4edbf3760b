//! `mr-fetch`

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use rayon::prelude::*;

use super::{CommandFlags, MergeFlags, ResourceFlags, SshFlags, stage};
use crate::job::{Logic, Partition, TaskKind};
use crate::program::Standard;
use crate::sort::{Origin, Run, RunSet, Segment, Sorter};
use crate::storage::Location;
use crate::task::copy::{Copied, StoredRun, copy};

const DETAILS: &str = "\
Only the partition's bytes are read, and their checksums are verified. Five map outputs are copied \
at once: small segments to memory and large ones to DIR, while neighbours that have arrived are \
merged. The result is at most one file for each of the -j cores. Their paths \
are printed once all are written, in the order in which mr-reduce must read them.

The map outputs are left in place. A failure leaves no files. Several commands may share DIR: none \
overwrites another's.

Examples:
  mr-spill -d w -R 4 < pairs.tsv | mr-fetch -p 2 -d r2 | mr-reduce -r :sum";

/// Copy one partition of map outputs, merging as it goes
#[derive(Parser, Debug)]
#[command(name = "mr-fetch", version, after_long_help = DETAILS)]
pub struct Args {
    /// What mr-merge or mr-spill wrote: a path, host:path or a URL [default: those on standard input]
    #[arg(value_name = "MAPOUT")]
    map_outputs: Vec<OsString>,

    /// The partition, counted from 0
    #[arg(short, long, value_name = "N")]
    partition: u32,

    /// The folder for the copies; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    dir: PathBuf,

    #[command(flatten)]
    resources: ResourceFlags,
    #[command(flatten)]
    merge: MergeFlags,
    #[command(flatten)]
    ssh: SshFlags,
}

/// Copies the partition and prints the copies' paths.
pub fn run(args: Args) -> Result<()> {
    args.ssh.install()?;
    stage::require_printable(&args.dir)?;
    let partition = Partition(args.partition);
    let names = stage::paths(args.map_outputs)?;
    let opened = names.par_iter().map(|name| StoredRun::open(Location::parse(name)));
    let (files, runs): (Vec<_>, Vec<_>) = opened.collect::<Result<_>>()?;
    let mut files: HashMap<_, _> =
        runs.iter().map(|run| run.path().to_owned()).zip(files).collect();
    let set = RunSet::new(runs)?;
    let (layout, segments, runs) =
        (set.layout().clone(), set.segments(partition)?, set.into_runs());

    let (offer, sources) = crossbeam_channel::unbounded();
    let files = runs.iter().filter_map(|run| files.remove(run.path()));
    for (place, (file, segment)) in files.zip(segments).enumerate() {
        let _ = offer.send(file.source(place, segment));
    }
    drop(offer);

    let logic = Logic { reducers: layout.reducers, ..Logic::default() };
    let pipeline = Standard::default().for_merging(&logic, layout)?;
    let mut settings = args.merge.settings();
    settings.codec = settings.codec.or(runs[0].codec());
    let job = stage::job(logic, settings, &CommandFlags::default());
    std::fs::create_dir_all(&args.dir).with_context(|| format!("cannot create {:?}", args.dir))?;
    let sorter =
        stage::attempt(job, pipeline, TaskKind::Reduce, &args.resources, &args.dir)?.merging();
    let copies = copy(&sorter, &sources)?;
    stage::hand_over(&write_out(&sorter, &copies, &runs, partition)?)
}

/// Merges stretches of the copies, side by side, into runs that say which spills they hold.
fn write_out(
    sorter: &Sorter,
    copies: &[Copied],
    runs: &[Run],
    partition: Partition,
) -> Result<Vec<Run>> {
    let segments =
        |copies: &[Copied]| Vec::from_iter(copies.iter().map(|copy| copy.segment.clone()));
    // Each merge has two files to read at least, and one to write.
    let threads = sorter.threads.min(sorter.open_files / 3).max(1);
    let share = Sorter {
        memory: (sorter.memory as f64 * (1.0 - sorter.settings.copy.memory_share)) as usize
            / threads,
        open_files: sorter.open_files / threads - 1,
        ..sorter.clone()
    };
    let write = |stretch: &[Copied]| {
        let places = stretch[0].places.start..stretch[stretch.len() - 1].places.end;
        let origin = Origin::merged(runs[places].iter().map(Run::origin));
        let narrowed: Vec<Segment> = share.narrow(segments(stretch), usize::MAX)?;
        share.merge_segments(&narrowed, Origin { partition: Some(partition), ..origin })
    };
    copies.par_chunks(copies.len().div_ceil(threads)).map(write).collect()
}
