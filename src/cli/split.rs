//! `mr-split`

use std::ffi::OsString;
use std::io::{BufWriter, Write};

use anyhow::{Result, bail};
use clap::Parser;

use super::{InputFlags, SshFlags, Stdout};
use crate::input::{self, SplitSize};
use crate::job::Usage;
use crate::storage::{Kind, Location, Volume};

const DETAILS: &str = "\
Each line of the output is one split: path TAB start TAB length TAB hosts. Any of the lines can be \
given to mr-map or to mr-spill --splits, together or apart. In a path, \\t, \\n, \\r and \\\\ \
stand for those bytes.

A line that starts inside a split, or exactly at its end, belongs to it, so every line is read \
once. Of compressed files, bgzf, bzip2 and zstd with many frames are divided; any other is one split.

A fifth column holds notes: right for the right side of a join, and csv or lines=N where the ends \
of the split are proven ends of such records. Without the format's flags, the next stage has to \
find those ends itself.

Examples:
  mr-split books/ | mr-map -m :words
  mr-split --format csv --split-size 32M sales.csv > sales.splits";

/// Divide files into splits, the units of a map's work
#[derive(Parser, Debug)]
#[command(name = "mr-split", version, after_long_help = DETAILS)]
pub struct Args {
    /// A file, a folder, a glob, host:path or a URL
    ///
    /// Folders are read recursively, without the names that start with _ or a dot.
    #[arg(value_name = "INPUT", required_unless_present_any = ["inputs_from", "left"])]
    inputs: Vec<OsString>,

    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    ssh: SshFlags,
}

/// Prints the splits of the inputs.
pub fn run(args: Args) -> Result<()> {
    let named = args.inputs.iter().map(|name| Location::parse(name).volume);
    args.ssh.install()?.warm(named.filter_map(|volume| match volume {
        Volume::Host(host) => Some(host),
        _ => None,
    }));
    let format = args.input.format.checked()?;
    let inputs = input::list(&args.input.inputs(&args.inputs)?)?;
    if let Some(pipe) = inputs.iter().find(|input| input.status.kind == Kind::Stream) {
        let name = &pipe.location;
        bail!(Usage(format!("{name} is a pipe, which has no splits; mr-map --input reads it")));
    }
    let plan = input::plan_listed(inputs, &format, &args.input.splits.settings(SplitSize::Block))?;
    super::input_flags::list_skipped(&plan)?;
    let mut out = BufWriter::new(Stdout);
    input::write_splits(&mut out, &plan.splits, &format)?;
    Ok(out.flush()?)
}
