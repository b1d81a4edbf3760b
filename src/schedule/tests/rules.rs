//! One small story for each of the scheduler's rules.

use std::time::Duration;

use super::policy;
use crate::job::{AttemptId, TaskId, TaskKind};
use crate::schedule::*;

/// A job on hosts of one slot each, told in short lines such as `launch m0.1 on 2`.
struct Story {
    scheduler: Scheduler,
    hosts: u32,
    seconds: u64,
}

fn attempt(name: &str) -> AttemptId {
    let (task, number) = name[1..].split_once('.').unwrap();
    let kind = [TaskKind::Reduce, TaskKind::Map][usize::from(name.starts_with('m'))];
    AttemptId {
        task: TaskId { kind, number: task.parse().unwrap() },
        number: number.parse().unwrap(),
    }
}

fn name(id: AttemptId) -> String {
    format!("{}{}.{}", &id.to_string()[..1], id.task.number, id.number)
}

impl Story {
    fn new(policy: Policy, hosts: u32) -> Self {
        let mut story = Self { scheduler: Scheduler::new(policy), hosts, seconds: 0 };
        for number in 0..hosts {
            let capacity = Capacity { host: HostId(number), maps: 1, reduces: 1, remote: true };
            story.tell(Event::Joined(WorkerId(number), capacity));
        }
        story.tell(Event::NoMoreWorkers);
        story
    }

    fn with_tasks(policy: Policy, hosts: u32, maps: usize, reduces: usize) -> Self {
        let mut story = Self::new(policy, hosts);
        story.add(TaskKind::Map, vec![TaskSpec::default(); maps]);
        story.add(TaskKind::Reduce, vec![TaskSpec::default(); reduces]);
        story
    }

    fn add(&mut self, kind: TaskKind, specs: Vec<TaskSpec>) -> String {
        self.tell(Event::Tasks(kind, specs)) + &self.tell(Event::NoMoreTasks(kind))
    }

    fn tell(&mut self, event: Event) -> String {
        (self.scheduler).handle(Duration::from_secs(self.seconds), event);
        let lines = std::iter::from_fn(|| self.scheduler.poll()).map(|action| match action {
            Action::Launch { attempt, worker, .. } => {
                format!("launch {} on {}", name(attempt), worker.0)
            }
            Action::End { attempt, ending, .. } => format!("{} {ending:?}", name(attempt)),
            Action::Withdraw(attempt) => format!("withdraw {}", name(attempt)),
            Action::Reuse(attempt) => format!("reuse {}", name(attempt)),
            Action::Finish(result) => format!("finish {:.14}", format!("{result:?}")),
            other => format!("{other:?}"),
        });
        lines.collect::<Vec<_>>().join(", ")
    }

    fn succeed(&mut self, name: &str, digest: u64) -> String {
        let (attempt, digest) = (attempt(name), Some(digest));
        self.tell(Event::Succeeded { attempt, digest })
    }

    fn fail(&mut self, name: &str, retry: bool) -> String {
        let attempt = attempt(name);
        self.tell(Event::Failed { attempt, retry })
    }

    /// Lets time pass with heartbeats from the first `heard` hosts, and no progress.
    fn wait(&mut self, seconds: u64, heard: u32) -> String {
        self.seconds += seconds;
        for number in 0..heard.min(self.hosts) {
            self.tell(Event::Heartbeat(WorkerId(number), Vec::new()));
        }
        self.tell(Event::Tick)
    }
}

#[test]
fn a_retry_goes_to_a_host_that_the_task_has_not_failed_on() {
    let mut story = Story::with_tasks(policy(), 2, 1, 1);
    assert_eq!(story.fail("m0.0", true), "m0.0 Failed, launch m0.1 on 1");
    assert_eq!(story.fail("m0.1", true), "m0.1 Failed, launch m0.2 on 1");
    story.fail("m0.2", true);
    assert_eq!(story.fail("m0.3", true), "m0.3 Failed, finish Err(TaskFailed");
}

#[test]
fn bad_data_is_not_tried_again() {
    let mut story = Story::with_tasks(policy(), 2, 2, 1);
    let expected = "m0.0 Failed, m1.0 Abandoned, finish Err(TaskFailed";
    assert_eq!(story.fail("m0.0", false), expected);
}

#[test]
fn a_host_is_shunned_after_three_tasks_fail_on_it() {
    let mut story = Story::with_tasks(policy(), 2, 9, 1);
    assert_eq!(story.fail("m0.0", true), "m0.0 Failed, launch m2.0 on 0");
    story.fail("m2.0", true);
    assert_eq!(story.fail("m3.0", true), "m3.0 Failed, Shun(WorkerId(0))");
}

#[test]
fn reduces_wait_for_the_slow_start() {
    let slow_start = 0.5;
    let mut story = Story::with_tasks(Policy { slow_start, ..policy() }, 1, 4, 1);
    assert_eq!(story.succeed("m0.0", 0), "m0.0 Committed, launch m1.0 on 0");
    let expected = "m1.0 Committed, launch m2.0 on 0, launch r0.0 on 0";
    assert_eq!(story.succeed("m1.0", 0), expected);
}

#[test]
fn a_silent_host_is_dismissed_and_cannot_commit_on_its_return() {
    let mut story = Story::with_tasks(policy(), 2, 2, 1);
    assert_eq!(story.wait(11, 1), "Dismiss(WorkerId(1)), m1.0 HostLost");
    assert_eq!(story.succeed("m1.0", 0), "");
}

#[test]
fn an_attempt_without_progress_times_out() {
    let mut story = Story::with_tasks(policy(), 1, 1, 1);
    assert_eq!(story.wait(60, 1), "");
    assert_eq!(story.wait(1, 1), "m0.0 TimedOut, launch m0.1 on 0");
}

#[test]
fn a_straggler_gets_a_twin_and_the_first_to_finish_wins() {
    let mut story = Story::with_tasks(policy(), 2, 2, 1);
    story.wait(2, 2);
    story.succeed("m0.0", 0);
    assert_eq!(story.wait(3, 2), "");
    assert_eq!(story.wait(1, 2), "launch m1.1 on 0");
    assert_eq!(story.succeed("m1.1", 0), "m1.1 Committed, m1.0 Outrun");
}

/// Reduce 0 is committed, reduce 1 is copying, and map 0 is running again.
fn rerun(prints: bool) -> Story {
    let mut story = Story::with_tasks(Policy { prints, ..policy() }, 1, 1, 2);
    story.succeed("m0.0", 7);
    story.succeed("r0.0", 0);
    let failure = Event::FetchFailed { map: attempt("m0.0"), certain: false };
    for _ in 1..10 {
        assert_eq!(story.tell(failure.clone()), "");
    }
    assert_eq!(story.tell(failure), "withdraw m0.0, launch m0.1 on 0");
    story
}

#[test]
fn a_rerun_with_the_same_output_disturbs_nothing() {
    assert_eq!(rerun(true).succeed("m0.1", 7), "m0.1 Committed");
}

#[test]
fn a_rerun_with_other_output_starts_every_reduce_over() {
    let expected = "withdraw r0.0, r1.0 Stale, m0.1 Committed, launch r0.1 on 0";
    assert_eq!(rerun(false).succeed("m0.1", 8), expected);
    assert!(rerun(true).succeed("m0.1", 8).ends_with("Err(PrintedSta"));
}

#[test]
fn a_lost_map_runs_again_only_when_a_reduce_needs_it() {
    let mut story = Story::with_tasks(policy(), 2, 2, 1);
    story.succeed("m0.0", 0);
    story.succeed("m1.0", 0);
    story.tell(Event::Copied(attempt("r0.0")));
    assert_eq!(story.tell(Event::Lost(WorkerId(1))), "withdraw m1.0");
    let expected = "r0.0 Failed, launch m1.1 on 0, launch r0.1 on 0";
    assert_eq!(story.fail("r0.0", true), expected);
}

#[test]
fn maps_run_next_to_their_input() {
    let placed = |placement| TaskSpec { placement, ..TaskSpec::default() };
    let maps = [Placement::On(HostId(1)), Placement::Near(vec![HostId(0)])];
    let mut story = Story::new(policy(), 2);
    let launches = story.add(TaskKind::Map, maps.map(placed).to_vec());
    assert_eq!(launches, "launch m1.0 on 0, launch m0.0 on 1");
    assert!(story.tell(Event::Lost(WorkerId(1))).ends_with("Err(InputUnrea"));
}

#[test]
fn kept_results_are_not_run_again() {
    let kept = |holder| TaskSpec {
        kept: Some(Kept { attempt: 0, holder: Some(WorkerId(holder)) }),
        ..TaskSpec::default()
    };
    let first_attempt = 1000;
    let mut story = Story::new(Policy { first_attempt, ..policy() }, 1);
    let launches = story.add(TaskKind::Map, vec![kept(0), kept(5)]);
    assert_eq!(launches, "reuse m0.0, launch m1.1000 on 0");
}
