//! The stages together: Hadoop's bytes, fetching, and files that do not belong together.

use crate::support::Sandbox;

const HADOOP: &str = "$REPOSITORY/tests/data/hadoop-files";

/// `pairs` has 500 keys in 5,000 records, and `sorted` is what the default job makes of it.
pub fn with_pairs() -> Sandbox {
    let sandbox = Sandbox::new();
    let pair = |number: u32| format!("key{}\t{number}\n", number * 7919 % 500);
    sandbox.write("pairs", String::from_iter((0..5000).map(pair)));
    sandbox.ok("sort -s -k1,1 pairs > sorted");
    sandbox
}

#[test]
fn spill_and_merge_write_hadoops_bytes_however_often_they_spill() {
    let sandbox = Sandbox::new();
    for (name, reducers) in [("text-text", 5), ("text-text-long-records", 2)] {
        let mut counts = Vec::new();
        for (buffer, factor) in [("100M", 10), ("2K", 10), ("300", 2), ("1", 3)] {
            counts.push(sandbox.ok(&format!(
                "mr-spill -d w -R {reducers} --sort-buffer {buffer} < {HADOOP}/{name}/input.txt > spills
                 mr-merge --merge-factor {factor} -o w/file.out < spills > /dev/null
                 cmp w/file.out {HADOOP}/{name}/file.out
                 cmp w/file.out.index {HADOOP}/{name}/file.out.index
                 rm -r w; wc -l < spills"
            )));
        }
        assert_eq!(counts[0], "1\n");
        assert_ne!(counts[3], "1\n");
    }
}

#[test]
fn fetch_and_reduce_read_hadoops_files_in_every_codec() {
    let sandbox = Sandbox::new();
    for codec in ["", "-gzip", "-zlib", "-bzip2", "-snappy", "-lz4"] {
        sandbox.ok(&format!(
            "file={HADOOP}/text-text{codec}/file.out
             for p in 0 1 2 3 4; do mr-fetch -p $p -d r$p $file | mr-reduce; done > fetched
             mr-reduce $file | cmp - fetched
             sort fetched | cmp - <(sort {HADOOP}/text-text/input.txt)"
        ));
    }
}

#[test]
fn the_scratch_that_a_job_keeps_is_read_by_the_stages() {
    with_pairs().ok("mr-run pairs -R 2 --split-size 1M --sort-buffer 16K --keep-scratch > result
         find $TMPDIR -name '*.out' > kept
         xargs -n 1 mr-dump --check < kept
         mr-reduce < kept | cmp - result
         for p in 0 1; do mr-fetch -p $p -d r < kept | mr-reduce; done | cmp - result");
}

#[test]
fn fetch_keeps_the_order_of_many_map_outputs_with_few_files_open() {
    with_pairs().ok("split -n l/70 pairs piece.
         for piece in piece.*; do mr-spill -d w < $piece; done > outputs
         (ulimit -n 40; mr-fetch -p 0 -d r -j 3 < outputs > copies)
         mr-reduce < copies | cmp - sorted
         ls r/*.out | cmp - <(sort copies)");
}

#[test]
fn fetch_divides_a_total_order() {
    with_pairs().ok("mr-spill -d w -R 3 --total-order --sort-buffer 16K < pairs > spills
         for p in 0 1 2; do mr-fetch -p $p -d r < spills | mr-reduce > part$p; test -s part$p; done
         cat part? | cmp - sorted");
}

#[test]
fn files_that_do_not_belong_together_are_refused() {
    let sandbox = with_pairs();
    sandbox.ok("mr-spill -d a -R 2 < pairs; mr-spill -d b -R 3 < pairs
         mr-spill -d c -R 2 -k 2:n < pairs; mr-merge -o a/file.out a/spill0.out
         mr-fetch -p 0 -d p0 a/spill0.out; mr-fetch -p 1 -d p1 a/spill0.out
         mr-fetch -p 0 -d again a/file.out");
    for tool in ["mr-merge -o merged", "mr-fetch -p 0 -d r", "mr-reduce"] {
        for (files, cause) in [
            ("a/spill0.out b/spill0.out", "made with different"),
            ("a/spill0.out c/spill0.out", "made with different"),
            ("p0/*.out p1/*.out", "different partitions"),
            ("a/spill0.out a/spill0.out", "given twice"),
            ("a/spill0.out ./a/spill0.out", "given twice"),
            ("a/spill0.out a/file.out", "count twice"),
            ("p0/*.out again/*.out", "count twice"),
            ("absent.out", "absent.out"),
            ("pairs", "pairs.index"),
            ("< /dev/null", "no paths"),
        ] {
            sandbox.fails(&format!("{tool} {files}"), &[cause]);
        }
    }
    sandbox.refuses("mr-fetch -p 2 -d r a/spill0.out", &["no partition 2"]);
}

#[test]
fn stages_that_share_a_folder_do_not_overwrite_each_other() {
    let sandbox = with_pairs();
    sandbox.ok("split -n l/4 pairs piece.
         ls piece.* | xargs -P 4 -I {} sh -c \
             'mr-spill -d w --sort-buffer 8K < {} | mr-fetch -p 0 -d w > list.{}'
         cat list.* | mr-merge -o w/file.out | mr-reduce | cmp - sorted");
    sandbox.fails("cat list.* | mr-merge -o w/file.out", &["--overwrite"]);
    sandbox.fails("mr-reduce w/file.out -o sorted", &["--overwrite"]);
}

#[test]
fn empty_input_gives_empty_output() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    for script in [
        "mr-split empty | mr-map -m :words | mr-spill -d w -R 3 -c :sum | mr-merge -o w/file.out |
             mr-fetch -p 2 -d r | mr-reduce -r :sum",
        "mr-run empty",
        "mr-run -m :words -r :sum < empty",
        "mr-run empty -m cat -c cat -r cat -R 3 --total-order",
        "mr-run empty -R 2 -o out; cat out/part-00000 out/part-00001 out/_SUCCESS",
    ] {
        assert_eq!(sandbox.ok(script), "", "{script}");
    }
}
