//! A cluster that exists only as a queue of future events, and that checks the scheduler's promises.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::job::{AttemptId, TaskId, TaskKind};
use crate::schedule::{
    Action, Capacity, Defeat, Ending, Event, HostId, Placement, Policy, Pulse, Scheduler, TaskSpec,
    WorkerId,
};

const SECOND: Duration = Duration::from_secs(1);
const GIVE_UP: Duration = Duration::from_secs(200_000);

/// Probabilities. Host 0 is spared the faults of hosts.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub host_dies: f64,
    pub host_is_cut_off: f64,
    pub host_is_slow: f64,
    pub host_is_broken: f64,
    pub attempt_fails: f64,
    pub attempt_hangs: f64,
    pub fetch_fails: f64,
    pub map_varies: f64,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub hosts: u32,
    pub slots: usize,
    pub maps: u32,
    pub reduces: u32,
    pub plans_reduces_late: bool,
    pub pinned_share: f64,
    pub faults: Faults,
    pub policy: Policy,
}

enum Step {
    Tell(Event),
    /// What a worker says. It arrives late if the worker is cut off, even after its dismissal.
    Say(WorkerId, Event),
    Die(WorkerId),
    Second,
}

#[derive(Default)]
struct Host {
    slow: bool,
    broken: bool,
    gone: bool,
    cut_off: std::ops::Range<Duration>,
    /// With whether each is hanging.
    attempts: BTreeMap<AttemptId, bool>,
}

struct Simulation<'a> {
    scenario: &'a Scenario,
    random: fastrand::Rng,
    scheduler: Scheduler,
    now: Duration,
    future: BTreeMap<(Duration, u64), Step>,
    steps: u64,
    hosts: Vec<Host>,
    placements: Vec<Placement>,
    /// Every attempt ever launched, with the `version` at that time.
    launched: BTreeMap<AttemptId, u64>,
    digests: BTreeMap<AttemptId, u64>,
    committed: BTreeMap<TaskId, (AttemptId, WorkerId)>,
    maps_committed: u32,
    latest_digests: BTreeMap<TaskId, u64>,
    /// How often a map has committed other output than before.
    version: u64,
    copying: Vec<(AttemptId, WorkerId)>,
}

impl Scenario {
    /// Runs the job to its end. Panics if the scheduler breaks a promise.
    pub fn run(&self) -> Result<(), Defeat> {
        let mut simulation = Simulation {
            scenario: self,
            random: fastrand::Rng::with_seed(self.seed),
            scheduler: Scheduler::new(self.policy.clone()),
            now: Duration::ZERO,
            future: BTreeMap::new(),
            steps: 0,
            hosts: Vec::new(),
            placements: Vec::new(),
            launched: BTreeMap::new(),
            digests: BTreeMap::new(),
            committed: BTreeMap::new(),
            maps_committed: 0,
            latest_digests: BTreeMap::new(),
            version: 0,
            copying: Vec::new(),
        };
        simulation.add_hosts();
        simulation.add_tasks();
        simulation.run()
    }
}

impl Simulation<'_> {
    fn add_hosts(&mut self) {
        let faults = self.scenario.faults;
        for number in 0..self.scenario.hosts {
            let (worker, fallible) = (WorkerId(number), number > 0);
            let capacity = Capacity {
                host: HostId(number),
                maps: self.scenario.slots,
                reduces: self.scenario.slots,
                remote: true,
            };
            let joins = self.seconds(0.0, 2.0);
            self.after(joins, Step::Tell(Event::Joined(worker, capacity)));
            let mut host = Host {
                slow: fallible && self.chance(faults.host_is_slow),
                broken: fallible && self.chance(faults.host_is_broken),
                ..Host::default()
            };
            if fallible && self.chance(faults.host_is_cut_off) {
                let from = self.seconds(2.0, 60.0);
                host.cut_off = from..from + self.seconds(1.0, 30.0);
            }
            if fallible && self.chance(faults.host_dies) {
                let dies = self.seconds(2.0, 60.0);
                self.after(dies, Step::Die(worker));
            }
            self.hosts.push(host);
        }
        self.after(2 * SECOND, Step::Tell(Event::NoMoreWorkers));
        self.after(2 * SECOND, Step::Second);
    }

    /// The maps arrive in two lots, as those of a pipe do.
    fn add_tasks(&mut self) {
        let mut maps = Vec::new();
        for _ in 0..self.scenario.maps {
            let mut hosts = [(); 3].map(|()| HostId(self.random.u32(0..self.scenario.hosts)));
            hosts.sort();
            let placement = match self.chance(self.scenario.pinned_share) {
                true => Placement::On(hosts[0]),
                false if self.random.bool() => Placement::Near(hosts.to_vec()),
                false => Placement::Anywhere,
            };
            self.placements.push(placement.clone());
            maps.push(TaskSpec { placement, ..TaskSpec::default() });
        }
        let later = maps.split_off(maps.len() / 2);
        self.tell(Event::Tasks(TaskKind::Map, maps));
        let delay = self.seconds(0.0, 10.0);
        self.after(delay, Step::Tell(Event::Tasks(TaskKind::Map, later)));
        self.after(delay, Step::Tell(Event::NoMoreTasks(TaskKind::Map)));
        if !self.scenario.plans_reduces_late && self.scenario.reduces > 0 {
            self.add_reduces();
        }
    }

    fn add_reduces(&mut self) {
        let reduces = vec![TaskSpec::default(); self.scenario.reduces as usize];
        self.tell(Event::Tasks(TaskKind::Reduce, reduces));
        self.tell(Event::NoMoreTasks(TaskKind::Reduce));
    }

    fn run(&mut self) -> Result<(), Defeat> {
        loop {
            while let Some(action) = self.scheduler.poll() {
                if let Action::Finish(result) = action {
                    self.check_end(result);
                    return result;
                }
                self.act(action);
            }
            if self.maps_committed == self.scenario.maps {
                self.finish_copies();
            }
            let ((time, _), step) = self.future.pop_first().unwrap();
            self.now = time;
            self.check(time < GIVE_UP, "the job never ends");
            self.step(step);
        }
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Tell(event) => self.tell(event),
            Step::Say(worker, event) => {
                let cut_off = self.host(worker).cut_off.clone();
                if cut_off.contains(&self.now) {
                    self.after(cut_off.end - self.now, Step::Say(worker, event));
                } else {
                    self.tell(event);
                }
            }
            Step::Die(worker) => {
                self.host(worker).gone = true;
                self.tell(Event::Lost(worker));
            }
            Step::Second => {
                for number in 0..self.scenario.hosts {
                    self.send_heartbeat(WorkerId(number));
                }
                self.tell(Event::Tick);
                self.after(SECOND, Step::Second);
            }
        }
    }

    fn send_heartbeat(&mut self, worker: WorkerId) {
        let now = self.now;
        let host = self.host(worker);
        if !host.cut_off.contains(&now) {
            let pulses = host.attempts.iter().map(|(&attempt, &hangs)| Pulse {
                attempt,
                ticks: if hangs { 0 } else { now.as_secs() },
            });
            let heartbeat = Event::Heartbeat(worker, pulses.collect());
            self.tell(heartbeat);
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Launch { attempt, worker, .. } => self.launch(attempt, worker),
            Action::End { attempt, worker, ending } => {
                let was_running = self.host(worker).attempts.remove(&attempt).is_some();
                self.check(was_running, "an attempt ends twice");
                if ending == Ending::Committed {
                    self.commit(attempt, worker);
                }
            }
            Action::Withdraw(attempt) => {
                let standing = self.committed.remove(&attempt.task);
                let stood = standing.is_some_and(|(winner, _)| winner == attempt);
                self.check(stood, "an uncommitted attempt is withdrawn");
                let printed = self.scenario.policy.prints && attempt.task.number == 0;
                match attempt.task.kind {
                    TaskKind::Map => self.maps_committed -= 1,
                    TaskKind::Reduce => self.check(!printed, "printed output is withdrawn"),
                }
            }
            Action::PlanReduces => self.add_reduces(),
            Action::Dismiss(worker) => self.host(worker).gone = true,
            Action::Shun(_) | Action::Reuse(_) | Action::Finish(_) => {}
        }
    }

    fn launch(&mut self, attempt: AttemptId, worker: WorkerId) {
        let TaskId { kind, number } = attempt.task;
        let is_new = self.launched.insert(attempt, self.version).is_none();
        self.check(is_new, "an attempt's id is used again");
        let may_repeat = self.scenario.policy.rules(kind).attempts > 1;
        self.check(may_repeat || attempt.number == 0, "a task runs twice");
        if let (TaskKind::Map, Some(Placement::On(host))) =
            (kind, self.placements.get(number as usize))
        {
            self.check(host.0 == worker.0, "a map runs away from its input");
        }
        let (faults, slots) = (self.scenario.faults, self.scenario.slots);
        let hangs = self.chance(faults.attempt_hangs);
        let host = self.host(worker);
        host.attempts.insert(attempt, hangs);
        let load = host.attempts.keys().filter(|each| each.task.kind == kind);
        let (fits, broken) = (!host.gone && load.count() <= slots, host.broken);
        self.check(fits, "a launch on a full or lost worker");

        if broken || self.chance(faults.attempt_fails) {
            let retry = true;
            let delay = self.seconds(0.0, 2.0);
            self.after(delay, Step::Say(worker, Event::Failed { attempt, retry }));
        } else if !hangs && kind == TaskKind::Map {
            self.succeed_later(attempt, worker);
        } else if !hangs {
            self.copying.push((attempt, worker));
        }
    }

    fn finish_copies(&mut self) {
        for (attempt, worker) in std::mem::take(&mut self.copying) {
            if self.scenario.maps > 0 && self.chance(self.scenario.faults.fetch_fails) {
                let number = self.random.u32(0..self.scenario.maps);
                let kind = TaskKind::Map;
                let (map, _) = self.committed[&TaskId { kind, number }];
                let certain = self.random.bool();
                self.tell(Event::FetchFailed { map, certain });
                self.copying.push((attempt, worker));
            } else {
                self.after(Duration::ZERO, Step::Say(worker, Event::Copied(attempt)));
                self.succeed_later(attempt, worker);
            }
        }
    }

    fn succeed_later(&mut self, attempt: AttemptId, worker: WorkerId) {
        let varies = self.chance(self.scenario.faults.map_varies);
        let digest = if varies { self.random.u64(..) } else { 0 };
        self.digests.insert(attempt, digest);
        let takes = self.seconds(3.0, 6.0) * if self.host(worker).slow { 10 } else { 1 };
        let digest = Some(digest);
        self.after(takes, Step::Say(worker, Event::Succeeded { attempt, digest }));
    }

    fn commit(&mut self, attempt: AttemptId, worker: WorkerId) {
        let is_first = (self.committed.insert(attempt.task, (attempt, worker))).is_none();
        self.check(is_first, "a task commits twice");
        let gone = self.host(worker).gone;
        self.check(!gone, "a lost worker commits");
        if attempt.task.kind == TaskKind::Map {
            self.maps_committed += 1;
            let digest = self.digests[&attempt];
            let earlier = self.latest_digests.insert(attempt.task, digest);
            self.version += u64::from(earlier.is_some_and(|earlier| earlier != digest));
        }
    }

    fn check_end(&self, result: Result<(), Defeat>) {
        let idle = self.hosts.iter().all(|host| host.attempts.is_empty());
        self.check(idle, "an attempt outlives the job");
        if result.is_err() {
            return;
        }
        let (kind, count) = match self.scenario.reduces {
            0 => (TaskKind::Map, self.scenario.maps),
            reduces => (TaskKind::Reduce, reduces),
        };
        for number in 0..count {
            let winner = self.committed.get(&TaskId { kind, number });
            self.check(winner.is_some(), "a part is missing");
            let current = winner.is_some_and(|(each, _)| self.launched[each] == self.version);
            self.check(current, "a part rests on an earlier attempt of a map");
        }
    }

    fn check(&self, holds: bool, fault: &str) {
        assert!(holds, "{fault} at {:?} in {:?}", self.now, self.scenario);
    }

    fn tell(&mut self, event: Event) {
        self.scheduler.handle(self.now, event);
    }

    fn after(&mut self, delay: Duration, step: Step) {
        self.steps += 1;
        self.future.insert((self.now + delay, self.steps), step);
    }

    fn host(&mut self, worker: WorkerId) -> &mut Host {
        &mut self.hosts[worker.0 as usize]
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    fn seconds(&mut self, from: f64, to: f64) -> Duration {
        SECOND.mul_f64(from + (to - from) * self.random.f64())
    }
}
