//! A running job on stderr: notices, and on request or on a terminal its progress and advice.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustix::fs::{FileType, fstat};

use super::{Stdout, interrupt};
use crate::driver::{Entry, Event, JobFolder, Observer, Progress};
use crate::job::{Escaped, JobId};
use crate::report::{self, Cause, Record};
use crate::wire::lock;

/// The time before progress is first shown, and between plain lines.
const PERIOD: Duration = Duration::from_secs(1);
/// Unless the user asked for news, a shorter job gets no advice.
const WORTH_ADVICE: Duration = Duration::from_secs(10);

/// How much is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Only notices.
    Quiet,
    /// Rows that are redrawn in place, if stderr is a terminal.
    Bars,
    /// A line each second.
    Lines,
}

pub(super) struct Display {
    style: Style,
    screen: Screen,
    /// Kept unless the display is quiet.
    record: Option<Record>,
    advised: Vec<Cause>,
    next_period: Duration,
    /// The latest failure of an attempt.
    setback: Option<String>,
}

impl Display {
    pub fn new(style: Style) -> Self {
        let style = match style {
            Style::Bars if !io::stderr().is_terminal() => Style::Quiet,
            style => style,
        };
        let screen = Screen::new(style == Style::Bars);
        Self {
            style,
            screen,
            record: None,
            advised: Vec::new(),
            next_period: PERIOD,
            setback: None,
        }
    }

    /// Stdout for the job's result. Redrawing would wipe out lines of it that reach the terminal,
    /// also through a pipe, so the rows end where such a result begins.
    pub fn stdout(&self) -> Box<dyn Write + Send> {
        let kind = fstat(io::stdout()).map(|status| FileType::from_raw_mode(status.st_mode));
        match io::stdout().is_terminal() || matches!(kind, Ok(FileType::Fifo | FileType::Socket)) {
            true => Box::new(SharedStdout(self.screen.clone())),
            false => Box::new(Stdout),
        }
    }

    fn advise(&mut self) {
        let Some(record) = &self.record else { return };
        if self.style == Style::Bars && u128::from(record.elapsed) < WORTH_ADVICE.as_millis() {
            return;
        }
        for advice in report::advise(record) {
            if !self.advised.contains(&advice.cause) {
                self.advised.push(advice.cause);
                self.notice(&format!("slow: {}", advice.text));
            }
        }
    }

    fn log(&mut self, text: &str) {
        if self.style == Style::Lines {
            self.notice(text);
        }
    }
}

impl Observer for Display {
    fn started(&mut self, job: JobId, folder: &JobFolder) {
        self.record = (self.style != Style::Quiet).then(|| Record::read(folder).ok()).flatten();
        self.log(&format!("started {job}"));
    }

    fn event(&mut self, entry: &Entry) {
        let Some(record) = &mut self.record else { return };
        record.apply(entry);
        match &entry.event {
            Event::Joined { host, slots, .. } => {
                self.log(&format!("{host} is ready, with {}", report::count(*slots, "slot")));
            }
            Event::Ended { attempt, trouble: Some(trouble), .. } => {
                let setback = format!("{attempt} failed: {}", trouble.headline());
                self.log(&setback);
                self.setback = Some(Escaped(&setback).to_string());
            }
            Event::Finished { .. } => {
                let (job, state) = (record.submitted.job, &record.state);
                let end = format!("{job} {} after {}", state.name(), report::span(record.elapsed));
                let has_failed = state.error().is_some();
                self.screen.close();
                if !has_failed {
                    self.advise();
                }
                self.log(&end);
            }
            _ => {}
        }
    }

    fn progress(&mut self, progress: &Progress) {
        let Some(record) = self.record.as_mut().filter(|_| progress.elapsed >= PERIOD) else {
            return;
        };
        if progress.elapsed >= self.next_period {
            self.next_period = Duration::from_secs(progress.elapsed.as_secs()) + PERIOD;
            record.observe(Some(progress.clone()));
            self.log(&report::progress_line(progress));
            self.advise();
        }
        self.screen.show(report::progress_rows(progress).into_iter().chain(self.setback.clone()));
    }

    fn notice(&mut self, text: &str) {
        self.screen.above(|| warn(text));
    }
}

/// Writes one line to stderr, under this program's name.
pub(super) fn warn(text: &str) {
    let line = format!("{}: {}\n", super::program_name(), Escaped(&text.replace('\n', " ")));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Rows at the foot of the terminal, until it is closed.
#[derive(Clone)]
struct Screen(Arc<Mutex<Option<Rows>>>);

#[derive(Default)]
struct Rows {
    area: MultiProgress,
    bars: Vec<ProgressBar>,
}

impl Screen {
    fn new(open: bool) -> Self {
        Self(Arc::new(Mutex::new(open.then(Rows::default))))
    }

    /// The echo of Ctrl-C moves the cursor, so after an interrupt the rows stay as they are.
    fn rows(&self) -> MutexGuard<'_, Option<Rows>> {
        let mut rows = lock(&self.0);
        if let Some(Rows { area, bars }) = rows.take_if(|_| interrupt::received().is_some()) {
            area.set_draw_target(ProgressDrawTarget::hidden());
            let _ = io::stderr().write_all(if bars.is_empty() { b"" } else { b"\n" });
        }
        rows
    }

    fn show(&self, rows: impl Iterator<Item = String>) {
        let Some(Rows { area, bars }) = &mut *self.rows() else { return };
        let mut rows = Vec::from_iter(rows);
        rows.resize(rows.len().max(bars.len()), String::new());
        bars.resize_with(rows.len(), || {
            let style = ProgressStyle::with_template("{wide_msg}").expect("the template is sound");
            area.add(ProgressBar::no_length().with_style(style))
        });
        bars.iter().zip(rows).for_each(|(bar, row)| bar.set_message(row));
    }

    fn above(&self, print: impl FnOnce()) {
        match &*self.rows() {
            Some(rows) => rows.area.suspend(print),
            None => print(),
        }
    }

    fn close(&self) {
        let mut rows = self.rows();
        rows.take().into_iter().flat_map(|rows| rows.bars).for_each(|bar| bar.finish_and_clear());
    }
}

struct SharedStdout(Screen);

impl Write for SharedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.close();
        Stdout.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Stdout.flush()
    }
}
