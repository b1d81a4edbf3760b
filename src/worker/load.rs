//! What a reduce has before it, known from seek points before it reads a record.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::format::sidecar::MAX_SEEK_KEY;
use crate::job::{CommandSettings, Secrets};
use crate::program::Groups;
use crate::sort::{KeyRange, Merger, Segment};

const HEAVY_KEYS: usize = 5;
/// A heavy key goes on record with this much of its start.
const KEY_BYTES: usize = 100;

/// The input of one reduce.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Load {
    /// Its bytes before compression.
    pub bytes: u64,
    /// Its records.
    pub records: u64,
    /// Its largest groups, largest first. Only those that fill a block of some segment are seen.
    pub heavy: Vec<HeavyKey>,
}

/// A group with many records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeavyKey {
    /// The start of the key, as the mapper wrote it.
    pub key: String,
    /// An estimate of its records' bytes.
    pub bytes: u64,
}

impl Load {
    pub(super) fn of(segments: &[Segment], commands: &CommandSettings) -> Self {
        let infos = || segments.iter().map(Segment::info);
        let bytes = infos().map(|info| info.raw_len).sum();
        let mut groups = Vec::from_iter(weigh_groups(segments));
        groups.sort_by_key(|&(group, (weight, _))| (Reverse(weight), group));
        // A key that cannot be read is left out here; the reduce itself reports the damage.
        let heavy = groups.into_iter().take(HEAVY_KEYS).filter_map(|(group, (weight, holder))| {
            let key = Secrets::of(commands).conceal(spell(holder, group).ok()??);
            let key = key[..key.len().min(KEY_BYTES)].to_str_lossy().into_owned();
            Some(HeavyKey { key, bytes: weight.min(bytes) })
        });
        Self {
            bytes,
            records: infos().filter_map(|info| info.records).sum(),
            heavy: heavy.collect(),
        }
    }
}

/// The bytes of each group that fills a block, and a segment that holds it.
fn weigh_groups(segments: &[Segment]) -> HashMap<&[u8], (u64, &Segment)> {
    let mut groups = HashMap::new();
    for segment in segments {
        let info = segment.info();
        let blocks =
            Vec::from_iter(info.seek_points().map(|(key, len)| (info.layout.group_of(key), len)));
        // Blocks are listed under one group only if all but the last are full of it. The group
        // also has the end of the block before them, which makes up for the rest of the last.
        for run in blocks.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1) {
            let group = run[0].0;
            if group.len() < MAX_SEEK_KEY && info.range.contains(group) {
                let (weight, _) = groups.entry(group).or_insert((0, segment));
                *weight += run.iter().map(|(_, len)| len).sum::<u64>();
            }
        }
    }
    groups
}

fn spell(segment: &Segment, group: &[u8]) -> Result<Option<Vec<u8>>> {
    let rest = [segment.slice(&KeyRange { start: group.to_vec(), end: None })];
    let mut groups = Groups::new(Merger::open(&rest, &|_| Ok(()))?, &segment.info().layout)?;
    Ok(groups.next_group()?.map(|mut group| group.key().to_vec()))
}
