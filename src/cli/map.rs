//! `mr-map`

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::Parser;

use super::stage::{self, Source};
use super::{CommandFlags, FieldFlags, InputFlags, MapperFlags, ResourceFlags, SshFlags, Stdout};
use crate::job::{Codec, Job, Logic, SortSettings, TaskKind, Usage};
use crate::program::{Application, Standard};
use crate::task::{Attempt, print_mapped, run_map_only, write_in_order};

const DETAILS: &str = "\
The records of all splits are printed in the order of the splits, however many mappers run at once. \
CSV has one header, at the top.

The reader of a pipe cannot see its writer fail. In a script, set -o pipefail, or let mr-spill run \
the mapper itself with -m and --splits.

Examples:
  mr-split books/ | mr-map -m :words
  mr-map --input sales.csv --format csv -m ':cut shop,amount'";

/// Read the records of splits and run a mapper over them
#[derive(Parser, Debug)]
#[command(name = "mr-map", version, after_long_help = DETAILS)]
pub struct Args {
    /// What mr-split printed [default: standard input]
    #[arg(value_name = "SPLITFILE", conflicts_with_all = ["inputs", "inputs_from", "left"])]
    splits: Option<OsString>,

    /// Read these files, folders, globs or pipes in place of a split file; - is standard input
    #[arg(long = "input", value_name = "INPUT", num_args = 1..)]
    inputs: Vec<OsString>,

    /// The number that commands are told for the first split, as $mapreduce_task_partition
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    first_split: u32,

    /// Compress the result
    #[arg(long, value_enum, value_name = "CODEC", hide_short_help = true)]
    output_codec: Option<Codec>,

    #[command(flatten)]
    mapper: MapperFlags,
    #[command(flatten)]
    fields: FieldFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    commands: CommandFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    #[command(flatten)]
    ssh: SshFlags,
}

/// Prints the mapper's records.
pub fn run(args: Args) -> Result<()> {
    args.ssh.install()?;
    let source = match args.inputs.is_empty() && !args.input.names_inputs() {
        true => Source::of_split_file(&args.input, &args.splits.unwrap_or_else(|| "-".into()))?,
        false => Source::of_inputs(&args.input, &args.inputs)?,
    };
    let logic =
        Logic { reducers: 0, rules: args.fields.rules()?, ..args.mapper.logic(source.format())? };
    let job = source.describe(stage::job(logic, SortSettings::default(), &args.commands));
    let (job, first) = (Job { output_codec: args.output_codec, ..job }, args.first_split);
    ensure!(
        job.right_shape.is_none(),
        Usage("one pipe cannot carry both sides of a join; give them to mr-spill".into())
    );
    let pipeline = Standard::default().pipeline(&job)?;
    // Without reducers nothing is written there.
    let unused = args.resources.resources().scratch_folders().swap_remove(0);
    let attempt = stage::attempt(job, pipeline, TaskKind::Map, &args.resources, &unused)?;

    // The headers that mappers print must be compared, which only one task can do.
    let Some(splits) = source.file_splits().filter(|_| attempt.pipeline.reshape.is_none()) else {
        return print_mapped(&attempt, first, source.into_inputs(&attempt.job), true, &mut Stdout)
            .map(drop);
    };
    let (threads, memory) = (attempt.threads, attempt.memory / attempt.threads);
    let attempt = Attempt { threads: 1, memory, ..attempt };
    write_in_order(splits.len().max(1), threads, memory / 2, &mut Stdout, |number, out| {
        let inputs = splits.get(number).map(|split| split.clone().into());
        run_map_only(&attempt, first + number as u32, Vec::from_iter(inputs), number == 0, out)
            .map(drop)
    })
}
