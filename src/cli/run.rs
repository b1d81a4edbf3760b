//! `mr-run`

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args as Flags, Parser};

use super::{CommandFlags, InputFlags, LogicFlags, RunFlags, SortFlags};
use crate::driver::{OutputFolder, Shipped, Submission};
use crate::input::SplitSize;
use crate::job::{Codec, Counters, InputFormat, Job, JobId, Logic};
use crate::program::{Application, Standard};
use crate::storage::Location;

const DETAILS: &str = "\
The default job equals MAPPER | LC_ALL=C sort -s -t TAB -k1,1 | REDUCER. For programs that give the \
same output each time, the result does not depend on -j, -S, hosts, retries or --resume.

A command sees Hadoop's task variables, such as $mapreduce_map_input_file. Files that it leaves in \
$mapreduce_task_output_dir join the output if its attempt wins. On stderr, \
reporter:counter:GROUP,NAME,AMOUNT adds to a counter and reporter:status:TEXT sets its status; the \
rest goes to the job's logs, in $XDG_STATE_HOME/mrkit or ~/.local/state/mrkit.

Examples:
  mr-run books/ -m :words -r :sum
  mr-run 'logs/*.gz' -m ./map.py -c :sum -r ./reduce.py -R 16 -o out --hosts hosts.txt";

/// Map, sort and reduce, on this machine or on many
#[derive(Parser, Debug)]
#[command(name = "mr-run", version, after_long_help = DETAILS)]
pub struct Args {
    #[command(flatten)]
    logic: LogicFlags,
    #[command(flatten)]
    job: JobFlags,
}

/// Runs the job.
pub fn run(args: Args) -> Result<()> {
    args.run(&Standard::default())
}

impl Args {
    /// Runs the job with the programs of `application`.
    pub fn run(self, application: &dyn Application) -> Result<()> {
        self.job.run(application, |format| self.logic.logic(format)).map(drop)
    }
}

/// All of `mr-run`'s arguments but those that say what is computed.
#[derive(Flags, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct JobFlags {
    /// A file, a folder, a glob, a pipe, host:path or a URL [default: standard input]
    ///
    /// Folders are read recursively, without the names that start with _ or a dot.
    #[arg(value_name = "INPUT", help_heading = None)]
    inputs: Vec<OsString>,

    /// Write part-00000 and so on to DIR, and then _SUCCESS [default: print the parts in order]
    #[arg(short, long, value_name = "DIR", help_heading = "Output")]
    output: Option<OsString>,

    /// Replace an empty folder or an earlier job's output, once the new output is whole
    #[arg(long, requires = "output", help_heading = "Output")]
    overwrite: bool,

    /// Compress the result
    #[arg(long, value_enum, value_name = "CODEC", help_heading = "Output")]
    output_codec: Option<Codec>,

    /// What the job is called in its record and by schedulers [default: this program's name]
    #[arg(long, value_name = "TEXT", help_heading = "Output", hide_short_help = true)]
    name: Option<String>,

    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    commands: CommandFlags,

    /// Put a file or a folder in every task's working folder; may be repeated
    ///
    /// Files that a command names by a relative path are put there unasked. With this flag, or on
    /// other hosts, each task has a private working folder; otherwise it is this one.
    #[arg(long = "file", value_name = "PATH", help_heading = "Commands")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    sort: SortFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl JobFlags {
    /// Runs `application` with the logic that `logic` makes for the inputs' format.
    pub fn run(
        &self,
        application: &dyn Application,
        logic: impl FnOnce(&InputFormat) -> Result<Logic>,
    ) -> Result<Counters> {
        let logic = logic(&self.input.format.checked()?)?;
        let files = self.files.iter().map(|path| Shipped::file(path));
        let files = files.collect::<Result<Vec<_>>>()?.concat();
        let runner = self.run.runner()?;
        let (input, plan) = self.input.plan(&self.inputs, SplitSize::Auto)?;
        let job = Job {
            id: JobId::generate(),
            name: self.name.clone().unwrap_or_else(super::program_name),
            input,
            shape: plan.shape.clone(),
            right_shape: plan.right_shape.clone(),
            logic,
            sort: self.sort.settings(),
            commands: self.commands.settings(),
            output_codec: self.output_codec,
            properties: BTreeMap::new(),
        };
        let output = self.output.as_ref().map(|name| OutputFolder {
            overwrite: self.overwrite,
            ..OutputFolder::new(Location::parse(name))
        });
        runner.run(Submission { output, files, ..Submission::new(job, plan) }, application)
    }
}
