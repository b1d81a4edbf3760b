//! Whatever happens to one host or to the driver, the output is that of a local run.

use rustix::process::Signal;

use crate::bed::{Bed, assert_says, succeeded};
use crate::support::eventually;

const REDUCE: &str = r#""kind":"Reduce""#;

#[track_caller]
fn survives_killing_host2(job: &str, local: &str) -> Bed {
    let bed = Bed::new();
    let job = bed.start(job);
    bed.await_gate();
    bed.apply("kill", "host2");
    assert_says(&succeeded(job), &["lost host2"]);
    bed.assert_as_local("out", local);
    bed.assert_clean();
    bed
}

#[test]
fn a_host_is_killed_during_the_maps() {
    let bed = survives_killing_host2("$RUN in -m './gate 3; cat' -R 3 -o out", "in -R 3");
    assert_eq!(bed.events(&["withdrawn"]), 2, "its two finished maps ran again");
}

#[test]
fn a_host_is_killed_with_the_maps_of_piped_input() {
    survives_killing_host2("cat in | $RUN -m './gate 2; cat' -R 2 -o out", "in -R 2");
}

#[test]
fn a_host_is_killed_during_the_reduces() {
    survives_killing_host2("$RUN in -r './gate 1; cat' -R 6 -o out", "in -R 6");
}

#[test]
fn a_host_is_killed_during_the_shuffle() {
    let bed = Bed::new();
    bed.on("host2", "tc qdisc add dev eth0 root tbf rate 400kbit burst 16k latency 5s");
    let job =
        bed.start("echo | $RUN >/dev/null; $RUN in -m 'sleep 0.1; cat' -R 3 --slow-start 1 -o out");
    eventually("a peer copies from host2", || {
        !bed.on("host2", "ss -Htn dst 10.77.0.1 | awk '$3 > 0'").is_empty()
    });
    bed.apply("kill", "host2");
    assert_says(&succeeded(job), &["lost host2"]);
    bed.assert_as_local("out", "in -R 3");
    bed.assert_clean();
}

#[test]
fn a_host_is_cut_off_and_returns() {
    let bed = Bed::new();
    let job =
        bed.start("$RUN in -r './gate 1 rejoined; cat' -R 6 -o $SHARED/out --host-timeout 3s");
    bed.await_gate();
    bed.apply("cut", "host2");
    // Its reducer now finishes and writes to the shared folder, unheard.
    bed.signal("released");
    eventually("host2 is given up", || bed.events(&[r#""event":"lost""#]) > 0);
    bed.apply("heal", "host2");
    eventually("host2 is back", || bed.events(&["joined", "host2"]) == 2);
    bed.signal("rejoined");
    assert_says(&succeeded(job), &["lost host2: no answer in 3s"]);
    assert_eq!(bed.events(&["committed", REDUCE]), 6);
    bed.assert_as_local("$SHARED/out", "in -R 6");
    bed.assert_clean();
}

#[test]
fn a_worker_that_is_cut_off_stops_its_tasks_by_itself() {
    let bed = Bed::new();
    let job = bed.start("cat in | $RUN -m './gate 2; cat' -o out --host-timeout 3s");
    bed.await_gate();
    bed.apply("cut", "host2");
    succeeded(job);
    bed.assert_as_local("out", "in");
    bed.assert_clean();
}

#[test]
fn the_next_job_removes_what_a_lost_host_kept_in_vain() {
    let bed = Bed::new();
    let job = bed.start("$RUN in -m './gate 2; cat' -o out --host-timeout 3s");
    bed.await_gate();
    bed.apply("cut", "host2");
    succeeded(job);
    bed.assert_no_processes();
    assert_ne!(bed.on("host2", "ls /var/tmp"), "");
    bed.apply("heal", "host2");
    bed.ok("echo host2 >hosts; echo | $RUN");
    bed.assert_clean();
}

#[test]
fn a_hosts_disk_is_full() {
    let bed = Bed::new();
    bed.on("host2", "mount -t tmpfs -o size=500k tmpfs /var/tmp");
    let ended = succeeded(bed.start("$RUN in -m 'sleep 0.1; cat' -R 3 -o out"));
    assert_says(&ended, &["No space left on device"]);
    bed.assert_as_local("out", "in -R 3");
    bed.assert_clean();
}

#[test]
fn a_host_that_keeps_failing_is_dropped() {
    let bed = Bed::new();
    let ended = succeeded(
        bed.start("$RUN in -m '[ $(hostname) != host2 ] || exit 3; sleep 0.2; cat' -o out"),
    );
    assert_says(&ended, &["host2 kept failing"]);
    assert_eq!(bed.events(&[r#""ending":"failed""#]), 3);
    bed.assert_as_local("out", "in");
}

#[test]
fn a_host_that_is_ten_times_slower_is_outrun() {
    let bed = Bed::new();
    let mapper = "if [ $(hostname) = host2 ]; then sleep 10; else sleep 1; fi; cat";
    bed.ok(&format!("head -n 35000 in >few; $RUN few -m '{mapper}' --speculate -o out"));
    assert_eq!(bed.events(&[r#""ending":"outrun""#]), 1);
    bed.assert_as_local("out", "few");
    bed.assert_clean();
}

#[test]
fn damaged_map_output_is_made_again() {
    let bed = Bed::new();
    let job = bed.start("$RUN in -m './gate 3; cat' -R 3 --slow-start 1 -o out");
    bed.await_gate();
    bed.on("host2", "for run in /var/tmp/*/*/*.out; do printf '!' | dd of=$run bs=1 seek=999 conv=notrunc; done");
    bed.signal("released");
    assert_says(&succeeded(job), &["checksum"]);
    bed.assert_as_local("out", "in -R 3");
}

/// Were two attempts of a map mixed, some records would come twice and others not at all.
#[test]
fn no_result_mixes_two_attempts_of_a_random_mapper() {
    let bed = Bed::new();
    let job = bed.start(
        r#"$RUN in -m 'awk -v seed=$RANDOM "BEGIN { srand(seed) } { print rand() \"\t\" \$2 }"' \
            -r './gate 2; cut -f 2' -R 6 -o out
        sort -n out/part-* | cmp - <(seq 150000)"#,
    );
    bed.await_gate();
    bed.apply("kill", "host2");
    succeeded(job);
    assert!(bed.events(&["withdrawn", REDUCE]) > 0, "a finished reduce started over");
}

#[test]
fn losing_the_host_that_holds_the_input_fails_the_job() {
    let bed = Bed::new();
    let job = bed.start("cp in $BED/hosts/host2/home; $RUN host2:in -m './gate 2; cat' -o out");
    bed.await_gate();
    bed.apply("kill", "host2");
    let ended = job.wait();
    assert_eq!(ended.status, 1);
    assert_says(&ended, &["the host host2 holds input"]);
    bed.ok("test ! -e out/_SUCCESS");
}

#[test]
fn the_driver_is_killed_and_resumed() {
    let bed = Bed::new();
    let command = "exec $RUN in -m './gate 3; cat' -R 3 -o out";
    let job = bed.start(command);
    bed.await_gate();
    eventually("all other maps are done", || bed.events(&["committed"]) == 12);
    job.signal(Signal::KILL);
    job.wait();
    bed.assert_no_processes();

    bed.signal("released");
    assert_says(&succeeded(bed.start(&format!("{command} --resume"))), &["reusing 12 of 16 tasks"]);
    bed.assert_as_local("out", "in -R 3");
    bed.assert_clean();
}

#[test]
fn ctrl_c_stops_every_host_and_keeps_finished_reduces() {
    let bed = Bed::new();
    let command = "exec $RUN in -r './gate 1; cat' -R 6 -o $SHARED/out";
    let job = bed.start(command);
    eventually("the other reduces are done", || bed.events(&["committed", REDUCE]) == 5);
    job.interrupt();
    let ended = job.wait();
    assert_eq!(ended.status, 130);
    assert_says(&ended, &["of finished work", "--resume"]);
    bed.assert_no_processes();

    bed.signal("released");
    bed.apply("kill", "host1");
    succeeded(bed.start(&format!("{command} --resume --host-timeout 2s")));
    assert_eq!(bed.events(&["reused", REDUCE]), 5);
    bed.assert_as_local("$SHARED/out", "in -R 6");
    bed.assert_clean();
}
