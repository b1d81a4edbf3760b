//! The driver's connection to one agent.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bstr::ByteSlice;
use crossbeam_channel::{Receiver, bounded, select, unbounded};

use super::Install;
use super::bootstrap::converse;
use crate::job::Cancelled;
use crate::wire::{Channel, Link, Side, lock};

type HangUp = Box<dyn FnOnce() + Send>;

/// A link to an agent, and the means to break it. Dropping it hangs up.
pub struct Session {
    /// Opens channels to the agent.
    pub link: Link,
    /// The channels that the agent opens.
    pub incoming: Receiver<Channel>,
    hang_up: Mutex<Option<HangUp>>,
    last_words: LastWords,
}

impl Session {
    /// A session with an agent that serves the other end of a stream. `hang_up` must make reads
    /// and writes that are blocked on that stream fail.
    pub fn over(
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
        hang_up: impl FnOnce() + Send + 'static,
    ) -> Self {
        let (link, incoming) = Link::new(reader, writer, Side::Driver);
        let hang_up = Mutex::new(Some(Box::new(hang_up) as HangUp));
        Self { link, incoming, hang_up, last_words: LastWords::default() }
    }

    /// Starts an agent through `shell`, a command that runs `sh` on some host with this process
    /// at its stdin and stdout.
    ///
    /// It gives up after `patience` without progress, or as soon as `cancel` is disconnected.
    pub fn launch(
        mut shell: Command,
        install: &Install,
        patience: Duration,
        cancel: &Receiver<()>,
    ) -> Result<Self> {
        let spawned = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Process(spawned.spawn().context("cannot start the remote shell")?);
        let mut stdin = child.0.stdin.take().expect("piped");
        let mut stdout = BufReader::new(child.0.stdout.take().expect("piped"));
        let (last_words, stderr_closed) = LastWords::of(child.0.stderr.take().expect("piped"));

        let ((report, steps), install) = (unbounded(), install.clone());
        thread::spawn(move || {
            let greeted = converse(&mut stdout, &mut stdin, &install, || drop(report.send(None)));
            report.send(Some(greeted.map(|greeted| greeted.then_some((stdout, stdin)))))
        });
        let streams = loop {
            select! {
                recv(steps) -> step => if let Some(result) = step? { break result? },
                recv(cancel) -> _ => return Err(Cancelled.into()),
                default(patience) => {
                    let waited = humantime::format_duration(patience);
                    return Err(anyhow!("no answer in {waited}"));
                }
            }
        };
        let Some((stdout, stdin)) = streams else {
            let _ = stderr_closed.recv_timeout(Duration::from_secs(1));
            return Err(anyhow!(last_words.or("the remote shell ended without a word")));
        };
        let mut session = Self::over(stdout, stdin, move || drop(child));
        session.last_words = last_words;
        Ok(session)
    }

    /// Breaks the connection. The agent then stops its tasks, if it can still notice.
    pub fn hang_up(&self) {
        self.link.sever();
        if let Some(hang_up) = lock(&self.hang_up).take() {
            hang_up();
        }
    }

    /// Why the connection ended, as far as is known.
    pub fn cause_of_loss(&self) -> String {
        self.last_words.or("the connection was closed")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.hang_up();
    }
}

/// A child that does not outlive its owner.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The last line that a process wrote to its stderr.
#[derive(Clone, Default)]
struct LastWords(Arc<Mutex<Option<String>>>);

impl LastWords {
    /// Drains `stderr`. The receiver is disconnected at its end.
    fn of(stderr: ChildStderr) -> (Self, Receiver<()>) {
        let (words, (open, closed)) = (Self::default(), bounded(0));
        let kept = words.clone();
        thread::spawn(move || {
            let (mut stderr, mut line, _open) = (BufReader::new(stderr), Vec::new(), open);
            while (&mut stderr).take(1024).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
                let text = line.trim_ascii().to_str_lossy().replace(char::is_control, " ");
                if !text.is_empty() {
                    *lock(&kept.0) = Some(text);
                }
                line.clear();
            }
        });
        (words, closed)
    }

    fn or(&self, silence: &str) -> String {
        lock(&self.0).clone().unwrap_or_else(|| silence.to_owned())
    }
}
