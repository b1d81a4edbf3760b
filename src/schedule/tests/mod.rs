//! The scheduler on simulated time: one case for each rule, then whole jobs under random faults.

mod rules;
mod simulation;

use std::time::{Duration, Instant};

use super::{Defeat, Policy, Rules};
use simulation::{Faults, Scenario};

fn policy() -> Policy {
    let rules = Rules { attempts: 4, speculate: true };
    Policy {
        maps: rules,
        reduces: rules,
        map_only: false,
        prints: false,
        task_timeout: Some(Duration::from_secs(60)),
        host_timeout: Duration::from_secs(10),
        slow_start: 0.05,
        max_fetch_failures: 10,
        first_attempt: 0,
    }
}

fn random_scenario(seed: u64) -> Scenario {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rate = |most: f64| [0.0, most * random.f64()][random.usize(0..2)];
    let faults = Faults {
        host_dies: rate(0.5),
        host_is_cut_off: rate(0.5),
        host_is_slow: rate(0.5),
        host_is_broken: rate(0.4),
        attempt_fails: rate(0.2),
        attempt_hangs: rate(0.1),
        fetch_fails: rate(0.3),
        map_varies: rate(0.5),
    };
    let reduces = random.u32(0..8);
    let rules =
        Rules { attempts: [1, 2, 4, 4, 4, 8][random.usize(0..6)], speculate: random.bool() };
    Scenario {
        seed,
        hosts: random.u32(1..8),
        slots: random.usize(1..4),
        maps: random.u32(0..40),
        reduces,
        plans_reduces_late: random.bool(),
        pinned_share: [0.0, 0.0, 0.2][random.usize(0..3)],
        faults,
        policy: Policy {
            maps: rules,
            reduces: rules,
            map_only: reduces == 0,
            prints: random.bool(),
            slow_start: [0.0, 0.05, 1.0][random.usize(0..3)],
            ..policy()
        },
    }
}

/// The simulation checks the promises as it goes. That most jobs succeed shows that they are not
/// kept merely by giving up.
#[test]
fn every_job_ends_and_every_task_commits_once() {
    const SCHEDULES: u64 = 5000;
    let results: Vec<_> = (0..SCHEDULES).map(|seed| random_scenario(seed).run()).collect();
    let succeeded = results.iter().filter(|result| result.is_ok()).count();
    assert!(succeeded as u64 > SCHEDULES / 2, "{succeeded} succeeded");
    let stale = |result: &Result<(), Defeat>| matches!(result, Err(Defeat::PrintedStale(_)));
    assert!(results.iter().any(stale));
}

#[test]
fn a_job_survives_anything_that_spares_one_host() {
    for seed in 0..3000 {
        let mut scenario = random_scenario(seed);
        scenario.pinned_share = 0.0;
        scenario.policy.prints = false;
        scenario.policy.maps.attempts = 1000;
        scenario.policy.reduces.attempts = 1000;
        assert_eq!(scenario.run(), Ok(()), "seed {seed}");
    }
}

#[test]
#[ignore = "a benchmark: make bench-scheduler"]
fn a_thousand_hosts_take_under_ten_seconds_and_a_gigabyte() {
    let scenario = Scenario {
        seed: 1,
        hosts: 1000,
        slots: 8,
        maps: 100_000,
        reduces: 2000,
        plans_reduces_late: false,
        pinned_share: 0.0,
        faults: Faults {
            host_dies: 0.01,
            host_is_cut_off: 0.01,
            host_is_slow: 0.02,
            host_is_broken: 0.005,
            attempt_fails: 0.002,
            attempt_hangs: 0.0005,
            fetch_fails: 0.01,
            map_varies: 0.0,
        },
        policy: policy(),
    };
    let started = Instant::now();
    assert_eq!(scenario.run(), Ok(()));
    let took = started.elapsed();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib: u64 = peak.unwrap().replace("kB", "").trim().parse().unwrap();
    println!("1,000 hosts, 100,000 maps, 2,000 reduces: {took:.2?}, peak {kib} KiB");
    assert!(took < Duration::from_secs(10) && kib * 1024 < 1_000_000_000);
}
