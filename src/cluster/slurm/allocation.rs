//! A Slurm allocation: the one that this process runs in, or one that it asks for.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::{Receiver, after, bounded, select};
use rustix::process::{Pid, Signal, kill_process};

use crate::job::Cancelled;

const NOTABLE_DELAY: Duration = Duration::from_secs(3);

const JOB: &str = "SLURM_JOB_ID";
const NODES: &str = "SLURM_JOB_NODELIST";
const CPUS: &str = "SLURM_JOB_CPUS_PER_NODE";
const MEBIBYTES_PER_NODE: &str = "SLURM_MEM_PER_NODE";
const MEBIBYTES_PER_CPU: &str = "SLURM_MEM_PER_CPU";
const VARIABLES: [&str; 5] = [JOB, NODES, CPUS, MEBIBYTES_PER_NODE, MEBIBYTES_PER_CPU];

/// Nodes that are this job's to use. Dropping it gives back those that were asked for.
pub struct Allocation {
    pub id: String,
    pub nodes: Vec<Node>,
    _holder: Option<Salloc>,
}

/// The job's share of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub cpus: usize,
    /// In bytes, if Slurm shares out memory.
    pub memory: Option<u64>,
}

/// How an allocation is doing.
#[derive(Debug, PartialEq, Eq)]
pub enum Health {
    /// It has this much time left, if it has a limit.
    Running(Option<Duration>),
    /// It is in this state, as Slurm spells it.
    Over(String),
}

impl Allocation {
    /// Whether this process runs inside an allocation.
    pub fn surrounds_us() -> bool {
        env::var_os(JOB).is_some()
    }

    /// The allocation that this process runs in.
    pub fn surrounding() -> Result<Self> {
        let known = VARIABLES.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
        Self::described_by(&known.collect(), None)
    }

    /// Waits in Slurm's queue, until `cancel` is disconnected. A long wait calls `on_delay`.
    ///
    /// `salloc` holds the nodes until its stdin closes, so they are given back even if this
    /// process is killed.
    pub fn request(
        name: &str,
        options: &[OsString],
        cancel: &Receiver<()>,
        on_delay: impl Fn(),
    ) -> Result<Self> {
        let values = VARIABLES.map(|name| format!("\"${name}\"")).join(" ");
        let child = Command::new("salloc")
            .args(["--no-kill", "--no-bell", &format!("--job-name={name}")])
            .args(options)
            .args(["sh", "-c", &format!("printf '%s\\n' {values}; read -r _; true")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C must stop the workers first.
            .process_group(0)
            .spawn();
        let mut salloc = Salloc { child: child.context("cannot run salloc")?, is_waiting: true };
        let stdout = BufReader::new(salloc.child.stdout.take().expect("piped"));
        let mut stderr = salloc.child.stderr.take().expect("piped");
        let complaints = thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = stderr.read_to_end(&mut bytes);
            one_line(&bytes)
        });
        let (tell, printed) = bounded(1);
        thread::spawn(move || {
            let values = VARIABLES.into_iter().zip(stdout.lines().map_while(Result::ok));
            tell.send(values.collect::<HashMap<_, _>>())
        });
        let delay = after(NOTABLE_DELAY);
        let variables = loop {
            select! {
                recv(printed) -> variables => break variables?,
                recv(cancel) -> _ => bail!(Cancelled),
                recv(delay) -> _ => on_delay(),
            }
        };
        salloc.is_waiting = false;
        if variables.len() < VARIABLES.len() {
            drop(salloc);
            let mut cause = complaints.join().unwrap_or_default();
            if cause.contains("Zero Bytes") {
                cause += " (the controller hung up, as it does when authentication fails)";
            }
            bail!("Slurm gave no nodes: {cause}");
        }
        Self::described_by(&variables, Some(salloc))
    }

    fn described_by(variables: &HashMap<&str, String>, holder: Option<Salloc>) -> Result<Self> {
        let get = |name| variables.get(name).with_context(|| format!("{name} is not set"));
        let names = output(Command::new("scontrol").args(["show", "hostnames", get(NODES)?]))?;
        let cpus = expand_counts(get(CPUS)?).with_context(|| format!("{CPUS} is malformed"))?;
        ensure!(names.lines().count() == cpus.len(), "{NODES} and {CPUS} do not agree");
        // Zero stands for all that a node has.
        let bytes = |name| Some(variables.get(name)?.parse::<u64>().ok().filter(|&n| n > 0)? << 20);
        let node = |(name, cpus): (&str, usize)| {
            let by_cpu = bytes(MEBIBYTES_PER_CPU).map(|each| each * cpus as u64);
            Node { name: name.to_owned(), cpus, memory: bytes(MEBIBYTES_PER_NODE).or(by_cpu) }
        };
        let nodes = names.lines().zip(cpus).map(node).collect();
        Ok(Self { id: get(JOB)?.clone(), nodes, _holder: holder })
    }

    /// The command that runs `sh` on a node, with all of the job's CPUs there.
    pub fn shell(&self, node: &Node) -> Command {
        let mut srun = Command::new("srun");
        srun.arg(format!("--jobid={}", self.id))
            .arg(format!("--nodelist={}", node.name))
            .arg(format!("--cpus-per-task={}", node.cpus))
            .args(["--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--job-name=mrkit"])
            .args(["--overlap", "--cpu-bind=none", "--mpi=none"])
            // Otherwise output waits for a newline, and may be labelled or sent to a file.
            .args(["--unbuffered", "sh"])
            .process_group(0);
        for name in ["SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE"] {
            srun.env_remove(name);
        }
        srun
    }

    /// Asks the controller.
    pub fn health(&self) -> Result<Health> {
        let mut squeue = Command::new("squeue");
        squeue.args(["--noheader", "--states=all", "--format=%T %e", "--jobs", &self.id]);
        let answer = output(squeue.env("SLURM_TIME_FORMAT", "%s"))?;
        Ok(match answer.split_whitespace().collect::<Vec<_>>()[..] {
            ["RUNNING" | "CONFIGURING" | "RESIZING" | "SUSPENDED", end, ..] => {
                Health::Running(time_until(end))
            }
            [state, ..] => Health::Over(state.to_owned()),
            [] => Health::Over("gone".to_owned()),
        })
    }
}

struct Salloc {
    child: Child,
    is_waiting: bool,
}

impl Drop for Salloc {
    fn drop(&mut self) {
        if self.is_waiting {
            // It withdraws its request.
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        }
        // This closes its stdin.
        let _ = self.child.wait();
    }
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let ended = command.process_group(0).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(ended.status.success(), "{name} failed: {}", one_line(&ended.stderr));
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}

fn one_line(text: &[u8]) -> String {
    String::from_utf8_lossy(text).trim().replace('\n', "; ").replace(char::is_control, " ")
}

/// Reads `4(x2),8` as 4, 4 and 8.
fn expand_counts(text: &str) -> Option<Vec<usize>> {
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        counts.extend(std::iter::repeat_n(count.parse::<usize>().ok()?, times.parse().ok()?));
    }
    Some(counts)
}

/// Reads seconds since 1970. A word such as `NONE` gives `None`.
fn time_until(end: &str) -> Option<Duration> {
    let end = UNIX_EPOCH.checked_add(Duration::from_secs(end.parse().ok()?))?;
    Some(end.duration_since(SystemTime::now()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_counts_are_expanded() {
        assert_eq!(expand_counts("72(x2),36"), Some(vec![72, 72, 36]));
        assert_eq!(expand_counts("72(x),36"), None);
    }
}
