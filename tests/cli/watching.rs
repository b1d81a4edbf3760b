//! What a running job shows: progress, warnings, and why it is slow.

use bstr::ByteSlice;

use crate::support::{Sandbox, eventually};

/// Runs a job with `-v`, and checks that it and `mr-job` both give the advice.
#[track_caller]
fn assert_advice(prepare: &str, job: &str, cause: &str, phrases: &[&str]) {
    let sandbox = Sandbox::new();
    let ended = sandbox.run(&format!("{prepare}\nmr-run -v -o out {job}; mr-job status --json"));
    assert!(ended.stdout.contains_str(format!(r#""cause":"{cause}""#)), "{ended:?}");
    for phrase in phrases {
        assert!(ended.stderr.contains(phrase), "no {phrase:?} in: {}", ended.stderr);
    }
}

#[test]
fn progress_is_drawn_on_a_terminal_logged_on_request_and_otherwise_unseen() {
    let sandbox = Sandbox::new();
    let job = "mr-run in -m 'sleep 1.5; cat'";
    let printed = sandbox.ok(&format!(
        r#"echo result >in; export TERM=xterm
        {job} 2>piped >/dev/null & {job} -v 2>verbose >/dev/null &
        script -qec "{job} -q" /dev/null >quiet & script -qec "{job}" /dev/null; wait"#
    ));
    for phrase in ["map     [", "shuffle [", "reduce  [", "1 host, 1 task running, 0 retries"] {
        assert!(printed.contains_str(phrase), "no {phrase:?} in: {printed:?}");
    }
    assert!(printed.ends_with(b"\x1b[2Kresult\r\n"), "the rows are not cleared first: {printed:?}");
    assert_eq!((sandbox.read("piped"), sandbox.read("quiet")), ("".into(), "result\r\n".into()));
    let verbose = sandbox.read("verbose");
    assert!(
        verbose.contains_str("s: map ") && verbose.contains_str("succeeded after"),
        "{verbose}"
    );
    assert!(!verbose.contains(&0x1b));
}

#[test]
fn scratch_that_is_too_small_is_warned_of_at_once() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir in; for name in 1 2 3 4; do
        truncate -s $(($(df -k --output=avail . | tail -n 1) / 2))K in/$name; done");
    let job = "mr-run in --format raw --record-separator nul --split-size 1T -j 1";
    assert!(sandbox.ok(&format!("{job} --dry-run")).contains_str("# warning  scratch looks set"));
    let running = sandbox.start(&format!("exec {job} 2>said"));
    eventually("it warns", || {
        sandbox.has("said") && sandbox.read("said").contains_str("set to run out")
    });
    running.interrupt();
    running.wait();
}

#[test]
fn scratch_in_memory_is_warned_of_if_it_matters() {
    let (sandbox, memory) = (Sandbox::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    let job = |mapper| {
        let scratch = memory.path().display();
        sandbox.run(&format!("seq 8 >in; mr-run in --lines-per-split 1 -S 16M -T {scratch} -m '{mapper}' -r 'sleep 0.5'"))
    };
    assert!(job("printf %03000000d 1").stderr.contains("is in memory"));
    assert_eq!(job("cat").stderr, "");
}

#[test]
fn a_heavy_key_is_named_as_it_was_written() {
    let input = "{ seq 5000; seq 20000 | sed 's/.*/7.50\\t&/'; } >in";
    let job = "in -j 2 -R 4 -k 1:n --sort-by 1 -r 'if grep -q 7.50; then sleep 3; fi'";
    assert_advice(input, job, "heavy_key", &["the key \"7.50\" has about", "-c"]);
}

#[test]
fn a_heavy_partition_is_named() {
    let job = "in -j 2 --cuts cuts -r 'sleep $((3 * mapreduce_task_partition))'";
    assert_advice(
        "seq 5000 >in; echo 11 >cuts",
        job,
        "heavy_partition",
        &["partition 1 of 2", "--total-order"],
    );
}

#[test]
fn a_lone_reducer_is_told_of_more() {
    assert_advice(
        "seq 100 >in",
        "in -j 3 -r 'sleep 3'",
        "lone_reducer",
        &["-R 3", "the reducer \"sleep 3\""],
    );
}

#[test]
fn a_file_that_cannot_be_split_is_named() {
    let job = "in.gz -j 2 -m 'sleep 3'";
    assert_advice(
        "seq 100 | gzip >in.gz",
        job,
        "lone_map",
        &["in.gz\" alone", "bgzip", "the mapper \"sleep 3\""],
    );
}

#[test]
fn a_slow_host_is_named() {
    let hosts = r#"seq 4 >in; printf 'quick slots=1\ntardy slots=1\n' >hosts
        echo 'case "$*" in *tardy*) export DELAY=6;; *) export DELAY=0.3;; esac; exec sh' >login"#;
    let job = "in --lines-per-split 1 -R 0 -m 'sleep $DELAY' --hosts hosts --ssh 'sh login'";
    assert_advice(hosts, job, "slow_host", &["the host tardy", "--speculate"]);
}

#[test]
fn a_missing_combiner_is_noticed() {
    let job = "in -m 'printf \"k\\t%0100000d\\n\" {1..700}' -r 'sleep 2; wc -l'";
    assert_advice("echo >in", job, "no_combiner", &["700 records with only 1 key ", "-c :sum"]);
}
