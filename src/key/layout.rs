//! How records are stored as keys and values, and how they are told again.

use serde::{Deserialize, Serialize};

use super::{Field, KeyField, Summary, encode, hash};
use crate::format::ifile::{KeyMark, Record};
use crate::job::{FieldRules, Partitioning, Shape, Syntax};

/// What the keys and values of a run mean. Only runs with equal layouts can be merged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The shape of the mapper's records.
    pub shape: Shape,
    /// How their fields are read.
    pub rules: FieldRules,
    /// The fields whose encodings start a key and make its group.
    pub group: Vec<KeyField>,
    /// The fields whose encodings follow, and order the group.
    pub order: Vec<KeyField>,
    /// What a value holds.
    pub payload: Payload,
    /// The built-in combiner that has been applied.
    pub summary: Option<Summary>,
    /// How records found their partitions.
    pub partitioning: Partitioning,
    /// The job's partitions. Under a total order they are stored as one.
    pub reducers: u32,
}

/// What a value holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payload {
    /// What follows the key and its separator. The value is absent if the key is all there is.
    Rest,
    /// The whole record.
    Record,
    /// The partial state of built-in aggregates.
    State {
        /// Whether distinct values follow the group in some keys.
        distinct: bool,
    },
    /// A whole record of either side of a join. A byte after the group says which.
    Joined {
        /// The shape of the right side's records.
        right: Shape,
        /// The right side's key.
        right_key: Vec<KeyField>,
    },
    /// Whatever the application of this name put there, under keys of its own making.
    Opaque(String),
}

impl Default for Layout {
    /// Hadoop's: the key is what precedes the first tab.
    fn default() -> Self {
        Self {
            shape: Shape::default(),
            rules: FieldRules::default(),
            group: vec![KeyField::plain(Field::At(0))],
            order: Vec::new(),
            payload: Payload::Rest,
            summary: None,
            partitioning: Partitioning::Hash,
            reducers: 1,
        }
    }
}

impl Layout {
    /// The leanest payload that keeps whole records under this layout's key.
    pub fn record_payload(&self) -> Payload {
        let is = |field| self.order.is_empty() && self.group == [KeyField::plain(field)];
        let delimited = matches!(self.shape.syntax, Syntax::Delimited(_));
        if is(Field::Whole) || is(Field::At(0)) && delimited {
            Payload::Rest
        } else {
            Payload::Record
        }
    }

    /// What keeps runs of this layout from being merged with runs of `other`.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let (shape, other_shape) = (&self.shape, &other.shape);
        let differences = [
            (self.reducers != other.reducers, "numbers of partitions (-R)"),
            (self.partitioning != other.partitioning, "ways to partition"),
            (
                (&shape.syntax, &shape.terminator)
                    != (&other_shape.syntax, &other_shape.terminator),
                "formats",
            ),
            (shape.header.columns != other_shape.header.columns, "columns"),
            (self.group != other.group || self.rules != other.rules, "keys (-k)"),
            (self.summary != other.summary, "built-in combiners (-c)"),
            (self.order != other.order, "orders (--sort-by)"),
            (self.payload != other.payload, "kinds of record"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }

    /// The shape of the records on a join's right side.
    pub fn right_shape(&self) -> &Shape {
        if let Payload::Joined { right, .. } = &self.payload { right } else { &self.shape }
    }

    /// The partitions that a run holds.
    pub fn stored_partitions(&self) -> u32 {
        if self.partitioning == Partitioning::TotalOrder { 1 } else { self.reducers }
    }

    /// Keys are `Text` only if a reader that knows nothing else gets the records right.
    pub fn key_mark(&self) -> KeyMark {
        let plain = self.payload == Payload::Rest && self.shape == Shape::default();
        if plain { KeyMark::Text } else { KeyMark::Encoded }
    }

    /// Whether equal groups have equal keys.
    pub fn key_is_group(&self) -> bool {
        let extended =
            matches!(self.payload, Payload::State { distinct: true, .. } | Payload::Joined { .. });
        self.order.is_empty() && !extended
    }

    /// Whether the group's last field needs no encoding, since nothing follows it.
    pub(super) fn group_ends_raw(&self) -> bool {
        self.key_is_group() && self.group.last().is_some_and(|last| !last.numeric && !last.reversed)
    }

    /// The start of `key` that names its group. `key` may have been cut short.
    #[inline]
    pub fn group_of<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        if self.key_is_group() {
            return key;
        }
        &key[..self.parts(key).map(Part::len).sum()]
    }

    /// Whether any of the group's fields is empty.
    pub fn has_empty_field(&self, key: &[u8]) -> bool {
        self.parts(key).zip(&self.group).any(|(part, field)| match part {
            Part::Raw(bytes) => bytes.is_empty(),
            Part::Encoded(bytes, reversed) => encode::is_empty(bytes, field.numeric, reversed),
        })
    }

    /// Hadoop's hash of the group's fields, joined by their separator.
    #[inline]
    pub fn hash(&self, key: &[u8]) -> i32 {
        let mut state = hash::TEXT_SEED;
        for (index, part) in self.parts(key).enumerate() {
            if index > 0 {
                state = hash::extend(state, self.shape.syntax.separator());
            }
            state = match part {
                Part::Raw(bytes) => hash::extend(state, bytes),
                Part::Encoded(bytes, reversed) => {
                    hash::extend(state, &encode::text(bytes, reversed))
                }
            };
        }
        state
    }

    /// Appends the group's fields as output writes them. A [lossy](KeyField::is_lossy) field gives
    /// bytes that only stand for it.
    #[inline]
    pub fn push_group(&self, out: &mut Vec<u8>, key: &[u8]) {
        for (index, part) in self.parts(key).enumerate() {
            match part {
                Part::Raw(text) => self.push_group_field(out, index, text),
                Part::Encoded(bytes, reversed) => {
                    self.push_group_field(out, index, &encode::text(bytes, reversed))
                }
            }
        }
    }

    /// Appends `text` as the group's field at `index`, after a separator unless it is the first.
    #[inline]
    pub fn push_group_field(&self, out: &mut Vec<u8>, index: usize, text: &[u8]) {
        if index > 0 {
            out.extend_from_slice(self.shape.syntax.separator());
        }
        match self.group[index].field {
            Field::Whole => out.extend_from_slice(text),
            _ => self.shape.syntax.push_field(out, text),
        }
    }

    /// Appends the mapper's record, without a terminator. Partial state is not a record.
    #[inline(always)]
    pub fn push_record(&self, out: &mut Vec<u8>, record: Record) {
        if matches!(self.payload, Payload::Rest) {
            out.extend_from_slice(record.key);
            if record.value.is_some() {
                push_short(out, self.shape.syntax.separator());
            }
        }
        out.extend_from_slice(record.value());
    }

    #[inline]
    fn parts<'k>(&self, mut key: &'k [u8]) -> impl Iterator<Item = Part<'k>> {
        let raw = if self.group_ends_raw() { self.group.len() - 1 } else { usize::MAX };
        self.group.iter().enumerate().map(move |(index, field)| {
            if index == raw {
                return Part::Raw(key);
            }
            let part;
            (part, key) = key.split_at(encode::len(key, field.reversed));
            Part::Encoded(part, field.reversed)
        })
    }
}

/// Appends a separator or terminator, sparing the usual single byte a call to `memcpy`.
#[inline(always)]
pub fn push_short(out: &mut Vec<u8>, bytes: &[u8]) {
    match bytes {
        [byte] => out.push(*byte),
        _ => out.extend_from_slice(bytes),
    }
}

/// One field of a group, as it stands in a key.
#[derive(Clone, Copy)]
enum Part<'k> {
    Raw(&'k [u8]),
    /// With whether it is reversed.
    Encoded(&'k [u8], bool),
}

impl Part<'_> {
    fn len(self) -> usize {
        let (Self::Raw(bytes) | Self::Encoded(bytes, _)) = self;
        bytes.len()
    }
}
