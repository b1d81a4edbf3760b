//! What the driver does for workers on other hosts, each call on a thread of its own. They get
//! the job's inputs and shipped files, and nothing else of this machine's.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Receiver;

use super::output::Output;
use crate::job::AttemptId;
use crate::schedule::WorkerId;
use crate::storage::{Location, Receipt};
use crate::wire::{Channel, Fault, Inflow, Link, lock, receive, send};
use crate::worker::{Call, Likeness};

/// What calls are answered from.
pub(super) struct Services {
    pub output: Arc<Output>,
    pub shipped: Vec<PathBuf>,
    pub inputs: HashSet<Location>,
    /// The living workers, for fetches that go through the driver.
    pub links: Mutex<HashMap<WorkerId, Link>>,
}

impl Services {
    /// Answers one worker's calls until its link ends.
    pub fn attend(self: Arc<Self>, calls: Receiver<Channel>) {
        thread::spawn(move || {
            for channel in calls {
                let services = self.clone();
                // A call that gets no thread is dropped, which its caller sees as an error.
                let _ = thread::Builder::new().spawn(move || services.answer(channel));
            }
        });
    }

    fn answer(&self, mut channel: Channel) -> Result<()> {
        match receive(&mut channel)? {
            Call::Store(location, call) => {
                match self.admit(&location).and_then(|()| location.store()) {
                    Ok(store) => call.answer(&*store, location.path(), channel)?,
                    Err(error) => channel.outflow.conclude(Err(error)),
                }
            }
            Call::Describe(path) => {
                self.admit(&Location::local(&path))?;
                send(&mut channel, &Likeness::of(path.as_ref()).map_err(Fault::from))?;
            }
            Call::Shipped(number) => {
                let file = File::open(self.shipped.get(number).context("no such file")?);
                let copied = file.and_then(|file| channel.outflow.copy_from(file));
                channel.outflow.conclude(copied);
            }
            Call::Draft(attempt, name) => {
                let receipt = self.take_draft(attempt, name, channel.inflow);
                send(&mut channel.outflow, &receipt.map_err(Fault::from))?;
            }
            Call::Shuffle(holder) => {
                let link = lock(&self.links).get(&holder).cloned();
                let mut onward = link.context("the holder is gone")?.open()?;
                send(&mut onward, &Call::Shuffle(holder))?;
                thread::Builder::new().spawn(|| channel.inflow.forward(onward.outflow))?;
                onward.inflow.forward(channel.outflow);
            }
            Call::Work(_) | Call::Survey(_) => {}
        }
        Ok(())
    }

    fn admit(&self, location: &Location) -> Result<()> {
        ensure!(self.inputs.contains(location), "{location} is not an input of the job");
        Ok(())
    }

    fn take_draft(&self, attempt: AttemptId, name: OsString, mut bytes: Inflow) -> Result<Receipt> {
        ensure!(stays_inside(&name), "{name:?} is not a path within the output");
        let mut draft = self.output.create(attempt, name, false)?;
        bytes.copy_to(&mut draft)?;
        draft.finish()
    }
}

/// Whether a path that a worker chose leads to somewhere below the folder that it is joined to.
pub(super) fn stays_inside(name: &OsString) -> bool {
    !name.is_empty()
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}
