//! Storing a whole record as a sort key and a value.

use anyhow::Result;

use crate::format::ifile::Record;
use crate::input::Side;
use crate::job::Shape;
use crate::key::{Field, FieldReader, KeyEncoder, Layout, Payload, find};

/// Keys the records of one side of a job.
pub struct Keyer {
    shape: Shape,
    side: Side,
    method: Method,
    reader: FieldReader,
    encoder: KeyEncoder,
}

#[derive(Clone, Copy)]
enum Method {
    Whole,
    FirstField,
    Fields,
    /// Fields, and then this byte.
    Tagged(u8),
}

impl Keyer {
    /// The byte after the group in a join's keys. The right side sorts first.
    pub const RIGHT: u8 = 0;
    const LEFT: u8 = 1;

    pub fn new(layout: &Layout, side: Side) -> Result<Self> {
        let (shape, group, method) = match (&layout.payload, side) {
            (Payload::Joined { right, right_key }, Side::Right) => {
                (right, right_key, Method::Tagged(Self::RIGHT))
            }
            (payload, _) => {
                let method = match payload {
                    Payload::Joined { .. } => Method::Tagged(Self::LEFT),
                    Payload::Record | Payload::State { .. } => Method::Fields,
                    _ if layout.group.iter().any(|part| part.field == Field::Whole) => {
                        Method::Whole
                    }
                    _ => Method::FirstField,
                };
                (&layout.shape, &layout.group, method)
            }
        };
        let mut reader = FieldReader::new(shape, layout.rules);
        let encoder = KeyEncoder::new(layout, group.iter().chain(&layout.order), &mut reader)?;
        Ok(Self { shape: shape.clone(), side, method, reader, encoder })
    }

    pub fn side(&self) -> Side {
        self.side
    }

    pub fn terminator_len(&self) -> usize {
        self.shape.terminator.len()
    }

    /// The stored form of a record that has no terminator.
    #[inline(always)]
    pub fn key<'a>(&'a mut self, text: &'a [u8]) -> Result<Record<'a>> {
        let whole = Record { key: text, value: None };
        Ok(match self.method {
            Method::Whole => whole,
            Method::FirstField => {
                let separator = self.shape.syntax.separator();
                let split = |at| Record::new(&text[..at], &text[at + separator.len()..]);
                find(text, separator).map_or(whole, split)
            }
            Method::Fields => Record::new(self.encoder.encode(self.reader.read(text)?)?, text),
            Method::Tagged(tag) => {
                let key = self.encoder.build(self.reader.read(text)?)?;
                key.push(tag);
                Record::new(key, text)
            }
        })
    }
}
