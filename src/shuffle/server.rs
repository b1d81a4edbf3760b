//! The map output that a worker holds, and the serving of it.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::Request;
use crate::job::AttemptId;
use crate::schedule::WorkerId;
use crate::sort::{Run, Segment};
use crate::wire::{Fault, Tls, lock, receive_within, send};

/// The most connections that have yet to show the secret.
const STRANGERS: usize = 512;
/// How long a connection may be silent before its handshake or its next request.
const IDLE_TIME: Duration = Duration::from_secs(10);
const LONGEST_REQUEST: u32 = 1 << 20;
/// What rustls takes in one write.
const PIECE: usize = 64 << 10;

/// The runs of one worker's finished maps. A request names an attempt, never a path, so nothing
/// else can be asked for.
#[derive(Debug)]
pub struct Shelf {
    owner: WorkerId,
    outputs: Mutex<HashMap<AttemptId, Vec<Run>>>,
}

impl Shelf {
    /// An empty shelf.
    pub fn new(owner: WorkerId) -> Self {
        Self { owner, outputs: Mutex::default() }
    }

    /// Adds a map's runs, in input order.
    pub fn put(&self, map: AttemptId, runs: Vec<Run>) {
        lock(&self.outputs).insert(map, runs);
    }

    /// Forgets a map's runs.
    pub fn remove(&self, map: AttemptId) {
        lock(&self.outputs).remove(&map);
    }

    /// The segments that `request` asks for, where they lie.
    pub fn segments(&self, request: &Request) -> Result<Vec<Segment>> {
        let Request { map, partition, range, .. } = request;
        let runs = lock(&self.outputs).get(map).cloned();
        let segment = |run: Run| {
            ensure!(partition.index() < run.entries().len(), "there is no partition {partition}");
            let (path, listed) = (run.path(), run.stored_len());
            let found = fs::metadata(path).with_context(|| format!("{path:?}"))?.len();
            ensure!(found == listed, "{path:?} has {found} bytes, but its index lists {listed}");
            Ok(run.segment(*partition).slice(range))
        };
        runs.with_context(|| format!("the output of {map} is gone"))?
            .into_iter()
            .map(segment)
            .collect()
    }

    /// Answers one request from a peer that is known to belong to the job.
    pub fn serve(&self, stream: &mut (impl Read + Write)) -> Result<()> {
        let request: Request = receive_within(stream, LONGEST_REQUEST)?;
        ensure!(request.holder == self.owner, "the request is for another worker");
        let segments = self.segments(&request).map_err(Fault::from);
        let infos = segments.as_ref().map(|all| all.iter().map(Segment::info).collect::<Vec<_>>());
        send(stream, &infos)?;
        for segment in segments? {
            io::copy(&mut BufReader::with_capacity(PIECE, segment.stored()?), stream)?;
        }
        Ok(stream.flush()?)
    }

    /// Serves, on threads of its own and for as long as the process lives, all who have the secret.
    pub fn listen(self: Arc<Self>, listener: TcpListener, tls: Tls, patience: Duration) {
        let strangers = Arc::new(());
        let welcome = move |socket: TcpStream| {
            ensure!(Arc::strong_count(&strangers) <= STRANGERS, "too many connections");
            let (shelf, tls, stranger) = (self.clone(), tls.clone(), strangers.clone());
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(IDLE_TIME))?;
            socket.set_write_timeout(Some(patience))?;
            Ok(thread::Builder::new().spawn(move || {
                let mut stream = tls.accept(socket)?;
                drop(stranger);
                while shelf.serve(&mut stream).is_ok() {}
                io::Result::Ok(())
            })?)
        };
        thread::spawn(move || {
            for socket in listener.incoming() {
                if socket.map_err(Into::into).and_then(&welcome).is_err() {
                    // Out of descriptors or threads: let some connections end.
                    thread::sleep(Duration::from_millis(10));
                }
            }
        });
    }
}
