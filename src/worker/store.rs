//! A [`Store`] at the other end of a link: a host's files for the driver, or the driver's for a
//! worker.

use std::ffi::OsString;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::storage::{Location, Stamp, Status, Store, Volume};
use crate::wire::{Channel, Fault, Link, ask, send};

/// One of the methods of a [`Store`].
#[derive(Debug, Serialize, Deserialize)]
pub enum StoreCall {
    /// Answered by a [`Status`].
    Status,
    /// Answered by names and their statuses.
    List,
    /// Answered by a path.
    Canonical,
    /// Answered by `()`, and then the bytes.
    Open(Stamp, Range<u64>),
}

impl StoreCall {
    /// Does to `path` what was asked, and sends the answer.
    pub fn answer(self, store: &dyn Store, path: &Path, mut channel: Channel) -> io::Result<()> {
        fn reply(channel: &mut Channel, answer: io::Result<impl Serialize>) -> io::Result<()> {
            send(channel, &answer.map_err(Fault::from))
        }
        let portable =
            |(name, status): (OsString, io::Result<Status>)| (name, status.map_err(Fault::from));
        match self {
            Self::Status => reply(&mut channel, store.status(path)),
            Self::List => {
                let listing = store.list(path).map(|all| all.into_iter().map(portable));
                reply(&mut channel, listing.map(Vec::from_iter))
            }
            Self::Canonical => reply(&mut channel, store.canonical(path).map(OsString::from)),
            Self::Open(stamp, range) => match store.open(path, stamp, range) {
                Ok(bytes) => {
                    reply(&mut channel, Ok(()))?;
                    let copied = channel.outflow.copy_from(bytes);
                    channel.outflow.conclude(copied);
                    Ok(())
                }
                Err(error) => reply(&mut channel, Err::<(), _>(error)),
            },
        }
    }
}

/// The files of a volume that the other end of a link can read.
pub struct RemoteStore {
    /// The way there.
    pub link: Link,
    /// The volume, as both ends name it.
    pub volume: Volume,
}

impl RemoteStore {
    fn call<T: DeserializeOwned>(&self, path: &Path, call: StoreCall) -> io::Result<(T, Channel)> {
        let mut location = Location::local(path);
        location.volume = self.volume.clone();
        let mut channel = self.link.open()?;
        Ok((ask(&mut channel, &Call::Store(location, call))?, channel))
    }
}

impl Store for RemoteStore {
    fn status(&self, path: &Path) -> io::Result<Status> {
        Ok(self.call(path, StoreCall::Status)?.0)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, io::Result<Status>)>> {
        let (listing, _): (Vec<(_, Result<_, Fault>)>, _) = self.call(folder, StoreCall::List)?;
        Ok(listing.into_iter().map(|(name, status)| (name, status.map_err(Into::into))).collect())
    }

    fn open(
        &self,
        path: &Path,
        stamp: Stamp,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let ((), channel) = self.call(path, StoreCall::Open(stamp, range))?;
        Ok(Box::new(channel.inflow))
    }

    fn hosts(&self, _path: &Path, _range: Range<u64>) -> io::Result<Vec<String>> {
        Ok(match &self.volume {
            Volume::Host(host) => vec![host.clone()],
            _ => Vec::new(),
        })
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.call::<OsString>(path, StoreCall::Canonical)?.0.into())
    }
}
