//! Fails each call that a job makes on its files, in turn, and kills its caller at each.
//!
//! Every run must end with the right output, or with an error and no `_SUCCESS`; a second run must
//! then finish the job. `SEEDS=0..1000` tries that many of the schedules.

mod gate;

use std::collections::BTreeMap;

use crate::stages::with_pairs;
use crate::support::{Ended, Sandbox, seeds};
use gate::{Call, Kind, Verdict};

/// Each writes the parts of `sorted` to `out`. `$AGAIN` is `--resume` in the second run.
const JOBS: [&str; 6] = [
    "exec mr-run $AGAIN $SMALL pairs -R 2 --total-order -o out",
    "exec mr-run $AGAIN $SMALL -m cat -c cat -r cat pairs -o out --spill-codec lz4",
    "exec mr-run $AGAIN $SMALL pairs -R 2 --total-order -r cat -o out --hosts hosts $LOGIN_HERE",
    "mkdir -p out; mr-run $AGAIN $SMALL pairs > out/part-00000; touch out/_SUCCESS",
    "mkdir -p out; mr-run $SMALL <(cat pairs) -r cat > out/part-00000; touch out/_SUCCESS",
    "rm -rf w; mr-spill -d w --input pairs --sort-buffer 64K | mr-merge -o w/file.out --merge-factor 2 |
         mr-fetch -p 0 -d w | mr-reduce -o out/part-00000 --overwrite; touch out/_SUCCESS",
];

/// A few maps, spills and passes, and workers that are processes of this machine.
const PRELUDE: &str = r#"
SMALL='--split-size 24K --sort-buffer 32K --merge-factor 2 -j 2'
LOGIN_HERE="--remote-bin $(command -v mr-run)"
export MRKIT_SSH="sh -c 'exec sh'"
printf '%s\n' one@127.0.0.1 two@127.0.0.1 > hosts
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    /// The call fails.
    Once,
    /// It fails, as does every later one of its kind: the disk is full, or has died.
    FromThenOn,
    /// Its process dies.
    Kill,
}

#[derive(Clone, Copy, Debug)]
struct Schedule {
    job: usize,
    kind: Kind,
    /// Counted among the job's calls of that kind.
    call: usize,
    fault: Fault,
}

/// Runs a script, and asks `judge` about the calls on files in the sandbox.
fn run_judged(sandbox: &Sandbox, script: &str, mut judge: impl FnMut(&Call) -> Verdict) -> Ended {
    // The script's own stdout and stderr lie at the root.
    let is_inside = |call: &Call| {
        call.path.strip_prefix(sandbox.root()).is_ok_and(|below| below.components().count() > 1)
    };
    let script = format!("{PRELUDE}{script}");
    gate::guard(
        || sandbox.run(&script),
        |call| if is_inside(call) { judge(call) } else { Verdict::Pass },
    )
}

fn assert_right(sandbox: &Sandbox, context: &str) {
    let check = "test -e out/_SUCCESS; cat out/part-* | cmp - sorted; ! ls -A out | grep '^_[a-z]'";
    let ended = sandbox.run(check);
    assert_eq!(ended.status, 0, "{context}\n{}{}", ended.stdout, ended.stderr);
}

/// Every schedule, in an order that takes from each job, kind and fault in turn.
fn schedules() -> Vec<Schedule> {
    let (mut rng, mut ranked) = (fastrand::Rng::with_seed(0), Vec::new());
    for (job, script) in JOBS.iter().enumerate() {
        let (sandbox, mut counts) = (with_pairs(), BTreeMap::<Kind, usize>::new());
        let ended = run_judged(&sandbox, script, |call| {
            *counts.entry(call.kind).or_default() += 1;
            Verdict::Pass
        });
        assert_right(&sandbox, &ended.stderr);
        assert!(counts[&Kind::Write] > 3 && counts[&Kind::Read] > 3, "{counts:?}");
        for (kind, count) in counts {
            for fault in [Fault::Once, Fault::FromThenOn, Fault::Kill] {
                let mut calls = Vec::from_iter(0..count);
                rng.shuffle(&mut calls);
                for (rank, call) in calls.into_iter().enumerate() {
                    ranked.push((rank, rng.u32(..), Schedule { job, kind, call, fault }));
                }
            }
        }
    }
    ranked.sort_by_key(|&(rank, lot, _)| (rank, lot));
    ranked.into_iter().map(|(.., schedule)| schedule).collect()
}

/// Returns whether the fault struck, which depends a little on timing.
fn try_schedule(schedule: Schedule) -> bool {
    let (sandbox, mut seen, mut struck) = (with_pairs(), 0, None);
    let is_writing = matches!(schedule.kind, Kind::Write | Kind::MakeFolder);
    let (errno, cause) = match schedule.fault {
        Fault::FromThenOn if is_writing => (libc::ENOSPC, "No space left"),
        _ => (libc::EIO, "Input/output error"),
    };
    let ended = run_judged(&sandbox, JOBS[schedule.job], |call| {
        if call.kind != schedule.kind {
            return Verdict::Pass;
        }
        seen += 1;
        let is_the_one = seen == schedule.call + 1;
        if is_the_one {
            struck = Some(call.clone());
        }
        match schedule.fault {
            Fault::Once if is_the_one => Verdict::Fail(errno),
            Fault::FromThenOn if struck.is_some() => Verdict::Fail(errno),
            Fault::Kill if is_the_one => Verdict::Kill,
            _ => Verdict::Pass,
        }
    });
    sandbox.assert_no_processes();

    let context = format!("{schedule:?} at {struck:?}: status {}\n{}", ended.status, ended.stderr);
    let was_killed = schedule.fault == Fault::Kill;
    if ended.status != 0 && !(was_killed && sandbox.has("out/_SUCCESS")) {
        assert!(!sandbox.has("out/_SUCCESS"), "{context}");
        // This is what `create_dir_all` says of a folder that it cannot inspect.
        let is_in_the_way = schedule.kind == Kind::Inspect && ended.stderr.contains("File exists");
        let names_cause = ended.stderr.contains(cause) || is_in_the_way;
        assert!(was_killed || ended.status == 1 && names_cause, "{context}");
        let again = sandbox.run(&format!("{PRELUDE}AGAIN=--resume; {}", JOBS[schedule.job]));
        assert_eq!(again.status, 0, "{context}\nand then: {}", again.stderr);
    }
    assert_right(&sandbox, &context);
    struck.is_some()
}

#[test]
fn every_fault_ends_in_the_right_output_or_in_an_error() {
    let (schedules, seeds) = (schedules(), seeds(60));
    let chosen = schedules.iter().take(seeds.end as usize).skip(seeds.start as usize);
    let tried = chosen.len();
    let outcomes = Vec::from_iter(chosen.map(|&it| std::panic::catch_unwind(|| try_schedule(it))));
    let struck = outcomes.iter().filter(|outcome| matches!(outcome, Ok(true))).count();
    println!("tried {tried} of {} schedules; the fault struck in {struck}", schedules.len());
    assert!(outcomes.iter().all(Result::is_ok) && struck > tried / 2);
}
