//! Prints the output of tasks in their order, and no byte twice.
//!
//! An attempt's output waits in a spool file until it and all earlier tasks have committed; a
//! thread then prints it. An *eager* attempt whose turn has come prints for itself and needs no
//! spool. What it has printed cannot be taken back, so it is its task's last attempt.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::job::{AttemptId, BadData};
use crate::storage::{Draft, Receipt};
use crate::wire::lock;
use crate::worker::Scratch;

const PIECE: usize = 256 << 10;

/// The job's stdout.
pub struct Printer {
    stdout: Mutex<Box<dyn Write + Send>>,
    scratch: Arc<Scratch>,
    state: Mutex<State>,
    queue: Sender<Backlog>,
    news: Sender<Result<()>>,
}

/// What the printing thread has to print for one task.
struct Backlog {
    header: Vec<u8>,
    spool: Option<PathBuf>,
}

#[derive(Default)]
struct State {
    /// The first task that is not printed.
    turn: u32,
    /// Whether the printing thread has that task's spool.
    busy: bool,
    /// The attempt that is printing for itself.
    eager: Option<AttemptId>,
    committed: BTreeMap<u32, (AttemptId, Vec<u8>)>,
    /// The first header row that a mapper printed.
    header: Vec<u8>,
    spools: HashMap<AttemptId, PathBuf>,
    discarded: HashSet<AttemptId>,
}

impl State {
    fn header_to_print(&mut self, attempt: AttemptId, header: Vec<u8>) -> Result<Vec<u8>> {
        if header.is_empty() || header == self.header {
            return Ok(Vec::new());
        }
        let differs = format!(
            "the mapper's CSV starts with another header in {} than for earlier splits; \
             if it prints no header, add --no-header",
            attempt.task
        );
        ensure!(self.header.is_empty(), BadData(differs));
        self.header.clone_from(&header);
        Ok(if attempt.task.number == 0 { Vec::new() } else { header })
    }
}

impl Printer {
    /// The receiver gets `Ok` for each task that has been printed, or the error that ends the job.
    pub fn start(
        stdout: Box<dyn Write + Send>,
        scratch: Arc<Scratch>,
    ) -> (Arc<Self>, Receiver<Result<()>>) {
        let ((queue, backlogs), (news, printed)) = (unbounded(), unbounded());
        let state = Mutex::default();
        let printer = Arc::new(Self { stdout: stdout.into(), scratch, state, queue, news });
        let weak = Arc::downgrade(&printer);
        thread::spawn(move || {
            while let (Ok(backlog), Some(printer)) = (backlogs.recv(), weak.upgrade()) {
                if let Err(error) = printer.print(backlog) {
                    return drop(printer.news.send(Err(error)));
                }
                let mut state = lock(&printer.state);
                state.busy = false;
                printer.pass_turn(&mut state);
                printer.advance(&mut state);
            }
        });
        (printer, printed)
    }

    /// Where an attempt writes.
    pub fn create(
        self: &Arc<Self>,
        attempt: AttemptId,
        name: OsString,
        eager: bool,
    ) -> Box<dyn Draft> {
        let receipt = Receipt { attempt, name, size: 0, token: String::new() };
        Box::new(Piece { printer: self.clone(), receipt, eager, printing: false, spool: None })
    }

    /// Prints an attempt's output when its turn comes. If it is the first whose mapper printed a
    /// `header`, that goes before it; only the very first task has its own in its output.
    pub fn commit(&self, attempt: AttemptId, header: Vec<u8>) {
        let mut state = lock(&self.state);
        state.committed.insert(attempt.task.number, (attempt, header));
        self.advance(&mut state);
    }

    /// Forgets an attempt's output. Returns `false` if some of it has been printed.
    pub fn discard(&self, attempt: AttemptId) -> bool {
        let mut state = lock(&self.state);
        state.discarded.insert(attempt);
        state.committed.retain(|_, (committed, _)| *committed != attempt);
        state.spools.remove(&attempt).map(fs::remove_file);
        state.eager != Some(attempt)
    }

    fn advance(&self, state: &mut State) {
        while !state.busy
            && let Some((attempt, header)) = state.committed.remove(&state.turn)
        {
            let spool = state.spools.remove(&attempt);
            match state.header_to_print(attempt, header) {
                Err(error) => return drop(self.news.send(Err(error))),
                Ok(header) if header.is_empty() && spool.is_none() => self.pass_turn(state),
                Ok(header) => state.busy = self.queue.send(Backlog { header, spool }).is_ok(),
            }
        }
    }

    fn pass_turn(&self, state: &mut State) {
        (state.turn, state.eager) = (state.turn + 1, None);
        let _ = self.news.send(Ok(()));
    }

    fn take_turn(&self, attempt: AttemptId) -> bool {
        let mut state = lock(&self.state);
        let free = state.turn == attempt.task.number && !state.busy && state.eager.is_none();
        let granted = free && !state.discarded.contains(&attempt);
        if granted {
            state.eager = Some(attempt);
        }
        granted
    }

    fn print(&self, Backlog { header, spool }: Backlog) -> Result<()> {
        lock(&self.stdout).write_all(&header)?;
        spool.map_or(Ok(()), |path| self.print_spool(&path))
    }

    fn print_spool(&self, path: &Path) -> Result<()> {
        let spool = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
        let mut stdout = lock(&self.stdout);
        io::copy(&mut BufReader::with_capacity(PIECE, spool), &mut *stdout)?;
        stdout.flush()?;
        Ok(fs::remove_file(path)?)
    }

    /// The error goes to the driver as it is, since a closed pipe must end the job quietly.
    fn give_up(&self, error: impl Into<anyhow::Error>) -> io::Error {
        let _ = self.news.send(Err(error.into()));
        io::Error::other("the output cannot be printed")
    }
}

/// One attempt's output.
struct Piece {
    printer: Arc<Printer>,
    receipt: Receipt,
    eager: bool,
    printing: bool,
    spool: Option<(PathBuf, BufWriter<File>)>,
}

impl Piece {
    fn spool(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (path, file) = match &mut self.spool {
            Some(spool) => spool,
            None => {
                let path = self.printer.scratch.place(&format!("{}.stdout", self.receipt.attempt));
                let file = File::create(&path).map_err(|error| blame(&path, &error))?;
                self.spool.insert((path, BufWriter::with_capacity(PIECE / 4, file)))
            }
        };
        file.write_all(bytes).map_err(|error| blame(path, &error))
    }
}

impl Write for Piece {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.eager && !self.printing && self.printer.take_turn(self.receipt.attempt) {
            self.flush()?;
            self.printing = true;
            if let Some((path, _)) = self.spool.take() {
                self.printer.print_spool(&path).map_err(|error| self.printer.give_up(error))?;
            }
        }
        if self.printing {
            let printed = lock(&self.printer.stdout).write_all(bytes);
            printed.map_err(|error| self.printer.give_up(error))?;
        } else {
            self.spool(bytes)?;
        }
        self.receipt.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.spool {
            Some((path, file)) => file.flush().map_err(|error| blame(path, &error)),
            None if self.printing => {
                lock(&self.printer.stdout).flush().map_err(|error| self.printer.give_up(error))
            }
            None => Ok(()),
        }
    }
}

impl Draft for Piece {
    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        self.flush()?;
        if let Some((path, _)) = self.spool.take() {
            lock(&self.printer.state).spools.insert(self.receipt.attempt, path);
        }
        Ok(self.receipt.clone())
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.spool.take().map(|(path, _)| fs::remove_file(path));
    }
}

fn blame(spool: &Path, error: &io::Error) -> io::Error {
    let advice = "output waits there for its turn; -T names another folder";
    io::Error::new(error.kind(), format!("cannot write {spool:?}: {error}; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{TaskId, TaskKind};

    #[test]
    fn only_winners_are_printed_and_in_order() {
        let root = tempfile::tempdir().unwrap();
        let scratch = Scratch::open(&[root.path().into()], "test").unwrap();
        let stdout = root.path().join("stdout");
        let (printer, news) =
            Printer::start(Box::new(File::create(&stdout).unwrap()), scratch.into());
        let run = |task, number, eager, text: &str| {
            let attempt =
                AttemptId { task: TaskId { kind: TaskKind::Reduce, number: task }, number };
            let mut draft = printer.create(attempt, "part".into(), eager);
            draft.write_all(text.as_bytes()).unwrap();
            draft.finish().unwrap().attempt
        };
        printer.commit(run(1, 0, true, "second "), Vec::new());
        assert!(printer.discard(run(0, 0, false, "lost ")));
        printer.commit(run(0, 1, false, "first "), Vec::new());
        news.iter().take(2).for_each(Result::unwrap);
        assert!(!printer.discard(run(2, 0, true, "eager")));
        assert_eq!(fs::read_to_string(stdout).unwrap(), "first second eager");
    }
}
