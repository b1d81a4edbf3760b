//! Compressed input, spills and output.

use crate::support::Sandbox;
use crate::ways::{Job, lines};

const CODECS: [&str; 8] = ["gzip", "deflate", "bzip2", "zstd", "xz", "lz4", "hadoop-lz4", "snappy"];

fn with_samples() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"mkdir in; cp "$REPOSITORY"/tests/data/compressed/*.*z* in"#);
    sandbox
}

#[test]
fn what_other_tools_wrote_is_read_from_files_and_pipes() {
    let sandbox = with_samples();
    sandbox.write("plain", lines((0..30_000).map(|at| format!("line {}", at % 7))));
    let script = "for file in in/*; do
        mr-run $file -R 0 --split-size 100 | cmp - plain
        mr-run -R 0 < $file | cmp - plain
        cp $file unlabelled; mr-split unlabelled --split-size 100 | mr-map | cmp - plain
        echo $file $(mr-split $file --split-size 100 | awk 'END { print (NR > 1) }')
    done";
    let divided = sandbox.ok(&format!("{script} | grep 1$"));
    assert_eq!(divided, "in/bgzip.gz 1\nin/bzip2.bz2 1\n");
}

#[test]
fn damage_names_the_file() {
    let sandbox = with_samples();
    sandbox.ok("head -c -9 in/xz.xz > short.xz; head -c -28 in/bgzip.gz > unended.gz
        cp in/zstd.zst mislabelled.gz; cat in/gzip.gz <(echo and more) > junk.gz; : > empty.zst");
    for files in ["short.xz", "unended.gz", "mislabelled.gz", "junk.gz", "empty.zst"] {
        let job = Job { files, input: "--split-size 300", ..Job::default() };
        job.fails(&sandbox, &[&format!("{files}: truncated, damaged or not")]);
    }
    sandbox.fails("mr-run < unended.gz", &["standard input: ", "end marker is missing"]);
    let named = "mr-run mislabelled.gz --input-codec zstd -k none -r :count";
    assert_eq!(sandbox.ok(named), "30000\n");
}

#[test]
fn bad_files_are_skipped_whole_and_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir in; seq 3 | gzip > in/a.gz; seq 100000 | gzip | head -c -4 > in/b.gz");
    let job = Job { files: "in", ..Job::default() };
    job.fails(&sandbox, &["b.gz: truncated"]);
    Job { input: "--skip-bad-files", ..job }.prints(&sandbox, "1\n2\n3\n");
    for tool in ["mr-run", "mr-split"] {
        let stderr = sandbox.run(&format!("{tool} in --skip-bad-files")).stderr;
        assert!(stderr.contains("skipped ") && stderr.contains("b.gz: truncated"), "{stderr}");
    }
    sandbox.fails("mr-run in/b.gz --skip-bad-files", &["no input can be read"]);
}

#[test]
fn each_codec_serves_for_spills_and_for_output_that_is_read_again() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 5000 > a; sort a > sorted");
    for codec in CODECS {
        sandbox.ok(&format!(
            "mr-run a -R 3 --sort-buffer 64k --spill-codec {codec} --output-codec {codec} -o {codec}
            mr-run {codec} | cmp - sorted
            mr-spill -d w --sort-buffer 64k --spill-codec {codec} < a |
                mr-reduce --output-codec {codec} | mr-run --input-codec {codec} -R 0 | cmp - sorted"
        ));
    }
    sandbox.ok("gzip -dc gzip/part-0000[012].gz | sort | cmp - sorted");
}

#[test]
fn compressed_output_can_be_divided_again() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 700000 > a; mr-run a -R 0 --split-size 1G --output-codec zstd -o out");
    assert_eq!(sandbox.ok("mr-split out --split-size 20k | wc -l"), "3\n");
    sandbox.ok("mr-run out --split-size 20k -R 0 | cmp - a");
}
