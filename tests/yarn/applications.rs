//! `--yarn`, checked against what the resource manager says.

use serde_json::Value;

use crate::store::{JOB, assert_like_local, with_input};
use crate::support::{Running, Sandbox, eventually, quickly};

const APPLICATIONS: &str = "localhost:8088/ws/v1/cluster/apps";
const YARN: &str = "--yarn --yarn-containers 2 -j 1";

/// The resource manager's report on the application with this name.
fn report(sandbox: &Sandbox, name: &str) -> Value {
    let all: Value =
        serde_json::from_slice(&sandbox.ok(&format!("curl -sf {APPLICATIONS}"))).unwrap();
    let mut all = all["apps"]["app"].as_array().into_iter().flatten();
    all.find(|application| application["name"] == name).cloned().unwrap_or_default()
}

/// Checks the final status, and that the application has left nothing staged.
#[track_caller]
fn assert_ended(sandbox: &Sandbox, name: &str, status: &str) -> Value {
    let report = report(sandbox, name);
    assert_eq!(report["finalStatus"], status);
    let staged = format!("store ls hdfs:///tmp/hadoop-yarn/staging/root/.staging/{}", report["id"]);
    assert_eq!(sandbox.ok(&staged), "");
    report
}

/// Starts a job whose reducers wait for ever.
fn start_stuck(sandbox: &Sandbox, url: &str, name: &str) -> Running {
    let reducer = format!("echo $$ >{}; sleep 100", sandbox.path("reducer").display());
    let running = sandbox
        .start(&format!("exec mr-run {url}/in {YARN} --name {name} -r '{reducer}' -o {url}/out"));
    eventually("a reducer runs", || sandbox.has("reducer"));
    running
}

fn await_no_reducer(sandbox: &Sandbox) {
    eventually("the reducer ends", || sandbox.run("kill -0 $(cat reducer)").status != 0);
}

#[test]
fn a_job_runs_in_containers_with_its_files() {
    let (sandbox, url) = with_input();
    sandbox.write("first-three", "#!/bin/sh\necho \"$CONTAINER_ID\" >>\"$LOG\"; cut -c 1-3\n");
    sandbox.ok(&format!(
        "chmod +x first-three
         mr-run {url}/in {} {YARN} --yarn-queue batch --name whole --file first-three \
             --env LOG=$PWD/log -o {url}/out",
        JOB.replace("cut -c 1-3", "./first-three")
    ));
    assert_like_local(&sandbox, &format!("{url}/out"));
    assert_eq!(sandbox.ok("grep -c ^container_ log"), "5\n");
    let report = assert_ended(&sandbox, "whole", "SUCCEEDED");
    assert_eq!(
        (&report["queue"], &report["applicationType"]),
        (&"root.batch".into(), &"mrkit".into())
    );
}

#[test]
fn a_container_is_placed_on_the_host_that_has_the_block() {
    let (sandbox, url) = with_input();
    sandbox.ok(&format!("mkdir small; seq 16 | split -l 1 - small/; store put small {url}/small"));
    for host in ["node1", "node2"] {
        let file =
            format!("$(mr-split {url}/small | awk '$4 == \"{host}\" && !n++ {{ print $1 }}')");
        let ran_on = sandbox.ok(&format!("mr-run {file} --yarn -R 0 -m 'echo $NM_HOST'"));
        assert_eq!(ran_on, format!("{host}\n"));
    }
}

#[test]
fn the_drivers_stdin_and_stdout_serve_too() {
    let (sandbox, _) = with_input();
    sandbox.ok(&format!("cat in/a | mr-run {JOB} --yarn | cmp - <(mr-run in {JOB})"));
}

#[test]
fn a_killed_container_is_replaced() {
    let (sandbox, url) = with_input();
    // The node manager names the container's first process so, whatever it runs.
    let reducer =
        "echo $CONTAINER_ID >>$HERE/log; ! mkdir $HERE/once || kill -KILL $JVM_PID; uniq -c";
    let job = JOB.replace("uniq -c", reducer);
    sandbox.ok(&format!(
        "mr-run {url}/in {job} --yarn --yarn-containers 1 -j 1 --env HERE=$PWD -o {url}/out"
    ));
    assert_like_local(&sandbox, &format!("{url}/out"));
    assert_eq!(sandbox.ok("sort -u log | wc -l"), "2\n");
}

#[test]
fn a_failed_job_fails_its_application() {
    let (sandbox, url) = with_input();
    sandbox.fails(&format!("mr-run {url}/in {YARN} --name failing -m 'exit 7'"), &["exit 7"]);
    let report = assert_ended(&sandbox, "failing", "FAILED");
    assert!(report["diagnostics"].as_str().unwrap().contains("exit 7"), "{report}");
}

#[test]
fn killing_the_application_stops_the_job() {
    let (sandbox, url) = with_input();
    let running = start_stuck(&sandbox, &url, "killed");
    eventually("YARN knows the progress", || {
        report(&sandbox, "killed")["progress"].as_f64() > Some(0.0)
    });
    sandbox.ok(&format!(
        r#"curl -sf -X PUT -H 'Content-Type: application/json' -d '{{"state": "KILLED"}}' \
             {APPLICATIONS}/{}/state?user.name=root"#,
        report(&sandbox, "killed")["id"]
    ));
    let ended = running.wait();
    assert!(ended.status == 1 && ended.stderr.contains("was killed"), "{ended:?}");
    assert_ended(&sandbox, "killed", "KILLED");
    await_no_reducer(&sandbox);
}

#[test]
fn an_interrupt_ends_the_application() {
    let (sandbox, url) = with_input();
    let running = start_stuck(&sandbox, &url, "interrupted");
    running.interrupt();
    assert_eq!(running.wait().status, 130);
    assert_ended(&sandbox, "interrupted", "KILLED");
    await_no_reducer(&sandbox);
}

#[test]
fn streaming_runs_where_hadoop_would() {
    let (sandbox, url) = with_input();
    let job = format!("-input {url}/in -mapper 'cut -c 1-2' -reducer 'uniq -c'");
    sandbox.ok(&format!(
        "mr-streaming -D mapreduce.job.name=streamed -D mapreduce.job.queuename=batch {job} -output {url}/out
         mr-streaming -jt local {job} -output file://$PWD/out
         store cat {url}/out/part-00000 | cmp - out/part-00000"
    ));
    assert_eq!(assert_ended(&sandbox, "streamed", "SUCCEEDED")["queue"], "root.batch");
}

#[test]
fn what_yarn_cannot_give_is_named() {
    let (sandbox, _) = with_input();
    quickly(|| sandbox.fails("mr-run in --yarn --yarn-queue absent", &["unknown queue: absent"]));
    quickly(|| sandbox.refuses("mr-run in --yarn -S 100G", &["YARN's largest"]));
    quickly(|| sandbox.fails("HADOOP_USER_NAME=guest mr-run in --yarn", &["Permission denied"]));
    quickly(|| sandbox.fails("HADOOP_CONF_DIR=$PWD mr-run in --yarn", &["set HADOOP_CONF_DIR"]));
    let no_scratch = "mr-run in --yarn --yarn-containers 1 -T /dev/null/scratch";
    sandbox.fails(no_scratch, &["/dev/null/scratch", "containers failed"]);
    let dead = "cp -r $HADOOP_CONF_DIR conf
        sed -i 's/manager.hostname\\(.*\\)localhost/manager.address\\1localhost:9/' conf/yarn-site.xml
        HADOOP_CONF_DIR=conf mr-run in --yarn";
    quickly(|| sandbox.fails(dead, &["resource manager", "localhost:9: Connection refused"]));
}
