//! `mr-merge`

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use super::stage::{self, Target};
use super::{CombinerFlag, CommandFlags, MergeFlags, ResourceFlags};
use crate::job::{Logic, TaskKind};
use crate::program::Standard;
use crate::sort::RunFile;

const DETAILS: &str = "\
The spills of one mr-spill merge in the order in which they were written, and others in the order \
given, so equal keys keep the order of the input. Every checksum and the order of Hadoop's own files \
are verified. The spills are left in place.

If they are too many for one pass, neighbours are merged first, beside FILE. From 3 files up, the \
combiner runs again: a built-in by itself, and a command if -c repeats it. FILE is compressed as the \
first spill is, unless --spill-codec says otherwise.

Examples:
  mr-spill -d w -R 4 < pairs.tsv | mr-merge -o w/file.out";

/// Merge spills into one map output
#[derive(Parser, Debug)]
#[command(name = "mr-merge", version, after_long_help = DETAILS)]
pub struct Args {
    /// A spill or a map output [default: the paths on standard input]
    #[arg(value_name = "SPILL")]
    spills: Vec<OsString>,

    /// Write FILE, FILE.index and FILE.meta
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Replace those files, once the new ones are whole
    #[arg(long)]
    overwrite: bool,

    #[command(flatten)]
    combiner: CombinerFlag,
    #[command(flatten)]
    commands: CommandFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    #[command(flatten)]
    merge: MergeFlags,
}

/// Merges the spills and prints the result's path.
pub fn run(args: Args) -> Result<()> {
    stage::require_printable(&args.output)?;
    let set = stage::open_runs(args.spills)?;
    let (layout, runs) = (set.layout().clone(), set.into_runs());
    let logic =
        Logic { combiner: args.combiner.combiner, reducers: layout.reducers, ..Logic::default() };
    let pipeline = Standard::default().for_merging(&logic, layout)?;
    let mut settings = args.merge.settings();
    settings.codec = settings.codec.or(runs[0].codec());

    let paths = RunFile::existing(&args.output).paths();
    let target = Target::new(&paths, args.overwrite)?;
    let job = stage::job(logic, settings, &args.commands);
    let attempt = stage::attempt(job, pipeline, TaskKind::Map, &args.resources, target.drafts())?;
    let sorter = attempt.pipeline.combining_sorter(&attempt.context(0));
    let merged = sorter.merge_runs(&sorter.narrow(runs, usize::MAX)?, "file")?;

    // The index says that a run is whole, so an old one goes first and the new one comes last.
    let [.., index] = &paths;
    if args.overwrite {
        let absent = |error: std::io::Error| {
            if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
        };
        fs::remove_file(index)
            .or_else(absent)
            .with_context(|| format!("cannot replace {index:?}"))?;
    }
    merged
        .file()
        .paths()
        .iter()
        .zip(&paths)
        .try_for_each(|(draft, path)| target.publish(draft, path))?;
    stage::print_paths([&*args.output])
}
