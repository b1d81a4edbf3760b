//! The command line of `mapred streaming`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgAction, Args as Flags, Parser, Subcommand};

use crate::cli::RunFlags;
use crate::format::properties::Properties;
use crate::streaming::Options;

const DETAILS: &str = "\
Replace the words `mapred streaming` or `hadoop jar hadoop-streaming.jar` with mr-streaming. Options \
may have one dash or two, and the generic ones come first.

As in Hadoop, no shell runs a command: it is cut into words at spaces and quotes. A line that a \
command prints is cut at its first tab, and one without a tab gains one. Every task has a private \
working folder with the shipped files in it, and sees each property as a variable.

The options of mr-run that place and resume a job are taken from $MRKIT_STREAMING_OPTS, then from \
properties such as -D mrkit.hosts=hosts.txt and -D mrkit.resume=true, then from the command line.

The exit status is 0 for success, 1 for wrong usage or a failed job, and 5 if the job could not be \
launched, as when an input is missing or the output exists.

Examples:
  mr-streaming -files map.py,reduce.py -D mapreduce.job.reduces=4 \\
      -input logs -output counts -mapper map.py -reducer reduce.py";

/// The property that is `yarn` where jobs run on YARN.
pub(super) const FRAMEWORK: &str = "mapreduce.framework.name";

/// The heading of the options that must come first.
pub(super) const GENERIC: &str = "Generic options";
/// The heading of Streaming's own options.
pub(super) const STREAMING: &str = "Streaming options";

/// Run a Hadoop Streaming job, without Hadoop
#[derive(Parser, Debug)]
#[command(name = "mr-streaming", version, after_long_help = DETAILS, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    pub(super) conversion: Option<Conversion>,
    #[command(flatten)]
    pub(super) generic: GenericFlags,
    #[command(flatten)]
    streaming: StreamingFlags,

    /// Replace an empty folder or an earlier job's output, once the new output is whole
    #[arg(long, help_heading = "Output")]
    pub(super) overwrite: bool,

    #[command(flatten)]
    pub(super) run: RunFlags,
}

#[derive(Subcommand, Debug)]
pub(super) enum Conversion {
    /// Print the records of SequenceFiles and text files as typed bytes
    Dumptb {
        #[command(flatten)]
        generic: GenericFlags,
        /// A file, a folder or a glob
        pattern: String,
    },
    /// Store typed bytes from standard input as a SequenceFile
    Loadtb {
        #[command(flatten)]
        generic: GenericFlags,
        /// A file that does not exist yet
        path: String,
    },
}

#[derive(Flags, Debug)]
#[command(next_help_heading = GENERIC, about = None, long_about = None)]
pub(super) struct GenericFlags {
    /// Set a property, by its current name or an old one
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = assignment)]
    define: Vec<(String, String)>,

    /// Read properties from a configuration file
    #[arg(long, value_name = "FILE")]
    conf: Vec<PathBuf>,

    /// Put files or folders in each task's working folder; a list of PATH or PATH#NAME
    #[arg(long, value_name = "LIST")]
    files: Option<String>,

    /// Likewise, unpacked: .zip, .jar, .tar, .tar.gz or .tgz
    #[arg(long, value_name = "LIST")]
    archives: Option<String>,

    /// The file system of paths that name none [default: that of core-site.xml, else local]
    #[arg(long, value_name = "URI")]
    fs: Option<String>,

    /// Has no effect: a Java class is refused where it is named
    #[arg(long, value_name = "LIST", hide_short_help = true)]
    libjars: Option<String>,

    /// Run on the YARN whose resource manager is at this host:port or, with "local", here
    #[arg(long, value_name = "ADDRESS", hide_short_help = true)]
    jt: Option<String>,

    /// Has no effect: tokens are read from $HADOOP_TOKEN_FILE_LOCATION
    #[arg(long = "tokenCacheFile", value_name = "FILE", hide_short_help = true)]
    token_cache_file: Option<String>,
}

#[derive(Flags, Debug)]
#[command(next_help_heading = STREAMING, about = None, long_about = None)]
struct StreamingFlags {
    /// Files, folders or globs, parted by commas; may be repeated
    #[arg(long, value_name = "LIST", num_args = 1.., required = true)]
    input: Vec<String>,

    /// The folder for the parts, which must not exist
    #[arg(long, value_name = "DIR", required = true)]
    output: Option<String>,

    /// A command, or IdentityMapper or FieldSelectionMapReduce by its full name
    #[arg(long, value_name = "PROGRAM")]
    mapper: Option<String>,

    /// A command or a class that may run any number of times, and must keep the keys
    #[arg(long, value_name = "PROGRAM")]
    combiner: Option<String>,

    /// A command, a class, aggregate, or NONE for a job that only maps
    #[arg(long, value_name = "PROGRAM")]
    reducer: Option<String>,

    /// The number of reducers; 0 only maps [default: 1]
    #[arg(long = "numReduceTasks", value_name = "N")]
    num_reduce_tasks: Option<u32>,

    /// Such as KeyValueTextInputFormat, NLineInputFormat or SequenceFileAsTextInputFormat
    #[arg(long, value_name = "CLASS")]
    inputformat: Option<String>,

    /// TextOutputFormat, SequenceFileOutputFormat or NullOutputFormat
    #[arg(long, value_name = "CLASS")]
    outputformat: Option<String>,

    /// HashPartitioner or KeyFieldBasedPartitioner
    #[arg(long, value_name = "CLASS")]
    partitioner: Option<String>,

    /// StreamXmlRecordReader,begin=TEXT,end=TEXT
    #[arg(long, value_name = "SPEC")]
    inputreader: Option<String>,

    /// Set a variable for the commands
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    cmdenv: Vec<(String, String)>,

    /// What commands read and print: text, keyonlytext, rawbytes or typedbytes
    #[arg(long, value_name = "FORM")]
    io: Option<String>,

    /// Write no part for a task that has no records
    #[arg(long = "lazyOutput")]
    lazy_output: bool,

    /// Ship files; a command may then start with the same path
    #[arg(long, value_name = "PATH", num_args = 1..)]
    file: Vec<String>,

    /// An older form of -files
    #[arg(long = "cacheFile", value_name = "URI", num_args = 1.., hide_short_help = true)]
    cache_file: Vec<String>,

    /// An older form of -archives
    #[arg(long = "cacheArchive", value_name = "URI", num_args = 1.., hide_short_help = true)]
    cache_archive: Vec<String>,

    /// An older form of -D, which wins over it
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, hide_short_help = true)]
    jobconf: Vec<(String, String)>,

    /// An older form of -fs
    #[arg(long, value_name = "URI", hide_short_help = true)]
    dfs: Option<String>,

    /// An older form of -conf
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    additionalconfspec: Option<PathBuf>,

    /// Is not run; also -reducedebug
    #[arg(long, alias = "reducedebug", value_name = "SCRIPT", hide_short_help = true)]
    mapdebug: Vec<String>,

    /// Has no effect, nor have -debug and -background
    #[arg(long, aliases = ["debug", "background"], hide_short_help = true)]
    verbose: bool,

    /// Print all of the help
    #[arg(long, action = ArgAction::HelpLong, hide_short_help = true)]
    info: Option<bool>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    parts.map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

impl GenericFlags {
    /// The site's properties, then those of `-conf` and of `more`, then those of `-D`.
    pub fn properties(&self, more: Option<&PathBuf>) -> Result<Properties> {
        let mut properties = Properties::of_site()?;
        self.conf.iter().chain(more).try_for_each(|file| properties.load(file))?;
        self.fs.iter().for_each(|uri| properties.set("fs.defaultFS", uri));
        match self.jt.as_deref() {
            None => {}
            Some("local") => properties.set(FRAMEWORK, "local"),
            Some(address) => {
                properties.set(FRAMEWORK, "yarn");
                properties.set("yarn.resourcemanager.address", address);
            }
        }
        self.define.iter().for_each(|(name, value)| properties.set(name, value));
        Ok(properties)
    }
}

impl Args {
    pub(super) fn properties(&self) -> Result<Properties> {
        let flags = &self.streaming;
        let mut properties = self.generic.properties(flags.additionalconfspec.as_ref())?;
        flags.dfs.iter().for_each(|uri| properties.set("fs.defaultFS", uri));
        flags.jobconf.iter().for_each(|(name, value)| properties.set(name, value));
        flags.mapdebug.iter().for_each(|it| properties.set("mapreduce.map.debug.script", it));
        Ok(properties)
    }

    pub(super) fn options(&self) -> Options {
        let flags = &self.streaming;
        let items = |list: &Option<String>, older: &[String]| {
            let items = list.iter().chain(older).flat_map(|list| list.split(','));
            items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
        };
        Options {
            input: flags.input.clone(),
            output: flags.output.clone().unwrap_or_default(),
            programs: [&flags.mapper, &flags.combiner, &flags.reducer].map(Option::clone),
            num_reduce_tasks: flags.num_reduce_tasks,
            input_format: flags.inputformat.clone(),
            output_format: flags.outputformat.clone(),
            partitioner: flags.partitioner.clone(),
            input_reader: flags.inputreader.clone(),
            io: flags.io.clone(),
            cmdenv: flags.cmdenv.clone(),
            lazy_output: flags.lazy_output,
            file: items(&None, &flags.file),
            files: items(&self.generic.files, &flags.cache_file),
            archives: items(&self.generic.archives, &flags.cache_archive),
        }
    }
}
