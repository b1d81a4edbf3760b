//! `mr-spill`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use super::stage::{self, Source};
use super::{
    CombinerFlag, CommandFlags, InputFlags, KeyFlags, MapperFlags, ResourceFlags, SortFlags,
    SshFlags,
};
use crate::job::{Logic, Program, TaskKind, Usage};
use crate::program::{Application, Standard};
use crate::sort::Origin;
use crate::task::MapTask;

const DETAILS: &str = "\
Records are gathered in a buffer. Each time it fills, they are partitioned, sorted by key, combined \
and written as DIR/spillN.out, with Hadoop's index in spillN.out.index and mrkit's notes in \
spillN.out.meta. Equal keys keep their order. Later stages take keys, formats and codecs from the \
notes, so no flag needs repeating.

The paths are printed once all is written. Empty input gives one empty spill. A failure leaves no \
files. Several commands may share DIR: none overwrites another's.

Records on standard input are taken as they are, cut at LF. With -m, --splits or --input, this is a \
whole map task: it reads its input as mr-map does, and fails if the mapper does.

Examples:
  mr-split books/ | mr-map -m :words | mr-spill -d w -c :sum
  mr-split books/ | mr-spill -d w --splits - -m :words -c :sum -R 4";

/// Partition, sort and combine records, and write them as spills
#[derive(Parser, Debug)]
#[command(name = "mr-spill", version, after_long_help = DETAILS)]
pub struct Args {
    /// The folder for the spills; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    dir: PathBuf,

    /// Read the splits in this file, as mr-split prints them; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inputs", "inputs_from", "left"])]
    splits: Option<OsString>,

    /// Read these files, folders, globs or pipes
    #[arg(long = "input", value_name = "INPUT", num_args = 1..)]
    inputs: Vec<OsString>,

    /// The number that commands are told for the first split, as $mapreduce_task_partition
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    first_split: u32,

    #[command(flatten)]
    mapper: MapperFlags,
    #[command(flatten)]
    combiner: CombinerFlag,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    commands: CommandFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    #[command(flatten)]
    sort: SortFlags,
    #[command(flatten)]
    ssh: SshFlags,
}

/// Writes spills and prints their paths.
pub fn run(args: Args) -> Result<()> {
    args.ssh.install()?;
    stage::require_printable(&args.dir)?;
    let mapping = args.mapper.logic(&args.input.format.checked()?)?;
    let logic = args.keys.apply(Logic { combiner: args.combiner.combiner, ..mapping })?;
    ensure!(
        logic.reducers > 0,
        Usage("with -R 0 nothing is spilled; mr-map prints its result".into())
    );

    let names_inputs = !args.inputs.is_empty() || args.input.names_inputs();
    let source = match &args.splits {
        Some(path) => Source::of_split_file(&args.input, path)?,
        None if names_inputs || logic.mapper.is_some() => {
            Source::of_inputs(&args.input, &args.inputs)?
        }
        None => Source::of_records(&args.input)?,
    };
    let mut job = source.describe(stage::job(logic, args.sort.settings(), &args.commands));
    if job.right_shape.is_some() {
        // Every kind of join has the same spills, so mr-reduce is free to choose.
        job.logic.reducer = Some(Program::Builtin(":join".into()));
    }
    let pipeline = Standard::default().pipeline(&job)?;
    std::fs::create_dir_all(&args.dir).with_context(|| format!("cannot create {:?}", args.dir))?;
    let attempt = stage::attempt(job, pipeline, TaskKind::Map, &args.resources, &args.dir)?;

    let mut task = MapTask::new(&attempt, args.first_split, Origin::default());
    source.into_inputs(&attempt.job).try_for_each(|input| task.map(input?))?;
    stage::hand_over(&task.finish(usize::MAX)?.runs)
}
