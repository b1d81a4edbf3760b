//! An unreliable way to the test server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, thread};

const BUSY: &[u8] = b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
const BYTES_PER_CONNECTION: u64 = 150_000;

/// Turns away every third connection, and breaks the others in the middle of a download.
pub struct Relay {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl Relay {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), connections: Arc::default() };
        let connections = Arc::clone(&relay.connections);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let serve = if connections.fetch_add(1, Relaxed) % 3 == 0 { refuse } else { pass };
                thread::spawn(move || serve(&client));
            }
        });
        relay
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }
}

fn refuse(mut client: &TcpStream) -> io::Result<()> {
    client.read_exact(&mut [0])?;
    client.write_all(BUSY)?;
    io::copy(&mut client, &mut io::sink()).map(drop)
}

fn pass(client: &TcpStream) -> io::Result<()> {
    let endpoint = env::var("AWS_ENDPOINT_URL").unwrap();
    let server = TcpStream::connect(endpoint.trim_start_matches("http://"))?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &*client, &mut &server);
            server.shutdown(Shutdown::Both)
        });
        let _ = io::copy(&mut (&server).take(BYTES_PER_CONNECTION), &mut &*client);
        client.shutdown(Shutdown::Both)
    })
}
