//! The small files that list things: indexes, sidecars, splits and properties.

use anyhow::Result;
use bstr::BString;
use serde_json::Value;

use super::printer::text;
use super::source::Source;
use super::{Dump, View};
use crate::format::index::{self, Entry};
use crate::format::sidecar::Sidecar;
use crate::format::{job_split, job_xml};

pub fn index(source: &Source, dump: &mut Dump) -> Result<()> {
    let wanted = &dump.request.partitions;
    let numbered = (0..).zip(index::decode(&source.bytes()?)?);
    entries(numbered.filter(|(number, _)| wanted.is_empty() || wanted.contains(number)), dump)
}

pub fn entries(entries: impl Iterator<Item = (u32, Entry)>, dump: &mut Dump) -> Result<()> {
    let row = |(partition, entry): (u32, Entry)| {
        [partition.into(), entry.offset, entry.raw_len, entry.stored_len].map(Value::from)
    };
    table(dump, ["partition", "offset", "raw bytes", "stored bytes"], entries.map(row))
}

/// The header's members, and then how many seek points and sampled keys there are.
pub fn sidecar(source: &Source, dump: &mut Dump) -> Result<()> {
    let sidecar = Sidecar::<serde_json::Map<String, Value>>::decode(&source.bytes()?)?;
    let counts = [
        ("segments", sidecar.segment_ends.len()),
        ("seek points", sidecar.blocks.ends().len()),
        ("sampled keys", sidecar.sample.len()),
    ];
    let members = sidecar.header.into_iter().map(|(name, value)| [name.into(), value]);
    let counts = counts.map(|(name, count)| [name.into(), count.into()]);
    table(dump, ["name", "value"], members.chain(counts))
}

/// The hosts come from the `job.splitmetainfo` beside the file, if there is one.
pub fn splits(source: &Source, dump: &mut Dump) -> Result<()> {
    let mut hosts = std::collections::BTreeMap::new();
    if let Some(meta_info) = source.sibling(&source.path.with_extension("splitmetainfo"))?
        && let Err(damage) =
            job_split::decode_meta_info(&meta_info, |it| drop(hosts.insert(it.offset, it.hosts)))
    {
        dump.damaged(source, anyhow::Error::new(damage).context("its job.splitmetainfo"))?;
    }
    let mut splits = Vec::new();
    let decoded = job_split::decode_splits(&source.bytes()?, |at, split| splits.push((at, split)));
    let rows = splits.iter().map(|(offset, split)| {
        let hosts = names(hosts.get(offset).map_or(&[], Vec::as_slice));
        [text(&split.path), split.start.into(), split.length.into(), hosts]
    });
    table(dump, ["path", "start", "length", "hosts"], rows)?;
    Ok(decoded?)
}

pub fn split_meta_info(source: &Source, dump: &mut Dump) -> Result<()> {
    let mut splits = Vec::new();
    let decoded = job_split::decode_meta_info(&source.bytes()?, |split| splits.push(split));
    let rows = splits.iter().map(|it| [it.offset.into(), it.length.into(), names(&it.hosts)]);
    table(dump, ["offset", "length", "hosts"], rows)?;
    Ok(decoded?)
}

pub fn properties(source: &Source, dump: &mut Dump) -> Result<()> {
    let properties = job_xml::decode(&source.bytes()?)?.into_iter();
    table(dump, ["name", "value"], properties.map(|it| [it.name.into(), it.value.into()]))
}

fn names(names: &[BString]) -> Value {
    names.iter().map(|name| text(name)).collect()
}

fn table<const N: usize>(
    dump: &mut Dump,
    columns: [&str; N],
    mut rows: impl Iterator<Item = [Value; N]>,
) -> Result<()> {
    if dump.request.view != View::Check {
        dump.printer.heading(&columns);
        rows.try_for_each(|row| dump.printer.row(&columns, &row))?;
    }
    Ok(())
}
