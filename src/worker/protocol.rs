//! What a driver and its workers say to each other.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Allowance, Load, Room, Shipment, StoreCall};
use crate::input::Split;
use crate::job::{AttemptId, Counters, Job, Partition, Phase, Resources};
use crate::program::process;
use crate::schedule::WorkerId;
use crate::shuffle::{Address, News, Timeouts};
use crate::sort::{KeyRange, KeySample};
use crate::storage::{Access, Location, Receipt};
use crate::task::Mapping;
use crate::wire::{Fault, Secret};

/// The first message on a channel, which says what the channel is for.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    /// To an agent: be a worker. [`Order`]s follow one way and [`Report`]s the other.
    Work(Box<Enlistment>),
    /// To an agent: the [`Offer`] that it would make with these resources.
    Survey(Resources),
    /// To either end: use a store.
    Store(Location, StoreCall),
    /// To this worker, or to the driver to pass on to it: one fetch of the shuffle.
    Shuffle(WorkerId),
    /// To the driver: the [`Likeness`](super::Likeness) of one of its input files.
    Describe(OsString),
    /// To the driver: the bytes of the shipped file with this number.
    Shipped(usize),
    /// To the driver: the bytes of an attempt's file follow. It answers with the [`Receipt`].
    Draft(AttemptId, OsString),
}

/// What any worker must know before its first task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The job.
    pub job: Arc<Job>,
    /// The worker's id.
    pub worker: WorkerId,
    /// What it may use.
    pub resources: Resources,
    /// The output folder; `None` is the driver's stdout.
    pub output: Option<Location>,
    /// What tasks find in a private working folder; `None` leaves them in the worker's.
    pub shipment: Option<Shipment>,
    /// Whether map output stays on disk whatever happens.
    pub keep_scratch: bool,
    /// Attempts with lower numbers are from earlier runs of the job.
    pub first_attempt: u32,
    /// Those of them that are worth keeping, each with the file names of its runs.
    pub kept: Vec<(AttemptId, Vec<String>)>,
    /// The ids of jobs whose work will never be resumed.
    pub obsolete: Vec<String>,
}

/// What a worker on another host must know besides. It holds secrets, and is never stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enlistment {
    /// What any worker must know.
    pub setup: Setup,
    /// The names by which inputs mean this worker's host.
    pub host_names: Vec<String>,
    /// The name at which peers reach it; `None` is the address that ssh came in by.
    pub address: Option<String>,
    /// Admits it to the shuffle.
    pub secret: Secret,
    /// Admits it to the stores that the job uses.
    pub access: Access,
    /// Those of the shuffle.
    pub timeouts: Timeouts,
    /// How long the driver may be silent before it counts as lost.
    pub patience: Duration,
    /// Whether finished maps are then kept.
    pub resumable: bool,
    /// Where the driver's relative paths start.
    pub driver_folder: OsString,
    /// Shows whether the worker sees the driver's output folder.
    pub proof: Option<Proof>,
}

/// A file that the driver has just written, with text that nothing else has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    /// The file.
    pub path: OsString,
    /// Its text.
    pub text: String,
}

/// From the driver.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Start an attempt.
    Run(Assignment),
    /// Stop an attempt if it is running, and delete what it wrote.
    Discard(AttemptId),
    /// Changes in who holds what.
    Announce(Vec<News>),
    /// The driver is alive.
    Beat,
    /// Stop every attempt, clean up and end.
    Finish {
        /// Whether finished maps stay on disk.
        keep: bool,
    },
    /// Likewise, but the job may go on without this worker, even in the same scratch folder.
    Leave {
        /// Whether finished maps stay on disk.
        keep: bool,
    },
}

/// An attempt to make.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// Its id.
    pub id: AttemptId,
    /// Among how many attempts of its kind the worker's budget is shared.
    pub sharing: usize,
    /// The job's map tasks, as far as they are known.
    pub maps: u32,
    /// What it is to do.
    pub work: Work,
}

/// What an attempt is to do.
#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    /// Map consecutive splits.
    Map {
        /// The number of the first among the job's splits.
        first: u32,
        /// The splits.
        splits: Vec<Split>,
    },
    /// Reduce one piece; or several, if they are printed.
    Reduce(Vec<Piece>),
}

/// Some or all of a part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// The number of the part.
    pub part: u32,
    /// The segment of each run that it comes from.
    pub partition: Partition,
    /// The keys that are wanted of those.
    pub range: KeyRange,
    /// Whether it starts a file or stdout.
    pub heading: bool,
}

/// From a worker.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// It is still setting up.
    Beat,
    /// It is ready for tasks, or cannot be.
    Ready(Result<Offer, Fault>),
    /// It is alive, with these attempts.
    Heartbeat(Vec<(AttemptId, Activity)>),
    /// A reduce has all its input.
    Copied(AttemptId, Vec<Load>),
    /// A map's output could not be had.
    FetchFailed {
        /// The attempt that made it.
        map: AttemptId,
        /// There is no use in asking again.
        certain: bool,
        /// Why.
        fault: Fault,
    },
    /// What an attempt's commands wrote to stderr, from a worker that cannot write the job's logs.
    Log(AttemptId, Vec<u8>),
    /// An attempt has written all its output.
    Succeeded(AttemptId, Product, Keys),
    /// An attempt failed.
    Failed(AttemptId, Trouble),
}

/// What a ready worker has.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    /// The attempts of each kind that it can run at once.
    pub slots: usize,
    /// Its memory budget.
    pub memory: usize,
    /// Its scratch folders, for messages.
    pub scratch: Vec<String>,
    /// The space in those.
    pub room: Room,
    /// Where it serves map output.
    pub address: Option<Address>,
    /// Those of [`Setup::kept`] that it has found intact.
    pub kept: Vec<(AttemptId, Keys)>,
}

impl Offer {
    /// What this host has with `resources`, if the job's scratch is in `folders`.
    pub fn new(resources: &Resources, folders: &[PathBuf]) -> Self {
        let whole = Allowance::of_worker(resources);
        Self {
            slots: whole.slots(),
            memory: whole.memory,
            scratch: folders.iter().map(|folder| folder.display().to_string()).collect(),
            room: Room::of(folders),
            address: None,
            kept: Vec::new(),
        }
    }

    /// What this host would have, before any job has made its folders.
    pub fn survey(resources: &Resources) -> Self {
        let folders = resources.scratch_folders().into_iter().map(|root| root.join("job"));
        Self::new(resources, &Vec::from_iter(folders))
    }

    /// The folders that hold the job's own, as `-T` names them.
    pub fn scratch_roots(&self) -> String {
        let roots = self.scratch.iter().filter_map(|folder| Path::new(folder).parent()?.to_str());
        Vec::from_iter(roots).join(" + ")
    }
}

/// What an attempt is doing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    /// Grows while it makes progress, or waits through no fault of its own.
    pub ticks: u64,
    /// Bytes of its input that are done.
    pub consumed: u64,
    /// Bytes of map output that it has copied.
    pub copied: u64,
    /// The milliseconds in which it has only waited for users' commands.
    pub awaited_ms: u64,
    /// What it is busy with.
    pub phase: Phase,
    /// Its program's own account.
    pub status: String,
}

/// What an attempt made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Product {
    /// Its counters.
    pub counters: Counters,
    /// Tells a map's output from that of a different rerun; `None` if there can be none.
    pub digest: Option<u64>,
    /// The milliseconds in which it only waited for users' commands.
    pub awaited_ms: u64,
    /// The folder of a map's runs.
    pub folder: String,
    /// The file names of those runs.
    pub runs: Vec<String>,
    /// The bytes of those runs.
    pub stored: u64,
    /// Their records.
    pub records: u64,
    /// The header row that a mapper printed, as stdout would have it.
    pub header: Vec<u8>,
    /// Its parts, or pieces of them.
    pub parts: Vec<Receipt>,
    /// The other files that it wrote for the output.
    pub side_files: Vec<Receipt>,
}

impl Product {
    /// Every file that it wrote for the output.
    pub fn receipts(&self) -> impl Iterator<Item = &Receipt> {
        self.parts.iter().chain(&self.side_files)
    }
}

/// What the planning of reduces needs to know of a map's keys.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    /// Its share of the sample for a total order.
    pub sample: Option<KeySample>,
    /// A few groups in order, each with the bytes from there to the next.
    pub points: Vec<(Vec<u8>, u64)>,
}

/// Why an attempt failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trouble {
    /// The error.
    pub fault: Fault,
    /// The details, if a user's command failed.
    pub command: Option<process::Failure>,
    /// The number of the split that a user's mapper was given.
    pub split: Option<u32>,
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self { fault, command: None, split: None }
    }
}

impl Trouble {
    /// What went wrong, in words that are alike for all tasks that fail alike.
    pub fn cause(&self) -> String {
        self.command.as_ref().map_or_else(|| self.fault.message.clone(), ToString::to_string)
    }

    /// The first line of the [`cause`](Self::cause).
    pub fn headline(&self) -> String {
        self.cause().lines().next().unwrap_or_default().to_owned()
    }
}

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        let split = error.downcast_ref::<Mapping>().map(|mapping| mapping.number);
        Self { fault: Fault::from(&error), command: error.downcast_ref().cloned(), split }
    }
}
