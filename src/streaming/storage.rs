//! Keeping Writables as the engine's records, whose keys compare byte by byte.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::classes::{self, Known};
use super::key_fields::KeyFields;
use super::partition::KEY_FIELD_SEPARATOR;
use crate::format::ifile::Record;
use crate::format::properties::Properties;
use crate::format::writable::{Datum, Writable};
use crate::job::Usage;
use crate::key::{Layout, Payload};

/// How the name of an opaque layout starts; the rest is the [`Storage`] as JSON.
const OWNER: &str = "mr-streaming ";

/// Whether each comparator is the one of key fields.
const COMPARATORS: Known<bool> = &[
    ("io.Text$Comparator", false),
    ("mapred.lib.KeyFieldBasedComparator", true),
    ("mapreduce.lib.partition.KeyFieldBasedComparator", true),
];

/// The types and the order of a job's map output.
///
/// A stored key is whatever decides its order, and then the key itself. So keys that only tie in
/// that order still end up apart, and equal ones together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    /// The types of keys and values.
    pub types: [Writable; 2],
    fields: Option<KeyFields>,
}

impl Storage {
    /// The storage of map output that has these types.
    pub fn of(properties: &Properties, types: [Writable; 2]) -> Result<Self> {
        const CLASS: &str = "mapreduce.job.output.key.comparator.class";
        const OPTIONS: &str = "mapreduce.partition.keycomparator.options";
        // The old API hands these two whole keys, so in Hadoop too they group only equal ones.
        classes::chosen(properties, "mapreduce.job.output.group.comparator.class", COMPARATORS)?;
        classes::chosen(properties, "mapreduce.job.combiner.group.comparator.class", COMPARATORS)?;

        let by_fields = classes::chosen(properties, CLASS, COMPARATORS)?;
        ensure!(
            by_fields.is_none() || types[0] == Writable::Text,
            Usage(format!("{CLASS} compares Text, but the map output's keys are {}", types[0]))
        );
        let parse = |options| KeyFields::parse(options, properties.separator(KEY_FIELD_SEPARATOR)?);
        let options = properties.word(OPTIONS).filter(|_| by_fields == Some(true));
        Ok(Self { types, fields: options.map(parse).transpose().context(OPTIONS)? })
    }

    /// The storage of runs whose sidecar has an opaque layout, if that is Streaming's.
    pub fn of_layout(layout: &Layout) -> Option<Self> {
        let Payload::Opaque(name) = &layout.payload else { return None };
        serde_json::from_str(name.strip_prefix(OWNER)?).ok()
    }

    /// Text in its own order is stored just as Hadoop stores it, and every mrkit tool reads it.
    pub fn layout(&self, reducers: u32) -> Result<Layout> {
        let payload = match (self.types, &self.fields) {
            ([Writable::Text, Writable::Text | Writable::Null], None) => Payload::Rest,
            _ => Payload::Opaque(format!("{OWNER}{}", serde_json::to_string(self)?)),
        };
        Ok(Layout { payload, reducers, ..Layout::default() })
    }

    /// The record for a key and a value of these types. Its key may be built in `room`.
    #[inline(always)]
    pub fn store<'a>(&self, [key, value]: [Datum<'a>; 2], room: &'a mut Vec<u8>) -> Record<'a> {
        let value = (value.kind != Writable::Null).then_some(value.bytes);
        room.clear();
        match &self.fields {
            Some(fields) => fields.push_order(room, key.bytes),
            None if is_ordered_by_bytes(key.kind) => return Record { key: key.bytes, value },
            None => room.extend(rank(key).to_be_bytes()),
        }
        room.extend_from_slice(key.bytes);
        Record { key: room, value }
    }

    /// The inverse of [`store`](Self::store).
    #[inline(always)]
    pub fn load<'a>(&self, record: Record<'a>) -> [Datum<'a>; 2] {
        [self.key(record.key), Datum::new(self.types[1], record.value())]
    }

    /// The key within a stored one.
    #[inline(always)]
    pub fn key<'a>(&self, stored: &'a [u8]) -> Datum<'a> {
        let key = match &self.fields {
            Some(fields) => fields.skip_order(stored),
            None if is_ordered_by_bytes(self.types[0]) => stored,
            None => stored.get(size_of::<u64>()..).unwrap_or_default(),
        };
        Datum::new(self.types[0], key)
    }
}

#[inline(always)]
fn is_ordered_by_bytes(kind: Writable) -> bool {
    use Writable::{Boolean, Bytes, Null, Text, Typed};
    matches!(kind, Text | Bytes | Typed | Null | Boolean)
}

/// An unsigned number in the order of a signed one or a float.
fn rank(number: Datum) -> u64 {
    let signed = number.integer().unwrap_or_else(|| {
        let bits = number.float().unwrap_or_default().to_bits() as i64;
        if bits < 0 { bits ^ i64::MAX } else { bits }
    });
    (signed ^ i64::MIN) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(kind: Writable, keys: &[[u8; 8]]) {
        let storage = Storage::of(&Properties::default(), [kind, Writable::Null]).unwrap();
        assert_eq!(Storage::of_layout(&storage.layout(1).unwrap()).as_ref(), Some(&storage));
        let stored = keys.iter().map(|key| {
            let (pair, mut room) = ([Datum::new(kind, key), Datum::NULL], Vec::new());
            let record = storage.store(pair, &mut room);
            assert_eq!(storage.load(record), pair);
            record.key.to_vec()
        });
        assert!(stored.is_sorted_by(|left, right| left < right));
    }

    #[test]
    fn numbers_are_stored_in_their_order() {
        assert_ascending(
            Writable::Long,
            &[i64::MIN, -256, -1, 0, 1, i64::MAX].map(i64::to_be_bytes),
        );
        let doubles = [f64::NEG_INFINITY, -2.5, -1e-9, -0.0, 0.0, 0.1, 3.0, f64::NAN];
        assert_ascending(Writable::Double, &doubles.map(f64::to_be_bytes));
    }
}
