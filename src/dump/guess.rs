//! Finds the types of a Hadoop map output, which does not record them, from its first records.

use super::meaning::Stored;
use crate::format::writable::Writable::{self, Bytes, Int, Long, Null, Short, Text, Typed, Vlong};

/// Of the types that fit, the first is taken. Chance fits are least likely at the front.
const CANDIDATES: [Writable; 8] = [Null, Text, Int, Typed, Bytes, Long, Vlong, Short];
const RECORDS: usize = 1000;

/// The types that fit every key, and every value, seen so far.
#[derive(Clone)]
pub struct Guess {
    fitting: [Vec<Writable>; 2],
    records: usize,
}

impl Guess {
    pub fn new() -> Self {
        Self { fitting: [CANDIDATES.into(), CANDIDATES.into()], records: 0 }
    }

    pub fn is_blind(&self) -> bool {
        self.records == 0
    }

    pub fn has_seen_enough(&self) -> bool {
        self.records >= RECORDS
    }

    pub fn add(&mut self, (key, value): Stored) {
        self.records += 1;
        self.fitting[0].retain(|kind| kind.parse(key).is_some());
        self.fitting[1]
            .retain(|&kind| kind.parse(value).is_some() || kind == Text && value.is_empty());
    }

    pub fn types(&self) -> [Option<Writable>; 2] {
        let [key, value] = self.fitting.each_ref().map(|fitting| fitting.first().copied());
        // Later lines may have the separator that the first ones lack.
        [key, if (key, value) == (Some(Text), Some(Null)) { key } else { value }]
    }

    /// What to tell the user if other types would fit as well.
    pub fn doubt(&self) -> Option<String> {
        let types = self.types();
        let is_certain = |kind: &_| matches!(kind, Some(Null | Text | Typed | Bytes));
        let name = |kind: Option<Writable>| kind.map_or("plain bytes".into(), |it| it.to_string());
        let [key, value] = types.map(name);
        (!types.iter().all(is_certain)).then(|| {
            format!("taking keys for {key} and values for {value}; --types can say otherwise")
        })
    }
}
