//! The job's workers, and the threads that talk to them.
//!
//! Orders go into a queue for each worker and reports come out of one for all, so the driver's
//! loop never waits on a connection. A remote worker has a thread for each direction.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::services::Services;
use crate::cluster::{Recruit, Session};
use crate::program::Pipeline;
use crate::schedule::{HostId, WorkerId};
use crate::shuffle::News;
use crate::wire::{Channel, Link, lock, receive, send};
use crate::worker::{Call, Enlistment, Offer, Order, Report, Setup, Surroundings, Worker};

/// What the driver's own worker is called.
pub const HERE: &str = "localhost";

/// How long workers get to clean up before the driver hangs up, which does not stop them.
const FAREWELL: Duration = Duration::from_secs(5);

/// What a worker said; `None` is that it is gone.
pub(super) type Message = (WorkerId, Option<Report>);

/// One worker.
pub(super) struct Member {
    pub host: String,
    /// Set once it is ready.
    pub offer: Option<Offer>,
    pub heard_at: Instant,
    session: Option<Arc<Session>>,
    orders: Sender<Order>,
    /// How much of the news it has been told; `None` until it has a use for any.
    told: Option<usize>,
}

/// All living workers.
pub(super) struct Crew {
    pub members: BTreeMap<WorkerId, Member>,
    /// Whether the first round of starts is over.
    pub assembled: bool,
    /// Whether the scheduler has yet to hear that no more workers are sure to come.
    pub closing: bool,
    /// What all remote workers are told alike, and what their calls are answered from.
    remote: Option<(Enlistment, Arc<Services>)>,
    inbox: (Sender<Message>, Receiver<Message>),
    enlisted: u32,
    first_ready_at: Option<Instant>,
    hosts: HashMap<String, HostId>,
    news: Vec<News>,
    spread: usize,
}

impl Crew {
    /// A crew that workers on other hosts will join.
    pub fn remote(enlistment: Enlistment, services: Services) -> Self {
        Self { remote: Some((enlistment, Arc::new(services))), ..Self::empty() }
    }

    /// A crew of one, in this process. `around` is given the way to report.
    pub fn local(
        setup: Setup,
        pipeline: Arc<Pipeline>,
        around: impl FnOnce(Box<dyn Fn(Report) + Send + Sync>) -> Surroundings,
    ) -> Self {
        let mut crew = Self { assembled: true, closing: true, ..Self::empty() };
        let (id, orders) = crew.admit(HERE.into(), None);
        let (inbox, farewell) = (crew.inbox.0.clone(), Farewell(id, crew.inbox.0.clone()));
        let report = Box::new(move |report| drop(inbox.send((id, Some(report)))));
        let worker = Worker::new(setup, pipeline, around(report));
        thread::spawn(move || {
            let _farewell = farewell;
            worker.run(None, &orders);
        });
        crew
    }

    fn empty() -> Self {
        Self {
            members: BTreeMap::new(),
            assembled: false,
            closing: false,
            remote: None,
            inbox: unbounded(),
            enlisted: 0,
            first_ready_at: None,
            hosts: HashMap::new(),
            news: Vec::new(),
            spread: 0,
        }
    }

    fn admit(
        &mut self,
        host: String,
        session: Option<Arc<Session>>,
    ) -> (WorkerId, Receiver<Order>) {
        let (id, (orders, queue)) = (WorkerId(self.enlisted), unbounded());
        self.enlisted += 1;
        let heard_at = Instant::now();
        self.members
            .insert(id, Member { host, offer: None, heard_at, session, orders, told: None });
        (id, queue)
    }

    pub fn enlist(&mut self, Recruit { host, address, resources, session }: Recruit) {
        let Some((mut enlistment, services)) = self.remote.clone() else { return };
        let (id, orders) = self.admit(host.clone(), Some(session.clone()));
        enlistment.setup.worker = id;
        enlistment.setup.resources = resources.or(&enlistment.setup.resources);
        enlistment.host_names = vec![machine_name(&host).to_owned(), host];
        enlistment.address = address;
        lock(&services.links).insert(id, session.link.clone());
        services.attend(session.incoming.clone());
        let (link, farewell) = (session.link.clone(), Farewell(id, self.inbox.0.clone()));
        thread::spawn(move || converse(&link, enlistment, orders, &farewell).ok());
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    pub fn reports(&self) -> Receiver<Message> {
        self.inbox.1.clone()
    }

    pub fn mark_ready(&mut self, id: WorkerId, offer: Offer) {
        self.first_ready_at.get_or_insert_with(Instant::now);
        self.announce(News::Joined(id, offer.address.clone()));
        self.members.entry(id).and_modify(|member| member.offer = Some(offer));
    }

    /// The time since the first worker was ready.
    pub fn ready_for(&self) -> Option<Duration> {
        self.first_ready_at.map(|at| at.elapsed())
    }

    /// Whether no worker is on its way.
    pub fn is_settled(&self) -> bool {
        self.assembled && self.ready() == self.members.len()
    }

    pub fn ready(&self) -> usize {
        self.offers().count()
    }

    pub fn slots(&self) -> usize {
        self.offers().map(|offer| offer.slots).sum::<usize>().max(1)
    }

    fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.members.values().filter_map(|member| member.offer.as_ref())
    }

    /// Those that fell silent before they were ready. The scheduler watches the others.
    pub fn silent_recruits(&self, timeout: Duration) -> Vec<WorkerId> {
        let is_silent = |member: &Member| {
            member.session.is_some()
                && member.offer.is_none()
                && member.heard_at.elapsed() > timeout
        };
        self.members.iter().filter(|(_, member)| is_silent(member)).map(|(&id, _)| id).collect()
    }

    pub fn host_id(&mut self, name: &str) -> HostId {
        let next = HostId(self.hosts.len() as u32);
        *self.hosts.entry(machine_name(name).to_owned()).or_insert(next)
    }

    pub fn host_name(&self, id: HostId) -> &str {
        self.hosts.iter().find(|&(_, &host)| host == id).map_or("", |(name, _)| name)
    }

    pub fn order(&self, id: WorkerId, order: Order) {
        if let Some(member) = self.members.get(&id) {
            let _ = member.orders.send(order);
        }
    }

    pub fn announce(&mut self, news: News) {
        self.news.push(news);
    }

    /// Tells a worker all the news, now and from now on.
    pub fn inform(&mut self, id: WorkerId) {
        self.members.get_mut(&id).into_iter().for_each(|member| member.catch_up(&self.news));
    }

    pub fn spread_news(&mut self) {
        if std::mem::replace(&mut self.spread, self.news.len()) < self.news.len() {
            let listeners = self.members.values_mut().filter(|member| member.told.is_some());
            listeners.for_each(|member| member.catch_up(&self.news));
        }
    }

    /// Hangs up on a worker. Returns it, and why its connection ended if it had.
    pub fn dismiss(&mut self, id: WorkerId) -> Option<(Member, String)> {
        let member = self.members.remove(&id)?;
        self.remote.iter().for_each(|(_, services)| drop(lock(&services.links).remove(&id)));
        if member.offer.is_some() {
            self.announce(News::Lost(id));
        }
        member.session.iter().for_each(|session| session.hang_up());
        let cause = member.session.as_ref().map(|session| session.cause_of_loss());
        Some((member, cause.unwrap_or_else(|| "it stopped".into())))
    }

    /// Tells every worker to finish, and waits until they have. `hear` gets their last reports.
    /// Returns whether all that ever joined have finished so.
    pub fn disband(&mut self, keep: bool, mut hear: impl FnMut(Report)) -> bool {
        let none_lost = self.members.len() == self.enlisted as usize;
        self.members.keys().for_each(|&id| self.order(id, Order::Finish { keep }));
        let deadline = self.is_remote().then(|| Instant::now() + FAREWELL);
        while !self.members.is_empty() {
            let inbox = &self.inbox.1;
            match deadline.map_or_else(|| inbox.recv().ok(), |at| inbox.recv_deadline(at).ok()) {
                Some((_, Some(report))) => hear(report),
                Some((id, None)) => drop(self.dismiss(id)),
                None => break,
            }
        }
        let all_heard = none_lost && self.members.is_empty();
        while let Some(&id) = self.members.keys().next() {
            self.dismiss(id);
        }
        all_heard
    }
}

impl Member {
    fn catch_up(&mut self, news: &[News]) {
        if let unheard @ [_, ..] = &news[self.told.replace(news.len()).unwrap_or(0)..] {
            let _ = self.orders.send(Order::Announce(unheard.to_vec()));
        }
    }
}

/// `host`, of `[user@]host`.
fn machine_name(login: &str) -> &str {
    login.rsplit_once('@').map_or(login, |(_, host)| host)
}

/// Says that a worker is gone, however its thread ends.
struct Farewell(WorkerId, Sender<Message>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let _ = self.1.send((self.0, None));
    }
}

/// Passes on a remote worker's reports, while another thread sends its orders and beats.
fn converse(
    link: &Link,
    enlistment: Enlistment,
    orders: Receiver<Order>,
    Farewell(id, inbox): &Farewell,
) -> anyhow::Result<()> {
    let (Channel { mut inflow, mut outflow }, beat) = (link.open()?, enlistment.patience / 8);
    send(&mut outflow, &Call::Work(Box::new(enlistment)))?;
    thread::Builder::new().spawn(move || {
        let next = || match orders.recv_timeout(beat) {
            Err(RecvTimeoutError::Timeout) => Some(Order::Beat),
            order => order.ok(),
        };
        std::iter::from_fn(next).all(|order| send(&mut outflow, &order).is_ok())
    })?;
    while inbox.send((*id, Some(receive(&mut inflow)?))).is_ok() {}
    Ok(())
}
