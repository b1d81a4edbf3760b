//! Ranges of keys, by which one partition is divided among cores or hosts.

use serde::{Deserialize, Serialize};

use super::SegmentInfo;

/// The keys from `start` up to `end`. The default is all keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    /// The least key in the range.
    pub start: Vec<u8>,
    /// The least key past the range, if there is one.
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    /// The range that holds no key.
    pub const EMPTY: Self = Self { start: Vec::new(), end: Some(Vec::new()) };

    /// The ranges before, between and after ascending `cuts`.
    pub fn between(cuts: impl IntoIterator<Item = Vec<u8>>) -> Vec<Self> {
        let mut start = Vec::new();
        let ends = cuts.into_iter().map(Some).chain([None]);
        let range_to = |end: Option<Vec<u8>>| Self {
            start: std::mem::replace(&mut start, end.clone().unwrap_or_default()),
            end,
        };
        ends.map(range_to).collect()
    }

    /// Whether `key` is in the range.
    pub fn contains(&self, key: &[u8]) -> bool {
        self.start[..] <= *key && self.end.as_deref().is_none_or(|end| key < end)
    }

    /// The keys that are in both ranges.
    pub fn intersection(&self, other: &Self) -> Self {
        let end = self.end.iter().chain(&other.end).min().cloned();
        Self { start: (&self.start).max(&other.start).clone(), end }
    }
}

/// Divides segments into ranges of about `bytes` uncompressed bytes, never inside a group.
///
/// Segments without seek points would be read whole for each range, so they make it one.
pub fn plan_ranges<'a>(
    segments: impl IntoIterator<Item = &'a SegmentInfo>,
    bytes: u64,
) -> Vec<KeyRange> {
    let (mut points, mut layout) = (Vec::new(), None);
    for info in segments {
        if info.seekable.is_none() {
            return vec![KeyRange::default()];
        }
        points.extend(info.seek_points());
        layout = layout.filter(|_| info.records == Some(0)).or(Some(&info.layout));
    }
    // Not the unstable sort: this one merges the segments' ascending runs.
    points.sort_by_key(|&(key, _)| key);

    let mut cuts: Vec<&[u8]> = Vec::new();
    let mut gathered = 0;
    for (key, len) in points {
        let cut = layout.map_or(key, |layout| layout.group_of(key));
        if gathered >= bytes && cut > cuts.last().copied().unwrap_or_default() {
            cuts.push(cut);
            gathered = 0;
        }
        gathered += len;
    }
    KeyRange::between(cuts.into_iter().map(<[u8]>::to_vec))
}
