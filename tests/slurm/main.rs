//! `--slurm` against Debian's Slurm. Each test has a cluster of its own, with three nodes that
//! share the working folder but not their scratch disks. It needs root.

#[path = "../cli/support.rs"]
mod support;

use rustix::process::Signal;
use support::{Running, Sandbox, eventually, quickly};

const BED: &str = "$REPOSITORY/tests/ssh/bed.sh";
/// Twelve maps, which note their node.
const MAP: &str = "in --split-size 110K -m 'hostname >>$HERE/mapped; cut -c 1-3' --env HERE=$PWD";
/// Three reduces, which wait while there is a file called `hold`.
const REDUCE: &str =
    "-R 3 -r 'hostname >>$HERE/reducing; while [ -e $HERE/hold ]; do sleep 0.1; done; uniq -c'";

struct Cluster(Sandbox);

impl Cluster {
    fn start() -> Self {
        let cluster = Self(Sandbox::new());
        cluster.0.ok("$REPOSITORY/tests/slurm/cluster.sh ../bed; seq 200000 >in");
        cluster
    }

    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.0.ok(&logged_in(script)).to_string()
    }

    /// Starts a script that runs the job, and waits until all its maps are done.
    fn start_held(&self, script: &str) -> Running {
        self.0.write("hold", "");
        let running = self.0.start(&logged_in(script));
        eventually("a reducer runs", || self.0.has("reducing"));
        running
    }

    #[track_caller]
    fn assert_like_local(&self) {
        self.0.ok("mr-run in -m 'cut -c 1-3' -R 3 -r 'uniq -c' -o local; diff -r local out");
    }

    fn await_empty_queue(&self) {
        eventually("Slurm's queue is empty", || self.ok("squeue --noheader").is_empty());
    }

    /// Checks that a new allocation finishes the job without mapping again.
    #[track_caller]
    fn assert_resumes(&self) {
        assert!(!self.0.has("out/_SUCCESS"));
        self.ok(&format!("rm hold mapped; {} --slurm-opt=--nodes=3 --resume", job()));
        assert!(!self.0.has("mapped"));
        self.assert_like_local();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.0.run(&format!("{BED} down ../bed"));
    }
}

/// A script as it runs on the login node.
fn logged_in(script: &str) -> String {
    let script = shlex::try_quote(script).unwrap();
    format!(
        "export TMPDIR=/var/tmp SLURM_CONF=$(realpath ../bed/shared/slurm.conf)
         exec {BED} on ../bed driver bash -o errexit -o pipefail -c {script}"
    )
}

/// Its program is on the shared disk, which spares most tests the copying.
fn job() -> String {
    format!("mr-run --slurm --remote-bin $(command -v mr-run) {MAP} {REDUCE} -o out")
}

#[test]
fn inside_an_allocation_its_nodes_are_used() {
    let cluster = Cluster::start();
    cluster.ok(&format!("salloc --nodelist=host1,host3 {}", job()));
    cluster.assert_like_local();
    assert_eq!(cluster.ok("sort -u mapped"), "host1\nhost3\n");
    let nested = logged_in("salloc mr-run in --slurm --slurm-opt=--nodes=2");
    cluster.0.refuses(&nested, &["already runs in one"]);
}

#[test]
fn a_node_runs_as_many_tasks_as_it_has_cpus() {
    let cluster = Cluster::start();
    let mapper = "echo 1 >>$HERE/load; sleep 0.2; echo -1 >>$HERE/load";
    for cpus in 1..=2 {
        let most = cluster.ok(&format!(
            ": >load
             salloc -N 1 -c {cpus} mr-run --slurm in --split-size 200K -m '{mapper}' --env HERE=$PWD
             awk '(now += $1) > most {{ most = now }} END {{ print most }}' load"
        ));
        assert_eq!(most, format!("{cpus}\n"));
    }
}

#[test]
fn outside_one_nodes_are_asked_for_and_given_back() {
    let cluster = Cluster::start();
    cluster.ok(&format!("{} --slurm-opt=--nodes=3 --slurm-opt '-p usual -t 5'", job()));
    cluster.assert_like_local();
    assert_eq!(cluster.ok("sort -u mapped"), "host1\nhost2\nhost3\n");
    assert_eq!(cluster.ok("squeue --noheader --states=RUNNING"), "");
    assert_eq!(cluster.ok("find ../bed/hosts/*/tmp -type f"), "");
}

#[test]
fn an_interrupt_gives_back_nodes_and_withdraws_a_request() {
    let cluster = Cluster::start();
    let all = "--slurm-opt=--nodes=3 --slurm-opt=--exclusive";
    let running = cluster.start_held(&format!("exec {} {all}", job()));
    let waiting = cluster.0.start(&logged_in(&format!("exec mr-run in --slurm {all}")));
    eventually("a request waits", || !cluster.ok("squeue --noheader --states=PENDING").is_empty());
    for job in [waiting, running] {
        job.interrupt();
        assert_eq!(job.wait().status, 130);
    }
    cluster.await_empty_queue();
    cluster.assert_resumes();
}

#[test]
fn nodes_are_given_back_even_if_the_driver_is_killed() {
    let cluster = Cluster::start();
    cluster.start_held(&format!("exec {}", job())).signal(Signal::KILL);
    cluster.await_empty_queue();
}

#[test]
fn a_job_that_no_node_can_work_for_ends() {
    let script = logged_in("mr-run in --slurm --slurm-opt=--nodes=2 -T /dev/null/scratch");
    quickly(|| Cluster::start().0.fails(&script, &["host1", "/dev/null/scratch"]));
}

#[test]
fn a_batch_job_resumes_whichever_node_its_script_runs_on() {
    let cluster = Cluster::start();
    cluster.0.write("script", format!("#!/bin/sh\nexec {} --resume\n", job()));
    let first = cluster.start_held("sbatch --wait --nodelist=host1,host2 script");
    cluster.ok("scancel --name=script");
    first.wait();
    let on_host1 = cluster.ok("grep -c host1 mapped");
    cluster.ok("rm hold mapped; sbatch --wait --nodelist=host2,host3 script");
    assert_eq!(cluster.ok("wc -l <mapped"), on_host1);
    cluster.assert_like_local();
}

#[test]
fn a_lost_node_does_not_end_the_job() {
    let cluster = Cluster::start();
    let running = cluster.start_held(&format!("{} --slurm-opt=-N3 --host-timeout 10s", job()));
    cluster.0.ok(&format!("{BED} kill ../bed $(head -n 1 reducing)"));
    eventually("Slurm knows", || !cluster.ok("sinfo --noheader --states=down --Node").is_empty());
    cluster.0.ok("rm hold");
    let ended = running.wait();
    assert_eq!(ended.status, 0, "{ended:?}");
    cluster.assert_like_local();
}

#[test]
fn at_the_time_limit_the_job_stops_and_can_be_resumed() {
    let cluster = Cluster::start();
    let running = cluster.start_held(&format!("salloc --nodes=3 {}", job()));
    // Limits are given in minutes, but an end may be set to the second.
    cluster.ok("scontrol update JobId=1 EndTime=now+40seconds");
    let ended = running.wait();
    assert!(ended.stderr.contains("time limit") && ended.stderr.contains("--resume"), "{ended:?}");
    cluster.assert_resumes();
}

#[test]
fn after_preemption_the_job_can_be_resumed() {
    let cluster = Cluster::start();
    let running = cluster.start_held(&format!("{} --slurm-opt=--nodes=3", job()));
    cluster.ok("srun --partition=urgent --nodes=3 --exclusive true");
    let ended = running.wait();
    assert!(ended.status == 1 && ended.stderr.contains("Slurm has ended"), "{ended:?}");
    cluster.assert_resumes();
}

#[test]
fn the_example_script_runs() {
    let cluster = Cluster::start();
    cluster.ok("sbatch --wait $REPOSITORY/examples/slurm/word-count.sbatch in out || cat slurm-*");
    cluster.0.ok("mr-run in -m :words -r :sum -R 6 -o local; diff -r local out");
}

#[test]
fn what_slurm_refuses_is_named() {
    let cluster = Cluster::start();
    let fails = |script, cause| quickly(|| cluster.0.fails(&logged_in(script), &[cause]));
    fails(
        "mr-run in --slurm --slurm-opt=--partition=absent",
        "invalid partition specified: absent",
    );
    fails("mr-run in --slurm --slurm-opt=--mem=1T", "Memory specification can not be satisfied");
    fails("PATH=$(dirname $(command -v mr-run)) mr-run in --slurm", "cannot run salloc");
    fails(
        "mungekey --create --keyfile key
         munged --foreground --force --key-file key --socket socket --pid-file pid --seed-file seed &
         trap \"kill $!\" EXIT; until [ -e pid ]; do sleep 0.1; done
         sed \"s|socket=.*|socket=$PWD/socket|\" $SLURM_CONF >stranger.conf
         SLURM_CONF=$PWD/stranger.conf mr-run in --slurm",
        "authentication",
    );
    cluster.ok("scontrol shutdown slurmctld");
    fails("mr-run in --slurm", "Unable to contact slurm controller");
}
