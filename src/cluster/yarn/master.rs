//! The application master's conversation with the scheduler.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hadoop_native::security::user::Token;

use super::application::{PRINCIPAL, addresses};
use super::proto::{self, Allocate, Allocated, Container, Launch, NodeId, Resource};
use crate::cluster::Outcome;
use crate::storage::hdfs::{Channel, Exception, Server, Site};

/// The resource manager stores the final status before it confirms it.
const FINISH_POLL: Duration = Duration::from_millis(10);
const FINISH_POLLS: usize = 1000;

/// A registered master.
pub struct Master {
    channel: Channel,
    host: String,
    last_answer: i32,
    /// Each is sent only once.
    node_tokens: HashMap<NodeId, Token>,
    /// The most that the queue gives one container.
    pub largest_container: Resource,
}

impl Master {
    pub fn register(site: &Site, token: Token, host: String) -> Result<Self> {
        let protocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
        let server = server(protocol, addresses(site, "scheduler.address", 8030)?, token);
        let mut master = Self {
            channel: Channel::new(site, server)?,
            host,
            last_answer: 0,
            node_tokens: HashMap::new(),
            largest_container: Resource::default(),
        };
        master.announce().context("cannot register with YARN's scheduler")?;
        Ok(master)
    }

    fn announce(&mut self) -> io::Result<()> {
        let request = proto::Register { host: self.host.clone(), port: -1 };
        let answer: proto::Registered = self.channel.call("registerApplicationMaster", &request)?;
        (self.largest_container, self.last_answer) = (answer.largest_container, 0);
        Ok(())
    }

    /// One heartbeat. `None` means that the resource manager is away or has restarted, and that
    /// all that was asked must be asked again.
    pub fn allocate(&mut self, request: Allocate) -> io::Result<Option<Allocated>> {
        let request = Allocate { last_answer: self.last_answer, ..request };
        let mut answer: Allocated = match self.channel.call("allocate", &request) {
            Ok(answer) => answer,
            Err(error) if error.kind() == ErrorKind::NotConnected => return Ok(None),
            Err(error) if has_forgotten_us(&error) => return self.announce().map(|()| None),
            Err(error) => return Err(error),
        };
        self.last_answer = answer.number;
        let tokens = answer.node_tokens.drain(..).map(|sent| (sent.node, sent.token.into()));
        self.node_tokens.extend(tokens);
        if let Some(renewed) = answer.master_token.take() {
            self.channel.set_token(renewed.into());
        }
        Ok(Some(answer))
    }

    /// Returns the call that starts a container. It may block for as long as a dead node takes.
    pub fn starter(
        &self,
        site: &Site,
        container: Container,
        launch: Launch,
    ) -> Result<impl FnOnce() -> Result<()> + use<>> {
        let NodeId { host, port } = &container.node;
        let token = self.node_tokens.get(&container.node).context("YARN sent no node token")?;
        let protocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
        let mut node =
            Channel::new(site, server(protocol, vec![format!("{host}:{port}")], token.clone()))?;
        let request =
            proto::StartAll { starts: vec![proto::Start { launch, token: container.token }] };
        Ok(move || {
            let answer: proto::Started = node.call("startContainers", &request)?;
            match answer.failures.first() {
                Some(failure) => {
                    bail!(Exception::new(&failure.thrown.class, &failure.thrown.message))
                }
                None => Ok(()),
            }
        })
    }

    /// Gives the application its final status. YARN then takes back all its containers.
    pub fn unregister(&mut self, outcome: &Outcome) -> Result<()> {
        let (status, diagnostics) = match outcome {
            Outcome::Succeeded => (proto::FINAL_SUCCEEDED, String::new()),
            Outcome::Failed(message) => (proto::FINAL_FAILED, message.clone()),
            Outcome::Interrupted => (proto::FINAL_KILLED, "interrupted".to_owned()),
        };
        let request = proto::Finish { diagnostics, status };
        for _ in 0..FINISH_POLLS {
            match self.channel.call::<proto::Finished>("finishApplicationMaster", &request) {
                Ok(answer) if answer.is_unregistered => return Ok(()),
                Ok(_) => thread::sleep(FINISH_POLL),
                Err(error) if has_forgotten_us(&error) => self.announce()?,
                Err(error) => return Err(error.into()),
            }
        }
        bail!("YARN does not confirm the final status")
    }
}

fn server(protocol: &'static str, addresses: Vec<String>, token: Token) -> Server {
    let delegation = ("", String::new());
    Server { protocol, addresses, principal: PRINCIPAL, delegation, token: Some(token) }
}

fn has_forgotten_us(error: &io::Error) -> bool {
    let thrown = error.get_ref().and_then(|inner| inner.downcast_ref::<Exception>());
    thrown.is_some_and(|thrown| thrown.class == "ApplicationMasterNotRegisteredException")
}
