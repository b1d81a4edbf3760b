//! Workers on the nodes of a Slurm allocation, each started by an `srun` of its own.
//!
//! One thread owns the allocation. It starts a thread for each launch, and watches the clock.

mod allocation;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;
use std::thread::{self, JoinHandle, Scope};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::{Receiver, Sender, bounded, select, unbounded};

use allocation::{Allocation, Health, Node};

use super::{Arrival, Backend, Demand, Install, Outcome, Recruit, Session};
use crate::job::{Resources, Usage, budget_within};

/// The job stops this long before the time limit, while its workers can still put their work by.
const TIME_TO_STOP: Duration = Duration::from_secs(10);
/// Limits can be changed, and pre-emption shortens them.
const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// A node's prolog may take a while.
const LAUNCH_PATIENCE: Duration = Duration::from_secs(300);
/// A node that has lost a worker is probably gone.
const RELAUNCH_PATIENCE: Duration = Duration::from_secs(20);
const RELAUNCHES: usize = 2;

/// The back end of `--slurm`.
pub struct Slurm {
    options: Vec<OsString>,
    install: Install,
    running: Option<Running>,
}

struct Running {
    losses: Sender<Loss>,
    /// Dropped to end the thread.
    open: Sender<()>,
    thread: JoinHandle<()>,
}

/// A node whose worker is gone.
struct Loss {
    node: String,
    /// Whether another is worth starting there.
    may_return: bool,
}

impl Slurm {
    /// Each of `texts` holds options for `salloc`, quoted as in a shell.
    pub fn new(texts: &[OsString], install: Install) -> Result<Self> {
        let mut options = Vec::new();
        for text in texts {
            let words = shlex::bytes::split(text.as_bytes())
                .filter(|words| words.first().is_some_and(|first| first.starts_with(b"-")))
                .with_context(|| Usage(format!("--slurm-opt {text:?} is no option of salloc")))?;
            options.extend(words.into_iter().map(OsString::from_vec));
        }
        let why = "--slurm-opt asks for an allocation, but this already runs in one";
        ensure!(options.is_empty() || !Allocation::surrounds_us(), Usage(why.into()));
        Ok(Self { options, install, running: None })
    }

    fn report(&self, node: &str, may_return: bool) {
        if let Some(running) = &self.running {
            let _ = running.losses.send(Loss { node: node.to_owned(), may_return });
        }
    }
}

impl Backend for Slurm {
    fn start(&mut self, demand: &Demand, arrivals: Sender<Arrival>) -> Result<()> {
        let ((losses, lost), (open, closed)) = (unbounded(), bounded(0));
        let (options, install, demand) =
            (self.options.clone(), self.install.clone(), demand.clone());
        let thread = thread::spawn(move || {
            let allocation = match Allocation::surrounds_us() {
                true => Allocation::surrounding(),
                false => Allocation::request(&demand.name, &options, &closed, || {
                    let _ =
                        arrivals.send(Arrival::Notice("waiting for Slurm to give nodes".into()));
                }),
            };
            match allocation {
                Ok(allocation) => {
                    let asked = demand.resources;
                    Keeper { allocation, install, asked, arrivals, closed }.run(&lost);
                }
                Err(error) => drop(arrivals.send(Arrival::Stop(error))),
            }
        });
        self.running = Some(Running { losses, open, thread });
        Ok(())
    }

    fn lost(&mut self, host: &str) {
        self.report(host, true);
    }

    fn unfit(&mut self, host: &str) {
        self.report(host, false);
    }

    fn finish(&mut self, _outcome: &Outcome) -> Result<()> {
        if let Some(Running { open, thread, .. }) = self.running.take() {
            drop(open);
            thread.join().expect("the allocation's thread does not panic");
        }
        Ok(())
    }
}

/// Keeps a worker on each node of an allocation.
struct Keeper {
    allocation: Allocation,
    install: Install,
    asked: Resources,
    arrivals: Sender<Arrival>,
    closed: Receiver<()>,
}

impl Keeper {
    /// Returns, and so gives up the allocation, only when the job is over.
    fn run(self, lost: &Receiver<Loss>) {
        thread::scope(|scope| {
            if let Err(error) = self.keep(scope, lost) {
                self.tell(Arrival::Stop(error));
            }
        });
        let _ = self.closed.recv();
    }

    fn keep<'a>(&'a self, scope: &'a Scope<'a, '_>, lost: &Receiver<Loss>) -> Result<()> {
        let mut next_check = Instant::now() + self.time_to_next_check(self.allocation.health()?)?;
        let (report, launches) = unbounded();
        let launch = |node: &'a Node, patience| {
            let report = report.clone();
            scope.spawn(move || report.send(self.recruit(node, patience)).is_ok());
        };
        let nodes = &self.allocation.nodes;
        nodes.iter().for_each(|node| launch(node, LAUNCH_PATIENCE));
        let (mut answers, mut usable, mut losses) = (0, nodes.len(), HashMap::new());
        while usable > 0 {
            select! {
                recv(launches) -> arrival => {
                    let arrival = arrival?;
                    usable -= usize::from(matches!(arrival, Arrival::Missing(..)));
                    self.tell(arrival);
                    answers += 1;
                    if answers == nodes.len() {
                        self.tell(Arrival::Assembled);
                    }
                }
                recv(lost) -> loss => {
                    let Ok(Loss { node: name, may_return }) = loss else { return Ok(()) };
                    self.check()?;
                    let count = losses.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1);
                    match nodes.iter().find(|node| node.name == name) {
                        Some(node) if may_return && *count <= RELAUNCHES => {
                            launch(node, RELAUNCH_PATIENCE);
                        }
                        _ => usable -= 1,
                    }
                }
                recv(self.closed) -> _ => return Ok(()),
                default(next_check.saturating_duration_since(Instant::now())) => {
                    next_check = Instant::now() + self.check()?;
                }
            }
        }
        self.check()?;
        self.tell(Arrival::NoMore);
        Ok(())
    }

    /// A controller that does not answer is no reason to stop: the nodes run on without it.
    fn check(&self) -> Result<Duration> {
        self.time_to_next_check(self.allocation.health().unwrap_or(Health::Running(None)))
    }

    /// Fails if the job must stop.
    fn time_to_next_check(&self, health: Health) -> Result<Duration> {
        let id = &self.allocation.id;
        match health {
            Health::Over(state) => bail!("Slurm has ended allocation {id} ({state})"),
            Health::Running(Some(left)) if left <= TIME_TO_STOP => {
                bail!("Slurm allocation {id} is at its time limit")
            }
            Health::Running(Some(left)) => Ok(POLL_INTERVAL.min(left - TIME_TO_STOP)),
            Health::Running(None) => Ok(POLL_INTERVAL),
        }
    }

    fn recruit(&self, node: &Node, patience: Duration) -> Arrival {
        let (host, memory) = (node.name.clone(), node.memory.map(budget_within));
        let granted = Resources { slots: Some(node.cpus), memory, scratch: Vec::new() };
        match Session::launch(self.allocation.shell(node), &self.install, patience, &self.closed) {
            Ok(session) => Arrival::Worker(Recruit {
                address: Some(host.clone()),
                host,
                resources: self.asked.clone().or(&granted),
                session: Arc::new(session),
            }),
            Err(error) => Arrival::Missing(host, error),
        }
    }

    fn tell(&self, arrival: Arrival) {
        // A driver that no longer listens is about to call `finish`.
        let _ = self.arrivals.send(arrival);
    }
}
