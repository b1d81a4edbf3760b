//! `mr-run`

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args as Flags, CommandFactory, Parser};

use super::mistakes::{misread_csv, missing_colon};
use super::progress::{Style, warn};
use super::script::{Script, plan_in_comments};
use super::{CommandFlags, InputFlags, LogicFlags, RunFlags, SortFlags, Stdout};
use crate::driver::{Outline, OutputFolder, Shipped, Submission};
use crate::input::SplitSize;
use crate::job::{Codec, Job, JobId, Logic};
use crate::program::{Application, Standard};
use crate::storage::Location;

const DETAILS: &str = "\
The default job equals MAPPER | LC_ALL=C sort -s -t TAB -k1,1 | REDUCER. For programs that give the \
same output each time, the result does not depend on -j, -S, hosts, retries or --resume.

A command sees Hadoop's task variables, such as $mapreduce_map_input_file. Files that it leaves in \
$mapreduce_task_output_dir join the output if its attempt wins. On stderr, \
reporter:counter:GROUP,NAME,AMOUNT adds to a counter and reporter:status:TEXT sets its status; the \
rest goes to the job's logs, which mr-job prints.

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
    #[command(flatten)]
    watching: WatchFlags,
}

/// Runs the job.
pub fn run(args: Args) -> Result<()> {
    // The stages are given flags as they were written, which `args` no longer knows.
    args.execute(&Standard::default(), Some(&Args::command().get_matches()))
}

impl Args {
    /// Runs the job with the programs of `application`.
    pub fn run(self, application: &dyn Application) -> Result<()> {
        self.execute(application, None)
    }

    fn execute(self, application: &dyn Application, given: Option<&ArgMatches>) -> Result<()> {
        let logic = self.logic.logic(&self.job.input.format.checked()?)?;
        let runner = self.job.run.runner()?;
        let submission = self.job.submission(logic)?;
        let source = given.and_then(|given| given.value_source("format"));
        let csv = misread_csv(&submission).filter(|_| source == Some(ValueSource::DefaultValue));
        csv.iter().chain(&missing_colon(&submission.job.logic)).for_each(|warning| warn(warning));
        let pipeline = application.pipeline(&submission.job)?;
        let script = match given {
            Some(given) => Script::of_arguments(&Self::command(), given, &submission, &pipeline),
            None => Script::of_commands(&submission),
        };
        if !self.watching.dry_run {
            return runner.run(submission, application, script, self.watching.style()).map(drop);
        }
        submission.check(runner.settings.resume)?;
        let outline = Outline::new(&submission.job, &submission.plan, &pipeline);
        let plan = plan_in_comments(&outline, submission.output.as_ref(), &runner.survey());
        let commands = given.map(|_| script.whole(&submission)).unwrap_or_default();
        Ok(Stdout.write_all((plan + &commands).as_bytes())?)
    }
}

/// What is shown of a job.
#[derive(Flags, Clone, Debug)]
#[command(next_help_heading = "Watching", about = None, long_about = None)]
struct WatchFlags {
    /// Print progress and advice as plain lines, also when stderr is no terminal
    #[arg(short, long)]
    verbose: bool,

    /// Show neither progress nor advice
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,

    /// Run nothing; print the plan, and a bash script that does the same with the stages
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl WatchFlags {
    fn style(&self) -> Style {
        match self {
            Self { verbose: true, .. } => Style::Lines,
            Self { quiet: true, .. } => Style::Quiet,
            _ => Style::Bars,
        }
    }
}

/// All of `mr-run`'s arguments but those that say what is computed.
#[derive(Flags, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
struct JobFlags {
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
    fn submission(&self, logic: Logic) -> Result<Submission> {
        let files = self.files.iter().map(|path| Shipped::file(path));
        let files = files.collect::<Result<Vec<_>>>()?.concat();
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
        Ok(Submission { output, files, ..Submission::new(job, plan) })
    }
}
