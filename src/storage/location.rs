//! The names of files, here and elsewhere.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Result, bail};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{Destination, LocalDestination, LocalStore, Store, service};
use crate::job::{JobId, Usage};

/// A tree of files, which one [`Store`] serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Volume {
    /// This machine.
    Local,
    /// Another machine, written `[user@]host:path`.
    Host(String),
    /// A service, written `scheme://authority/path`.
    Service {
        /// Such as `hdfs` or `s3`.
        scheme: String,
        /// The name node or the bucket.
        authority: String,
    },
}

type Delegate = Arc<dyn Fn(&Volume) -> Result<Option<Arc<dyn Store>>> + Send + Sync>;

static DELEGATE: RwLock<Option<Delegate>> = RwLock::new(None);

/// From now on, asks `stores` first for the store of any volume. This is how the layers that have
/// connections make other hosts' files readable.
pub fn delegate(
    stores: impl Fn(&Volume) -> Result<Option<Arc<dyn Store>>> + Send + Sync + 'static,
) {
    *DELEGATE.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(stores));
}

impl Volume {
    /// The same volume under its one full name, as `s3://b` is for `s3a://b`.
    pub fn canonical(&self) -> Result<Self> {
        match self {
            Self::Service { scheme, authority } => {
                Ok(service::connect(scheme, authority)?.volume())
            }
            _ => Ok(self.clone()),
        }
    }
}

/// A path and the volume that it is on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The tree that the path is in.
    pub volume: Volume,
    path: OsString,
}

impl Location {
    /// A path on this machine.
    pub fn local(path: impl Into<OsString>) -> Self {
        Self { volume: Volume::Local, path: path.into() }
    }

    /// Reads a name as users write it.
    ///
    /// As in scp, a colon before any slash ends a host's name, unless such a path exists here.
    pub fn parse(text: &OsStr) -> Self {
        let is_name = |name: &&str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "@._-+".contains(c);
            !name.is_empty() && name.chars().all(allowed)
        };
        let prefixed = (text.as_bytes().split_once_str(":"))
            .and_then(|(name, rest)| Some((name.to_str().ok().filter(is_name)?, rest)));
        let Some((name, rest)) = prefixed.filter(|_| !Path::new(text).exists()) else {
            return Self::local(text);
        };
        let (volume, path) = match rest.strip_prefix(b"//") {
            Some(path) if name == "file" => (Volume::Local, path),
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find_byte(b'/').unwrap_or(rest.len()));
                let (scheme, authority) = (name.to_owned(), authority.to_str_lossy().into_owned());
                (Volume::Service { scheme, authority }, path)
            }
            None => (Volume::Host(name.to_owned()), rest),
        };
        let path = OsStr::from_bytes(path).to_owned();
        Self { volume, path }
    }

    /// The path within the volume.
    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// Another path on the same volume.
    pub fn with_path(&self, path: impl Into<OsString>) -> Self {
        Self { volume: self.volume.clone(), path: path.into() }
    }

    /// The same file, named so that the working folder does not matter.
    pub fn absolute(&self) -> io::Result<Self> {
        Ok(match self.volume {
            Volume::Local => Self::local(std::path::absolute(self.path())?),
            _ => self.clone(),
        })
    }

    /// The name that [`parse`](Self::parse) reads.
    pub fn to_os_string(&self) -> OsString {
        let mut text = OsString::from(match &self.volume {
            Volume::Local => String::new(),
            Volume::Host(host) => format!("{host}:"),
            Volume::Service { scheme, authority } => format!("{scheme}://{authority}"),
        });
        text.push(&self.path);
        text
    }

    /// The store that serves this location's volume.
    pub fn store(&self) -> Result<Arc<dyn Store>> {
        let stores = DELEGATE.read().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(store) = stores.map_or(Ok(None), |stores| stores(&self.volume))? {
            return Ok(store);
        }
        match &self.volume {
            Volume::Local => Ok(Arc::new(LocalStore)),
            Volume::Host(host) => bail!(
                "{self}: there is no such file here, and this program cannot read from the host {host}"
            ),
            Volume::Service { scheme, authority } => Ok(service::connect(scheme, authority)?),
        }
    }

    /// This folder as the output of `job`.
    pub fn destination(&self, job: JobId) -> Result<Arc<dyn Destination>> {
        match &self.volume {
            Volume::Local => Ok(Arc::new(LocalDestination::new(self.path(), job))),
            Volume::Host(_) => bail!(Usage(format!(
                "{self}: the output cannot be on another host; for a folder here, write ./{self}"
            ))),
            Volume::Service { scheme, authority } => {
                service::connect(scheme, authority)?.destination(self.path(), job)
            }
        }
    }
}

impl fmt::Display for Location {
    /// For messages: control characters are escaped.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.to_os_string().to_string_lossy().chars() {
            if character.is_control() {
                write!(f, "{}", character.escape_default())?;
            } else {
                write!(f, "{character}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_parsed_and_printed_alike() {
        let bucket = Volume::Service { scheme: "s3".into(), authority: "bucket".into() };
        for (text, volume, path) in [
            ("logs/a.txt", Volume::Local, "logs/a.txt"),
            ("./12:30.log", Volume::Local, "./12:30.log"),
            ("me@node1:/d/a", Volume::Host("me@node1".into()), "/d/a"),
            ("s3://bucket/a/*", bucket, "/a/*"),
        ] {
            let location = Location::parse(text.as_ref());
            assert_eq!(location.volume, volume);
            assert_eq!(location.path(), Path::new(path));
            assert_eq!(location.to_os_string(), text);
        }
    }
}
