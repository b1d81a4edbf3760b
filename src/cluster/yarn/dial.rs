//! A container has no stdin or stdout, so its agent dials the driver.
//!
//! Both ends prove that they know a secret, which YARN delivers among the container's credentials.

use std::ffi::{OsStr, OsString};
use std::io;
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;
use hadoop_native::security::user::{Credentials, Token};
use serde::{Deserialize, Serialize};

use crate::wire::{self, Channel, Link, Secret, Side, Tls, TlsReader, TlsWriter};

const SECRET_ALIAS: &str = "mrkit.driver";
const PATIENCE: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// An agent's first message.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub container: i64,
    /// The folders that its node manager offers the application, and empties afterwards.
    pub scratch: Vec<OsString>,
    /// Its container's token file.
    credentials: Vec<u8>,
}

impl Hello {
    /// The token with which a master container speaks to the scheduler.
    pub fn master_token(&self) -> Result<Token> {
        let credentials = Credentials::from_bytes(&self.credentials)?;
        let token = credentials.tokens().iter().find(|token| token.kind() == "YARN_AM_RM_TOKEN");
        token.cloned().context("YARN gave the master container no token")
    }
}

/// An agent that has dialled in.
pub struct Caller {
    pub hello: Hello,
    pub reader: TlsReader,
    pub writer: TlsWriter,
    pub socket: TcpStream,
}

/// The driver's end. Dropping it stops the listening.
pub struct Listener {
    pub address: SocketAddr,
    socket: Arc<TcpListener>,
}

impl Listener {
    /// Listens at `chosen` or else at the address from which this machine reaches `manager`.
    /// The secret that callers need is added to `credentials`.
    pub fn start(
        chosen: Option<SocketAddr>,
        manager: &str,
        credentials: &mut Credentials,
        welcome: impl Fn(Caller) + Clone + Send + 'static,
    ) -> Result<Self> {
        let address = match chosen {
            Some(address) if !address.ip().is_unspecified() => address,
            _ => (address_towards(manager)?, chosen.map_or(0, |address| address.port())).into(),
        };
        let socket =
            TcpListener::bind(address).with_context(|| format!("cannot listen at {address}"))?;
        let (secret, socket) = (Secret::generate()?, Arc::new(socket));
        credentials.add_secret_key(SECRET_ALIAS, postcard::to_stdvec(&secret)?);
        let (tls, accepting) = (Tls::new(&secret)?, Arc::clone(&socket));
        thread::spawn(move || {
            while Arc::strong_count(&accepting) > 1 {
                let Ok((stream, _)) = accepting.accept() else {
                    thread::sleep(ACCEPT_PAUSE);
                    continue;
                };
                let (tls, welcome) = (tls.clone(), welcome.clone());
                // Whoever fails the handshake is none of ours.
                let _ = thread::Builder::new().spawn(move || answer(stream, &tls).map(welcome));
            }
        });
        Ok(Self { address: socket.local_addr()?, socket })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // This makes `accept` fail.
        let _ = rustix::net::shutdown(&*self.socket, rustix::net::Shutdown::Read);
    }
}

/// Connecting a UDP socket sends nothing, but chooses a route.
fn address_towards(peer: &str) -> Result<IpAddr> {
    // Hadoop's servers listen on IPv4 where they have both.
    let peer = peer.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).context("no address")?;
    let socket = UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect(peer)?;
    Ok(socket.local_addr()?.ip())
}

fn answer(socket: TcpStream, tls: &Tls) -> io::Result<Caller> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let (mut reader, writer) = Tls::split(tls.accept(socket.try_clone()?)?)?;
    let hello = wire::receive(&mut reader)?;
    socket.set_read_timeout(None)?;
    Ok(Caller { hello, reader, writer, socket })
}

/// The agent's end: connects to the driver at `address`, as the container with this number.
pub fn dial(address: &OsStr, container: &OsStr) -> Result<(Link, Receiver<Channel>)> {
    let address: SocketAddr = address.to_string_lossy().parse()?;
    let file = env::var_os("HADOOP_TOKEN_FILE_LOCATION").context("this is no YARN container")?;
    let credentials = fs::read(file).context("cannot read the container's credentials")?;
    let parsed = Credentials::from_bytes(&credentials)?;
    let secret = parsed.secret_key(SECRET_ALIAS).context("the container has no secret")?;
    let tls = Tls::new(&postcard::from_bytes(secret)?)?;
    let socket = TcpStream::connect_timeout(&address, PATIENCE).with_context(|| {
        format!("cannot reach the driver at {address}; --yarn-listen gives it another address")
    })?;
    socket.set_nodelay(true)?;
    let (reader, mut writer) = Tls::split(tls.connect(socket)?)?;
    let scratch = env::var("LOCAL_DIRS")?.split(',').map(OsString::from).collect();
    let container = container.to_string_lossy().parse()?;
    wire::send(&mut writer, &Hello { container, scratch, credentials })?;
    Ok(Link::new(reader, writer, Side::Agent))
}

/// Makes reads and writes that are blocked on `socket` fail.
pub fn hang_up(socket: &TcpStream) {
    let _ = socket.shutdown(Shutdown::Both);
}
