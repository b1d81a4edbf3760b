//! How a worker on another host reads the job's inputs.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Call, Enlistment, RemoteStore, content_hash};
use crate::storage::{self, LocalStore, Stamp, Status, Store, Volume};
use crate::wire::{Link, ask, lock};

/// What two hosts see alike in a file only if it is one file. A copy, however careful, has its own
/// inode and its own time of last change; the device is left out, as each host numbers its mounts.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Likeness {
    inode: u64,
    stamp: Stamp,
    changed: (i64, i64),
    /// A hash of both ends, for file systems that keep only whole seconds.
    ends: String,
}

impl Likeness {
    /// That of a regular file on this machine.
    pub fn of(path: &Path) -> io::Result<Self> {
        const END: u64 = 4096;
        // Opening a FIFO of the same name would wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let mut file = File::open(path)?;
        let (found, mut ends) = (file.metadata()?, Vec::new());
        for start in [0, found.len().saturating_sub(END)] {
            file.seek(SeekFrom::Start(start))?;
            (&file).take(END).read_to_end(&mut ends)?;
        }
        let (stamp, changed) = (Stamp::from(&found), (found.ctime(), found.ctime_nsec()));
        Ok(Self { inode: found.ino(), stamp, changed, ends: content_hash(&ends[..])? })
    }
}

/// Makes this process read the job's paths as the driver means them.
pub(super) fn mount(link: &Link, enlistment: &Enlistment) {
    let driver = Arc::new(DriverFiles {
        remote: RemoteStore { link: link.clone(), volume: Volume::Local },
        folder: enlistment.driver_folder.clone().into(),
        shared: Mutex::default(),
    });
    let (link, own_names) = (link.clone(), enlistment.host_names.clone());
    storage::delegate(move |volume| {
        Ok(match volume {
            Volume::Local => Some(driver.clone()),
            Volume::Host(host) if own_names.contains(host) => Some(Arc::new(LocalStore)),
            Volume::Host(_) => {
                Some(Arc::new(RemoteStore { link: link.clone(), volume: volume.clone() }))
            }
            Volume::Service { .. } => None,
        })
    });
}

/// The driver's files: read here if they are proven to be here too, and otherwise streamed.
struct DriverFiles {
    remote: RemoteStore,
    folder: PathBuf,
    shared: Mutex<HashMap<PathBuf, bool>>,
}

impl Store for DriverFiles {
    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        let here = self.folder.join(path);
        let prove = || {
            let own = Likeness::of(&here)?;
            let drivers: Likeness =
                ask(&mut self.remote.link.open()?, &Call::Describe(path.into()))?;
            io::Result::Ok(own == drivers)
        };
        let known = lock(&self.shared).get(path).copied();
        let shared = known.unwrap_or_else(|| prove().unwrap_or(false));
        lock(&self.shared).insert(path.to_owned(), shared);
        shared.then_some(here)
    }

    fn status(&self, path: &Path) -> io::Result<Status> {
        self.remote.status(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, io::Result<Status>)>> {
        self.remote.list(folder)
    }

    fn open(
        &self,
        path: &Path,
        stamp: Stamp,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        match self.local_path(path) {
            Some(here) => LocalStore.open(&here, stamp, range),
            None => self.remote.open(path, stamp, range),
        }
    }
}
