//! `--resume`: finished tasks are reused exactly when nothing that they rest on has changed.

use rustix::process::Signal;

use crate::support::{Ended, Sandbox, eventually};

/// Passes records on and notes that it ran, but hangs in the third task of its kind if told to.
const STEP: &str = r#"echo $1$mapreduce_task_partition >>ran
if [ $mapreduce_task_partition = 2 ] && [ -e hang-$1 ]; then rm hang-$1; sleep 600; fi
cat"#;

/// Four maps and three reduces, one at a time.
const JOB: &str = "exec mr-run in --split-size 1k -j 1 -R 3 -m 'sh step m' -r 'sh step r'";

/// Stops the job in its third map or reduce.
fn stopped(kind: &str, signal: Signal, flags: &str) -> (Sandbox, Ended) {
    let sandbox = Sandbox::new();
    sandbox.write("step", STEP);
    sandbox.ok(&format!("seq 1000 >in; mr-run in -R 3 -o want; touch hang-{kind}"));
    let job = sandbox.start(&format!("{JOB} {flags}"));
    eventually("the job hangs", || !sandbox.has(&format!("hang-{kind}")));
    job.signal(signal);
    let ended = job.wait();
    sandbox.assert_no_processes();
    sandbox.ok("rm ran; test ! -e out/_SUCCESS");
    (sandbox, ended)
}

/// Resumes the job, checks its output, and returns the tasks that ran and what it said.
#[track_caller]
fn resume(sandbox: &Sandbox, flags: &str) -> (String, String) {
    let ended =
        sandbox.run(&format!("({JOB} -o out --resume {flags}); diff -r want out; xargs <ran"));
    assert_eq!(ended.status, 0, "{}", ended.stderr);
    sandbox.assert_no_scratch();
    (ended.stdout.to_string().trim().to_owned(), ended.stderr)
}

#[test]
fn ctrl_c_keeps_finished_maps_and_says_so() {
    let (sandbox, ended) = stopped("m", Signal::INT, "-o ./out/");
    assert_eq!(ended.status, 130);
    assert!(ended.stderr.contains("KiB of finished work for 7 days"), "{}", ended.stderr);
    let (ran, said) = resume(&sandbox, "--counters counters");
    assert_eq!(ran, "m2 m3 r0 r1 r2");
    assert!(said.contains("reusing 2 of 7 tasks"), "{said}");
    sandbox.ok("grep -P 'Map input records\\t1000$' counters");
}

#[test]
fn kill_9_keeps_finished_reduces() {
    let (sandbox, _) = stopped("r", Signal::KILL, "-o out");
    sandbox.fails(&format!("{JOB} -o out"), &["unfinished job", "--resume"]);
    assert_eq!(resume(&sandbox, "-S 20M").0, "r2");
}

#[test]
fn parts_of_a_total_order_and_of_a_map_only_job_are_kept_too() {
    for (kind, flags, left) in
        [("r", "-R 3 --total-order -r 'sh step r'", "r2\n"), ("m", "-R 0", "m2 m3\n")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("step", STEP);
        let job = format!("mr-run in --split-size 1k -j 1 -m 'sh step m' {flags}");
        sandbox.ok(&format!("seq 1000 >in; {job} -o want; touch hang-{kind}"));
        sandbox.fails(&format!("{job} -o out --timeout 1s --attempts 1"), &["--resume"]);
        let resumed = format!("rm ran; {job} -o out --resume; diff -r want out; xargs <ran");
        assert_eq!(sandbox.ok(&resumed), left);
    }
}

#[test]
fn a_job_that_prints_starts_its_output_over() {
    let (sandbox, _) = stopped("r", Signal::TERM, "");
    sandbox.ok("mr-run in -R 0");
    let ran = sandbox.ok(&format!("({JOB} --resume) | cmp - <(cat want/part-*); xargs <ran"));
    assert_eq!(ran, "r0 r1 r2\n");
}

#[test]
fn what_a_power_cut_has_torn_is_done_again() {
    let (sandbox, _) = stopped("r", Signal::KILL, "-o out");
    sandbox.ok(r#"truncate -s -1 $TMPDIR/*/m_000000_0/spill0.out
        printf '!' | dd of=$(echo $TMPDIR/*/m_000002_0/spill0.out) bs=1 seek=99 conv=notrunc
        printf '!' | dd of=$(echo out/_temporary/*/r_000001_0/part-00001) conv=notrunc
        printf '{"time":1,"eve\0\0\0' | tee -a $XDG_STATE_HOME/mrkit/jobs/*/events.jsonl"#);
    assert_eq!(resume(&sandbox, "").0, "m0 m2 r1 r2");
}

#[test]
fn any_change_starts_the_job_afresh_and_is_named() {
    for (change, flags, named) in [
        ("touch -d yesterday in", "", "the input"),
        ("echo >>step", "", "the file \"step\""),
        ("", "--env A=1", "--env"),
        ("", "-c cat", "the combiner"),
        ("", "--ok-exit 1", "the settings"),
    ] {
        let (sandbox, _) = stopped("r", Signal::INT, "-o out");
        sandbox.ok(change);
        let (ran, said) = resume(&sandbox, flags);
        assert_eq!(ran, "m0 m1 m2 m3 r0 r1 r2");
        assert!(said.contains(&format!("starting afresh: {named} changed")), "{said}");
    }
}

#[test]
fn reduces_are_not_kept_if_a_lost_map_now_gives_other_records() {
    let (sandbox, _) = stopped("r", Signal::KILL, "-o out");
    let ran = sandbox.ok(&format!(
        "rm -r $TMPDIR/*/m_000001_0; mkdir bin
        printf '#!/bin/sh\\nexec sed s/^/x/\\n' >bin/cat; chmod +x bin/cat
        (PATH=$PWD/bin:$PATH; {JOB} -o out --resume); xargs <ran"
    ));
    assert_eq!(ran, "m1 r0 r1 r2\n");
}

#[test]
fn kept_work_expires() {
    let (sandbox, _) = stopped("m", Signal::INT, "-o out");
    sandbox.ok(
        "touch -d '8 days ago' $TMPDIR/* $XDG_STATE_HOME/mrkit/jobs/*/events.jsonl; echo | mr-run",
    );
    sandbox.assert_no_scratch();
    assert!(resume(&sandbox, "").1.contains("no unfinished run"));
}

#[test]
fn a_pipe_a_finished_job_and_a_running_one_cannot_be_resumed() {
    let sandbox = Sandbox::new();
    sandbox.refuses("echo | mr-run --resume", &["piped input cannot be resumed"]);
    sandbox.fails("echo >in; mr-run in -o done; mr-run in -o done --resume", &["already exists"]);
    let command = "exec mr-run in -o out -m 'touch started; sleep 600'";
    let _running = sandbox.start(command);
    eventually("the mapper runs", || sandbox.has("started"));
    sandbox.fails(&format!("{command} --resume"), &["another job is writing it"]);
}
