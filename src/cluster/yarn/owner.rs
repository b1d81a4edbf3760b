//! The life of one application: staged, submitted, admitted, served and ended.
//!
//! The master is what YARN calls unmanaged: it has no container, and finds its token in the
//! application's report. Under Kerberos the resource manager leaves the token out, because it
//! compares the caller's whole principal with the owner's short name. There the application gets a
//! small master container, whose agent only passes its token on and stays until the end.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};
use hadoop_native::security::user::{Credentials, SerializedFormat, Token};

use super::Settings;
use super::application::{Application, PRINCIPAL};
use super::dial::{Caller, Listener};
use super::fleet::{Event, Fleet, Orders};
use super::master::Master;
use super::proto::Launch;
use super::staging::Staging;
use super::wishes::Wishes;
use crate::cluster::{AGENT_FLAG, Arrival, Bundle, Demand, Outcome};
use crate::storage::hdfs::{Hdfs, Site, io_error};
use crate::storage::{hadoop_site, hdfs_authorities};

const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// YARN numbers containers from 1.
const MASTER_CONTAINER: i64 = 0;

pub struct Owner {
    settings: Settings,
    site: Site,
    demand: Demand,
    application: Application,
    master: Option<Master>,
    /// The agent in the master container. Hanging up on it would fail the application.
    stand_in: Option<Box<Caller>>,
    arrivals: Sender<Arrival>,
    sender: Sender<Event>,
}

/// How the wait in YARN's queue ended.
enum Admission {
    Granted(Token),
    Abandoned(Outcome),
}

impl Owner {
    /// Gets an application id. `sender` leads to the events that [`run`](Self::run) is given.
    pub fn new(
        settings: Settings,
        demand: Demand,
        arrivals: Sender<Arrival>,
        sender: Sender<Event>,
    ) -> Result<Self> {
        let site = hadoop_site()?;
        let application = Application::new(&site)?;
        let (master, stand_in) = (None, None);
        Ok(Self { settings, site, demand, application, master, stand_in, arrivals, sender })
    }

    /// Returns once the job is over and YARN knows.
    pub fn run(mut self, events: &Receiver<Event>) -> Result<()> {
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

    fn serve(&mut self, events: &Receiver<Event>) -> Result<Outcome> {
        let staging = Staging::create(&self.site, &self.application.id)?;
        let mut credentials = self.delegation_tokens(staging.authority())?;
        let sender = self.sender.clone();
        let welcome = move |caller| drop(sender.send(Event::Called(Box::new(caller))));
        let manager = self.application.manager();
        let listener = Listener::start(self.settings.listen, manager, &mut credentials, welcome)?;
        let bundle = Bundle::own()?;
        let files = staging.upload(bundle)?;
        let launch = |container| Launch {
            files: files.clone(),
            credentials: Some(credentials.to_bytes(SerializedFormat::Writable)),
            command: vec![command(bundle, listener.address, container)],
        };

        self.submit(self.site.is_secure().then(|| launch(MASTER_CONTAINER)))?;
        let token = match self.await_admission(events)? {
            Admission::Granted(token) => token,
            Admission::Abandoned(outcome) => return Ok(outcome),
        };
        let host = listener.address.ip().to_string();
        let master = self.master.insert(Master::register(&self.site, token, host)?);

        let (nodes, largest) = (self.application.nodes()?, master.largest_container);
        let orders = Orders {
            site: &self.site,
            wishes: Wishes::new(&self.demand, self.settings.containers, largest, &nodes)?,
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
        let renewer = self.site.get(PRINCIPAL).unwrap_or_default().replace("_HOST", host);
        for authority in BTreeSet::from_iter(hdfs_authorities().into_iter().chain([staging.into()]))
        {
            let client = Hdfs::connect(&self.site, &authority)?.client;
            for token in client.get_delegation_tokens(&renewer).map_err(io_error)? {
                credentials.add_token(token.service().to_owned(), token);
            }
        }
        Ok(credentials)
    }

    fn submit(&mut self, master_container: Option<Launch>) -> Result<()> {
        let configured = || self.site.get("mapreduce.job.queuename");
        let queue = self.settings.queue.as_deref().or_else(configured).unwrap_or("default");
        self.application.submit(&self.demand.name, queue, master_container)?;
        let notice = format!("submitted {} to the queue {queue:?}", self.application.id);
        let _ = self.arrivals.send(Arrival::Notice(notice));
        Ok(())
    }

    fn await_admission(&mut self, events: &Receiver<Event>) -> Result<Admission> {
        let mut pause = FIRST_POLL;
        loop {
            if let Some(token) = self.application.master_token()? {
                return Ok(Admission::Granted(token));
            }
            match events.recv_timeout(pause) {
                Ok(Event::Finish(outcome)) => return Ok(Admission::Abandoned(outcome)),
                Ok(Event::Called(caller)) => {
                    let token = self.stand_in.insert(caller).hello.master_token()?;
                    return Ok(Admission::Granted(token));
                }
                _ => pause = SLOWEST_POLL.min(pause * 2),
            }
        }
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        let ended = match &mut self.master {
            Some(master) => master.unregister(outcome),
            None => self.application.kill().map_err(Into::into),
        };
        ended.with_context(|| format!("cannot give {} its final status", self.application.id))
    }
}

/// The node manager puts this between the double quotes of `bash -c "..."`, and quotes the end of
/// the file `stderr` if it fails.
fn command(bundle: &Bundle, driver: SocketAddr, container: i64) -> String {
    let program = bundle.command("$PWD").join(" ").replace("$ORIGIN", r"'\$ORIGIN'");
    format!("exec {program} {AGENT_FLAG} '{driver}' {container} 2><LOG_DIR>/stderr")
}
