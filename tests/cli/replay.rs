//! What a failed job says: the cause, the fix for the usual mistakes, and a line that repeats it.

use crate::support::Sandbox;

/// Fails on the record 777, and says which task it was.
const PICKY: &str = r#"awk '$1 == 777 { print "refused", $1, ENVIRON["mapreduce_task_partition"], ENVIRON["X"] >"/dev/stderr"; exit 3 } 1'"#;
const HOSTS: &str = r#"--hosts hosts --ssh "sh -c 'exec sh'""#;

fn numbers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tools/picky", PICKY);
    sandbox.ok("seq 1000 >in; echo one >hosts");
    sandbox
}

fn field<'a>(error: &'a str, name: &str) -> &'a str {
    let start = format!("  {name}: ");
    error.lines().find_map(|line| line.strip_prefix(&start)).expect(error)
}

#[test]
fn the_replay_fails_as_the_task_did() {
    let sandbox = numbers();
    for (job, stage) in [
        ("in -m 'sh tools/picky' --env 'X=a b'", "mr-map"),
        ("in -m 'sh picky' --file tools/picky -R 0", "mr-map"),
        ("in -r 'sh tools/picky' -R 3", "mr-reduce"),
        ("in -r 'sh tools/picky' -R 3 --total-order", "mr-reduce"),
        ("- -m 'sh tools/picky' <in", "mr-map"),
        ("- -r 'sh tools/picky' -R 3 <in", "mr-spill"),
        (&format!("in -m 'sh tools/picky' {HOSTS}"), "mr-map"),
        (&format!("in -r 'sh tools/picky' -R 3 {HOSTS}"), "mr-fetch"),
    ] {
        let error =
            sandbox.fails(&format!("mr-run --split-size 1k --attempts 1 {job}"), &["status 3"]);
        let (replay, said) = (field(&error, "replay"), field(&error, "stderr"));
        assert!(replay.contains(stage), "{error}");
        sandbox.fails(&format!("{{ {replay}; }} <in"), &["status 3", said]);
    }
}

#[test]
fn a_bad_record_and_a_combiner_are_replayed_through_the_spill() {
    let sandbox = numbers();
    sandbox.write("pairs", "a\t1\nb\tn/a\n");
    for (job, said) in [("pairs -r :sum", "n/a"), ("in -c 'sh tools/picky'", "refused 777")] {
        let error = sandbox.fails(&format!("mr-run {job}"), &[said]);
        sandbox.fails(field(&error, "replay"), &["mr-spill: ", said]);
    }
}

#[test]
fn the_replay_on_record_runs_anywhere_and_takes_variables_from_the_shell() {
    let sandbox = numbers();
    sandbox.fails("mr-run in -m 'sh tools/picky' --env X=first", &["first"]);
    let replay = "X=second; cd /; eval \"$(mr-job status | sed -n 's/^  replay: //p')\"";
    sandbox.fails(replay, &["refused 777 0 second"]);
}

#[test]
fn a_streaming_mapper_is_replayed() {
    let sandbox = numbers();
    let error = sandbox
        .run("mr-streaming -input in -output out -mapper 'sh picky' -file tools/picky")
        .stderr;
    sandbox.fails(field(&error, "replay"), &["refused 777"]);
}

#[test]
fn the_cause_comes_first_and_once() {
    let job = "mr-run in --split-size 200 -j 4 -m '[ $mapreduce_task_partition = 0 ] && exec cat; exit 5'";
    let error = numbers().fails(job, &["tried 4 times"]);
    assert!(error.starts_with("mr-run: the mapper `"), "{error}");
    assert_eq!(error.matches("exited with status 5").count(), 1, "{error}");

    let job = format!(
        "printf '%s slots=4\\n' a b c >hosts; mr-run in --split-size 200 -m 'exit 5' {HOSTS}"
    );
    let error = numbers().fails(&job, &["more failed alike"]);
    assert_eq!(error.matches("exited with status 5").count(), 1, "{error}");
}

#[test]
fn the_usual_mistakes_are_named_with_their_fix() {
    let sandbox = numbers();
    sandbox.write("plain", "#!/bin/sh\ncat\n");
    sandbox.write("windows", "#!/bin/sh\r\ncat\r\n");
    sandbox.write("exotic", "#!/usr/bin/env python9\n");
    sandbox.ok("chmod +x windows exotic");
    for (mapper, fix) in [
        ("./plain", "chmod +x ./plain"),
        ("./windows", "CRLF"),
        ("./exotic", "needs python9"),
        ("grep absent", "--ok-exit 1"),
        ("words", ":words"),
        ("kill -KILL $$", "out of memory"),
    ] {
        let error = sandbox.fails(&format!("mr-run in -m '{mapper}'"), &[]);
        assert!(field(&error, "hint").contains(fix), "{error}");
    }
    sandbox.refuses("mr-run in -m :word", &[":words"]);
    assert!(sandbox.run("mr-run in -r sum").stderr.contains("the built-in is :sum"));
}

#[test]
fn csv_that_is_read_as_lines_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write("a.CSV", "shop,amount\nnorth,1\n");
    for (flags, warns) in [
        ("-r :count", true),
        ("-m cat --split-size 12", true),
        ("-m cat", false),
        ("--format lines", false),
        ("--format csv", false),
    ] {
        let said = sandbox.run(&format!("mr-run a.CSV {flags}")).stderr;
        assert_eq!(said.contains("add --format csv"), warns, "{flags}: {said}");
    }
}
