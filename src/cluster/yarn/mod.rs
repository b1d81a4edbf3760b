//! Workers in YARN containers. The driver is the application's master, and runs where it was
//! started.
//!
//! One thread owns the application from its submission to its final status. The driver, the
//! listener and the threads that start containers all send it [`Event`]s.

mod application;
mod dial;
mod fleet;
mod master;
mod owner;
mod proto;
mod staging;
mod wishes;

use std::net::SocketAddr;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use crossbeam_channel::{Sender, unbounded};

pub use dial::dial;
use fleet::Event;
use owner::Owner;

use super::{Arrival, Backend, Demand, Outcome};

/// The back end of `--yarn`.
pub struct Yarn {
    settings: Settings,
    running: Option<(Sender<Event>, JoinHandle<Result<()>>)>,
}

/// What the user may choose. Whatever is `None` is chosen for them.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The queue to submit to.
    pub queue: Option<String>,
    /// How many containers to keep.
    pub containers: Option<usize>,
    /// Where containers dial the driver.
    pub listen: Option<SocketAddr>,
}

impl Yarn {
    /// A back end for the cluster in `HADOOP_CONF_DIR`.
    pub fn new(settings: Settings) -> Self {
        Self { settings, running: None }
    }
}

impl Backend for Yarn {
    fn start(&mut self, demand: &Demand, arrivals: Sender<Arrival>) -> Result<()> {
        let (sender, events) = unbounded();
        let owner = Owner::new(self.settings.clone(), demand.clone(), arrivals, sender.clone())?;
        self.running = Some((sender, thread::spawn(move || owner.run(&events))));
        Ok(())
    }

    fn progress(&mut self, done: f32) {
        if let Some((events, _)) = &self.running {
            let _ = events.send(Event::Progress(done));
        }
    }

    fn finish(&mut self, outcome: &Outcome) -> Result<()> {
        let Some((events, thread)) = self.running.take() else { return Ok(()) };
        let _ = events.send(Event::Finish(outcome.clone()));
        thread.join().expect("the application's thread does not panic")
    }
}
