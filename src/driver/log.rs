//! A job's event log: one JSON object a line, only ever appended to. Resume, history and reports
//! all read it. The running driver holds a lock on it.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Outline;
use crate::cluster::Outcome;
use crate::job::{AttemptId, Counters, JobId};
use crate::schedule::{Ending, WorkerId};
use crate::worker::{Load, Product, Trouble};

/// The version of the log's format, which its first event states.
pub const LOG_VERSION: u32 = 1;

/// One line of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Milliseconds since 1970.
    pub time: u64,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened to a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Event {
    /// Always the first event.
    Submitted(Box<Submitted>),
    /// Another driver took the job up. Attempts that were running are over.
    Resumed { process: u32, first_attempt: u32 },
    /// More map tasks, numbered on from the earlier ones. A resumed job does not repeat them.
    MapsPlanned { maps: Vec<PlannedMap> },
    /// The parts that each reduce task writes some or all of. It replaces any earlier plan.
    ReducesPlanned { parts: Vec<Vec<u32>> },
    /// A worker is ready. Its id is its own until the job is resumed.
    Joined { worker: WorkerId, host: String, slots: usize, memory: usize, scratch: Vec<String> },
    /// No worker could be started on a host.
    Missing { host: String, cause: String },
    /// A worker is gone, with the map output that it held.
    Lost { worker: WorkerId, cause: String },
    /// A worker keeps failing, and gets no more tasks.
    Shunned { worker: WorkerId },
    /// An attempt started; a twin runs beside an earlier one.
    Launched { attempt: AttemptId, worker: WorkerId, twin: bool },
    /// A reduce has all its input.
    Copied { attempt: AttemptId, loads: Vec<Load> },
    /// An attempt won. For a reduce, `piece` is a hash of its partition and key range.
    Committed { attempt: AttemptId, product: Product, piece: Option<String> },
    /// An attempt ended in any other way.
    Ended { attempt: AttemptId, ending: Ending, trouble: Option<Trouble> },
    /// An attempt that won before the job was resumed counts again.
    Reused { attempt: AttemptId },
    /// An attempt that won no longer counts.
    Withdrawn { attempt: AttemptId },
    /// The driver ended, leaving `kept` bytes for `--resume`.
    Finished { outcome: Outcome, counters: Counters, kept: u64 },
}

/// What a job was submitted as. It holds no value of any variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submitted {
    /// [`LOG_VERSION`]
    pub version: u32,
    /// The job's id, which includes the driver's process.
    pub job: JobId,
    /// Its name for people.
    pub name: String,
    /// The driver's host.
    pub host: String,
    /// The driver's working folder.
    pub folder: String,
    /// The output folder; `None` is stdout.
    pub output: Option<String>,
    /// What it runs and reads.
    pub outline: Outline,
    /// A hash of each thing that the result depends on, under the name that messages give it.
    pub identity: BTreeMap<String, String>,
}

/// A map task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedMap {
    /// How many splits it reads, after those of the tasks before it.
    pub splits: u32,
    /// Their bytes.
    pub bytes: u64,
}

/// The writing end of a log.
#[derive(Debug)]
pub(super) struct LogWriter {
    file: File,
    unwritten: Vec<u8>,
}

impl LogWriter {
    /// Opens a log, or makes it, and drops whatever follows its last whole event.
    pub fn open(path: &Path) -> Result<Self> {
        let opened = File::options().create(true).append(true).open(path);
        let file = opened.with_context(|| format!("cannot write {path:?}"))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("the job of {path:?} is still running");
        }
        if file.metadata()?.len() > 0 {
            let mut reader = LogReader::open(path)?;
            reader.by_ref().for_each(drop);
            file.set_len(reader.whole_bytes)?;
        }
        Ok(Self { file, unwritten: Vec::new() })
    }

    /// Adds an event, which reaches the file at the next [`flush`](Self::flush).
    pub fn append(&mut self, event: Event) -> Entry {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let entry = Entry { time, event };
        serde_json::to_writer(&mut self.unwritten, &entry).expect("events are plain data");
        self.unwritten.push(b'\n');
        entry
    }

    /// Writes what it can. The rest waits for the next call, so the file never has a gap.
    pub fn flush(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            let written = self.file.write(&self.unwritten)?;
            self.unwritten.drain(..written);
        }
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.sync_data()
    }
}

/// The events of a log, up to any that a crash has torn.
#[derive(Debug)]
pub struct LogReader {
    /// The first event, which the iterator gives too.
    pub submitted: Submitted,
    lines: BufReader<File>,
    first: Option<Entry>,
    whole_bytes: u64,
}

impl LogReader {
    /// Opens a log of this version.
    pub fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let open = || {
            let (mut lines, mut line) = (BufReader::new(File::open(path)?), Vec::new());
            let whole_bytes = lines.read_until(b'\n', &mut line)? as u64;
            let Versioned { version } = serde_json::from_slice(&line)?;
            ensure!(version == LOG_VERSION, "it is of version {version}, not {LOG_VERSION}");
            let first: Entry = serde_json::from_slice(&line)?;
            let Event::Submitted(submitted) = first.event.clone() else {
                bail!("it does not start with the job's submission");
            };
            Ok(Self { submitted: *submitted, lines, first: Some(first), whole_bytes })
        };
        open().with_context(|| format!("cannot read the event log {path:?}"))
    }

    /// Whether a driver has the log open.
    pub fn is_running(&self) -> bool {
        let file = self.lines.get_ref();
        let held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let _ = file.unlock();
        held
    }
}

impl Iterator for LogReader {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        self.first.take().or_else(|| {
            let mut line = Vec::new();
            self.lines.read_until(b'\n', &mut line).ok()?;
            let entry = serde_json::from_slice(line.strip_suffix(b"\n")?).ok()?;
            self.whole_bytes += line.len() as u64;
            Some(entry)
        })
    }
}
