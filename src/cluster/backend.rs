//! What the driver asks of a back end, and what it hears from one.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::Sender;

use super::Session;
use crate::job::{JobId, Resources};

/// Starts the workers of one job. Only `start` and `finish` may take their time.
pub trait Backend: Send {
    /// Sets about starting workers, and tells `arrivals` what comes of it, from any thread.
    fn start(&mut self, demand: &Demand, arrivals: Sender<Arrival>) -> Result<()>;

    /// The driver has hung up on a worker on `host`, and would welcome another.
    fn lost(&mut self, _host: &str) {}

    /// Whether `host:path` is to be read by a worker on `host`, and by no other.
    fn serves(&self, _host: &str) -> bool {
        false
    }

    /// The agent on `host` could not become a worker, and another would fare no better.
    fn unfit(&mut self, _host: &str) {}

    /// This share of the job, from 0 to 1, is done.
    fn progress(&mut self, _done: f32) {}

    /// Gives back all that was taken. It follows every `start`, once the workers have ended.
    fn finish(&mut self, outcome: &Outcome) -> Result<()>;
}

/// The job that needs workers.
#[derive(Clone, Debug)]
pub struct Demand {
    /// Its id.
    pub job: JobId,
    /// Its name for people.
    pub name: String,
    /// The most tasks that could run at once; `None` for piped input.
    pub tasks: Option<usize>,
    /// The bytes of input that each host holds.
    pub data: BTreeMap<String, u64>,
    /// What the user asked for on each host.
    pub resources: Resources,
}

/// News from a back end.
pub enum Arrival {
    /// An agent is ready to become a worker. This may come at any time.
    Worker(Recruit),
    /// No worker could be started on this host. The job goes on.
    Missing(String, anyhow::Error),
    /// The first round of starts is over, so tasks need not wait for more.
    Assembled,
    /// Losing the last worker should now end the job, as no other is sure to come.
    NoMore,
    /// Something that the user should know.
    Notice(String),
    /// The job must stop, keeping its work for `--resume`.
    Stop(anyhow::Error),
}

/// An agent on some host.
pub struct Recruit {
    /// The host's name, as inputs and messages spell it.
    pub host: String,
    /// The name at which other workers reach it; `None` is the address that ssh came in by.
    pub address: Option<String>,
    /// What it may use. The gaps are filled from the job's flags.
    pub resources: Resources,
    /// The connection to it.
    pub session: Arc<Session>,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its output is whole.
    Succeeded,
    /// It failed, with this message.
    Failed(String),
    /// It was stopped from outside.
    Interrupted,
}
