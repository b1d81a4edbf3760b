//! `mr-job`, and the limits of the history.

use bstr::ByteSlice;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Sandbox, eventually};

/// Maps its first split, and hangs on the others until the file `released` appears.
const STUCK: &str = "mr-run in --split-size 1k -j 1 -o out --name stuck -m \
    '[ $mapreduce_task_partition = 0 ] || until [ -e $PWD/released ]; do
        echo reporter:status:waiting to go >&2; touch $PWD/started; sleep 0.1
    done; cat'";

fn numbers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 1000 >in");
    sandbox
}

fn objects(sandbox: &Sandbox, verb: &str) -> Vec<Value> {
    let text = sandbox.ok(&format!("mr-job {verb} --json"));
    text.lines().map(|line| serde_json::from_slice(line).unwrap()).collect()
}

fn states(sandbox: &Sandbox) -> Vec<Value> {
    objects(sandbox, "list --all").iter().map(|job| job["state"].clone()).collect()
}

#[test]
fn finished_jobs_are_listed_and_found_by_name_or_id() {
    let sandbox = numbers();
    sandbox.fails("mr-job status", &["no job is on record"]);
    sandbox.run("mr-run in -R 3 --name first; mr-run in -m 'echo broken >&2; exit 3'");
    assert_eq!(states(&sandbox), ["failed", "succeeded"]);

    let first = &objects(&sandbox, "status first")[0];
    assert_eq!(first["counters"]["Map-Reduce Framework"]["Map input records"], 1000);
    let parts = first["partitions"].as_array().unwrap();
    assert_eq!(parts.iter().map(|part| part["records"].as_u64().unwrap()).sum::<u64>(), 1000);
    let end_of_id = &first["job"].as_str().unwrap()[10..];
    assert_eq!(&objects(&sandbox, &format!("report {end_of_id}"))[0], first);

    let latest = &objects(&sandbox, "status")[0];
    assert_eq!(latest["failures"][0]["stderr"][0], "broken");
    assert_eq!(latest["failures"][0]["attempts"].as_array().unwrap().len(), 4);
    sandbox.fails("mr-job status ../..", &["no job \"../..\""]);
}

#[test]
fn logs_are_chosen_by_task_and_cannot_steer_the_terminal() {
    let sandbox = numbers();
    sandbox.ok(r#"mr-run in --split-size 2k --name $'\e]0;x\a' -m \
        'printf "\e[2J$mapreduce_task_partition\n" >&2; [[ $mapreduce_task_attempt_id != *1_0 ]]'"#);
    assert_eq!(objects(&sandbox, "logs").len(), 3);
    assert_eq!(objects(&sandbox, "logs --task m_000001").len(), 2);
    assert_eq!(
        sandbox.ok("mr-job logs --failed"),
        "==> m_000001_0 on localhost: failed <==\n\\u{1b}[2J1\n"
    );
    assert!(!sandbox.ok("mr-job list; mr-job status --all; mr-job report").contains(&0x1b));
    sandbox.fails("mr-job logs --task r_000009", &["has no task"]);
}

#[test]
fn a_running_job_is_shown_then_killed_then_resumed() {
    let sandbox = numbers();
    let job = sandbox.start(STUCK);
    eventually("the status shows", || {
        sandbox.run("mr-job status").stdout.contains_str(": waiting to go")
    });
    assert_eq!(objects(&sandbox, "status")[0]["progress"]["map"]["tasks_done"], 1);
    sandbox.fails("mr-job clean stuck", &["is running"]);
    assert_eq!(sandbox.ok("mr-job clean --all"), "");

    assert_eq!(objects(&sandbox, "kill")[0]["state"], "stopped");
    let ended = job.wait();
    assert!(ended.status == 1 && ended.stderr.contains("stopped by mr-job kill"), "{ended:?}");
    sandbox.assert_no_processes();
    sandbox.fails("mr-job kill", &["no job is running"]);

    sandbox.ok(&format!("touch released; {STUCK} --resume; sort in | cmp - out/part-00000"));
    assert_eq!(states(&sandbox), ["succeeded"]);
}

#[test]
fn kept_work_is_cleaned_only_on_request() {
    let sandbox = numbers();
    let job = sandbox.start(&format!("mr-run in >/dev/null; exec {STUCK}"));
    eventually("a map hangs", || sandbox.has("started"));
    job.signal(Signal::KILL);
    job.wait();
    assert_eq!(states(&sandbox), ["died", "succeeded"]);
    assert_eq!(sandbox.ok("mr-job clean --all --older-than 1h"), "");
    assert_eq!(objects(&sandbox, "clean").len(), 1);
    assert_eq!(states(&sandbox), ["died"]);
    sandbox.assert_no_processes();
    sandbox.ok("mr-job clean stuck");
    assert!(states(&sandbox).is_empty());
    sandbox.assert_no_scratch();
}

#[test]
fn the_history_keeps_to_its_size() {
    let sandbox = numbers();
    let bytes = sandbox.ok("export MRKIT_HISTORY_SIZE=1M
        for name in a b c d; do mr-run in -m 'head -c 400000 /dev/zero >&2' --name $name; done
        mr-job list | grep -o ' [a-d] -m' >left
        mr-run in --split-size 500 -m 'head -c 400000 /dev/zero >&2'
        find $XDG_STATE_HOME -type f -exec cat {} + | wc -c");
    assert_eq!(sandbox.read("left"), " d -m\n c -m\n");
    assert!(
        (800_000..1 << 20).contains(&bytes.to_string().trim().parse::<u64>().unwrap()),
        "{bytes}"
    );
}

#[test]
fn the_history_keeps_to_its_count() {
    let sandbox = numbers();
    let left = sandbox.ok("mr-run in >/dev/null; cd $XDG_STATE_HOME/mrkit/jobs; real=$(echo job_*)
        mkdir job_1000000000{100..620}_0001
        tee job_1000000000{100..620}_0001/events.jsonl <$real/events.jsonl >/dev/null
        mr-run $OLDPWD/in >/dev/null; ls | sed -n '1p;$='");
    assert_eq!(left, "job_1000000000123_0001\n500\n");
}

#[test]
fn no_secret_is_on_record() {
    let sandbox = numbers();
    let job = r#"export DB_PASSWORD=swordfish; mr-run in --env API_KEY=hunter22 --env PLAIN=unspoken \
        -m "yes \$API_KEY | head -n 50000" -r "echo \$API_KEY >&2; test $DB_PASSWORD = x""#;
    let error = sandbox.fails(job, &["stderr: <redacted>", r#"API_KEY="$API_KEY""#]);
    assert!(!error.contains("hunter22"), "{error}");
    assert_eq!(sandbox.ok("grep -rlE 'swordfish|hunter22|unspoken' $XDG_STATE_HOME || true"), "");
    assert_eq!(
        objects(&sandbox, "status")[0]["partitions"][0]["heavy_keys"][0]["key"],
        "<redacted>"
    );
}

#[test]
fn a_value_that_only_sounds_secret_changes_no_result() {
    let job = "mr-run in -R 0 --env MAX_TOKENS=100000 --counters counters \
        -m 'echo reporter:counter:Mine,Tokens,$MAX_TOKENS >&2; echo $MAX_TOKENS'; grep Mine counters";
    assert_eq!(numbers().ok(job), "100000\nMine\tTokens\t100000\n");
}
