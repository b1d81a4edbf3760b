//! A shelf behind a real socket, asked by peers with and without the job's secret.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::*;
use crate::format::ifile::Record;
use crate::job::{SortSettings, TaskId, TaskKind};
use crate::sort::{Collector, Origin, RunFolder, Sorter};
use crate::wire::{Secret, Tls};

const HOLDER: WorkerId = WorkerId(7);
const MAP: AttemptId = AttemptId { task: TaskId { kind: TaskKind::Map, number: 0 }, number: 0 };

struct Served {
    tls: Tls,
    port: u16,
    stored: Vec<u8>,
    _folder: TempDir,
}

impl Served {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sorter = Sorter {
            layout: Arc::default(),
            settings: SortSettings::default(),
            folder: RunFolder::new(folder.path()).into(),
            combiner: None,
            monitor: Arc::default(),
            memory: 1 << 20,
            open_files: 10,
            threads: 1,
        };
        let mut collector = Collector::new(sorter, Origin::default()).unwrap();
        collector.collect(Partition(0), Record::new(b"key", b"value")).unwrap();
        let runs = collector.finish(None).unwrap();
        let (stored, shelf) =
            (std::fs::read(runs[0].path()).unwrap(), Arc::new(Shelf::new(HOLDER)));
        shelf.put(MAP, runs);

        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), new_tls());
        let port = listener.local_addr().unwrap().port();
        shelf.listen(listener, tls.clone(), Timeouts::default().read);
        Self { tls, port, stored, _folder: folder }
    }

    fn peer(&self) -> Arc<Peer> {
        let address = Address { host: "127.0.0.1".into(), port: self.port };
        let directory = Directory::default();
        directory.learn(vec![News::Joined(HOLDER, Some(address)), News::Committed(MAP, HOLDER)]);
        directory.find(0).unwrap().holder
    }

    fn fetch(&self, tls: &Tls, map: AttemptId, partition: u32) -> Result<Vec<u8>> {
        let (request, mut bytes) = (request(map, partition), Vec::new());
        client(tls).fetch(&self.peer(), &request, &Arc::default())?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// One that has no driver to fall back on.
fn client(tls: &Tls) -> Client {
    Client::new(tls.clone(), Timeouts::default(), |_| Err(ErrorKind::NotConnected.into()))
}

fn request(map: AttemptId, partition: u32) -> Request {
    Request { holder: HOLDER, map, partition: Partition(partition), range: KeyRange::default() }
}

fn new_tls() -> Tls {
    Tls::new(&Secret::generate().unwrap()).unwrap()
}

#[test]
fn only_this_jobs_segments_are_served_and_only_to_its_workers() {
    let served = Served::new();
    assert!(served.fetch(&new_tls(), MAP, 0).is_err());
    assert!(
        served.fetch(&served.tls, AttemptId { number: 1, ..MAP }, 0).unwrap_err().is::<Refusal>()
    );
    assert!(served.fetch(&served.tls, MAP, 1).unwrap_err().is::<Refusal>());
    assert_eq!(served.fetch(&served.tls, MAP, 0).unwrap(), served.stored);
}

#[test]
fn a_connection_is_used_again_only_if_all_of_its_answer_was_read() {
    let served = Served::new();
    let (client, peer) = (client(&served.tls), served.peer());
    let fetch = || client.fetch(&peer, &request(MAP, 0), &Arc::default()).unwrap();
    fetch().read_exact(&mut [0; 3]).unwrap();
    for _ in 0..20 {
        let mut bytes = Vec::new();
        fetch().read_to_end(&mut bytes).unwrap();
        assert_eq!(bytes, served.stored);
    }
    // Closed connections linger in this table too, each in a row that has the port as its peer's.
    let (sockets, port) =
        (std::fs::read_to_string("/proc/net/tcp").unwrap(), format!(":{:04X}", served.port));
    let peers = sockets.lines().filter_map(|row| row.split_whitespace().nth(2));
    assert!((1..=2).contains(&peers.filter(|peer| peer.ends_with(&port)).count()));
}

#[test]
fn malformed_requests_do_not_stop_the_server() {
    let (served, mut random) = (Served::new(), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let length = random.u32(0..40);
        let claimed = [length, u32::MAX][random.usize(0..2)];
        let mut bytes = claimed.to_be_bytes().to_vec();
        bytes.extend((0..length).map(|_| random.u8(..)));
        let socket = TcpStream::connect(("127.0.0.1", served.port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let mut stream = served.tls.connect(socket).unwrap();
        stream.write_all(&bytes).unwrap();
        assert!(!matches!(stream.read(&mut [0]), Ok(1)));
    }
    assert_eq!(served.fetch(&served.tls, MAP, 0).unwrap(), served.stored);
}
