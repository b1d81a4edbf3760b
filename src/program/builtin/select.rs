//! `:first`, `:last` and `:top N`

use anyhow::Result;

use crate::format::ifile::Record;
use crate::key::Summary;
use crate::program::{Group, Groups, Output, Reducer};
use crate::sort::RunWriter;

/// Keeps some whole records of each group.
#[derive(Clone)]
pub enum Select {
    Top(usize),
    /// With room for the key and the value of the latest record.
    Last(Vec<u8>),
}

impl Select {
    /// The selection that `summary` is, if it is one.
    pub fn of(summary: &Summary) -> Option<Self> {
        match summary {
            Summary::Top(count) => Some(Self::Top(count.get())),
            Summary::Last => Some(Self::Last(Vec::new())),
            Summary::Aggregates(_) => None,
        }
    }

    /// Writes the selected records as they are stored, and returns the number that it read.
    pub fn combine(mut self, mut groups: Groups, out: &mut RunWriter) -> Result<u64> {
        while let Some(mut group) = groups.next_group()? {
            self.select(&mut group, |record| out.record(record))?;
        }
        Ok(groups.finish()?.1)
    }

    #[inline]
    fn select(
        &mut self,
        group: &mut Group,
        mut keep: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Top(count) => {
                for _ in 0..*count {
                    let Some(record) = group.next_stored()? else { break };
                    keep(record)?;
                }
                Ok(())
            }
            Self::Last(latest) => {
                let (mut key_len, mut has_value) = (0, false);
                while let Some(record) = group.next_stored()? {
                    (key_len, has_value) = (record.key.len(), record.value.is_some());
                    latest.clear();
                    latest.extend_from_slice(record.key);
                    latest.extend_from_slice(record.value());
                }
                let (key, value) = latest.split_at(key_len);
                keep(Record { key, value: has_value.then_some(value) })
            }
        }
    }
}

impl Reducer for Select {
    const KEY_BY_KEY: bool = true;

    #[inline]
    fn reduce(&mut self, group: &mut Group, out: &mut Output) -> Result<()> {
        let layout = &out.context().sorter.layout;
        self.select(group, |record| out.build(|bytes| layout.push_record(bytes, record)))
    }
}
