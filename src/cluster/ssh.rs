//! Hosts that the user can log in to. Each gets one connection, which serves both `host:path`
//! and the job's tasks.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::{Arrival, Backend, Demand, Install, Outcome, Recruit, Session};
use crate::job::{Cancelled, Resources};
use crate::storage::{self, Store, Volume};
use crate::wire::{Fault, lock, receive, send};
use crate::worker::{Call, Offer, RemoteStore};

/// By default sshd drops logins when ten are under way, and a jump host sees all of ours.
const LOGINS_AT_ONCE: usize = 8;
/// A host that loses its worker more often than this is left alone.
const REJOINS: usize = 3;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// One line of a host list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host {
    /// `[user@]host`
    pub login: String,
    /// What its worker may use.
    pub resources: Resources,
    /// Where it caches programs and shipped files, if not in the usual place.
    pub cache: Option<OsString>,
}

/// How to log in.
#[derive(Clone, Debug)]
pub struct SshSettings {
    /// The words that precede the host's name.
    pub command: Vec<OsString>,
    /// The program on the hosts, if it need not be copied there.
    pub program: Option<OsString>,
    /// How long a login may make no progress.
    pub patience: Duration,
    /// The hosts that run tasks.
    pub hosts: Vec<Host>,
}

/// How the last login to a host went.
#[derive(Default)]
enum Login {
    #[default]
    Untried,
    Open(Arc<Session>),
    Failed(Instant, Fault),
}

/// The connections of this process.
pub struct Ssh {
    settings: SshSettings,
    sessions: Mutex<HashMap<String, Arc<Mutex<Login>>>>,
    /// Holds a token for each login under way.
    pace: (Sender<()>, Receiver<()>),
    open: Mutex<Option<Sender<()>>>,
    /// Disconnected by [`close`](Self::close).
    closed: Receiver<()>,
}

impl Ssh {
    /// Connects to nothing yet, and makes `host:path` readable through these connections.
    pub fn install(settings: SshSettings) -> Arc<Self> {
        let (open, closed) = bounded(0);
        let (sessions, pace) = (Mutex::default(), bounded(LOGINS_AT_ONCE));
        let ssh = Arc::new(Self { settings, sessions, pace, open: Some(open).into(), closed });
        let stores = ssh.clone();
        storage::delegate(move |volume| match volume {
            Volume::Host(host) => stores.store(host).map(Some),
            _ => Ok(None),
        });
        ssh
    }

    /// Logs in to `hosts` in the background, so that those who need them need not take turns.
    pub fn warm(self: &Arc<Self>, hosts: impl IntoIterator<Item = String>) {
        for host in BTreeSet::from_iter(hosts) {
            let ssh = self.clone();
            thread::spawn(move || ssh.session(&host).is_ok());
        }
    }

    /// What a listed host has to offer, where `fallback` fills the gaps in its line.
    pub fn survey(&self, host: &Host, fallback: &Resources) -> Result<Offer> {
        let mut channel = self.session(&host.login)?.link.open()?;
        send(&mut channel, &Call::Survey(host.resources.clone().or(fallback)))?;
        Ok(receive(&mut channel)?)
    }

    /// The back end that runs tasks on the listed hosts.
    pub fn backend(self: &Arc<Self>) -> impl Backend + use<> {
        SshBackend { ssh: self.clone(), arrivals: None, losses: HashMap::new(), logins: Vec::new() }
    }

    /// Gives up the logins under way, and hangs up on every host.
    pub fn close(&self) {
        lock(&self.open).take();
        let slots = std::mem::take(&mut *lock(&self.sessions));
        for slot in slots.values() {
            if let Login::Open(session) = std::mem::take(&mut *lock(slot)) {
                session.hang_up();
            }
        }
    }

    fn store(&self, host: &str) -> Result<Arc<dyn Store>> {
        let session =
            self.session(host).with_context(|| format!("cannot reach the host {host}"))?;
        Ok(Arc::new(RemoteStore { link: session.link.clone(), volume: Volume::Host(host.into()) }))
    }

    /// The connection to a host, which is made anew if it has broken.
    fn session(&self, name: &str) -> Result<Arc<Session>> {
        let listed = self.settings.hosts.iter().find(|host| is_same_host(&host.login, name));
        let login = listed.map_or(name, |host| &host.login);
        let slot = lock(&self.sessions).entry(login.to_owned()).or_default().clone();
        let (asked_at, mut slot) = (Instant::now(), lock(&slot));
        match &*slot {
            Login::Open(session) if !session.link.is_severed() => return Ok(session.clone()),
            Login::Failed(at, fault) if *at > asked_at => {
                ensure!(lock(&self.open).is_some(), Cancelled);
                return Err(fault.clone().into());
            }
            _ => {}
        }
        let cache = listed.and_then(|host| host.cache.clone());
        let install = Install { program: self.settings.program.clone(), cache };
        let _turn = self.wait_for_turn();
        let session =
            Session::launch(self.shell(login), &install, self.settings.patience, &self.closed);
        let session = session.map(Arc::new);
        *slot = match &session {
            Ok(session) => Login::Open(session.clone()),
            Err(error) => Login::Failed(Instant::now(), error.into()),
        };
        session
    }

    /// A turn lasts until the result is dropped, or a second if the host is slow to answer.
    fn wait_for_turn(&self) -> Sender<()> {
        let ((turn, over), tokens) = (bounded(0), self.pace.1.clone());
        let _ = self.pace.0.send(());
        thread::spawn(move || {
            let _: Result<(), _> = over.recv_timeout(Duration::from_secs(1));
            tokens.recv()
        });
        turn
    }

    fn shell(&self, login: &str) -> Command {
        // Ctrl-C reaches ssh too, which must stay up to carry the order to stop. In a process
        // group of its own it could not ask for a passphrase.
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"trap '' INT; exec "$@""#, "mrkit"]).args(&self.settings.command);
        shell.args(login.starts_with('-').then_some("--")).args([login, "sh"]);
        shell
    }
}

/// Whether `name`, as an input spells it, is the host that is listed as `login`.
fn is_same_host(login: &str, name: &str) -> bool {
    login == name || login.rsplit_once('@').is_some_and(|(_, host)| host == name)
}

struct SshBackend {
    ssh: Arc<Ssh>,
    arrivals: Option<Sender<Arrival>>,
    losses: HashMap<String, usize>,
    logins: Vec<JoinHandle<()>>,
}

impl Backend for SshBackend {
    fn start(&mut self, _demand: &Demand, arrivals: Sender<Arrival>) -> Result<()> {
        self.arrivals = Some(arrivals.clone());
        let ssh = self.ssh.clone();
        self.logins.push(thread::spawn(move || {
            thread::scope(|scope| {
                for host in &ssh.settings.hosts {
                    let missing = |error| Arrival::Missing(host.login.clone(), error);
                    let (ssh, arrivals) = (&ssh, &arrivals);
                    scope.spawn(move || {
                        arrivals.send(recruit(ssh, host).unwrap_or_else(missing)).ok()
                    });
                }
            });
            let _ = (arrivals.send(Arrival::Assembled), arrivals.send(Arrival::NoMore));
        }));
        Ok(())
    }

    fn lost(&mut self, login: &str) {
        let losses = self.losses.entry(login.to_owned()).or_default();
        *losses += 1;
        let listed = self.ssh.settings.hosts.iter().find(|host| host.login == login);
        let (Some(host), Some(arrivals), ..=REJOINS) = (listed, &self.arrivals, *losses) else {
            return;
        };
        let (ssh, host, arrivals) = (self.ssh.clone(), host.clone(), arrivals.clone());
        self.logins.push(thread::spawn(move || {
            let mut pause = FIRST_RETRY;
            while ssh.closed.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                if let Ok(arrival) = recruit(&ssh, &host) {
                    return drop(arrivals.send(arrival));
                }
                pause = SLOWEST_RETRY.min(2 * pause);
            }
        }));
    }

    fn serves(&self, name: &str) -> bool {
        self.ssh.settings.hosts.iter().any(|host| is_same_host(&host.login, name))
    }

    fn finish(&mut self, _outcome: &Outcome) -> Result<()> {
        self.ssh.close();
        self.logins.drain(..).for_each(|login| drop(login.join()));
        Ok(())
    }
}

fn recruit(ssh: &Ssh, host: &Host) -> Result<Arrival> {
    let (session, resources) = (ssh.session(&host.login)?, host.resources.clone());
    Ok(Arrival::Worker(Recruit { host: host.login.clone(), address: None, resources, session }))
}
