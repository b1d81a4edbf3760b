//! An agent: the far end of a driver's link. It lends the driver its host's files and, when asked,
//! becomes a worker.

use std::io::{self, BufWriter, Write};
use std::net::{IpAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, select, unbounded};

use super::node::Drafts;
use super::{
    Call, Enlistment, Offer, Order, Report, Scratch, Surroundings, Worker, children, has_expired,
    inputs, open_private,
};
use crate::program::Application;
use crate::shuffle::{Address, Client, Shelf};
use crate::storage::{Draft, LocalStore, Receipt, Volume};
use crate::wire::{Channel, Fault, Inflow, Link, Outflow, Tls, receive, send};

/// Serves a driver until the link ends, the job does, or `stop` receives.
pub fn serve(
    link: &Link,
    incoming: Receiver<Channel>,
    application: &dyn Application,
    stop: &Receiver<()>,
) -> Result<()> {
    let (shelf, (enlist, enlisted)) = (Arc::new(OnceLock::new()), unbounded());
    let shared = shelf.clone();
    thread::spawn(move || {
        for channel in incoming {
            let (shelf, enlist) = (shared.clone(), enlist.clone());
            thread::spawn(move || answer(channel, &shelf, &enlist));
        }
    });
    let (enlistment, Channel { inflow, outflow }) = select! {
        recv(enlisted) -> call => match call { Ok(call) => call, Err(_) => return Ok(()) },
        recv(stop) -> _ => return Ok(()),
    };
    let orders = hear(inflow, &enlistment, stop.clone());
    let (report, sent) = speak(outflow);
    match prepare(link, &enlistment, application, report.clone()) {
        Ok((worker, address)) => {
            shelf.get_or_init(|| worker.shelf.clone());
            worker.run(address, &orders);
            let _ = fs::remove_dir_all(&worker.around.files);
            worker.around.scratch.keep();
        }
        Err(error) => {
            let _ = report.send(Report::Ready(Err(error.into())));
            drop(report);
            let _ = sent.recv_timeout(enlistment.patience);
        }
    }
    Ok(())
}

fn answer(
    mut channel: Channel,
    shelf: &OnceLock<Arc<Shelf>>,
    enlist: &Sender<(Box<Enlistment>, Channel)>,
) -> Result<()> {
    match receive(&mut channel)? {
        Call::Work(enlistment) => drop(enlist.send((enlistment, channel))),
        Call::Survey(resources) => send(&mut channel, &Offer::survey(&resources))?,
        Call::Store(location, call) => call.answer(&LocalStore, location.path(), channel)?,
        Call::Shuffle(_) => {
            let served = shelf.wait().serve(&mut channel);
            channel.outflow.conclude(served);
        }
        Call::Describe(_) | Call::Shipped(_) | Call::Draft(..) => {}
    }
    Ok(())
}

/// Passes orders on, and gives the last one itself if the driver is lost or `stop` receives.
fn hear(mut inflow: Inflow, enlistment: &Enlistment, stop: Receiver<()>) -> Receiver<Order> {
    let ((arrive, arrived), (pass_on, orders)) = (unbounded(), unbounded());
    thread::spawn(
        move || while receive(&mut inflow).is_ok_and(|order| arrive.send(order).is_ok()) {},
    );
    let (patience, keep) = (enlistment.patience, enlistment.resumable);
    thread::spawn(move || {
        let next = || {
            select! {
                recv(arrived) -> order => order.ok(),
                recv(stop) -> _ => None,
                default(patience) => None,
            }
        };
        std::iter::from_fn(next)
            .chain([Order::Leave { keep }])
            .all(|order| pass_on.send(order).is_ok())
    });
    orders
}

/// Sends reports, and a beat when there are none. The receiver is disconnected once all are sent.
fn speak(mut outflow: Outflow) -> (Sender<Report>, Receiver<()>) {
    let ((report, reports), (sending, sent)) = (unbounded(), unbounded());
    thread::spawn(move || {
        let next = || match reports.recv_timeout(Duration::from_millis(500)) {
            Err(RecvTimeoutError::Timeout) => Some(Report::Beat),
            report => report.ok(),
        };
        std::iter::from_fn(next).all(|report| send(&mut outflow, &report).is_ok());
        drop(sending);
    });
    (report, sent)
}

fn prepare(
    link: &Link,
    enlistment: &Enlistment,
    application: &dyn Application,
    report: Sender<Report>,
) -> Result<(Arc<Worker>, Option<Address>)> {
    let setup = &enlistment.setup;
    enlistment.access.clone().adopt();
    inputs::mount(link, enlistment);
    let pipeline = Arc::new(application.pipeline(&setup.job)?);
    let (tls, drafts) = (Tls::new(&enlistment.secret)?, drafts(link, enlistment)?);
    let scratch =
        Arc::new(Scratch::open(&setup.resources.scratch_folders(), &setup.job.id.to_string())?);
    let files = scratch.place(&format!("files{}_{}", setup.worker.0, setup.first_attempt));
    if let Err(error) = receive_files(link, enlistment, &files) {
        let _ = fs::remove_dir_all(files);
        scratch.keep();
        return Err(error);
    }
    let relay = link.clone();
    let peers = Client::new(tls.clone(), enlistment.timeouts, move |holder| {
        let mut channel = relay.open()?;
        send(&mut channel, &Call::Shuffle(holder)).map(|()| channel)
    });
    let report = Box::new(move |message| drop(report.send(message)));
    let around = Surroundings { scratch, drafts, files, logs: None, peers: Some(peers), report };
    let worker = Worker::new(setup.clone(), pipeline, around);
    let address = bind(enlistment.address.as_deref()).map(|(listener, address)| {
        worker.shelf.clone().listen(listener, tls, enlistment.timeouts.read);
        address
    });
    Ok((worker, address))
}

/// A worker that cannot listen is reached through the driver.
fn bind(name: Option<&str>) -> Option<(TcpListener, Address)> {
    let (listener, host) = match name {
        Some(name) => (TcpListener::bind("0.0.0.0:0").ok()?, name.to_owned()),
        None => {
            let login: IpAddr = env::var("SSH_CONNECTION").ok()?.split(' ').nth(2)?.parse().ok()?;
            (TcpListener::bind((login, 0)).ok()?, login.to_string())
        }
    };
    let port = listener.local_addr().ok()?.port();
    Some((listener, Address { host, port }))
}

fn receive_files(link: &Link, enlistment: &Enlistment, tree: &Path) -> Result<()> {
    let usual = || {
        let base = env::var_os("XDG_CACHE_HOME").filter(|base| !base.is_empty()).map(PathBuf::from);
        Some(base.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("mrkit"))
    };
    let cache = env::var_os("MRKIT_CACHE").map(PathBuf::from).or_else(usual);
    let cache = cache.filter(|cache| open_private(&cache.join("files")).is_ok());
    let cache = cache.unwrap_or_else(|| tree.join(".mrkit-cache"));
    for stale in ["bin", "files"]
        .iter()
        .flat_map(|part| children(&cache.join(part)))
        .filter(|path| has_expired(path))
    {
        let _ = fs::remove_dir_all(&stale).or_else(|_| fs::remove_file(&stale));
    }
    let Some(shipment) = &enlistment.setup.shipment else { return Ok(()) };
    shipment.unpack(tree, &cache.join("files"), |number, file| {
        let mut channel = link.open()?;
        send(&mut channel, &Call::Shipped(number))?;
        channel.inflow.copy_to(file)
    })
}

/// A worker writes the output itself wherever it can, and otherwise sends it to the driver.
fn drafts(link: &Link, enlistment: &Enlistment) -> Result<Drafts> {
    let proven = enlistment.proof.as_ref().is_some_and(|proof| {
        fs::read_to_string(&proof.path).is_ok_and(|text| text == proof.text)
            && rustix::fs::access(&proof.path, rustix::fs::Access::WRITE_OK).is_ok()
    });
    if let Some(output) = &enlistment.setup.output
        && (proven || output.volume != Volume::Local)
    {
        let destination = output.destination(enlistment.setup.job.id)?;
        return Ok(Box::new(move |attempt, name| destination.create(attempt, name)));
    }
    let link = link.clone();
    Ok(Box::new(move |attempt, name| {
        let Channel { inflow, mut outflow } = link.open()?;
        send(&mut outflow, &Call::Draft(attempt, name))?;
        Ok(Box::new(SentDraft {
            answer: inflow,
            bytes: BufWriter::with_capacity(128 << 10, outflow),
        }))
    }))
}

struct SentDraft {
    bytes: BufWriter<Outflow>,
    answer: Inflow,
}

impl SentDraft {
    /// A driver that stops reading says why.
    fn explain(&mut self, error: io::Error) -> io::Error {
        match receive::<Result<Receipt, Fault>>(&mut self.answer) {
            Ok(Err(fault)) => fault.into(),
            _ => error,
        }
    }
}

impl Write for SentDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes).map_err(|error| self.explain(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.bytes.flush().map_err(|error| self.explain(error))
    }
}

impl Draft for SentDraft {
    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        self.flush()?;
        self.bytes.into_parts().0.finish();
        let answer: Result<Receipt, Fault> =
            receive(&mut self.answer).context("no receipt came")?;
        answer.map_err(Fault::into_error)
    }
}
