//! Hadoop's partitioners.

use anyhow::{Context, Result};

use super::classes::{self, Known};
use super::key_fields::KeyFields;
use crate::format::java;
use crate::format::properties::Properties;
use crate::format::writable::{Datum, Writable};
use crate::key::hash;

/// The property that both key field classes cut keys by.
pub const KEY_FIELD_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

/// Whether each partitioner is the one of key fields.
const PARTITIONERS: Known<bool> =
    &[("mapred.lib.HashPartitioner", false), ("mapred.lib.KeyFieldBasedPartitioner", true)];

/// What a key's hash is taken from.
#[derive(Clone, Debug)]
pub enum Partitioner {
    /// HashPartitioner: the key's own class decides.
    Key,
    /// KeyFieldBasedPartitioner with no options: the key as a Java string.
    String,
    /// KeyFieldBasedPartitioner: ranges of the key.
    Fields(KeyFields),
}

impl Partitioner {
    /// The job's partitioner.
    pub fn of(properties: &Properties) -> Result<Self> {
        const OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
        if classes::chosen(properties, "mapred.partitioner.class", PARTITIONERS)? != Some(true) {
            return Ok(Self::Key);
        }
        let options = match properties.number("num.key.fields.for.partition", 0_u32..)? {
            Some(0) => None,
            Some(fields) => Some(format!("-k1,{fields}")),
            None => properties.word(OPTIONS).map(str::to_owned),
        };
        let Some(options) = options else {
            return Ok(Self::String);
        };
        let separator = properties.separator(KEY_FIELD_SEPARATOR)?;
        KeyFields::parse(&options, separator).map(Self::Fields).context(OPTIONS)
    }

    /// The hash that selects the key's partition.
    #[inline]
    pub fn hash(&self, key: Datum) -> i32 {
        match (self, key.kind) {
            (Self::Key, Writable::Text | Writable::Bytes | Writable::Typed) => {
                hash::extend(hash::TEXT_SEED, key.bytes)
            }
            (Self::Key, Writable::Null) => 0,
            (Self::Key, Writable::Boolean) => i32::from(key.bytes == [0]),
            // The other classes all take the low 32 bits of what they hold.
            (Self::Key, _) => key.integer().map_or_else(
                || key.bytes.last_chunk().map_or(0, |low| i32::from_be_bytes(*low)),
                |integer| integer as i32,
            ),
            (Self::String, _) => (java::decode(&key.printed()).encode_utf16())
                .fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into())),
            (Self::Fields(fields), _) => fields.hash(&key.printed()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_hadoops() {
        let options = ["-k1,1", "-k2,2", "-k1,2", "-k1,1 -k3,3", "-k1.2,1.3", "-k2"];
        let by_fields = options.map(|it| KeyFields::parse(it, b"\t".into()).unwrap());
        let mut partitioners = vec![Partitioner::Key, Partitioner::String];
        partitioners.extend(by_fields.map(Partitioner::Fields));
        for row in include_str!("../../tests/data/hadoop-files/vectors/hashes.tsv").lines() {
            let (hex, expected) = row.split_once('\t').unwrap();
            let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            let key: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
            let hashes = partitioners.iter().map(|it| it.hash(Datum::text(&key)).to_string());
            assert_eq!(hashes.collect::<Vec<_>>().join("\t"), expected, "{hex}");
        }
    }
}
