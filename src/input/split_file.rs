//! Split files: one split a line, so that any of the lines are a split file too.
//!
//! ```text
//! path TAB start TAB length TAB host,host... [TAB note,note...]
//! ```
//!
//! In a path, `\t`, `\n`, `\r` and `\\` stand for those bytes. The note `right` puts a split on the
//! right of a join; `csv` and `lines=N` say that its ends are known to be the ends of such records.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Error, Result, anyhow, ensure};
use bstr::ByteSlice;

use super::{Plan, Side, Split, cuts, read_pipe};
use crate::job::{InputFormat, RecordEnd, Syntax, excerpt};
use crate::storage::{Kind, Location, Stamp};

const RIGHT: &str = "right";

/// The note on a split whose ends were proven for `format`.
fn proof_note(format: &InputFormat) -> Option<String> {
    cuts::needs_proof(format).then(|| match format.record_end {
        RecordEnd::Lines(count) if count.get() > 1 => format!("lines={count}"),
        _ => "csv".to_owned(),
    })
}

/// Writes splits of files that were planned for `format`.
pub fn write_splits(
    out: &mut impl Write,
    splits: &[Split],
    format: &InputFormat,
) -> io::Result<()> {
    let proof = proof_note(format);
    let mut line = Vec::new();
    for split in splits {
        line.clear();
        Syntax::Json.push_field(&mut line, split.location.to_os_string().as_bytes());
        write!(line, "\t{}\t{}\t{}", split.start, split.length, split.hosts.join(","))?;
        let side = (split.side == Side::Right).then_some(RIGHT);
        let proof = proof.as_deref().filter(|_| !split.is_whole());
        let notes: Vec<&str> = side.into_iter().chain(proof).collect();
        if !notes.is_empty() {
            write!(line, "\t{}", notes.join(","))?;
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(())
}

/// Reads a split file, which messages call `name`.
///
/// It need not have been planned for `format`: cuts move as [`plan`](super::plan) would move them,
/// and alike in every process that is given some of the lines.
pub fn read_splits(text: impl Read + Send, name: &str, format: &InputFormat) -> Result<Plan> {
    let proof = proof_note(format);
    let (mut splits, mut files) = (Vec::new(), HashMap::<Location, File>::new());
    let (_, mut lines) = read_pipe(text, name, &InputFormat::default())?;
    while let Some(batch) = lines.next_batch()? {
        let numbered = batch.records().map(<[u8]>::trim_ascii_end).enumerate();
        let added = numbered.filter(|(_, line)| !line.is_empty()).try_for_each(|(index, line)| {
            splits.push(add_line(line, proof.as_deref(), &mut files).map_err(|it| (index, it))?);
            Ok(())
        });
        added.map_err(|(index, error): (_, Error)| error.context(lines.locate(index)))?;
    }
    ensure!(!splits.is_empty(), "{name} holds no splits; did the stage before fail?");
    refuse_overlaps(&splits)?;

    for (location, file) in &mut files {
        file.cuts.sort_unstable();
        file.cuts.dedup();
        file.moved = file.cuts.clone();
        let whole = Split::of_file(location.clone(), file.stamp, Side::Left);
        cuts::align(&whole, format, &mut file.moved, file.proven)?;
    }
    for split in &mut splits {
        let file = &files[&split.location];
        let moved = |cut| file.cuts.binary_search(&cut).map_or(cut, |index| file.moved[index]);
        let (start, end) = (moved(split.start), moved(split.end()));
        (split.start, split.length) = (start, end - start);
    }
    // A split that has become empty still tells the shape of the records.
    let mut plan = Plan::new(splits, Vec::new(), format)?;
    plan.splits.retain(|split| split.length > 0 || split.is_whole());
    Ok(plan)
}

/// What the lines say of one file.
struct File {
    stamp: Stamp,
    /// The ends of splits that are inside the file, and where they move to.
    cuts: Vec<u64>,
    moved: Vec<u64>,
    proven: bool,
}

fn add_line(
    line: &[u8],
    proof: Option<&str>,
    files: &mut HashMap<Location, File>,
) -> Result<Split> {
    let (mut split, notes) = parse(line).ok_or_else(|| {
        anyhow!(
            "{} is not a split (path TAB start TAB length TAB hosts); mr-split makes splits of \
             inputs, and --input reads an input directly",
            excerpt(line)
        )
    })?;
    split.location = split.location.absolute()?;
    let location = &split.location;
    let file = match files.get_mut(location) {
        Some(file) => file,
        None => {
            let status = location.store()?.status(location.path()).context(location.clone())?;
            ensure!(status.kind == Kind::File, "{location} is not a file");
            let file = File { stamp: status.stamp, cuts: vec![], moved: vec![], proven: true };
            files.entry(location.clone()).or_insert(file)
        }
    };
    let size = file.stamp.size;
    ensure!(
        split.start.checked_add(split.length).is_some_and(|end| end <= size),
        "{split}: the file has only {size} bytes; it shrank after it was split"
    );
    file.cuts.extend([split.start, split.end()].into_iter().filter(|cut| (1..size).contains(cut)));
    file.proven &= notes.split(',').any(|note| Some(note) == proof);
    split.stamp = file.stamp;
    Ok(split)
}

fn parse(line: &[u8]) -> Option<(Split, &str)> {
    let (path, rest) = line.split_once_str("\t")?;
    let mut fields = rest.to_str().ok()?.split('\t');
    let (start, length) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let hosts = fields.next().unwrap_or_default().split_terminator(',').map(Into::into).collect();
    let notes = fields.next().unwrap_or_default();
    let side = if notes.split(',').any(|note| note == RIGHT) { Side::Right } else { Side::Left };
    let location = Location::parse(OsStr::from_bytes(&unescape(path)));
    let split = Split { start, length, hosts, ..Split::of_file(location, Stamp::default(), side) };
    (!path.is_empty() && fields.next().is_none()).then_some((split, notes))
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        text = rest;
    }
}

fn refuse_overlaps(splits: &[Split]) -> Result<()> {
    let mut by_file = HashMap::<_, Vec<&Split>>::new();
    for split in splits {
        by_file.entry((&split.location, split.side)).or_default().push(split);
    }
    for parts in by_file.values_mut() {
        parts.sort_unstable_by_key(|split| (split.start, split.length));
        for [first, second] in parts.array_windows() {
            ensure!(first.end() <= second.start, "the splits {first} and {second} overlap");
        }
    }
    Ok(())
}
