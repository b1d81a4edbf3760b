//! Random jobs give the same parts and counters. They steer clear of Hadoop's faults.

use fastrand::Rng;

use crate::reference::{CODECS, Job, compare, pick, random};
use crate::support::Sandbox;

fn compare_random(count: usize, make: fn(&mut Rng) -> Job) {
    let mut rng = random();
    compare(&Sandbox::new(), "job", &Vec::from_iter((0..count).map(|_| make(&mut rng))));
}

/// At least `least` characters, some of them not ASCII or not UTF-8.
fn word(rng: &mut Rng, least: usize) -> Vec<u8> {
    let pieces: [&[u8]; 10] = [
        b"a",
        b"b",
        b"Z",
        b"7",
        b" ",
        b"\0",
        "é".as_bytes(),
        "\u{ff5e}".as_bytes(),
        "😀".as_bytes(),
        b"\xff",
    ];
    (0..rng.usize(least..least + 3)).flat_map(|_| pick(rng, &pieces)).copied().collect()
}

/// A number in its shortest spelling.
fn number(rng: &mut Rng) -> String {
    let fraction = pick(rng, &["", "", ".5", ".25", ".125"]);
    format!(
        "{}{fraction}",
        pick(rng, &[1, -1]) * rng.i64(1..=pick(&mut rng.clone(), &[9, 200, 1 << 40]))
    )
}

/// Deals `lines`, each any number of times, out to a few files.
fn files(rng: &mut Rng, lines: &[Vec<u8>]) -> Vec<(String, Vec<u8>)> {
    let mut file = |number| {
        let chosen = (0..rng.usize(..2 * lines.len()))
            .map(|_| [&lines[rng.usize(..lines.len())][..], b"\n"].concat());
        (format!("{number}.txt"), chosen.flatten().collect())
    };
    (0..3).map(&mut file).collect()
}

/// A `-k` option within the first `fields`, of which the odd ones are numbers.
fn key_spec(rng: &mut Rng, fields: usize, orders: bool) -> String {
    let first = rng.usize(1..=fields);
    let letter = if orders { pick(rng, &["", "r"]) } else { "" };
    let (blank, last) = (pick(rng, &["", " "]), rng.usize(first..=fields));
    match rng.usize(..5) {
        0 => format!("-k{blank}{first}{letter}"),
        1 => format!("-k{first}.{},{last}.{}{letter}", rng.usize(1..=2), rng.usize(2..6)),
        2 | 3 if orders && first % 2 == 1 => format!("-k{first},{first}n{letter}"),
        _ => format!("-k{blank}{first},{last}{letter}"),
    }
}

fn key_fields_job(rng: &mut Rng) -> Job {
    let (mut job, separator, fields) =
        (Job::default(), pick(rng, &["\t", ",", "|"]), rng.usize(1..=4));
    let mut lines = std::collections::BTreeMap::new();
    for _ in 0..rng.usize(1..60) {
        // Two bytes or more, so that no range is missing.
        let mut field =
            |place| if place % 2 == 1 { format!("{}1", number(rng)).into() } else { word(rng, 2) };
        let key = Vec::from_iter((1..=fields).map(&mut field)).join(separator.as_bytes());
        let rest =
            if rng.bool() { [separator.as_bytes(), &word(rng, 0)].concat() } else { Vec::new() };
        lines.insert(key.clone(), [key, rest].concat());
    }
    job.files = files(rng, &Vec::from_iter(lines.into_values()));
    job.set_cat();
    job.set("stream.map.output.field.separator", separator);
    job.set("stream.num.map.output.key.fields", fields);
    job.set("mapreduce.map.output.key.field.separator", separator);
    job.set("mapreduce.output.textoutputformat.separator", pick(rng, &["\t", "=>"]));
    job.set("mapreduce.job.reduces", rng.usize(1..=5));
    let specs = |rng: &mut Rng, orders| {
        Vec::from_iter((0..rng.usize(..3)).map(|_| key_spec(rng, fields, orders))).join(" ")
    };
    if rng.usize(..4) > 0 {
        job.set_class("mapred.partitioner.class", "mapred.lib.KeyFieldBasedPartitioner");
        match rng.usize(..5) {
            0 => job.set("num.key.fields.for.partition", rng.usize(1..=5)),
            _ => job.set("mapreduce.partition.keypartitioner.options", specs(rng, false)),
        }
    }
    if rng.usize(..4) > 0 {
        job.set_class("mapred.output.key.comparator.class", "mapred.lib.KeyFieldBasedComparator");
        // The whole key comes last, so that no two keys tie.
        let options = format!("{} {} -k1", pick(rng, &["", "-r"]), specs(rng, true));
        job.set("mapreduce.partition.keycomparator.options", options);
    }
    if rng.usize(..4) == 0 {
        job.set_output_codec(pick(rng, &CODECS).1);
    }
    job
}

#[test]
fn key_fields_partition_and_order_alike() {
    compare_random(50, key_fields_job);
}

fn splitting_job(rng: &mut Rng) -> Job {
    let mut job = Job::default();
    let mut text = [pick(rng, &["", "\u{feff}"]), "first"].concat().into_bytes();
    for _ in 0..rng.usize(..25) {
        text.extend(word(rng, 0));
        text.extend(pick(rng, &["\n", "\n", "\r\n", "\r", "\t", "<|>", "<|"]).bytes());
    }
    job.set("fs.local.block.size", text.len() / rng.usize(1..8) + 4);
    job.set("mapreduce.input.fileinputformat.split.minsize", pick(rng, &[0, 0, 30]));
    job.set("mapreduce.job.reduces", pick(rng, &[0, 0, 0, 2]));
    job.files = vec![("text".into(), text)];
    if rng.bool() {
        job.set("textinputformat.record.delimiter", pick(rng, &["<|>", "|", "\r\n"]));
    }
    match rng.usize(..4) {
        0 => {
            job.set_format("input", "KeyValueTextInputFormat");
            job.set("key.value.separator.in.input.line", pick(rng, &["\t", "|"]));
            job.set_text_output();
            job.is_unordered = true;
        }
        1 => {
            job.set_format("input", "lib.NLineInputFormat");
            job.set("mapreduce.input.lineinputformat.linespermap", rng.usize(1..6));
        }
        _ => {}
    }
    job
}

#[test]
fn splits_hold_the_same_records() {
    compare_random(50, splitting_job);
}

fn aggregating_job(rng: &mut Rng) -> Job {
    let mut line = |_| {
        let text = pick(rng, &["", "a", "ab", "é", "\u{ff5e}", "😀"]);
        let (function, value) = match rng.usize(..5) {
            0 => (
                pick(rng, &["LongValueSum", "longvaluemax", "LongValueMin"]),
                format!("{:+}", rng.i32(..)),
            ),
            1 => ("DoubleValueSum", number(rng)),
            2 => (pick(rng, &["StringValueMax", "StringValueMin", "UniqValueCount"]), text.into()),
            3 => ("ValueHistogram", format!("{text}\t{}", rng.i32(-5..100))),
            _ => ("ValueHistogram", text.into()),
        };
        format!("{function}:{}\t{value}", pick(rng, &["x", "y:z", ""])).into_bytes()
    };
    let lines: Vec<_> = (0..100).map(&mut line).collect();
    let mut job = Job::default();
    job.files = files(rng, &lines);
    job.set_cat();
    job.set_class("mapred.combiner.class", "mapred.lib.aggregate.ValueAggregatorCombiner");
    job.set_class("mapred.reducer.class", "mapred.lib.aggregate.ValueAggregatorReducer");
    job.set("mapreduce.job.reduces", rng.usize(1..=3));
    job
}

#[test]
fn aggregates_print_alike() {
    compare_random(8, aggregating_job);
}

fn selecting_job(rng: &mut Rng) -> Job {
    let (mut job, separator) = (Job::default(), pick(rng, &["\t", ","]));
    let mut line = |_| {
        let fields = (0..rng.usize(..7)).map(|_| pick(rng, &["", "a", "b", "cé"]));
        Vec::from_iter(fields).join(separator).into_bytes()
    };
    let lines: Vec<_> = (0..20).map(&mut line).collect();
    job.files = files(rng, &lines);
    job.files.truncate(1);
    job.is_unordered = true;
    job.set_text_output();
    job.set("mapreduce.fieldsel.data.field.separator", separator);
    job.set("mapreduce.job.reduces", rng.usize(..3));
    for (role, side) in [("mapper", "map"), ("reducer", "reduce")] {
        let keys = pick(rng, &["", "0", "2,0", "1-3", "8", "0,2-"]);
        let values = pick(rng, &["1", "0-", "3-,0", "2-4,1", "9-"]);
        let spec = if keys.is_empty() || rng.usize(..4) > 0 {
            format!("{keys}:{values}")
        } else {
            keys.into()
        };
        job.set_class(&format!("mapred.{role}.class"), "mapred.lib.FieldSelectionMapReduce");
        job.set(&format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec"), spec);
    }
    job
}

#[test]
fn fields_are_selected_alike() {
    compare_random(25, selecting_job);
}
