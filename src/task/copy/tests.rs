use std::fs;
use std::io::Read;
use std::sync::Arc;

use fastrand::Rng;
use tempfile::TempDir;

use super::*;
use crate::format::Damaged;
use crate::format::ifile::Record;
use crate::job::{Cancelled, Codec, Partition, SortSettings};
use crate::sort::{Collector, Data, KeyRange, Merger, Origin, RunFolder};

/// A map's output, which goes through the intake as if it came from afar.
struct Remote {
    place: usize,
    segments: Vec<Segment>,
    damage: fn(&mut Vec<u8>),
}

impl SegmentSource for Remote {
    fn place(&self) -> usize {
        self.place
    }

    fn fetch(self, intake: &Intake) -> Result<Option<Vec<Stored>>> {
        let receive = |segment: &Segment| {
            let mut bytes = Vec::new();
            segment.stored()?.read_to_end(&mut bytes)?;
            (self.damage)(&mut bytes);
            intake.receive(segment.info().clone(), &mut &bytes[..])
        };
        self.segments.iter().map(receive).collect::<Result<_>>().map(Some)
    }
}

fn sorter(folder: &TempDir, memory: usize, settings: SortSettings) -> Sorter {
    Sorter {
        layout: Arc::default(),
        settings,
        folder: RunFolder::new(folder.path()).into(),
        combiner: None,
        monitor: Arc::default(),
        memory,
        open_files: 100,
        threads: 1,
    }
}

/// Map outputs of the given sizes, whose few keys have values that ascend in input order.
fn maps(folder: &TempDir, sizes: &[usize], codec: Option<Codec>) -> Vec<Remote> {
    let settings = SortSettings { buffer: 200_000, codec, ..SortSettings::default() };
    let sorter = sorter(folder, 64 << 20, settings);
    let map = |(place, &size): (usize, &usize)| {
        let mut collector = Collector::new(sorter.clone(), Origin::default()).unwrap();
        for number in 0..size {
            let value = format!("{place:020}{number:020}");
            let key = [b'a' + (number * 7 % 10) as u8];
            collector.collect(Partition(0), Record::new(&key, value.as_bytes())).unwrap();
        }
        let runs = collector.finish(None).unwrap();
        let segments = runs.iter().map(|run| run.segment(Partition(0))).collect();
        Remote { place, segments, damage: |_| () }
    };
    sizes.iter().enumerate().map(map).collect()
}

fn copy_all(sorter: &Sorter, maps: Vec<Remote>) -> Result<Vec<Segment>> {
    let (send, sources) = unbounded();
    maps.into_iter().for_each(move |map| send.send(map).unwrap());
    Ok(copy(sorter, &sources)?.into_iter().map(|copied| copied.segment).collect())
}

fn records(segments: &[Segment]) -> Vec<Vec<u8>> {
    let mut merger = Merger::open(segments, &|_| Ok(())).unwrap();
    let mut records = Vec::new();
    while let Some(reader) = merger.current() {
        records.push([reader.key(), reader.record().value()].concat());
        merger.advance().unwrap();
    }
    records
}

fn bytes_in_memory(segments: &[Segment]) -> u64 {
    let held = segments.iter().filter(|segment| matches!(segment.data(), Data::Memory { .. }));
    held.map(|segment| segment.info().stored_len).sum()
}

#[test]
fn any_order_of_arrival_keeps_input_order_within_the_budget() {
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let [remote, local] = [(); 2].map(|()| TempDir::new().unwrap());
        let sizes: Vec<_> =
            (0..rng.usize(1..30)).map(|_| rng.choice([0, 5, 300, 300, 5000]).unwrap()).collect();
        let codec = rng.choice([None, None, Some(Codec::Zstd), Some(Codec::Deflate)]).unwrap();
        let mut maps = maps(&remote, &sizes, codec);
        if rng.bool() {
            let range = &KeyRange::between([b"c".to_vec(), b"h".to_vec()])[1];
            maps.iter_mut().flat_map(|map| &mut map.segments).for_each(|s| *s = s.slice(range));
        }
        let all: Vec<_> = maps.iter().flat_map(|map| map.segments.clone()).collect();
        rng.shuffle(&mut maps);

        let merge_factor = rng.choice([None, Some(2), Some(4)]).unwrap();
        let memory = rng.choice([0, 100_000, 1 << 20, 64 << 20]).unwrap();
        let sorter = sorter(&local, memory, SortSettings { merge_factor, ..Default::default() });
        let copied = copy_all(&sorter, maps).unwrap();
        assert!(records(&copied) == records(&all), "seed {seed}");
        assert!(bytes_in_memory(&copied) <= memory as u64 * 7 / 10, "seed {seed}");
        drop(copied);
        assert_eq!(fs::read_dir(&local).unwrap().count(), 0);
    }
}

#[test]
fn small_segments_stay_in_memory_and_large_ones_go_to_disk() {
    let [remote, local] = [(); 2].map(|()| TempDir::new().unwrap());
    let sorter = sorter(&local, 100_000, SortSettings::default());
    let copied = copy_all(&sorter, maps(&remote, &[10, 1000, 10], None)).unwrap();
    let in_memory: Vec<_> = copied.chunks(1).map(|one| bytes_in_memory(one) > 0).collect();
    assert_eq!(in_memory, [true, false, true]);
}

#[test]
fn merging_goes_on_while_a_straggler_is_awaited() {
    for memory in [0, 200_000] {
        let [remote, local] = [(); 2].map(|()| TempDir::new().unwrap());
        let settings = SortSettings { merge_factor: Some(2), ..SortSettings::default() };
        let sorter = sorter(&local, memory, settings);
        let mut maps = maps(&remote, &[100; 40], None);
        let (send, sources) = unbounded();
        thread::scope(|scope| {
            let copying = scope.spawn(|| copy(&sorter, &sources));
            maps.drain(1..).for_each(|map| send.send(map).unwrap());
            while sorter.monitor.counters().get(Counter::SpilledRecords) == 0 {
                thread::sleep(Duration::from_millis(1));
            }
            send.send(maps.remove(0)).unwrap();
            drop(send);
            assert!(copying.join().unwrap().unwrap().len() < 40);
        });
    }
}

#[test]
fn damage_on_the_way_is_noticed_at_once() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [|b| b[9] ^= 1, |b| *b.last_mut().unwrap() ^= 1, |b| b.truncate(b.len() - 1)];
    for (damage, memory) in damages.into_iter().flat_map(|damage| [(damage, 0), (damage, 1 << 20)])
    {
        let [remote, local] = [(); 2].map(|()| TempDir::new().unwrap());
        let mut maps = maps(&remote, &[10; 3], None);
        maps[1].damage = damage;
        let error = copy_all(&sorter(&local, memory, SortSettings::default()), maps).unwrap_err();
        assert!(error.is::<Damaged>(), "{error}");
        assert_eq!(fs::read_dir(&local).unwrap().count(), 0);
    }
}

#[test]
fn a_missing_or_repeated_place_is_an_error() {
    for (place, message) in [(0, "0 was copied twice"), (2, "1 never arrived")] {
        let folder = TempDir::new().unwrap();
        let mut maps = maps(&folder, &[1, 1], None);
        maps[1].place = place;
        let error = copy_all(&sorter(&folder, 0, SortSettings::default()), maps).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn cancelling_ends_the_wait_for_sources() {
    let folder = TempDir::new().unwrap();
    let sorter = sorter(&folder, 0, SortSettings::default());
    let (_send, sources) = unbounded::<Remote>();
    sorter.monitor.cancel();
    assert!(copy(&sorter, &sources).unwrap_err().is::<Cancelled>());
}
