//! Keeps the wished-for containers running, and hands the driver the agent in each.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use crossbeam_channel::{Receiver, Sender};

use super::application::one_line;
use super::dial::{self, Caller};
use super::master::Master;
use super::proto::{self, Allocate, Container, ContainerId, Ended, Launch};
use super::wishes::Wishes;
use crate::cluster::{Arrival, Outcome, Recruit, Session};
use crate::job::Resources;
use crate::storage::hdfs::Site;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// The first heartbeat after a change of wishes. Each later one waits a little longer.
const EAGER_HEARTBEAT: Duration = Duration::from_millis(25);
/// Tasks wait this long after the first worker for the others, which may be nearer their data.
const ASSEMBLY: Duration = Duration::from_secs(1);
/// After a hang-up, YARN has this long to say why the container ended. Then it is given back.
const INQUEST: Duration = Duration::from_secs(3);
/// As long as Hadoop's own masters wait for their resource manager.
const LONGEST_OUTAGE: Duration = Duration::from_secs(900);
/// The job ends after this many failures for each container that it wished for.
const FAILURES_PER_CONTAINER: usize = 4;
/// A host on which this many containers never start is avoided.
const FALSE_STARTS_PER_HOST: usize = 2;

/// What other threads tell the fleet. A container goes by its number.
pub enum Event {
    Called(Box<Caller>),
    NotStarted(i64, anyhow::Error),
    HungUp(i64),
    Progress(f32),
    Finish(Outcome),
}

enum State {
    Starting,
    Working,
    HungUp(Instant),
}

struct Held {
    id: ContainerId,
    host: String,
    state: State,
}

/// What the fleet is given to work with.
pub struct Orders<'a> {
    pub site: &'a Site,
    pub wishes: Wishes,
    /// The hosts of the cluster.
    pub hosts: usize,
    /// How to start the agent in a container.
    pub launch: &'a dyn Fn(i64) -> Launch,
    pub events: &'a Sender<Event>,
    pub arrivals: &'a Sender<Arrival>,
}

pub struct Fleet<'a> {
    orders: Orders<'a>,
    master: &'a mut Master,
    held: BTreeMap<i64, Held>,
    /// What the next heartbeat says.
    news: Allocate,
    asks_are_stale: bool,
    failures: usize,
    false_starts: HashMap<String, usize>,
    first_worker: Option<Instant>,
    is_assembled: bool,
}

impl<'a> Fleet<'a> {
    pub fn new(master: &'a mut Master, orders: Orders<'a>) -> Self {
        Self {
            orders,
            master,
            held: BTreeMap::new(),
            news: Allocate::default(),
            asks_are_stale: true,
            failures: 0,
            false_starts: HashMap::new(),
            first_worker: None,
            is_assembled: false,
        }
    }

    /// Returns the job's outcome when it is over, or fails if it cannot go on.
    pub fn run(mut self, events: &Receiver<Event>) -> Result<Outcome> {
        let (mut pause, mut last_contact) = (EAGER_HEARTBEAT, Instant::now());
        loop {
            pause =
                if self.asks_are_stale { EAGER_HEARTBEAT } else { HEARTBEAT.min(pause * 9 / 8) };
            if self.heartbeat()? {
                last_contact = Instant::now();
            } else if last_contact.elapsed() > LONGEST_OUTAGE {
                bail!("YARN's resource manager does not answer");
            } else {
                pause = HEARTBEAT;
            }
            let next = Instant::now() + pause;
            while let Ok(event) = events.recv_deadline(next) {
                match event {
                    Event::Called(caller) => self.welcome(*caller),
                    Event::NotStarted(number, error) => self.give_back(number, error)?,
                    Event::HungUp(number) => {
                        (self.held.entry(number))
                            .and_modify(|held| held.state = State::HungUp(Instant::now()));
                    }
                    Event::Progress(done) => self.news.progress = done,
                    Event::Finish(outcome) => return Ok(outcome),
                }
            }
            self.give_back_the_silent()?;
            self.announce_assembly();
        }
    }

    /// Returns whether the resource manager took it.
    fn heartbeat(&mut self) -> Result<bool> {
        let mut request = self.news.clone();
        if mem::take(&mut self.asks_are_stale) {
            let hosts: Vec<_> = self.held.values().map(|held| held.host.as_str()).collect();
            request.asks = self.orders.wishes.asks(&hosts);
        }
        let Some(answer) = self.master.allocate(request)? else {
            self.asks_are_stale = true;
            return Ok(false);
        };
        self.news.releases.clear();
        answer.ended.into_iter().try_for_each(|ended| self.mourn(ended))?;
        answer.granted.into_iter().try_for_each(|container| self.start(container))?;
        Ok(true)
    }

    fn start(&mut self, container: Container) -> Result<()> {
        self.asks_are_stale = true;
        // A grant may cross the ask that counted it as lacking.
        if self.held.len() >= self.orders.wishes.count {
            self.news.releases.push(container.id);
            return Ok(());
        }
        let (id, host, number) =
            (container.id.clone(), container.node.host.clone(), container.id.number);
        self.held.insert(number, Held { id, host, state: State::Starting });
        let start =
            self.master.starter(self.orders.site, container, (self.orders.launch)(number))?;
        let events = self.orders.events.clone();
        thread::spawn(move || {
            start().map_err(|e| events.send(Event::NotStarted(number, e)).is_ok())
        });
        Ok(())
    }

    fn welcome(&mut self, Caller { hello, reader, writer, socket }: Caller) {
        let number = hello.container;
        let Some(held @ Held { state: State::Starting, .. }) = self.held.get_mut(&number) else {
            return;
        };
        held.state = State::Working;
        let events = self.orders.events.clone();
        let session = Session::over(reader, writer, move || {
            dial::hang_up(&socket);
            let _ = events.send(Event::HungUp(number));
        });
        let offered = Resources { scratch: hello.scratch, ..Resources::default() };
        let recruit = Recruit {
            host: held.host.clone(),
            address: Some(held.host.clone()),
            resources: self.orders.wishes.resources.clone().or(&offered),
            session: Arc::new(session),
        };
        self.tell(Arrival::Worker(recruit));
        self.first_worker.get_or_insert_with(Instant::now);
        self.announce_assembly();
    }

    fn announce_assembly(&mut self) {
        let working = self.held.values().filter(|held| matches!(held.state, State::Working));
        let is_time = working.count() == self.orders.wishes.count
            || self.first_worker.is_some_and(|arrived| arrived.elapsed() > ASSEMBLY);
        if is_time && !mem::replace(&mut self.is_assembled, true) {
            self.tell(Arrival::Assembled);
        }
    }

    fn mourn(&mut self, Ended { id, diagnostics, exit_status }: Ended) -> Result<()> {
        if exit_status == proto::EXIT_PREEMPTED {
            self.asks_are_stale |= self.held.remove(&id.number).is_some();
            return Ok(());
        }
        self.lose(id.number, anyhow!("exit status {exit_status}: {}", one_line(&diagnostics)))
    }

    fn give_back_the_silent(&mut self) -> Result<()> {
        let is_due =
            |held: &&Held| matches!(held.state, State::HungUp(at) if at.elapsed() > INQUEST);
        let due: Vec<_> = self.held.values().filter(is_due).map(|held| held.id.number).collect();
        due.into_iter().try_for_each(|number| self.give_back(number, anyhow!("it fell silent")))
    }

    fn give_back(&mut self, number: i64, cause: anyhow::Error) -> Result<()> {
        self.news.releases.extend(self.held.get(&number).map(|held| held.id.clone()));
        self.lose(number, cause)
    }

    /// Arranges for a replacement, unless too many containers have failed.
    fn lose(&mut self, number: i64, cause: anyhow::Error) -> Result<()> {
        let Some(Held { host, state, .. }) = self.held.remove(&number) else { return Ok(()) };
        self.asks_are_stale = true;
        self.failures += 1;
        let mut is_hopeless = self.failures >= FAILURES_PER_CONTAINER * self.orders.wishes.count;
        if matches!(state, State::Starting) {
            let count = self.false_starts.entry(host.clone()).or_default();
            *count += 1;
            if *count == FALSE_STARTS_PER_HOST {
                self.news.blacklist.additions.push(host.clone());
                is_hopeless |= self.news.blacklist.additions.len() >= self.orders.hosts;
            }
        }
        if is_hopeless {
            bail!("{} containers failed, the last on {host}: {cause:#}", self.failures);
        }
        if matches!(state, State::Starting) {
            self.tell(Arrival::Missing(host, cause));
        }
        Ok(())
    }

    fn tell(&self, arrival: Arrival) {
        // A driver that no longer listens is about to send the outcome.
        let _ = self.orders.arrivals.send(arrival);
    }
}
