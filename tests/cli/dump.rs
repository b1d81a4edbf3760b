//! `mr-dump` on the files that Hadoop wrote, on mrkit's own, and on damaged ones.

use std::fs;

use bstr::ByteSlice;
use serde_json::{Value, json};

use crate::support::{Sandbox, repository};

/// A sandbox with a copy of one folder of Hadoop's files.
fn with_sample(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("cp $REPOSITORY/tests/data/hadoop-files/{name}/* ."));
    sandbox
}

/// The sample folders that have a file of this name.
fn samples_with(file: &str) -> Vec<String> {
    let folders = fs::read_dir(repository("tests/data/hadoop-files")).unwrap().flatten();
    let folders = folders.filter(|folder| folder.path().join(file).exists());
    let names: Vec<_> = folders.map(|folder| folder.file_name().into_string().unwrap()).collect();
    assert!(!names.is_empty());
    names
}

fn json_lines(text: &[u8]) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_slice(line).unwrap()).collect()
}

#[test]
fn every_map_output_reads_as_in_hadoop_with_or_without_its_index() {
    for name in samples_with("file.out") {
        with_sample(&name).ok(&format!(
            "# {name}
            mr-dump --hex file.out | cmp - records.tsv
            mr-dump --check file.out | cmp - /dev/null
            mr-dump --hex < file.out | cmp - records.tsv
            mr-dump file.out.index > listed
            rm file.out.index
            mr-dump --index file.out | cmp - listed"
        ));
    }
}

#[test]
fn every_sequence_file_reads_as_in_hadoop() {
    for name in samples_with("data.seq") {
        with_sample(&name).ok("mr-dump --hex data.seq | cmp - records.tsv");
    }
    let input = "$REPOSITORY/tests/data/hadoop-files/text-text/input.txt";
    with_sample("seq-block-snappy").ok(&format!("cat data.seq | mr-dump | cmp - {input}"));
}

#[test]
fn the_files_of_a_job_are_listed() {
    for name in samples_with("job.split") {
        let sandbox = with_sample(&name);
        sandbox.ok("mr-dump job.split | cmp - splits.tsv");
        sandbox.ok("mr-dump job.splitmetainfo | cut -f2,3 | cmp - <(cut -f3,4 splits.tsv)");
    }
    let line = with_sample("job-old-api").ok("mr-dump job.xml | grep ^mapreduce.job.reduces");
    assert_eq!(line, "mapreduce.job.reduces\t3\n");
}

#[test]
fn types_are_inferred_and_doubt_is_noted() {
    let text = with_sample("text-text");
    assert_eq!(text.run("mr-dump file.out | sort | cmp - <(sort input.txt)").stderr, "");
    for (name, types) in [
        ("text-text", "Text, Text"),
        ("text-int", "Text, IntWritable"),
        ("int-null", "IntWritable, NullWritable"),
        ("long-bytes", "LongWritable, BytesWritable"),
        ("bytes-text", "BytesWritable, Text"),
    ] {
        let summary = json_lines(&with_sample(name).ok("mr-dump --summary --json file.out"));
        assert_eq!(summary[0]["contents"], types);
    }
    let numbers = with_sample("int-null");
    let guessed = numbers.run("mr-dump --only -2147483648 file.out");
    assert_eq!(guessed.stdout, "-2147483648\n");
    assert!(guessed.stderr.contains("--types"));
    assert_eq!(numbers.ok("mr-dump --types FloatWritable,null --only -0.0 file.out"), "-0.0\n");
    numbers.fails("mr-dump --types long,null file.out", &["LongWritable", "partition 0"]);
}

#[test]
fn own_runs_print_as_the_mapper_wrote_them() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\t10\na\nc\t9\nb\t1.0\n");
    assert_eq!(sandbox.ok("mr-dump $(mr-spill -d a < in)"), "a\nb\t10\nb\t1.0\nc\t9\n");
    sandbox.ok("grep -v a in | mr-spill -d n -k 2:n --spill-codec zstd");
    assert_eq!(sandbox.ok("mr-dump n"), "b\t1.0\nc\t9\nb\t10\n");
    assert_eq!(sandbox.ok("mr-dump --only 1.0 n"), "b\t1.0\n");
    assert_eq!(sandbox.ok("mr-dump $(mr-spill -d c -c :count < in)"), "a\t1\nb\t2\nc\t1\n");
    assert!(sandbox.ok("mr-dump n/*.meta").contains_str("codec\tZstd\n"));
    let records = json_lines(&sandbox.ok("mr-dump --json --only a --only c a"));
    let record = |key: &str, value: Value| json!({ "partition": 0, "key": key, "value": value });
    assert_eq!(records, [record("a", Value::Null), record("c", "9".into())]);
}

#[test]
fn partitions_are_chosen_and_summed_up() {
    let sandbox = with_sample("text-text-duplicates");
    sandbox.ok("mr-dump --hex -p 2 file.out | cmp - <(grep ^2 records.tsv)");
    sandbox.refuses("mr-dump -p 3 file.out", &["no partition 3"]);
    let summary = &json_lines(&sandbox.ok("mr-dump --summary --json file.out"))[0];
    let counts = summary["partitions"].as_array().unwrap().iter().map(|it| &it["records"]);
    assert!(counts.eq(&[json!(0), json!(22), json!(38)]));
    assert!(summary["skew"].as_f64().unwrap() > 1.5);
    let most = sandbox.ok("cut -f2 records.tsv | uniq -c | sort -n | awk 'END { printf $1 }'");
    assert_eq!(most, summary["heavy_keys"][0]["records"].to_string());
}

#[test]
fn control_bytes_are_escaped_for_people() {
    let sandbox = Sandbox::new();
    sandbox.write("in", b"\x1b[2J\xff\t\xc3\xa9\r\n");
    let shown = sandbox.ok("mr-dump --escape $(mr-spill -d w < in)");
    assert_eq!(shown, "\\x1b[2J\\xff\té\\r\n");
    assert_eq!(json_lines(&sandbox.ok("mr-dump --json w"))[0]["key"]["hex"], "1b5b324aff");
}

#[test]
fn damage_is_placed_and_the_rest_is_printed() {
    for name in ["text-text", "text-text-gzip", "text-text-snappy"] {
        let sandbox = with_sample(name);
        let start = sandbox.ok("mr-dump --index -p 1 file.out | cut -f2");
        let start: usize = start.to_str().unwrap().trim().parse().unwrap();
        let mut bytes = sandbox.read("file.out");
        bytes[start + 200] ^= 0x40;
        sandbox.write("file.out", &bytes);
        let place = format!("partition 1, at offsets {start} to");
        sandbox.fails("mr-dump --check file.out", &[&place]);
        sandbox.fails("mr-dump --hex file.out > seen", &[&place]);
        sandbox.ok("grep -v ^1 seen | cmp - <(grep -v ^1 records.tsv)");
    }
}

#[test]
fn a_truncated_file_prints_up_to_its_end() {
    for (name, file) in [("text-text", "file.out"), ("seq-plain", "data.seq")] {
        let sandbox = with_sample(name);
        sandbox
            .fails(&format!("truncate -s 2500 {file}; mr-dump --hex {file} > seen"), &["offset"]);
        let seen = sandbox.read("seen");
        assert!(seen.len() > 3500 && sandbox.read("records.tsv").starts_with(&seen));
    }
}

#[test]
fn a_damaged_index_is_reported_and_done_without() {
    let sandbox = with_sample("text-text-zlib");
    sandbox.fails("truncate -s 100 file.out.index; mr-dump --hex file.out > seen", &["index"]);
    sandbox.ok("cmp seen records.tsv");
}

#[test]
fn lengths_in_a_file_claim_no_memory() {
    let sandbox = with_sample("seq-plain");
    sandbox.write("huge.out", b"\x8c\x7f\xff\xff\xff\x8c\x7f\xff\xff\xffkey and value");
    sandbox.write("job.split", b"SPL\0\0\0\x01\x88\x7f\xff\xff\xff\xff\xff\xff\xff");
    let header = &sandbox.read("data.seq")[..78];
    sandbox.write("huge.seq", [header, b"\x7f\xff\xff\xff\0\0\0\x01k"].concat());
    sandbox.write("window.zst", b"\x28\xb5\x2f\xfd\0\xa8\x09\0\0k");
    sandbox.fails("mr-dump window.zst", &["too much memory"]);
    for name in ["huge.out", "job.split", "huge.seq"] {
        sandbox.fails(&format!("ulimit -v 200000; mr-dump {name}"), &[name, "offset"]);
    }
}

#[test]
fn compressed_parts_are_read_and_a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir out; touch out/_SUCCESS; seq 200000 | gzip > out/part-00000.gz");
    assert_eq!(sandbox.ok("mr-dump out | head -n 2"), "1\n2\n");
}
