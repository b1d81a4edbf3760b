//! Hadoop's counters, and those that users' programs add.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::BadData;

/// The most counters of their own that a job's programs may keep.
pub const MAX_COUNTERS: usize = 1000;

macro_rules! counters {
    ($($group:literal { $($variant:ident = $name:literal,)* })*) => {
        /// A counter that the engine keeps.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter {
            $($(#[doc = $name] $variant,)*)*
        }

        impl Counter {
            /// The groups that the engine's counters are in.
            pub const GROUPS: &[&str] = &[$($group),*];

            /// The group and the name within it.
            pub fn label(self) -> (&'static str, &'static str) {
                match self {
                    $($(Self::$variant => ($group, $name),)*)*
                }
            }
        }
    };
}

counters! {
    "Job Counters" {
        LaunchedMaps = "Launched map tasks",
        LaunchedReduces = "Launched reduce tasks",
        FailedMaps = "Failed map tasks",
        FailedReduces = "Failed reduce tasks",
        KilledMaps = "Killed map tasks",
        KilledReduces = "Killed reduce tasks",
    }
    "Map-Reduce Framework" {
        MapInputRecords = "Map input records",
        MapOutputRecords = "Map output records",
        MapOutputBytes = "Map output bytes",
        MapOutputMaterializedBytes = "Map output materialized bytes",
        InputSplitBytes = "Input split bytes",
        CombineInputRecords = "Combine input records",
        CombineOutputRecords = "Combine output records",
        SpilledRecords = "Spilled Records",
        ReduceShuffleBytes = "Reduce shuffle bytes",
        ShuffledMaps = "Shuffled Maps",
        ReduceInputGroups = "Reduce input groups",
        ReduceInputRecords = "Reduce input records",
        ReduceOutputRecords = "Reduce output records",
    }
    "File Input Format Counters" {
        BytesRead = "Bytes Read",
    }
    "File Output Format Counters" {
        BytesWritten = "Bytes Written",
    }
}

/// Named totals, ordered by group and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    /// Adds to one of the engine's counters.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        let (group, name) = counter.label();
        self.bump(group, name, amount as i64);
    }

    /// Adds to a counter by name. Fails past [`MAX_COUNTERS`].
    pub fn add_named(&mut self, group: &str, name: &str, amount: i64) -> Result<()> {
        if self.bump(group, name, amount) {
            self.check_limit()?;
        }
        Ok(())
    }

    /// Adds every counter of `other`. Fails past [`MAX_COUNTERS`].
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        for (group, name, value) in other.iter() {
            self.bump(group, name, value);
        }
        self.check_limit()
    }

    /// The value of one of the engine's counters.
    pub fn get(&self, counter: Counter) -> u64 {
        let (group, name) = counter.label();
        let value = self.0.get(group).and_then(|names| names.get(name));
        value.map_or(0, |&value| value as u64)
    }

    /// Every counter as group, name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.iter().flat_map(|(group, names)| {
            (names.iter()).map(move |(name, &value)| (group.as_str(), name.as_str(), value))
        })
    }

    /// Returns whether the counter is new.
    fn bump(&mut self, group: &str, name: &str, amount: i64) -> bool {
        if let Some(value) = self.0.get_mut(group).and_then(|names| names.get_mut(name)) {
            *value = value.saturating_add(amount);
            return false;
        }
        let names = self.0.entry(group.to_owned()).or_default();
        names.insert(name.to_owned(), amount);
        true
    }

    fn check_limit(&self) -> Result<()> {
        let own = self.iter().filter(|(group, ..)| !Counter::GROUPS.contains(group));
        ensure!(
            own.count() <= MAX_COUNTERS,
            BadData(format!(
                "more than {MAX_COUNTERS} counters; emit such figures as records instead"
            ))
        );
        Ok(())
    }
}
