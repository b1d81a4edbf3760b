//! TLS 1.3 between the processes of one job. Each end shows the job's certificate and proves that
//! it has its key; no other certificate is trusted.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection,
    StreamOwned,
};
use serde::{Deserialize, Serialize};

use super::lock;

const NAME: &str = "job.mrkit.invalid";

/// What lets a process into a job. It travels only over the stream that started the process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Secret {
    /// A new key and its certificate.
    pub fn generate() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
        Ok(Self { certificate: made.cert.der().to_vec(), key: made.signing_key.serialize_der() })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Secures connections with a job's [`Secret`].
#[derive(Clone)]
pub struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Tls {
    /// Settings for both ends.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    pub fn new(secret: &Secret) -> Result<Self> {
        use rustls::crypto::ring::{cipher_suite, default_provider};
        let mut provider = default_provider();
        provider.cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
        let provider = Arc::new(provider);
        let certificate = CertificateDer::from(secret.certificate.clone());
        let key = || PrivatePkcs8KeyDer::from(secret.key.clone()).into();
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let roots = Arc::new(roots);

        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(verifier.build()?)
            .with_single_cert(vec![certificate.clone()], key())?;
        server.send_tls13_tickets = 0;
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key())?;
        Ok(Self { client: Arc::new(client), server: Arc::new(server) })
    }

    /// Shakes hands on a connection that this process made.
    pub fn connect<S: Read + Write>(
        &self,
        mut socket: S,
    ) -> io::Result<StreamOwned<ClientConnection, S>> {
        let name = ServerName::try_from(NAME).map_err(io::Error::other)?;
        let mut tls = ClientConnection::new(self.client.clone(), name).map_err(io::Error::other)?;
        while tls.is_handshaking() || tls.wants_write() {
            tls.complete_io(&mut socket)?;
        }
        Ok(StreamOwned::new(tls, socket))
    }

    /// Shakes hands on a connection that a peer made. It fails unless the peer has the secret.
    pub fn accept<S: Read + Write>(
        &self,
        mut socket: S,
    ) -> io::Result<StreamOwned<ServerConnection, S>> {
        let mut tls = ServerConnection::new(self.server.clone()).map_err(io::Error::other)?;
        while tls.is_handshaking() || tls.wants_write() {
            tls.complete_io(&mut socket)?;
        }
        Ok(StreamOwned::new(tls, socket))
    }

    /// Divides a secured connection between a thread that reads and others that write.
    pub fn split(
        stream: StreamOwned<impl Into<Connection>, TcpStream>,
    ) -> io::Result<(TlsReader, TlsWriter)> {
        let tls = Arc::new(Mutex::new(stream.conn.into()));
        let writer = TlsWriter { tls: tls.clone(), socket: stream.sock.try_clone()? };
        Ok((TlsReader { tls, socket: io::BufReader::new(stream.sock) }, writer))
    }
}

/// The reading half of a secured connection. It never waits while it holds the shared state.
pub struct TlsReader {
    tls: Arc<Mutex<Connection>>,
    socket: io::BufReader<TcpStream>,
}

impl Read for TlsReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match lock(&self.tls).reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            let mut arrived = io::BufRead::fill_buf(&mut self.socket)?;
            let mut tls = lock(&self.tls);
            let taken = tls.read_tls(&mut arrived)?;
            io::BufRead::consume(&mut self.socket, taken);
            tls.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

/// The writing half of a secured connection.
pub struct TlsWriter {
    tls: Arc<Mutex<Connection>>,
    socket: TcpStream,
}

impl Write for TlsWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut records = Vec::new();
        let mut tls = lock(&self.tls);
        let count = tls.writer().write(bytes)?;
        while tls.wants_write() {
            tls.write_tls(&mut records)?;
        }
        drop(tls);
        self.socket.write_all(&records)?;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
