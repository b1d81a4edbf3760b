use std::fs;

use fastrand::Rng;
use tempfile::TempDir;

use super::*;
use crate::format::Damaged;
use crate::format::ifile::Record;
use crate::job::{Codec, Partition};

type Pair = (Vec<u8>, Vec<u8>);

fn sorter(folder: &TempDir, reducers: u32, settings: SortSettings) -> Sorter {
    Sorter {
        layout: Layout { reducers, ..Layout::default() }.into(),
        settings,
        folder: RunFolder::new(folder.path()).into(),
        combiner: None,
        monitor: Arc::default(),
        memory: 64 << 20,
        open_files: 100,
        threads: 2,
    }
}

/// Keys that tie, nest and share prefixes of every awkward length, with numbered values.
fn pairs(rng: &mut Rng, count: usize) -> Vec<Pair> {
    let stems: Vec<Vec<u8>> = (0..rng.usize(1..6))
        .map(|_| {
            vec![rng.choice([0, b'a', 255]).unwrap(); rng.choice([0, 0, 7, 11, 30, 600]).unwrap()]
        })
        .collect();
    let longest = rng.choice([1, 4, 12, 400]).unwrap();
    let pair = |number: usize| {
        let mut key = rng.choice(&stems).unwrap().clone();
        let branches = rng.usize(..=longest);
        key.extend(
            (0..branches)
                .map(|_| if longest > 12 { 0 } else { rng.choice([0, 0, 1, 255]).unwrap() }),
        );
        (key, format!("{number:0width$}", width = rng.choice([1, 1, 200]).unwrap()).into_bytes())
    };
    (0..count).map(pair).collect()
}

fn partition_of(key: &[u8], reducers: u32) -> Partition {
    Partition(crc32fast::hash(key) % reducers)
}

fn collect(sorter: &Sorter, pairs: &[Pair]) -> Vec<Run> {
    let mut collector = Collector::new(sorter.clone(), Origin::default()).unwrap();
    for (key, value) in pairs {
        collector
            .collect(partition_of(key, sorter.layout.reducers), Record::new(key, value))
            .unwrap();
    }
    collector.finish(None).unwrap()
}

fn read(segments: &[Segment]) -> Result<Vec<Pair>> {
    let mut merger = Merger::open(segments, &|_| Ok(()))?;
    let mut pairs: Vec<Pair> = Vec::new();
    while let Some(reader) = merger.current() {
        let record = reader.record();
        assert_eq!(merger.repeats_key(), pairs.last().is_some_and(|(last, _)| last == record.key));
        pairs.push((record.key.to_vec(), record.value().to_vec()));
        merger.advance()?;
    }
    Ok(pairs)
}

#[test]
fn any_settings_and_ranges_give_a_stable_sort() {
    for seed in 0..60 {
        let (mut rng, folder) = (Rng::with_seed(seed), TempDir::new().unwrap());
        let codecs =
            [None, None, None, Some(Codec::Deflate), Some(Codec::Snappy), Some(Codec::Zstd)];
        let settings = SortSettings {
            buffer: rng.choice([20_000, 300_000, 10 << 20]).unwrap(),
            spill_percent: rng.choice([0.3, 0.8, 1.0]).unwrap(),
            merge_factor: rng.choice([None, Some(2), Some(5)]).unwrap(),
            codec: rng.choice(codecs).unwrap(),
            ..SortSettings::default()
        };
        let reducers =
            rng.choice([1, 1, 3, if settings.buffer > 20_000 { 300 } else { 2 }]).unwrap();
        let sorter = sorter(&folder, reducers, settings);
        let count = rng.choice([0, 1, 300, 3000]).unwrap();
        let mut expected = pairs(&mut rng, count);
        let runs = sorter.narrow(collect(&sorter, &expected), rng.usize(1..20)).unwrap();
        let reopened: Vec<_> = runs.iter().map(|run| Run::open(run.path()).unwrap()).collect();

        let mut found = Vec::new();
        for partition in (0..reducers).map(Partition) {
            let segments: Vec<_> = reopened.iter().map(|run| run.segment(partition)).collect();
            let mut cuts: Vec<_> = expected.iter().take(2).map(|(key, _)| key.clone()).collect();
            cuts.sort();
            for outer in KeyRange::between(cuts) {
                let segments: Vec<_> =
                    segments.iter().map(|segment| segment.slice(&outer)).collect();
                for inner in plan_ranges(segments.iter().map(Segment::info), 50_000) {
                    let slices: Vec<_> =
                        segments.iter().map(|segment| segment.slice(&inner)).collect();
                    found.extend(read(&slices).unwrap());
                }
            }
        }
        expected.sort_by_cached_key(|(key, _)| (partition_of(key, reducers), key.clone()));
        assert!(found == expected, "seed {seed}");
    }
}

#[test]
fn threads_and_records_larger_than_the_buffer_keep_the_order() {
    let folder = TempDir::new().unwrap();
    let sorter = sorter(&folder, 1, SortSettings { buffer: 4 << 20, ..SortSettings::default() });
    let mut rng = Rng::with_seed(1);
    let pair = |number: usize| {
        let key = format!("{:012}{:015}", rng.u8(..3), rng.u16(..)).into_bytes();
        let padding = [(70_000, 5 << 20), (90_000, 3 << 20)].iter().find(|(at, _)| *at == number);
        (key, [&number.to_be_bytes()[..], &vec![0; padding.map_or(0, |(_, len)| *len)]].concat())
    };
    let mut expected: Vec<_> = (0..100_000).map(pair).collect();
    let segments: Vec<_> = collect(&sorter, &expected).iter().flat_map(Run::segments).collect();
    expected.sort();
    assert!(read(&segments).unwrap() == expected);
    drop(segments);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn every_flipped_or_missing_byte_is_noticed() {
    let folder = TempDir::new().unwrap();
    let sorter = sorter(&folder, 2, SortSettings::default());
    let pairs = ["a", "b", "d", "e"].map(|key| (key.into(), b"1".to_vec()));
    let run = collect(&sorter, &pairs).remove(0);
    for with_sidecar in [true, false] {
        if !with_sidecar {
            fs::remove_file(run.file().sidecar_path()).unwrap();
        }
        for path in run.file().paths().iter().filter(|path| path.exists()) {
            let whole = fs::read(path).unwrap();
            for at in 0..whole.len() {
                let (mut flipped, mut shorter) = (whole.clone(), whole.clone());
                flipped[at] ^= 0x10;
                shorter.remove(at);
                for damaged in [flipped, shorter] {
                    fs::write(path, damaged).unwrap();
                    let error = Run::open(run.path()).and_then(|run| run.verify()).unwrap_err();
                    assert!(error.is::<Damaged>(), "{path:?} at {at}: {error:#}");
                }
            }
            fs::write(path, whole).unwrap();
        }
    }
}

#[test]
fn a_sample_is_even_and_does_not_depend_on_how_splits_are_dealt() {
    let key = |split: u32, record: u64| match record % 4 {
        0 => b"1 is hot".to_vec(),
        _ => format!("{split}{record:06}").into_bytes(),
    };
    let sample_of = |splits: &[u32]| {
        let mut sample = KeySample::new(8);
        for (split, record) in
            splits.iter().flat_map(|&split| (0..10_000).map(move |at| (split, at)))
        {
            let key = key(split, record);
            sample.offer(split, record, || &key);
        }
        sample
    };
    let mut dealt = sample_of(&[2]);
    dealt.merge(sample_of(&[0, 1]));
    let ranges = dealt.ranges();
    assert_eq!(ranges, sample_of(&[0, 1, 2]).ranges());

    for range in ranges.iter().filter(|range| !range.contains(b"1 is hot")) {
        let keys = (0..30_000).map(|at| key(at / 10_000, u64::from(at % 10_000)));
        let size = keys.filter(|key| range.contains(key)).count();
        assert!(size < 30_000 / 8 * 11 / 10, "{size}");
    }
}
