//! Three hosts and a driver, as `bed.sh` makes them, for one test.

use std::fs;

use bstr::{BString, ByteSlice};

use crate::support::{Ended, Running, Sandbox, eventually};

/// Run before a command, it holds up `host2` from its Nth call on, and the other hosts until then.
/// The files that it waits for are in `$SHARED`.
const GATE: &str = r#"#!/bin/sh
await() { until [ -e "$SHARED/$1" ]; do sleep 0.05; done; }
if [ "$(hostname)" != host2 ]; then
    await "${2:-reached}"
elif echo >>~/calls && [ "$(wc -l <~/calls)" -ge "$1" ]; then
    touch "$SHARED/reached"
    await released
fi
"#;

/// Scripts run in the driver's private folder, where `in` holds pairs and `hosts` lists the hosts.
/// `$RUN` is `mr-run` on those hosts, and `$BED` the folder of the bed.
pub struct Bed(Sandbox);

impl Bed {
    pub fn new() -> Self {
        let bed = Self(Sandbox::new());
        bed.0.ok(r#""$REPOSITORY/tests/ssh/bed.sh" up bed 3"#);
        bed.0.write("bed/driver/gate", GATE);
        bed.ok(r#"chmod +x gate; printf 'host%s slots=1\n' 1 2 3 >hosts
            seq 150000 | awk '{ print $1 * 7919 % 1009 "\t" $1 "\tsome text to go with it" }' >in"#);
        bed
    }

    pub fn start(&self, script: &str) -> Running {
        let quoted = shlex::try_quote(script).unwrap();
        self.0.start(&format!(
            r#"export BED=$PWD/bed; export SHARED=$BED/shared MRKIT_SSH="ssh -F $BED/ssh_config"
            export RUN="mr-run --hosts hosts --env SHARED=$SHARED --split-size 400k"
            cd bed/driver
            exec "$REPOSITORY/tests/ssh/bed.sh" on "$BED" driver bash --norc -eo pipefail -c {quoted}"#
        ))
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> BString {
        succeeded(self.start(script)).stdout
    }

    #[track_caller]
    pub fn fails(&self, script: &str, phrases: &[&str]) {
        let ended = self.start(script).wait();
        assert_eq!(ended.status, 1, "{script}\n{}", ended.stderr);
        assert_says(&ended, phrases);
    }

    /// Runs a script on a host, without ssh.
    #[track_caller]
    pub fn on(&self, host: &str, script: &str) -> BString {
        let quoted = shlex::try_quote(script).unwrap();
        self.0.ok(&format!(r#""$REPOSITORY/tests/ssh/bed.sh" on bed {host} sh -c {quoted}"#))
    }

    /// Does one of `kill`, `cut`, `heal` and `isolate` to a host.
    pub fn apply(&self, verb: &str, host: &str) {
        self.0.ok(&format!(r#""$REPOSITORY/tests/ssh/bed.sh" {verb} bed {host}"#));
    }

    #[track_caller]
    pub fn await_gate(&self) {
        eventually("host2 reaches the gate", || self.0.has("bed/shared/reached"));
    }

    pub fn signal(&self, name: &str) {
        self.0.write(&format!("bed/shared/{name}"), "");
    }

    /// The events so far, of all jobs, whose lines hold all of `phrases`.
    pub fn events(&self, phrases: &[&str]) -> usize {
        let jobs = fs::read_dir(self.0.path("../home/state/mrkit/jobs")).into_iter().flatten();
        let logs = jobs.filter_map(|job| fs::read(job.ok()?.path().join("events.jsonl")).ok());
        let matches = |line: &&[u8]| phrases.iter().all(|phrase| line.contains_str(phrase));
        logs.map(|log| log.lines().filter(matches).count()).sum()
    }

    /// Checks the parts in `folder` against those of a local run with `flags`.
    #[track_caller]
    pub fn assert_as_local(&self, folder: &str, flags: &str) {
        self.ok(&format!(
            "mr-run --split-size 400k {flags} -o local --overwrite; diff -r local {folder} >&2"
        ));
    }

    /// Waits until no living host runs anything but its process 1, its timer and sshd.
    #[track_caller]
    pub fn assert_no_processes(&self) {
        let others =
            "ps -e -o args | grep -vE '^(COMMAND|sshd|sleep 3600|ps |grep )|bed.sh init' || true";
        for host in self.living() {
            eventually(&format!("{host} is idle"), || self.on(host, others).is_empty());
        }
        assert_eq!(self.ok(r#"pgrep -fa "^ssh -F $BED/" || true"#), "");
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        self.assert_no_processes();
        self.0.assert_no_scratch();
        for host in self.living() {
            assert_eq!(self.on(host, "ls -A /var/tmp"), "", "on {host}");
        }
    }

    fn living(&self) -> impl Iterator<Item = &'static str> {
        let hosts = ["host1", "host2", "host3"].into_iter();
        hosts.filter(|host| self.0.has(&format!("bed/pids/{host}")))
    }
}

impl Drop for Bed {
    fn drop(&mut self) {
        self.0.run(r#""$REPOSITORY/tests/ssh/bed.sh" down bed"#);
    }
}

#[track_caller]
pub fn succeeded(running: Running) -> Ended {
    let ended = running.wait();
    assert_eq!(ended.status, 0, "{}", ended.stderr);
    ended
}

#[track_caller]
pub fn assert_says(ended: &Ended, phrases: &[&str]) {
    for phrase in phrases {
        assert!(ended.stderr.contains(phrase), "no {phrase:?} in: {}", ended.stderr);
    }
}
