//! Where inputs are kept. A [`Location`] names a file, and a [`Store`] lists and reads files.

mod destination;
#[cfg(feature = "hdfs")]
pub(crate) mod hdfs;
mod local;
mod local_destination;
mod location;
mod named;
#[cfg(feature = "s3")]
mod s3;
mod service;

use std::ffi::OsString;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use destination::{DISCARDED, Destination, Draft, Receipt, SUCCESS, TEMPORARY};
pub use local::LocalStore;
pub use local_destination::LocalDestination;
pub use location::{Location, Volume, delegate};
pub use named::Named;
pub use service::Access;
#[cfg(feature = "yarn")]
pub(crate) use service::{hadoop_site, hdfs_authorities};

use crate::job::BadData;

/// Tells one version of a file from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// The length in bytes.
    pub size: u64,
    /// When it was last written, in nanoseconds since 1970. In S3, a digest of its entity tag.
    pub modified: i64,
}

impl Stamp {
    /// Fails unless the file, which is `now` like this, is still the version that was planned for.
    pub fn verify(self, now: Self) -> io::Result<()> {
        let change = match (self.size, now.size) {
            _ if self == now => return Ok(()),
            (before, after) if after < before => format!("shrank from {before} to {after} bytes"),
            (before, after) if after > before => format!("grew from {before} to {after} bytes"),
            _ => "was rewritten".to_owned(),
        };
        let message = format!("the file changed while the job was running: it {change}");
        Err(io::Error::new(io::ErrorKind::InvalidData, BadData(message)))
    }
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Bytes that can be read again, from any offset.
    File,
    /// Other paths.
    Folder,
    /// Bytes that can be read once: a FIFO, a terminal or a device.
    Stream,
}

/// What a store knows about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// What the path leads to, after any links.
    pub kind: Kind,
    /// The current version.
    pub stamp: Stamp,
    /// When it was last written, in nanoseconds since 1970. S3 tells it only of listed objects.
    pub written: Option<i64>,
    /// The size of the pieces that the file is stored in, if they are worth splitting along.
    pub block_size: Option<u64>,
    /// Device and inode, in a store where several paths may lead to one file.
    pub identity: Option<(u64, u64)>,
}

/// A tree of files that can be listed and read in ranges.
pub trait Store: Send + Sync {
    /// Describes a path. One that does not exist gives [`io::ErrorKind::NotFound`].
    fn status(&self, path: &Path) -> io::Result<Status>;

    /// The names in a folder, in any order, each with the result of [`status`](Self::status).
    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, io::Result<Status>)>>;

    /// Reads `range` of the version of a file that has `stamp`, or fails as [`Stamp::verify`] does.
    ///
    /// Readers ask for more than they may need, and drop the stream when they have enough.
    fn open(
        &self,
        path: &Path,
        stamp: Stamp,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>>;

    /// The hosts that hold most of `range` on their own disks.
    fn hosts(&self, _path: &Path, _range: Range<u64>) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Where this process can open and map the file itself, if anywhere.
    fn local_path(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// The one spelling of a path that all its spellings lead to.
    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.components().collect())
    }
}
