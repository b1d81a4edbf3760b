//! What stored keys and values stand for, as text and as JSON.

use std::fmt;

use anyhow::{Context, Result};
use serde_json::Value;

use super::printer::{hex, text};
use crate::format::ifile::{Record, unmarked};
use crate::format::typed_bytes;
use crate::format::writable::{Datum, Writable, push_hex};
use crate::key::{FieldReader, KeyField, Layout, Payload};
use crate::program::StatePrinter;
use crate::streaming::Storage;

/// A key and a value as their file has them.
pub type Stored<'a> = (&'a [u8], &'a [u8]);

/// How to read a file's records.
pub enum Meaning<'a> {
    /// Two Writables. One of an unknown class is shown in hexadecimal.
    Types([Option<Writable>; 2]),
    /// A line of text, cut before its first tab.
    Lines,
    /// The records of one of mrkit's runs.
    Records(&'a Layout),
    /// Writables that `mr-streaming` stored in an order of its own.
    Streaming(Storage),
    /// The partial state of built-in aggregates.
    State(&'a Layout, Box<StatePrinter<'a>>),
}

impl<'a> Meaning<'a> {
    /// What a sidecar says.
    pub fn of_layout(layout: &'a Layout) -> Self {
        match layout.payload {
            Payload::State { .. } => Self::State(layout, StatePrinter::new(layout).into()),
            _ => Storage::of_layout(layout).map_or(Self::Records(layout), Self::Streaming),
        }
    }

    /// What a file of such records starts with.
    pub fn heading(&self) -> Vec<u8> {
        match self {
            Self::Records(layout) if !matches!(layout.payload, Payload::Joined { .. }) => {
                layout.shape.heading()
            }
            _ => Vec::new(),
        }
    }

    #[inline(always)]
    pub fn terminator(&self) -> &[u8] {
        match self {
            Self::Records(layout) => &layout.shape.terminator,
            _ => b"\n",
        }
    }

    /// Appends a record, without a terminator.
    #[inline(always)]
    pub fn push_line(&mut self, out: &mut Vec<u8>, stored: Stored) -> Result<()> {
        match self {
            Self::Types([Some(Writable::Text), Some(Writable::Text)])
                if let Some((key, value)) = short_text(stored.0).zip(short_text(stored.1)) =>
            {
                out.extend_from_slice(key);
                out.push(b'\t');
                out.extend_from_slice(value);
            }
            Self::Types(types) => push_pair(out, parts(*types, stored)?),
            Self::Streaming(storage) => push_pair(out, loaded(storage, stored)),
            Self::Lines => [stored.0, stored.1].iter().for_each(|it| out.extend_from_slice(it)),
            Self::Records(layout) => layout.push_record(out, record(stored)),
            Self::State(_, printer) => printer.push_record(out, record(stored))?,
        }
        Ok(())
    }

    /// Appends a record's key, as it prints.
    pub fn push_key(&self, out: &mut Vec<u8>, stored: Stored) -> Result<()> {
        match self {
            Self::Types(types) => parts(*types, stored)?[0].push(out),
            Self::Streaming(storage) => loaded(storage, stored)[0].push(out),
            Self::Lines => out.extend_from_slice(stored.0),
            Self::Records(layout) | Self::State(layout, _) => {
                push_group(out, layout, record(stored))?;
            }
        }
        Ok(())
    }

    /// The key and the value. Where the key is not simply the start of a record, the value is all
    /// of the record.
    pub fn json(&mut self, stored: Stored) -> Result<[Value; 2]> {
        let (mut key, mut line) = (Vec::new(), Vec::new());
        let value = match self {
            Self::Types(types) => return Ok(parts(*types, stored)?.map(Part::json)),
            Self::Streaming(storage) => return Ok(loaded(storage, stored).map(Part::json)),
            Self::Lines => stored.1.get(1..),
            Self::Records(_) => record(stored).value,
            Self::State(..) => self.push_line(&mut line, stored).map(|()| Some(&line[..]))?,
        };
        self.push_key(&mut key, stored)?;
        Ok([text(&key), value.map(text).unwrap_or_default()])
    }
}

impl fmt::Display for Meaning<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Types(types) => {
                let name =
                    |kind: Option<Writable>| kind.map_or("unknown".into(), |it| it.to_string());
                f.write_str(&types.map(name).join(", "))
            }
            Self::Streaming(storage) => Self::Types(storage.types.map(Some)).fmt(f),
            Self::Lines => f.write_str("lines"),
            Self::Records(layout) | Self::State(layout, _) => match &layout.summary {
                Some(summary) => write!(f, "records combined by {}", summary.spell(&layout.shape)),
                None => f.write_str("records"),
            },
        }
    }
}

/// The bytes of a Text whose length takes one byte, as nearly all do.
#[inline(always)]
fn short_text(serialised: &[u8]) -> Option<&[u8]> {
    let (&len, text) = serialised.split_first()?;
    (len < 128 && usize::from(len) == text.len()).then_some(text)
}

#[inline(always)]
fn record<'a>((key, value): Stored<'a>) -> Record<'a> {
    Record { key: unmarked(key).unwrap_or_default(), value: unmarked(value) }
}

/// A key that is a number or is folded has lost its spelling, which the record still has.
fn push_group(out: &mut Vec<u8>, layout: &Layout, record: Record) -> Result<()> {
    if layout.payload != Payload::Record || !layout.group.iter().any(KeyField::is_lossy) {
        layout.push_group(out, layout.group_of(record.key));
        return Ok(());
    }
    let mut reader = FieldReader::new(&layout.shape, layout.rules);
    let slots = layout.group.iter().map(|part| reader.want(&part.field));
    let slots = slots.collect::<Result<Vec<_>>>()?;
    let fields = reader.read(record.value())?;
    for (index, slot) in slots.into_iter().enumerate() {
        layout.push_group_field(out, index, fields.get(slot));
    }
    Ok(())
}

/// A key or a value.
#[derive(Clone, Copy)]
enum Part<'a> {
    Known(Datum<'a>),
    Unknown(&'a [u8]),
}

#[inline(always)]
fn parts<'a>([key, value]: [Option<Writable>; 2], stored: Stored<'a>) -> Result<[Part<'a>; 2]> {
    Ok([Part::parse(key, stored.0)?, Part::parse(value, stored.1)?])
}

/// A record may be shown before a checksum has vouched for it.
fn loaded<'a>(storage: &Storage, stored: Stored<'a>) -> [Part<'a>; 2] {
    storage.load(record(stored)).map(|datum| match datum.kind {
        Writable::Typed if !typed_bytes::is_item(datum.bytes) => Part::Unknown(datum.bytes),
        _ => Part::Known(datum),
    })
}

/// As in Hadoop's text output, a NullWritable is left out with its separator.
#[inline(always)]
fn push_pair(out: &mut Vec<u8>, [key, value]: [Part; 2]) {
    key.push(out);
    if !key.is_null() && !value.is_null() {
        out.push(b'\t');
    }
    value.push(out);
}

impl<'a> Part<'a> {
    #[inline(always)]
    fn parse(kind: Option<Writable>, serialised: &'a [u8]) -> Result<Self> {
        Ok(match kind {
            None => Self::Unknown(serialised),
            // This is how mrkit stores the value of a line that has no separator.
            Some(Writable::Text) if serialised.is_empty() => Self::Known(Datum::NULL),
            Some(kind) => Self::Known(kind.parse(serialised).with_context(|| {
                format!(
                    "a record does not hold a {kind}; name its types with --types, or use --hex"
                )
            })?),
        })
    }

    #[inline(always)]
    fn is_null(self) -> bool {
        matches!(self, Self::Known(Datum { kind: Writable::Null, .. }))
    }

    #[inline(always)]
    fn push(self, out: &mut Vec<u8>) {
        match self {
            _ if self.is_null() => {}
            Self::Known(datum) => datum.push_printed(out),
            Self::Unknown(bytes) => push_hex(out, bytes),
        }
    }

    fn json(self) -> Value {
        let datum = match self {
            Self::Known(datum) => datum,
            Self::Unknown(bytes) => return hex(bytes),
        };
        let printed = datum.printed();
        match datum.kind {
            Writable::Null => Value::Null,
            Writable::Bytes => hex(datum.bytes),
            Writable::Text | Writable::Typed => text(&printed),
            // JSON has no NaN and no infinity, so those stay text.
            _ => serde_json::from_slice(&printed).unwrap_or_else(|_| text(&printed)),
        }
    }
}
