//! `mr-run` on one machine: its output folder, attempts, task variables, side files and record.

use crate::support::{Sandbox, eventually};

/// A sandbox with 1,000 numbers in `in`, which `--split-size 1k` cuts into four.
fn numbers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 1000 >in");
    sandbox
}

#[test]
fn stdout_is_the_parts_in_order_whatever_the_slots() {
    let sandbox = numbers();
    for flags in [
        "-R 5",
        "-R 5 -r cat",
        "-R 70 -r :count",
        "-R 70 --total-order --output-codec zstd",
        "-R 0",
        "-R 0 -m cat",
        "-R 3 --total-order",
        "-R 0 --output-codec gzip",
    ] {
        sandbox.ok(&format!(
            "mr-run in --split-size 300 {flags} -o out --overwrite -j 1; test -e out/_SUCCESS
            for slots in 1 2 7; do
                mr-run in --split-size 300 {flags} -j $slots | cmp - <(cat out/part-*)
            done"
        ));
    }
    sandbox.assert_no_scratch();
}

#[test]
fn a_total_order_has_even_parts_that_sort_end_to_end() {
    let sandbox = numbers();
    let lines = sandbox.ok("mr-run in --split-size 1k -R 4 --total-order -k 1:n -o out
        cat out/part-* | cmp - in; for part in out/part-*; do wc -l <$part; done");
    assert_eq!(lines, "250\n250\n250\n250\n");
}

#[test]
fn pipes_and_files_keep_the_order_of_the_arguments() {
    let sandbox = Sandbox::new();
    let script = "echo k,1 >a; echo k,4 >b; echo k,2 | mr-run -t , a - <(echo k,3) b";
    assert_eq!(sandbox.ok(script), "k,1\nk,2\nk,3\nk,4\n");
}

#[test]
fn an_endless_pipe_is_mapped_as_it_arrives() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.ok("{ yes || true; } | mr-run -R 0 -m cat --split-size 10k | head -n 2"),
        "y\ny\n"
    );
    sandbox.assert_no_processes();
    sandbox.assert_no_scratch();
}

#[test]
fn a_mappers_header_is_printed_once_even_if_the_first_split_has_none() {
    let sandbox = numbers();
    let job = "mr-run in --split-size 1k -R 0 --map-format csv";
    let mapper = r#"-m "awk '/^[59]00$/ { print \"n,m\"; print \$1 \",x\" }'""#;
    assert_eq!(sandbox.ok(&format!("{job} {mapper}")), "n,m\n500,x\n900,x\n");
    let compressed = sandbox.ok(&format!("{job} {mapper} --output-codec gzip | zcat"));
    assert_eq!(compressed, "n,m\n500,x\n900,x\n");
    sandbox.fails(&format!("{job} -m cat"), &["another header", "--no-header"]);
}

#[test]
fn an_existing_output_is_refused_before_any_work() {
    let sandbox = numbers();
    sandbox.ok("mr-run in -o out -R 3; mkdir mine; echo precious >mine/notes");
    sandbox.fails("mr-run in -o out -m 'touch ran'", &["already exists", "--overwrite"]);
    sandbox.fails("mr-run in -o mine --overwrite -m 'touch ran'", &["notes", "no job wrote"]);
    sandbox.fails("mr-run out -o out --overwrite", &["holds the input"]);
    sandbox.refuses("mr-run in -o far:out --ssh 'touch ran'", &["cannot be on another host"]);
    assert!(!sandbox.has("ran"));
}

#[test]
fn an_earlier_output_is_replaced_only_by_a_whole_one() {
    let sandbox = numbers();
    sandbox.ok("mr-run in -o out -R 3; cp -r out before");
    sandbox.fails("mr-run in -o out --overwrite -r false", &["exited with status 1"]);
    sandbox.ok("diff -r out before");
    assert_eq!(sandbox.ok("mr-run in -o out --overwrite; ls -A out"), "_SUCCESS\npart-00000\n");
    sandbox.assert_no_scratch();
}

#[test]
fn only_the_winning_attempt_counts() {
    let sandbox = numbers();
    sandbox.write(
        "flaky",
        r#"echo "reporter:counter:Mine,$1,1" >&2; cat
        echo $mapreduce_task_attempt_id >$mapreduce_task_output_dir/$1$mapreduce_task_partition
        [[ $mapreduce_task_attempt_id == *_2 ]]"#,
    );
    let ended = sandbox.run(
        "mr-run in --split-size 1k -m 'bash flaky m' -r 'bash flaky r' -o out --counters counters
        sort in | cmp - out/part-00000; ls out; cat out/[mr]? | grep -c '_2$'
        grep -E 'Mine|Failed|Map input' counters | cut -f 2,3",
    );
    assert_eq!(
        ended.stdout,
        "_SUCCESS\nm0\nm1\nm2\nm3\npart-00000\nr0\n5\n\
         Failed map tasks\t8\nFailed reduce tasks\t2\nMap input records\t1000\nm\t4\nr\t1\n"
    );
    assert!(ended.stderr.contains("m_000000 and 4 more had to be tried again"), "{}", ended.stderr);
}

#[test]
fn side_files_are_never_lost_quietly() {
    let sandbox = numbers();
    let write =
        |name| format!("mr-run in --split-size 1k -m 'touch $mapreduce_task_output_dir/{name}'");
    sandbox.fails(&write("x"), &["side file", "-o"]);
    sandbox.fails(&format!("{} -o a", write("x")), &["both", "side file \"x\""]);
    sandbox.fails(&format!("{} -o b", write("_SUCCESS")), &["a name that the job needs"]);
    assert!(!sandbox.has("a/_SUCCESS") && !sandbox.has("b/_SUCCESS"));
}

#[test]
fn a_task_gets_as_many_attempts_as_were_asked_for() {
    let sandbox = numbers();
    let job = "mr-run in -m 'echo >>tries; echo broken >&2; exit 3' -o out";
    sandbox.fails(job, &["status 3", "stderr: broken", "tried 4 times"]);
    sandbox.fails(&format!("{job} --attempts 1"), &["status 3"]);
    assert_eq!(sandbox.read("tries").len(), 5);
    assert!(!sandbox.has("out"));
}

#[test]
fn a_stuck_task_times_out_but_a_slow_reader_is_waited_for() {
    let sandbox = numbers();
    sandbox.fails(
        "mr-run in -m 'sleep 600' --timeout 500ms --attempts 1",
        &["no progress", "--timeout"],
    );
    sandbox.assert_no_processes();
    assert_eq!(sandbox.ok("seq 100000 | mr-run --timeout 1s | { sleep 2; wc -l; }"), "100000\n");
}

#[test]
fn damaged_map_output_is_made_again() {
    let sandbox = numbers();
    sandbox.write(
        "vandal",
        "cat; [ $mapreduce_task_partition = 3 ] || exit 0
        printf '!' | dd of=$(echo $TMPDIR/*/m_000000_0/spill0.out) bs=1 seek=99 conv=notrunc status=none",
    );
    sandbox
        .ok("mr-run in --split-size 1k -j 1 -m 'sh vandal' -o out; sort in | cmp - out/part-00000");
}

#[test]
fn shipped_files_make_a_private_working_folder() {
    let sandbox = numbers();
    sandbox.write("data/words", "shipped\n");
    sandbox.write("list", "cat words; ls; touch litter");
    assert_eq!(
        sandbox.ok("mr-run in -R 0 -m 'sh list' --file data/words"),
        "shipped\ndata\nlist\nwords\n"
    );
    assert!(!sandbox.has("litter"));
    sandbox.fails("mr-run in --file absent", &["cannot ship \"absent\""]);
}

#[test]
fn a_job_is_on_record_in_a_private_folder_without_its_variables() {
    let sandbox = numbers();
    let record =
        sandbox.ok("mr-run in -R 3 --env TOKEN=hunter2 -m cat >/dev/null; cd $XDG_STATE_HOME/mrkit
        stat -c %a .; ls jobs/job_*; grep -c '>mapreduce.job.reduces<' jobs/*/job.xml
        ! grep -r hunter2 .");
    assert_eq!(record, "700\nevents.jsonl\njob.split\njob.splitmetainfo\njob.xml\nlogs\n1\n");
}

#[test]
fn kept_scratch_serves_the_stages() {
    let sandbox = numbers();
    let ended = sandbox.run("mr-run in --split-size 1k -m cat --keep-scratch >want");
    assert!(ended.stderr.contains("kept scratch in"), "{}", ended.stderr);
    sandbox.ok("mr-reduce $TMPDIR/*/m_*/*.out | cmp - want; mr-map $TMPDIR/*/splits | cmp - in");
}

#[test]
fn ctrl_c_on_piped_input_leaves_nothing() {
    let sandbox = numbers();
    let job = sandbox.start("exec mr-run -m 'touch started; sleep 600' -o out < <(cat in)");
    eventually("the mapper runs", || sandbox.has("started"));
    job.interrupt();
    assert_eq!(job.wait().status, 130);
    assert!(!sandbox.has("out"));
    sandbox.assert_no_processes();
    sandbox.assert_no_scratch();
}
