//! A running job on stderr: notices, and on a terminal progress bars.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::driver::{Entry, Event, Observer, Progress};

/// A shorter job shows no bars.
const DELAY: Duration = Duration::from_secs(1);
const TEMPLATE: &str =
    "{prefix:6} [{bar:30}] {percent:>3}%  {binary_bytes} of {binary_total_bytes}  {msg}";

pub(super) struct Display {
    wanted: bool,
    area: MultiProgress,
    bars: Vec<ProgressBar>,
}

impl Display {
    /// Bars would get between the lines of a result that the job `prints` to the same terminal.
    pub fn new(prints: bool) -> Self {
        let wanted = io::stderr().is_terminal() && !(prints && io::stdout().is_terminal());
        Self { wanted, area: MultiProgress::new(), bars: Vec::new() }
    }
}

impl Observer for Display {
    fn event(&mut self, entry: &Entry) {
        if let Event::Finished { .. } = entry.event {
            self.bars.drain(..).for_each(|bar| bar.finish_and_clear());
        }
    }

    fn progress(&mut self, progress: &Progress) {
        if !self.wanted || progress.elapsed < DELAY {
            return;
        }
        let stages = [("map", progress.maps), ("reduce", progress.reduces)];
        for (row, (name, stage)) in
            stages.into_iter().take_while(|(_, it)| it.tasks > 0).enumerate()
        {
            if row == self.bars.len() {
                let style = ProgressStyle::with_template(TEMPLATE).expect("the template is sound");
                let bar =
                    ProgressBar::new(1).with_style(style.progress_chars("=> ")).with_prefix(name);
                self.bars.push(self.area.add(bar));
            }
            self.bars[row].set_length(stage.bytes.max(1));
            self.bars[row].set_position(stage.bytes_done);
            self.bars[row].set_message(format!("{}/{} tasks", stage.tasks_done, stage.tasks));
        }
    }

    fn notice(&mut self, text: &str) {
        let line = format!("{}: {}\n", super::program_name(), text.replace(char::is_control, " "));
        let _ = self.area.suspend(|| io::stderr().write_all(line.as_bytes()));
    }
}
