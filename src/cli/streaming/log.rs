//! A job's course on stderr, in the lines that Hadoop's client prints.

use std::io::{self, Write};
use std::time::SystemTime;

use crate::driver::{Entry, Event, Observer, Progress, Stage};
use crate::job::JobId;

/// Prints a line such as `2027-01-04 13:00:00,000 INFO mapreduce.Job: TEXT`. The time is UTC.
pub fn line(level: &str, source: &str, text: &str) {
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let now = now.replace('T', " ").replace('.', ",").replace('Z', "");
    // With stderr gone, the job can still succeed.
    let _ = io::stderr().write_all(format!("{now} {level} {source}: {text}\n").as_bytes());
}

/// A line of the job's own.
pub fn info(text: &str) {
    line("INFO", "mapreduce.Job", text);
}

/// Follows one job.
#[derive(Default)]
pub struct Log {
    /// Whether the job has been launched.
    pub is_running: bool,
    /// Its id, unless it is a resumed one.
    id: Option<JobId>,
    percents: Option<[u64; 2]>,
}

impl Log {
    /// Says that the job is over.
    pub fn end(&mut self, has_succeeded: bool, has_reduces: bool) {
        let job = self.id.map_or("Job".to_owned(), |id| format!("Job {id}"));
        if has_succeeded {
            self.show([100, if has_reduces { 100 } else { 0 }]);
            info(&format!("{job} completed successfully"));
        } else {
            info(&format!("{job} failed with state FAILED"));
        }
    }

    fn show(&mut self, percents @ [map, reduce]: [u64; 2]) {
        if self.percents.replace(percents) != Some(percents) {
            info(&format!(" map {map}% reduce {reduce}%"));
        }
    }
}

impl Observer for Log {
    fn event(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Submitted(submitted) => {
                self.id = Some(submitted.job);
                info(&format!("Running job: {}", submitted.job));
            }
            Event::Resumed { .. } => info("Resuming an unfinished job"),
            _ => return,
        }
        self.is_running = true;
    }

    fn progress(&mut self, progress: &Progress) {
        const STEP: u64 = 5;
        let percent = |stage: Stage| 100 * stage.bytes_done / stage.bytes.max(1) / STEP * STEP;
        self.show([progress.maps, progress.reduces].map(percent));
    }

    fn notice(&mut self, text: &str) {
        line("WARN", "mapreduce.Job", &text.replace(char::is_control, " "));
    }
}
