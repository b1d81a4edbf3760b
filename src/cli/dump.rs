//! `mr-dump`

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use super::{Stdout, units};
use crate::dump::{Dump, Remark, Request, Style, View};
use crate::format::writable::Writable;

const DETAILS: &str = "\
A file's kind and compression are found from its name and its bytes. These are read: map outputs \
and spills, Hadoop's or mrkit's, with or without their index; .index and .meta files; job.split, \
job.splitmetainfo and job.xml; SequenceFiles; and text such as part files, split files and logs.

Records print as key TAB value, or for mrkit's own runs as the mapper wrote them. On a terminal, \
control characters and bytes that are not UTF-8 are escaped. Hadoop does not record the types of \
a map output, so they are inferred, with a note on stderr where others would fit too.

Damage is reported with its partition and offsets, and the exit status is then 1. What precedes \
the damage is printed, and so are the other partitions. A segment of Hadoop's has one checksum, at \
its end, so the records printed from a damaged one may be wrong.

Examples:
  mr-dump -p 3 file.out | head
  mr-dump --summary file.out
  mr-dump --types long,bytes --json hadoop/file.out
  mr-dump --check scratch/";

/// Show the files that mrkit and Hadoop's MapReduce leave
#[derive(Parser, Debug)]
#[command(name = "mr-dump", version, after_long_help = DETAILS)]
pub struct Args {
    /// A file, a folder, a glob or a URL
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<OsString>,

    /// Print a map output's segments: partition, offset, raw bytes, stored bytes
    #[arg(long, group = "view")]
    index: bool,

    /// Print nothing, and fail if anything is damaged
    #[arg(long, group = "view")]
    check: bool,

    /// Print partition TAB key TAB value, with the serialised bytes in hexadecimal
    #[arg(long, group = "view")]
    hex: bool,

    /// Print the size of each partition, the skew between them, and the heaviest keys
    #[arg(long, group = "view")]
    summary: bool,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,

    /// Escape control characters and print headings, even if stdout is not a terminal
    #[arg(long, conflicts_with = "json")]
    escape: bool,

    /// Show only these partitions
    #[arg(short, long, value_name = "N", value_delimiter = ',')]
    partition: Vec<u32>,

    /// Show only the records that have this key, as it prints; may be repeated
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    only: Vec<OsString>,

    /// The types of keys and values, such as text,int
    ///
    /// Each is one of text, bytes, typed, null, int, long, float, double, boolean, byte, short,
    /// vint and vlong, or the name of that Writable class.
    #[arg(long, value_name = "KEY,VALUE", value_parser = types)]
    types: Option<[Writable; 2]>,

    /// The most memory that a record, a block or a list may take
    #[arg(short = 'S', long, value_name = "SIZE", default_value = "256M")]
    #[arg(value_parser = units::size)]
    memory: usize,
}

fn types(text: &str) -> Result<[Writable; 2], String> {
    let parse = |name: &str| {
        let class = name.trim().rsplit('.').next().unwrap_or_default();
        let short = class.trim_end_matches("Writable").replace("TypedBytes", "typed");
        Writable::from_str(&short, true)
            .map_err(|_| format!("{name:?} is not a type that mrkit knows"))
    };
    let (key, value) = text.split_once(',').ok_or("expected two types, such as text,int")?;
    Ok([parse(key)?, parse(value)?])
}

impl Args {
    fn request(&self) -> Request {
        let views = [
            (self.index, View::Index),
            (self.check, View::Check),
            (self.hex, View::Hex),
            (self.summary, View::Summary),
        ];
        Request {
            view: views.into_iter().find(|&(asked, _)| asked).map_or(View::Records, |it| it.1),
            style: match (self.json, self.escape || io::stdout().is_terminal()) {
                (true, _) => Style::Json,
                (false, true) => Style::Escaped,
                (false, false) => Style::Plain,
            },
            types: self.types,
            partitions: self.partition.clone(),
            keys: self.only.iter().map(|key| key.as_encoded_bytes().to_vec()).collect(),
            memory: self.memory,
        }
    }
}

/// Shows the files.
pub fn run(args: Args) -> Result<()> {
    let (request, mut out, mut damages) = (args.request(), Stdout, 0);
    let mut remark = |remark: Remark| match remark {
        Remark::Note(note) => eprintln!("mr-dump: {note}"),
        Remark::Damage(damage) => {
            damages += 1;
            eprintln!("mr-dump: {damage:#}");
        }
    };
    let mut dump = Dump::new(&request, &mut out, &mut remark);
    args.files.iter().try_for_each(|name| dump.show(name))?;
    ensure!(damages == 0, "found damage in {damages} place{}", if damages == 1 { "" } else { "s" });
    Ok(())
}
