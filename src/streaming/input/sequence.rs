//! The records of a split of a SequenceFile.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use anyhow::{Context, Error, Result};

use super::reader::{Gathered, Records};
use crate::format::writable::{Datum, Writable};
use crate::format::{Damaged, java, sequence_file};
use crate::input::Split;
use crate::job::{BadData, MAX_RECORD_BYTES};

type Stream = BufReader<Box<dyn Read + Send>>;

/// What keys and values are turned into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// They keep their types.
    None,
    /// Text, as they print.
    Text,
    /// BytesWritable, of their serialised form.
    Binary,
}

/// Whether the file that `split` is in is a SequenceFile.
pub fn is_sequence_file(split: &Split) -> Result<bool> {
    Ok(sequence_file::is_start(open_at(split, 0)?.fill_buf()?))
}

fn open_at(split: &Split, offset: u64) -> Result<Stream> {
    let (location, stamp) = (&split.location, split.stamp);
    let bytes = location.store()?.open(location.path(), stamp, offset..stamp.size)?;
    Ok(BufReader::with_capacity(128 << 10, bytes))
}

/// The records of one split.
pub struct SequenceRecords {
    reader: sequence_file::Reader<Stream>,
    /// `None` for [`Conversion::Binary`], which reads any class.
    types: Option<[Writable; 2]>,
    as_text: bool,
    range: Range<u64>,
    is_done: bool,
}

impl SequenceRecords {
    pub fn open(split: &Split, conversion: Conversion) -> Result<Self> {
        let (open, range) = (|offset| open_at(split, offset), split.start..split.end());
        let reader = sequence_file::Reader::open_split(open, range.clone(), MAX_RECORD_BYTES);
        let reader = reader.map_err(not_worth_a_retry)?;
        let kind = |class: &str| {
            let refusal = || BadData(format!("mrkit has no equal for the Java class {class:?}"));
            Writable::from_class(class).with_context(refusal)
        };
        let types = match conversion {
            Conversion::Binary => None,
            _ => Some([kind(&reader.header().key_class)?, kind(&reader.header().value_class)?]),
        };
        Ok(Self { reader, types, as_text: conversion == Conversion::Text, range, is_done: false })
    }
}

fn not_worth_a_retry(error: Error) -> Error {
    error.downcast().map_or_else(|other| other, |Damaged(what)| BadData(what).into())
}

impl Records for SequenceRecords {
    fn read(&mut self, out: &mut Gathered) -> Result<bool> {
        let Some((key, value)) = self.reader.next_record().map_err(not_worth_a_retry)? else {
            self.is_done = true;
            return Ok(false);
        };
        let Some([key_type, value_type]) = self.types else {
            out.push(Datum::new(Writable::Bytes, key), Datum::new(Writable::Bytes, value));
            return Ok(true);
        };
        let Some((key, value)) = key_type.parse(key).zip(value_type.parse(value)) else {
            let offset = self.reader.offset();
            return Err(BadData(format!(
                "the record at offset {offset} is not of the file's types"
            ))
            .into());
        };
        if self.as_text {
            let printed = [key.printed(), value.printed()];
            let [key, value] = printed.each_ref().map(|text| java::decode(text));
            out.push(Datum::text(key.as_bytes()), Datum::text(value.as_bytes()));
        } else {
            out.push(key, value);
        }
        Ok(true)
    }

    fn consumed(&self) -> u64 {
        let Range { start, end } = self.range;
        if self.is_done { end - start } else { self.reader.offset().clamp(start, end) - start }
    }
}
