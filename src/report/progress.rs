//! A running job's progress in words: as rows with bars, or as one plain line.

use bytesize::ByteSize;

use super::words::{count, share, span};
use crate::driver::{Progress, Stage};
use crate::job::{Escaped, Phase};

const BAR: usize = 16;

/// A stage, as far as it can be told.
struct Reading {
    name: &'static str,
    stage: Stage,
    /// From 0 to 1; `None` while more input may come.
    share: Option<f64>,
    /// Milliseconds; `None` if there is no telling.
    left: Option<u64>,
}

impl Reading {
    /// `known` is the share of the stage's bytes that exist yet.
    fn new(name: &'static str, stage: Stage, known: Option<f64>) -> Self {
        let is_whole = known == Some(1.0);
        if is_whole && stage.tasks > 0 && stage.tasks_done == stage.tasks {
            return Self { name, stage: Stage { rate: 0, ..stage }, share: Some(1.0), left: None };
        }
        let share = known.map(|known| (known * share(stage.bytes_done, stage.bytes)).min(0.99));
        let left = ((stage.bytes - stage.bytes_done) * 1000).checked_div(stage.rate);
        Self { name, stage, share, left: left.filter(|&left| is_whole && left > 0) }
    }

    fn percent(&self) -> String {
        self.share.map(|share| format!("{}%", (100.0 * share) as u32)).unwrap_or_default()
    }

    fn figures(&self) -> Vec<String> {
        let Stage { tasks, tasks_done, bytes_done, rate, .. } = self.stage;
        let figures = [
            (tasks > 0).then(|| format!("{tasks_done}/{tasks} tasks")),
            (bytes_done > 0).then(|| ByteSize(bytes_done).to_string()),
            (rate > 0).then(|| format!("{}/s", ByteSize(rate))),
            self.left.map(|left| format!("{} left", seconds(left + 999))),
        ];
        figures.into_iter().flatten().collect()
    }
}

fn seconds(millis: u64) -> String {
    if millis < 60_000 { format!("{}s", millis / 1000) } else { span(millis) }
}

fn readings(progress: &Progress) -> Vec<Reading> {
    let maps = Reading::new("map", progress.maps, (!progress.more_input).then_some(1.0));
    let mapped = maps.share.or(Some(0.0));
    let later = [("shuffle", progress.shuffle), ("reduce", progress.reduces)];
    let later = later.into_iter().filter(|_| !progress.map_only);
    [maps].into_iter().chain(later.map(|(name, stage)| Reading::new(name, stage, mapped))).collect()
}

fn summary(progress: &Progress) -> String {
    let (hosts, retries) =
        (count(progress.workers, "host"), count(progress.retries as usize, "retry"));
    format!("{hosts}, {} running, {retries}", count(progress.running.len(), "task"))
}

/// The attempt that the job has waited for longest. A reduce that copies waits for maps itself.
fn oldest(progress: &Progress) -> Option<String> {
    let running = progress.running.iter().min_by_key(|it| (it.attempt.task.kind, it.since))?;
    let time = (progress.elapsed - running.since).as_millis() as u64;
    let phase = match running.activity.phase {
        Phase::Merge => ", merging",
        Phase::Copy => ", copying",
        Phase::Map | Phase::Reduce => "",
    };
    let (host, status) = (Escaped(&running.host), &running.activity.status);
    let colon = if status.is_empty() { "" } else { ": " };
    let text = format!("{} on {host} for {}{phase}", running.attempt, seconds(time));
    (time >= 1000).then(|| format!("oldest {text}{colon}{}", Escaped(&status.replace('\t', " "))))
}

/// A row for each stage, and then some on the hosts and attempts.
pub fn progress_rows(progress: &Progress) -> Vec<String> {
    let row = |reading: Reading| {
        let bar = "#".repeat((reading.share.unwrap_or(0.0) * BAR as f64) as usize);
        let (percent, figures) = (reading.percent(), reading.figures().join("  "));
        format!("{:7} [{bar:.<BAR$}] {percent:>4}  {figures}", reading.name)
    };
    let summary =
        format!("{}, {}", seconds(progress.elapsed.as_millis() as u64), summary(progress));
    readings(progress).into_iter().map(row).chain([summary]).chain(oldest(progress)).collect()
}

/// The same on one line, for a log.
pub fn progress_line(progress: &Progress) -> String {
    let stage = |reading: Reading| {
        let text = format!("{} {}", reading.name, reading.percent());
        match reading.share != Some(1.0) && reading.stage.bytes_done > 0 {
            true => format!("{} ({})", text.trim_end(), reading.figures().join(", ")),
            false => text.trim_end().to_owned(),
        }
    };
    let stages = Vec::from_iter(readings(progress).into_iter().map(stage)).join(", ");
    let parts = Vec::from_iter([stages, summary(progress)].into_iter().chain(oldest(progress)));
    format!("{}: {}", seconds(progress.elapsed.as_millis() as u64), parts.join("; "))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn later_stages_are_no_further_than_the_maps() {
        let maps = Stage { tasks: 8, tasks_done: 3, bytes: 800, bytes_done: 400, rate: 50 };
        let shuffle = Stage { tasks: 2, tasks_done: 0, bytes: 300, bytes_done: 300, rate: 30 };
        let elapsed = Duration::from_secs(8);
        let progress =
            Progress { elapsed, maps, shuffle, workers: 2, retries: 1, ..Progress::default() };
        assert_eq!(
            progress_line(&progress),
            "8s: map 50% (3/8 tasks, 400 B, 50 B/s, 8s left), shuffle 50% (0/2 tasks, 300 B, 30 B/s), \
             reduce 0%; 2 hosts, 0 tasks running, 1 retry"
        );
        let piped = Progress { more_input: true, map_only: true, ..progress };
        assert!(progress_line(&piped).starts_with("8s: map (3/8 tasks, 400 B, 50 B/s); 2 hosts"));
    }
}
