//! `hdfs://`: Hadoop's file system, spoken to without a JVM.

mod blocks;
mod commit;
mod rpc;
mod site;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use hdfs_native::HdfsError;
use hdfs_native::client::FileStatus;
use hdfs_native::sync::{Client, ClientBuilder, FileReadStream};

pub use rpc::{Channel, Exception, Server};
pub use site::Site;

use super::service::Service;
use super::{Destination, Kind, Stamp, Status, Store, Volume};
use crate::job::JobId;

const DEFAULT_PORT: u16 = 8020;

/// Hadoop waits minutes for a name node to come back. One that was never there gets seconds.
const FIRST_CONTACT: [(&str, &str); 4] = [
    ("dfs.client.failover.max.attempts", "3"),
    ("dfs.client.failover.sleep.base.millis", "50"),
    ("ipc.client.connect.timeout", "3000"),
    ("ipc.client.rpc-timeout.ms", "10000"),
];

/// One name node, or one name service with its standbys.
pub struct Hdfs {
    /// `host:port`, or the service's name.
    pub authority: String,
    /// For operations on files.
    pub client: Client,
    name_node: Mutex<Channel>,
}

impl Hdfs {
    /// Connects to `authority` or, if that is empty, to `fs.defaultFS`.
    pub fn connect(site: &Site, authority: &str) -> Result<Self> {
        let default = || site.get("fs.defaultFS")?.strip_prefix("hdfs://")?.split('/').next();
        let mut authority = (Some(authority).filter(|name| !name.is_empty()).or_else(default))
            .context("no name node is given, and fs.defaultFS in HADOOP_CONF_DIR names none")?
            .to_owned();
        let mut addresses: Vec<String> = (site.list(&format!("dfs.ha.namenodes.{authority}")))
            .filter_map(|id| site.get(&format!("dfs.namenode.rpc-address.{authority}.{id}")))
            .map(str::to_owned)
            .collect();
        if addresses.is_empty() {
            if !authority.contains(':') {
                authority = format!("{authority}:{DEFAULT_PORT}");
            }
            addresses.push(authority.clone());
        }
        let client = |overrides: &[(&str, &str)]| {
            let overrides = overrides.iter().map(|&(name, value)| (name.into(), value.into()));
            let builder = ClientBuilder::new()
                .with_url(format!("hdfs://{authority}"))
                .with_config(site.properties().into_iter().chain(overrides));
            site.claimed_user().into_iter().fold(builder, ClientBuilder::with_user).build()
        };
        (client(&FIRST_CONTACT).and_then(|client| client.get_file_info("/")).map_err(io_error))
            .with_context(|| format!("the name node at {}", addresses.join(" or ")))?;
        let server = Server {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            addresses,
            principal: "dfs.namenode.kerberos.principal",
            delegation: ("HDFS_DELEGATION_TOKEN", format!("ha-hdfs:{authority}")),
            token: None,
        };
        let client = client(&[])?;
        Ok(Self { authority, client, name_node: Mutex::new(Channel::new(site, server)?) })
    }
}

impl Store for Hdfs {
    fn status(&self, path: &Path) -> io::Result<Status> {
        Ok(status(&self.client.get_file_info(&text(path)?).map_err(io_error)?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, io::Result<Status>)>> {
        let entries = self.client.list_status(&text(folder)?, false).map_err(io_error)?;
        let name = |entry: &FileStatus| entry.path.rsplit('/').next().unwrap_or_default().into();
        Ok(entries.iter().map(|entry| (name(entry), Ok(status(entry)))).collect())
    }

    fn open(
        &self,
        path: &Path,
        stamp: Stamp,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let file = self.client.read(&text(path)?).map_err(io_error)?;
        // The reader keeps to the blocks that it has just learnt of, so one check covers them all.
        stamp.verify(self.status(path)?.stamp)?;
        stamp.verify(Stamp { size: file.file_length() as u64, ..stamp })?;
        let end = range.end.min(stamp.size) as usize;
        let start = end.min(range.start as usize);
        let (packets, left) = (file.read_range_stream(start, end - start), end - start);
        Ok(Box::new(FileRange { packets, packet: Bytes::new(), left }))
    }

    fn hosts(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<String>> {
        let mut name_node = self.name_node.lock().expect("calls do not panic");
        blocks::hosts(&mut name_node, &text(path)?, range)
    }
}

impl Service for Hdfs {
    fn volume(&self) -> Volume {
        Volume::Service { scheme: "hdfs".into(), authority: self.authority.clone() }
    }

    fn destination(self: Arc<Self>, folder: &Path, job: JobId) -> Result<Arc<dyn Destination>> {
        ensure!(text(folder)? != "/", "the output cannot be the root of HDFS");
        Ok(Arc::new(commit::Output::new(self, folder, job)))
    }
}

struct FileRange {
    packets: FileReadStream,
    packet: Bytes,
    left: usize,
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.packet.is_empty() && self.left > 0 {
            self.packet = self.packets.next().ok_or(ErrorKind::UnexpectedEof)?.map_err(io_error)?;
        }
        let count = buffer.len().min(self.packet.len()).min(self.left);
        self.packet.copy_to_slice(&mut buffer[..count]);
        self.left -= count;
        Ok(count)
    }
}

fn status(file: &FileStatus) -> Status {
    let modified = (file.modification_time as i64).wrapping_mul(1_000_000);
    Status {
        kind: if file.isdir { Kind::Folder } else { Kind::File },
        stamp: Stamp { size: file.length as u64, modified },
        written: Some(modified),
        block_size: file.blocksize.filter(|&size| size > 0),
        identity: None,
    }
}

/// A path as the name node wants it: absolute, with no needless slashes.
fn text(path: &Path) -> io::Result<String> {
    let path = Path::new("/").join(path).components().collect::<PathBuf>();
    path.into_os_string().into_string().map_err(|_| io::Error::other("HDFS paths must be UTF-8"))
}

/// Gives an error its usual kind, and a message without Java's stack trace.
pub fn io_error(error: HdfsError) -> io::Error {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    match error {
        HdfsError::IOError(error) => error,
        HdfsError::FileNotFound(_) => io::Error::new(ErrorKind::NotFound, "no such file or folder"),
        HdfsError::AlreadyExists(text) => {
            io::Error::new(ErrorKind::AlreadyExists, first_line(&text))
        }
        HdfsError::PermissionDenied(text) => {
            io::Error::new(ErrorKind::PermissionDenied, first_line(&text))
        }
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            io::Error::other(Exception::new(&class, &text))
        }
        HdfsError::GSSAPIError(_, _, text) => {
            let message = format!("Kerberos: {}; kinit gets a ticket", first_line(&text));
            io::Error::new(ErrorKind::PermissionDenied, message)
        }
        error => io::Error::other(error),
    }
}
