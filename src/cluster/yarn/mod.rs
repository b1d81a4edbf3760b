//! Workers in YARN containers. The driver is the application's master, and runs where it was
//! started: what YARN calls an unmanaged master.
//!
//! One thread owns the application from its submission to its final status.

mod application;
mod dial;
mod fleet;
mod master;
mod proto;
mod staging;
mod wishes;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, unbounded};
use hadoop_native::security::user::{Credentials, SerializedFormat};

use application::Application;
use dial::Listener;
pub use dial::dial;
use fleet::{Event, Fleet, Orders};
use master::Master;
use proto::Launch;
use staging::Staging;
use wishes::Wishes;

use super::{AGENT_FLAG, Arrival, Backend, Bundle, Demand, Outcome};
use crate::storage::hdfs::{Hdfs, Site, io_error};
use crate::storage::hdfs_authorities;

const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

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
        let site = Site::load()?;
        let application = Application::new(&site)?;
        let (sender, events) = unbounded();
        let (settings, demand) = (self.settings.clone(), demand.clone());
        let owner = Owner { settings, site, demand, application, master: None, arrivals, sender };
        self.running = Some((owner.sender.clone(), thread::spawn(move || owner.run(&events))));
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

/// Sees one application through.
struct Owner {
    settings: Settings,
    site: Site,
    demand: Demand,
    application: Application,
    master: Option<Master>,
    arrivals: Sender<Arrival>,
    sender: Sender<Event>,
}

impl Owner {
    fn run(mut self, events: &Receiver<Event>) -> Result<()> {
        let error = match self.serve(events) {
            Ok(outcome) => return self.end(&outcome),
            Err(error) => self.application.ending().unwrap_or(error),
        };
        let outcome = Outcome::Failed(format!("{error:#}"));
        let _ = self.arrivals.send(Arrival::Stop(error));
        // The workers need their containers until they have stopped.
        events.iter().find(|event| matches!(event, Event::Finish(_)));
        // The first error is the one to report, and may be that the application is over.
        let _ = self.end(&outcome);
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        let ended = match &mut self.master {
            Some(master) => master.unregister(outcome),
            None => self.application.kill().map_err(Into::into),
        };
        ended.with_context(|| format!("cannot give {} its final status", self.application.id))
    }

    fn serve(&mut self, events: &Receiver<Event>) -> Result<Outcome> {
        let staging = Staging::create(&self.site, &self.application.id)?;
        let mut credentials = self.delegation_tokens(staging.authority())?;
        let configured = || self.site.get("mapreduce.job.queuename");
        let queue = self.settings.queue.as_deref().or_else(configured).unwrap_or("default");
        let tokens = credentials.to_bytes(SerializedFormat::Writable);
        self.application.submit(&self.demand.name, queue, tokens)?;
        let submitted = format!("submitted {} to the queue {queue:?}", self.application.id);
        let _ = self.arrivals.send(Arrival::Notice(submitted));
        let bundle = Bundle::own()?;
        let files = staging.upload(bundle)?;

        let mut pause = FIRST_POLL;
        let token = loop {
            if let Some(token) = self.application.master_token()? {
                break token;
            }
            if let Ok(Event::Finish(outcome)) = events.recv_timeout(pause) {
                return Ok(outcome);
            }
            pause = SLOWEST_POLL.min(pause * 2);
        };
        let sender = self.sender.clone();
        let welcome = move |caller| drop(sender.send(Event::Called(Box::new(caller))));
        let manager = self.application.manager();
        let listener = Listener::start(self.settings.listen, manager, &mut credentials, welcome)?;
        let host = listener.address.ip().to_string();
        let master = self.master.insert(Master::register(&self.site, token, host)?);

        let nodes = self.application.nodes()?;
        let credentials = Some(credentials.to_bytes(SerializedFormat::Writable));
        let launch = |container| Launch {
            files: files.clone(),
            credentials: credentials.clone(),
            command: vec![command(bundle, listener.address, container)],
        };
        let orders = Orders {
            site: &self.site,
            wishes: Wishes::new(
                &self.demand,
                self.settings.containers,
                master.largest_container,
                &nodes,
            )?,
            hosts: nodes.iter().map(|node| &node.id.host).collect::<BTreeSet<_>>().len(),
            launch: &launch,
            events: &self.sender,
            arrivals: &self.arrivals,
        };
        Fleet::new(master, orders).run(events)
    }

    /// Under Kerberos, containers have no ticket and reach each HDFS with a token.
    fn delegation_tokens(&self, staging: &str) -> Result<Credentials> {
        let mut credentials = Credentials::new();
        if !self.site.is_secure() {
            return Ok(credentials);
        }
        let host = self.application.manager().rsplit_once(':').unwrap_or_default().0;
        let renewer =
            self.site.get(application::PRINCIPAL).unwrap_or_default().replace("_HOST", host);
        for authority in hdfs_authorities().iter().map(String::as_str).chain([staging]) {
            let client = Hdfs::connect(&self.site, authority)?.client;
            for token in client.get_delegation_tokens(&renewer).map_err(io_error)? {
                credentials.add_token(token.service().to_owned(), token);
            }
        }
        Ok(credentials)
    }
}

/// The node manager puts this between the double quotes of `bash -c "..."`, and quotes the end of
/// the file `stderr` if it fails.
fn command(bundle: &Bundle, driver: SocketAddr, container: i64) -> String {
    let program = bundle.command("$PWD").join(" ").replace("$ORIGIN", r"'\$ORIGIN'");
    format!("exec {program} {AGENT_FLAG} '{driver}' {container} 2><LOG_DIR>/stderr")
}
