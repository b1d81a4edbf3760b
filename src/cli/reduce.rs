//! `mr-reduce`

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use super::stage::{self, Target};
use super::{CommandFlags, MergeFlags, ReducerFlag, ResourceFlags, Stdout};
use crate::job::{Codec, Job, Logic, Partition, TaskKind};
use crate::program::Standard;
use crate::storage::Named;
use crate::task::run_reduce;

const DETAILS: &str = "\
Segments are merged in the order given, and the spills of one mr-spill in the order in which they \
were written, so equal keys keep the order of the input. A group may be larger than memory. \
Built-in reducers work on all cores.

Keys, formats and a built-in combiner's partial results are as the files' notes say. Hadoop's own \
files have no notes: their keys and values must be Text, and their order is verified.

Examples:
  mr-spill -d w < pairs.tsv | mr-reduce -r :sum
  mr-spill -d w -R 4 < pairs.tsv | mr-reduce -p 2 -r 'uniq -c' -o part-00002";

/// Merge sorted segments, group their records and run a reducer
#[derive(Parser, Debug)]
#[command(name = "mr-reduce", version, after_long_help = DETAILS)]
pub struct Args {
    /// What mr-fetch, mr-merge or mr-spill wrote [default: the paths on standard input]
    #[arg(value_name = "SEGMENT")]
    segments: Vec<OsString>,

    /// Reduce only this partition, counted from 0 [default: all that the files hold, in order]
    #[arg(short, long, value_name = "N")]
    partition: Option<u32>,

    /// Write the result to FILE, which appears only once it is whole [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    overwrite: bool,

    /// Compress the result
    #[arg(long, value_enum, value_name = "CODEC")]
    output_codec: Option<Codec>,

    #[command(flatten)]
    reducer: ReducerFlag,
    #[command(flatten)]
    commands: CommandFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    #[command(flatten)]
    merge: MergeFlags,
}

/// Prints or writes the reducer's output.
pub fn run(args: Args) -> Result<()> {
    let runs = stage::open_runs(args.segments)?;
    let layout = runs.layout().clone();
    let logic =
        Logic { reducer: args.reducer.reducer, reducers: layout.reducers, ..Logic::default() };
    let pipeline = Standard::default().for_runs(&logic, layout)?;
    let job = Job {
        output_codec: args.output_codec,
        ..stage::job(logic, args.merge.settings(), &args.commands)
    };
    let scratch = stage::scratch(&args.resources)?;
    let attempt = stage::attempt(job, pipeline, TaskKind::Reduce, &args.resources, scratch.path())?;

    let partitions = args.partition.map_or_else(|| runs.partitions().collect(), |only| vec![only]);
    let reduce = |out: &mut (dyn Write + Send)| {
        partitions.iter().map(|&number| Partition(number)).enumerate().try_for_each(
            |(place, partition)| {
                run_reduce(&attempt, partition, runs.segments(partition)?, place == 0, out)
            },
        )
    };
    let Some(path) = &args.output else {
        return reduce(&mut Stdout);
    };
    let target = Target::new(std::slice::from_ref(path), args.overwrite)?;
    let (draft, failed) = (target.drafts().join("part"), || format!("cannot write {path:?}"));
    let file = File::create_new(&draft).with_context(failed)?;
    reduce(&mut Named::new(&file, path))?;
    file.sync_all().with_context(failed)?;
    target.publish(&draft, path)
}
