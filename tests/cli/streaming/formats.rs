//! Input and output formats, beyond the jobs that Hadoop ran.

use bstr::ByteSlice;

use super::{job, parts, with_input};

/// Properties for splits of `size` bytes.
fn splits_of(size: usize) -> String {
    format!("-D fs.local.block.size={size}")
}

#[test]
fn every_line_is_read_once_wherever_splits_fall() {
    let sandbox = with_input("\u{feff}a\r\n\rbc\n\r\nd\re");
    for size in 1..=6 {
        assert_eq!(parts(&sandbox, &splits_of(size), ""), "0\ta\n6\t\n7\tbc\n10\t\n12\td\n14\te\n");
    }
    sandbox.ok("seq 60000 > lines; bzip2 -1 < lines > in/a.BZ2; rm in/a");
    sandbox.ok(&job(&splits_of(20_000), "-mapper cat -reducer NONE"));
    sandbox.ok("test -e out/part-00002; cut -f1 out/part-* | sort -n | cmp - lines");
}

#[test]
fn xml_records_are_found_in_any_split() {
    let sandbox = with_input("<all><r>a\nb</r> <<r>c</r>\n<r></r></all>");
    let options =
        "-inputreader 'StreamXmlRecordReader,begin=<r>,end=</r>' -mapper 'tr \\n\\t _\\n'";
    for size in [1, 5, 16, 100] {
        let records = parts(&sandbox, &splits_of(size), options).replace("_", "");
        assert_eq!(records.as_bstr().lines().filter(|it| *it != b"\t").count(), 3);
    }
    let generic = "-D mapreduce.job.maps=1";
    let options = "-inputreader 'StreamXmlRecordReader,begin=<r>,end=</r>' -reducer NONE";
    assert_eq!(parts(&sandbox, generic, options), "<r>a\nb</r>\t\n<r>c</r>\t\n<r></r>\t\n");
    sandbox.write("in/a", "<r>cut");
    sandbox.fails(&job(generic, options), &["in/a", "byte 0", "</r>"]);
}

#[test]
fn a_sequence_file_that_one_job_writes_is_read_by_the_next() {
    let sandbox = with_input("");
    sandbox.ok("seq -w 40000 | sed 's/.*/&\\tv&/' > lines");
    for unit in ["NONE", "RECORD", "BLOCK"] {
        let generic = format!(
            "-D mapred.output.compress=true -D mapred.output.compression.type={unit} \
             -D mapred.output.compression.codec=org.apache.hadoop.io.compress.SnappyCodec"
        );
        sandbox.ok(&format!(
            "rm -rf in; mr-streaming {generic} -input lines -output in -mapper cat -reducer cat \
             -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat"
        ));
        let summary = sandbox.ok("mr-dump --summary in/part-00000");
        assert!(summary.contains_str(format!("compression\t{}", unit.to_lowercase())));
        let read = parts(
            &sandbox,
            "-D mapred.map.tasks=5",
            "-inputformat SequenceFileInputFormat -mapper cat",
        );
        assert_eq!(read, sandbox.read("lines"));
    }
    sandbox.fails(
        &job("", "-mapper cat -outputformat SequenceFileOutputFormat -inputformat AutoInputFormat"),
        &["type mismatch"],
    );
    sandbox.ok("truncate -s -3 in/part-00000");
    sandbox.fails(
        &job("", "-inputformat SequenceFileAsTextInputFormat -mapper cat"),
        &["part-00000", "offset"],
    );
}

#[test]
fn typed_bytes_are_dumped_and_loaded() {
    let sandbox = with_input("a\nbc\n");
    let dumped = sandbox.ok("mr-streaming dumptb in | tee typed");
    assert_eq!(
        dumped,
        b"\x04\0\0\0\0\0\0\0\0\x07\0\0\0\x01a\x04\0\0\0\0\0\0\0\x02\x07\0\0\0\x02bc"[..]
    );
    sandbox.ok("mr-streaming loadtb seq < typed; mr-streaming dumptb seq | cmp - typed");
    assert_eq!(sandbox.ok("mr-dump seq"), "0\ta\n2\tbc\n");
    sandbox.fails("mr-streaming loadtb seq < typed", &["already exists"]);
    sandbox.fails("head -c 20 typed | mr-streaming loadtb cut", &["cut short"]);
    assert!(!sandbox.has("cut"));
}

#[test]
fn inputs_may_repeat_be_empty_or_have_folders_passed_over() {
    let sandbox = with_input("a\n");
    sandbox.ok("mkdir in/folder empty; touch in/folder/b");
    let generic = "-D mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs=true \
                   -D mapreduce.fileoutputcommitter.marksuccessfuljobs=false";
    assert_eq!(parts(&sandbox, generic, "-input file:$PWD/in/a empty -mapper cat"), "a\t\na\t\n");
    assert!(!sandbox.has("out/_SUCCESS"));
    let listed = sandbox.ok("mr-streaming -input empty -output none -numReduceTasks 2; ls none");
    assert_eq!(listed, "_SUCCESS\npart-00000\npart-00001\n");
    let listed = sandbox.ok("mr-streaming -input empty -output less -numReduceTasks 0; ls less");
    assert_eq!(listed, "_SUCCESS\n");
}

#[test]
fn records_of_the_wrong_type_fail_the_job() {
    let sandbox = with_input("a\n");
    sandbox.fails(&job("", "-reducer cat"), &["type mismatch", "LongWritable"]);
    let generic = "-D mapreduce.map.output.key.class=org.apache.hadoop.io.LongWritable";
    assert_eq!(parts(&sandbox, generic, "-reducer cat"), "0\ta\n");
}
