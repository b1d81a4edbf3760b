//! The Rust library, through `examples/readings.rs`, which implements every trait.

use crate::support::Sandbox;

fn with_readings(readings: impl IntoIterator<Item = (u32, i32)>) -> Sandbox {
    let sandbox = Sandbox::new();
    let stored = |(sensor, reading): (u32, i32)| [sensor.to_le_bytes(), reading.to_le_bytes()];
    sandbox.write("a", Vec::from_iter(readings.into_iter().flat_map(stored).flatten()));
    sandbox
}

#[test]
fn every_trait_does_its_part_at_any_split_size() {
    // The first record starts as a gzip file does.
    let sandbox =
        with_readings([(0x08_8b1f, 0), (10, -5), (1, 3), (10, -4), (1, i32::MIN), (3, 10)]);
    for (size, splits) in [(1, 48), (7, 7), (8, 6), (100, 1)] {
        let script = format!(
            "readings a -R 3 --split-size {size} --counters counters
            grep ^Readings counters | cut -f 2,3 | sort"
        );
        let parts = "{\"3\": 10}\n{\"1\": 3, \"10\": -4, \"559903\": 0}\n{}\n";
        let expected = format!("{parts}Missing\t1\nSensors\t4\nSplits\t{splits}\n");
        assert_eq!(sandbox.ok(&script), expected);
    }
}

#[test]
fn the_program_has_the_flags_of_mr_run() {
    let sandbox = with_readings((1..=10_000).map(|at| (at % 2 + 9, at as i32)));
    sandbox.ok("readings a -k 1 -j 2 --split-size 50k --output-codec gzip -o out");
    assert_eq!(sandbox.ok("zcat out/part-00000.gz"), "{\"10\": 9999, \"9\": 10000}\n");
    assert!(sandbox.has("out/_SUCCESS"));
    sandbox.refuses("readings a -m cat", &["readings: ", "its own code in place of -m"]);
}

#[test]
fn an_error_names_its_record_as_the_reader_does() {
    let sandbox = with_readings((0..6000).rev().map(|sensor| (sensor, 1)));
    sandbox.fails("readings a", &["/a, byte 47992: there is no sensor 0"]);
    sandbox.fails("head -c 12 a > b; readings b", &["/b", "the last record is cut short"]);
    sandbox.fails("readings < a", &["reads files, but not pipes"]);
}
