//! StreamXmlRecordReader: each stretch from one text through another, in the split where it starts.

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::READER;
use super::reader::{Gathered, Records};
use crate::format::properties::Properties;
use crate::format::writable::Datum;
use crate::input::{Source, Split};
use crate::job::{BadData, Compression, Usage, excerpt};
use crate::streaming::window;

/// What a record starts and ends with.
#[derive(Clone, Debug)]
pub struct Tags {
    begin: Vec<u8>,
    end: Vec<u8>,
}

impl Tags {
    pub fn of(properties: &Properties) -> Result<Self> {
        ensure!(
            properties.flag(&format!("{READER}slowmatch"))? != Some(true),
            Usage("mrkit has no equal for slowmatch=true: it does not look for CDATA".into())
        );
        let tag = |name| {
            let tag = properties.get(&format!("{READER}{name}")).filter(|tag| !tag.is_empty());
            tag.map(Vec::from).with_context(|| Usage(format!("-inputreader needs {name}=TEXT")))
        };
        Ok(Self { begin: tag("begin")?, end: tag("end")? })
    }
}

/// The records of one split.
pub struct XmlRecords {
    source: Source<'static>,
    tags: Tags,
    start: u64,
}

impl XmlRecords {
    pub fn open(split: &Split, tags: &Tags) -> Result<Self> {
        let source = Source::open(split, Compression::BySuffix)?;
        Ok(Self { source, tags: tags.clone(), start: split.start })
    }

    /// Moves to the next record's start, and returns whether this split has one.
    fn seek(&mut self) -> Result<bool> {
        let (source, begin) = (&mut self.source, &self.tags.begin);
        loop {
            let found = source.bytes().find(begin);
            source.consume(found.unwrap_or(source.bytes().len().saturating_sub(begin.len() - 1)));
            let is_ours = source.limit().is_none_or(|limit| source.position() < limit);
            if found.is_some() || !is_ours || !source.fill()? {
                return Ok(found.is_some() && is_ours);
            }
        }
    }
}

impl Records for XmlRecords {
    fn read(&mut self, out: &mut Gathered) -> Result<bool> {
        if !self.seek()? {
            return self.source.verify().map(|()| false);
        }
        let (Tags { begin, end }, offset) = (&self.tags, self.start + self.source.position());
        let len = window::measure(&mut self.source, |held, is_last| {
            let len = held[begin.len()..].find(end).map(|at| begin.len() + at + end.len());
            ensure!(
                len.is_some() || !is_last,
                BadData(format!("the record at byte {offset} has no {}", excerpt(end)))
            );
            Ok(len)
        })?;
        out.push(Datum::text(&self.source.bytes()[..len]), Datum::text(b""));
        self.source.consume(len);
        Ok(true)
    }

    fn consumed(&self) -> u64 {
        self.source.consumed()
    }
}
