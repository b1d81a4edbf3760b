//! An application, as its submitter sees it at the resource manager.

use std::io;

use anyhow::{Context, Result, anyhow, ensure};
use hadoop_native::security::user::Token;

use super::proto::{self, About, ApplicationId, Empty, Launch, Node, Resource, Submission, Submit};
use crate::storage::hdfs::{Channel, Server, Site};

/// The property that names the resource manager's Kerberos principal.
pub const PRINCIPAL: &str = "yarn.resourcemanager.principal";

const MASTER_SIZE: Resource = Resource { mebibytes: 256, cores: 1 };

pub struct Application {
    pub id: ApplicationId,
    channel: Channel,
}

impl Application {
    /// Gets an id for an application that is yet to be submitted.
    pub fn new(site: &Site) -> Result<Self> {
        let server = Server {
            protocol: "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
            addresses: addresses(site, "address", 8032)?,
            principal: PRINCIPAL,
            delegation: ("RM_DELEGATION_TOKEN", String::new()),
            token: None,
        };
        let mut channel = Channel::new(site, server)?;
        let answer: proto::NewApplication =
            channel.call("getNewApplication", &Empty {}).context("YARN's resource manager")?;
        Ok(Self { id: answer.application, channel })
    }

    /// The address of the resource manager that answered last.
    pub fn manager(&self) -> &str {
        self.channel.address()
    }

    /// Submits it, with or without a master container. YARN renews that container's tokens.
    pub fn submit(&mut self, name: &str, queue: &str, master: Option<Launch>) -> Result<()> {
        let submission = Submission {
            application: self.id.clone(),
            name: name.to_owned(),
            queue: queue.to_owned(),
            is_unmanaged: master.is_none(),
            launch: master.unwrap_or_default(),
            attempts: 1,
            size: MASTER_SIZE,
            kind: "mrkit".to_owned(),
        };
        let answer = self.channel.call::<Empty>("submitApplication", &Submit { submission });
        answer.map(drop).context("YARN refused the application")
    }

    /// An unmanaged master's token, once YARN has admitted the application. Fails if it is over.
    pub fn master_token(&mut self) -> Result<Option<Token>> {
        let report = self.report()?;
        self.ending_in(&report).map_or(Ok(report.master_token.map(Token::from)), Err)
    }

    /// Why YARN has ended the application, if it says that it has.
    pub fn ending(&mut self) -> Option<anyhow::Error> {
        self.report().ok().and_then(|report| self.ending_in(&report))
    }

    /// The nodes that can run containers.
    pub fn nodes(&mut self) -> io::Result<Vec<Node>> {
        let query = proto::NodeQuery { state: proto::NODE_RUNNING };
        Ok(self.channel.call::<proto::Nodes>("getClusterNodes", &query)?.nodes)
    }

    /// Ends an application whose master cannot unregister.
    pub fn kill(&mut self) -> io::Result<()> {
        let about = About { application: self.id.clone() };
        self.channel.call::<Empty>("forceKillApplication", &about).map(drop)
    }

    fn report(&mut self) -> io::Result<proto::Report> {
        let about = About { application: self.id.clone() };
        Ok(self.channel.call::<proto::Reported>("getApplicationReport", &about)?.report)
    }

    fn ending_in(&self, report: &proto::Report) -> Option<anyhow::Error> {
        let how = match report.state {
            ..proto::APPLICATION_FINISHED => return None,
            proto::APPLICATION_KILLED => "was killed",
            _ => "was ended by YARN",
        };
        Some(anyhow!("{} {how}: {}", self.id, one_line(&report.diagnostics)))
    }
}

/// Where each resource manager offers a service: `yarn.resourcemanager.PROPERTY[.ID]`.
pub fn addresses(site: &Site, property: &str, default_port: u16) -> Result<Vec<String>> {
    let address = |suffix: String| {
        let get = |name| site.get(&format!("yarn.resourcemanager.{name}{suffix}"));
        let given = get(property).or_else(|| get("hostname"))?;
        Some(if given.contains(':') { given.to_owned() } else { format!("{given}:{default_port}") })
    };
    let found: Vec<_> = match site.get("yarn.resourcemanager.ha.enabled") {
        Some(on) if on.eq_ignore_ascii_case("true") => {
            let ids = site.list("yarn.resourcemanager.ha.rm-ids");
            ids.filter_map(|id| address(format!(".{id}"))).collect()
        }
        // Hadoop's own default, which suits a cluster of one machine.
        _ if site.get("fs.defaultFS").is_some() => {
            vec![address(String::new()).unwrap_or_else(|| format!("localhost:{default_port}"))]
        }
        _ => Vec::new(),
    };
    ensure!(!found.is_empty(), "set HADOOP_CONF_DIR to the folder of the cluster's *-site.xml");
    Ok(found)
}

/// YARN's diagnostics, fit for a message.
pub fn one_line(diagnostics: &str) -> String {
    let lines = diagnostics.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ").replace(char::is_control, " ")
}
