//! Commands, inputs, disks and users that misbehave give the right result or a clear error.

use rustix::process::Signal;

use crate::stages::with_pairs;
use crate::support::{Sandbox, eventually};

/// The tools that run a mapper over `pairs`.
const MAPPING: [&str; 3] =
    ["mr-run pairs -o out --overwrite", "mr-map --input pairs", "mr-spill -d w --input pairs"];

#[test]
fn a_crashing_mapper_fails_the_job_and_leaves_nothing() {
    let sandbox = with_pairs();
    for tool in MAPPING {
        let crash = "-m 'head -n 9; echo out of cheese >&2; kill -SEGV $$'";
        sandbox.fails(&format!("{tool} {crash}"), &["mapper", "SIGSEGV", "out of cheese"]);
        sandbox.fails(&format!("{tool} -m 'false | sort | head -n 1'"), &["member 1"]);
    }
    assert_eq!(sandbox.ok("find . -type f -path './*/*'"), "");
    sandbox.assert_no_scratch();
}

#[test]
fn a_mapper_may_flood_stderr() {
    with_pairs().ok("mr-run pairs -m 'yes noise | head -c 20M >&2; cat' 2> log | cmp - sorted
         test $(du -sk $XDG_STATE_HOME | cut -f 1) -lt 3000");
}

#[test]
fn a_command_may_stop_reading_at_any_input_size() {
    let sandbox = Sandbox::new();
    for lines in [1, 10_000, 500_000] {
        let script = format!(
            "seq {lines} > in; mr-run in --split-size 1G -m 'head -n 1'; mr-run in -r 'head -n 1'
             mr-map --input in -m 'head -n 1'; mr-spill -d w < in | mr-reduce -r 'head -n 1'"
        );
        assert_eq!(sandbox.ok(&script), "1\n1\n1\n1\n");
    }
}

#[test]
fn a_child_that_a_mapper_leaves_behind_is_ended() {
    let sandbox = with_pairs();
    sandbox.ok("mr-run pairs -m 'sleep 1000 > /dev/null 2>&1 & cat' | cmp - sorted");
    sandbox.fails("mr-run pairs --attempts 1 -m 'sleep 1000 & cat'", &["left sleep running"]);
    sandbox.assert_no_processes();
}

#[test]
fn a_command_that_hangs_times_out() {
    let sandbox = with_pairs();
    sandbox.fails("mr-run pairs -m 'sleep 1000' --timeout 1 --attempts 1", &["--timeout"]);
    sandbox.assert_no_processes();
}

#[test]
fn a_combiner_that_changes_keys_is_refused() {
    let sandbox = with_pairs();
    for combiner in ["sed s/^key/new/", "sed s/^key499/key4990/"] {
        for tool in ["mr-run pairs", "mr-spill -d w --input pairs"] {
            sandbox.fails(&format!("{tool} -R 2 -c '{combiner}'"), &["combiner", "key"]);
        }
    }
}

#[test]
fn a_retried_reducer_never_repeats_bytes() {
    let flaky = "'if mkdir failed$mapreduce_task_partition; then head -n 900; exit 1; fi; cat'";
    with_pairs().ok(&format!("mr-run pairs -R 2 --total-order -r {flaky} | cmp - sorted"));
}

#[test]
fn an_input_that_shrinks_is_named() {
    let sandbox = Sandbox::new();
    for tool in MAPPING {
        sandbox.ok("seq 1000000 > pairs");
        let shrink = "-m 'truncate -s 5000 pairs; cat > /dev/null'";
        sandbox.fails(&format!("{tool} {shrink}"), &["pairs", "changed while"]);
    }
    assert!(!sandbox.has("out/_SUCCESS"));
}

#[test]
fn a_failed_write_is_an_error() {
    let sandbox = with_pairs();
    sandbox.ok("mr-spill -d w < pairs");
    for tool in [
        "mr-split pairs",
        "mr-map --input pairs",
        "mr-spill -d full < pairs",
        "mr-reduce w/spill0.out",
        "mr-dump w/spill0.out",
        "mr-run pairs",
        "mr-run pairs -r cat",
        "mr-run pairs -R 0",
    ] {
        sandbox.fails(&format!("{tool} > /dev/full"), &["No space left"]);
    }
    for tool in [
        "mr-spill -d full < pairs",
        "mr-merge -o full/file.out w/spill0.out",
        "mr-fetch -p 0 -d full w/spill0.out",
        "mr-reduce -o full/part w/spill0.out",
        "mr-run pairs -o full/out",
    ] {
        sandbox.fails(&format!("ulimit -f 40; {tool}"), &["File too large"]);
    }
    assert_eq!(sandbox.ok("find full -type f"), "");
}

#[test]
fn head_ends_every_tool_quietly() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 200000 > in; mr-spill -d w < in");
    for tool in [
        "mr-split in --split-size 100",
        "mr-map --input in",
        "mr-map --input in -m cat",
        "mr-reduce w/spill0.out",
        "mr-reduce w/spill0.out -r cat",
        "mr-dump w/spill0.out",
        "mr-run in",
        "mr-run in -r cat",
        "mr-run in -R 0 -m cat",
    ] {
        let ended = sandbox.run(&format!("{tool} | head -n 1 | wc -l"));
        assert_eq!(
            (ended.status, &ended.stdout[..], &*ended.stderr),
            (0, &b"1\n"[..], ""),
            "{tool}"
        );
    }
    assert_eq!(sandbox.ok("{ yes || true; } | mr-run -R 0 | head -n 1"), "y\n");
    sandbox.assert_no_processes();
    sandbox.assert_no_scratch();
}

#[test]
fn ctrl_c_leaves_no_process_and_no_result() {
    let sandbox = with_pairs();
    sandbox.ok("mr-spill -d spills < pairs");
    let stubborn = "'trap \"\" INT TERM; sleep 1000 & touch started; cat; wait'";
    let mapping = MAPPING.map(|tool| format!("{tool} -m {stubborn}"));
    let reducing = ["mr-run pairs -o out", "mr-reduce spills/spill0.out -o part"];
    for script in mapping.into_iter().chain(reducing.map(|tool| format!("{tool} -r {stubborn}"))) {
        let running = sandbox.start(&format!("exec {script}"));
        eventually("the command starts", || sandbox.has("started"));
        running.interrupt();
        assert_eq!(running.wait().status, 130, "{script}");
        sandbox.assert_no_processes();
        assert!(!sandbox.has("out/_SUCCESS") && !sandbox.has("part"), "{script}");
        sandbox.ok("rm -rf started out");
    }
}

#[test]
fn commands_die_with_a_tool_that_is_killed() {
    let sandbox = with_pairs();
    let running = sandbox.start("exec mr-run pairs -m 'touch started; sleep 1000'");
    eventually("the command starts", || sandbox.has("started"));
    running.signal(Signal::KILL);
    running.wait();
    sandbox.assert_no_processes();
}

#[test]
fn an_output_never_replaces_an_input_or_a_users_files() {
    let sandbox = with_pairs();
    sandbox.ok("mr-run pairs -o out; ln -s out link; mkdir mine; cp pairs mine");
    for script in [
        "mr-run pairs -m 'touch ran' -o out",
        "mr-run out -o out --overwrite",
        "mr-run link/part-00000 -o ./out/ --overwrite",
        "mr-run pairs -o mine --overwrite",
        "mr-run pairs -o . --overwrite",
        "mr-run pairs -m false -o out --overwrite",
    ] {
        assert_ne!(sandbox.run(script).status, 0, "{script}");
    }
    sandbox.ok("test ! -e ran -a -e out/_SUCCESS; cmp out/part-00000 sorted; cmp mine/pairs pairs");
}
