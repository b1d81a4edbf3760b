//! `s3://`: a bucket at Amazon or on any compatible server. A folder is a prefix that ends in `/`.

mod client;
mod commit;
mod download;
mod settings;
mod sign;
mod upload;
mod xml;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use ureq::Body;
use ureq::http::{Method, Response};

use client::{Client, Request, header};
pub use settings::Settings;
use xml::malformed;

use super::service::Service;
use super::{Destination, Kind, Stamp, Status, Store, Volume};
use crate::job::JobId;

const FOLDER: Status = status(Kind::Folder, Stamp { size: 0, modified: 0 });

/// The objects of one bucket.
pub struct Bucket {
    client: Arc<Client>,
}

/// How much of what lies under a prefix to list.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// Enough to tell whether there is anything.
    Any,
    /// Objects and folders directly under it.
    Children,
    /// All objects at any depth.
    Tree,
}

impl Bucket {
    /// Makes no request yet.
    pub fn new(settings: &Settings, name: &str) -> Result<Self> {
        Ok(Self { client: Arc::new(Client::new(settings, name)?) })
    }

    /// Whole keys, each with its status. Those of folders end in `/`.
    fn entries(&self, prefix: &str, extent: Extent) -> io::Result<Vec<(String, Status)>> {
        let mut entries = Vec::new();
        let mut token: Option<String> = None;
        loop {
            let mut query = vec![("list-type", "2"), ("encoding-type", "url"), ("prefix", prefix)];
            query.extend((extent == Extent::Any).then_some(("max-keys", "1")));
            query.extend((extent == Extent::Children).then_some(("delimiter", "/")));
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let page = self.client.query(&Request::new(Method::GET, "", &query))?;
            for object in page.all("Contents") {
                let stamp = stamp(object.required("Size")?, object.required("ETag")?)?;
                let written = nanoseconds(object.text("LastModified"));
                let status = Status { written, ..status(Kind::File, stamp) };
                entries.push((page.decode_key(object.required("Key")?)?, status));
            }
            for folder in page.all("CommonPrefixes") {
                entries.push((page.decode_key(folder.required("Prefix")?)?, FOLDER));
            }
            if !page.is_truncated()? || (extent == Extent::Any && !entries.is_empty()) {
                return Ok(entries);
            }
            token = Some(page.required("NextContinuationToken")?.to_owned());
        }
    }
}

impl Store for Bucket {
    fn status(&self, path: &Path) -> io::Result<Status> {
        let key = key(path)?;
        let object = if key.is_empty() || key.ends_with('/') {
            Err(ErrorKind::NotFound.into())
        } else {
            let response = self.client.send(&Request::new(Method::HEAD, key, &[]));
            response.and_then(|response| stamp_of(&response))
        };
        // Some tools mark a folder with an empty object of the same name.
        if let Ok(stamp @ Stamp { size: 1.., .. }) = object {
            return Ok(status(Kind::File, stamp));
        }
        // A refused listing also says why, which the answer to HEAD has no room for.
        match (self.entries(&prefix(path)?, Extent::Any), object) {
            (Ok(entries), _) if key.is_empty() || !entries.is_empty() => Ok(FOLDER),
            (_, Ok(stamp)) => Ok(status(Kind::File, stamp)),
            (Ok(_), Err(error)) if error.kind() == ErrorKind::NotFound => {
                Err(io::Error::new(ErrorKind::NotFound, "no such object or prefix"))
            }
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, io::Result<Status>)>> {
        let prefix = prefix(folder)?;
        let mut names = Vec::new();
        for (key, status) in self.entries(&prefix, Extent::Children)? {
            match key.strip_prefix(&prefix).ok_or_else(malformed)? {
                "" => {} // The folder's own mark.
                "/" => return Err(io::Error::other(format!("no path leads to the keys {key:?}"))),
                name => names.push((name.trim_end_matches('/').into(), Ok(status))),
            }
        }
        Ok(names)
    }

    fn open(
        &self,
        path: &Path,
        stamp: Stamp,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let client = Arc::clone(&self.client);
        Ok(Box::new(download::Download::new(client, key(path)?.to_owned(), stamp, range)))
    }
}

impl Service for Bucket {
    fn volume(&self) -> Volume {
        Volume::Service { scheme: "s3".into(), authority: self.client.bucket.clone() }
    }

    fn destination(self: Arc<Self>, folder: &Path, job: JobId) -> Result<Arc<dyn Destination>> {
        let prefix = prefix(folder)?;
        ensure!(!prefix.is_empty(), "the output must be a folder in the bucket");
        Ok(Arc::new(commit::Output::new(self, prefix, job)))
    }
}

const fn status(kind: Kind, stamp: Stamp) -> Status {
    Status { kind, stamp, written: None, block_size: None, identity: None }
}

/// An object's time is exact only to the second, so its entity tag stands in for it.
fn stamp(size: &str, tag: &str) -> io::Result<Stamp> {
    let mut digest = [0; 8];
    let tag = tag.trim_matches('"').as_bytes();
    blake3::Hasher::new().update(tag).finalize_xof().fill(&mut digest);
    Ok(Stamp { size: size.parse().map_err(|_| malformed())?, modified: i64::from_le_bytes(digest) })
}

fn nanoseconds(date: &str) -> Option<i64> {
    let since = humantime::parse_rfc3339(date).ok()?.duration_since(UNIX_EPOCH).ok()?;
    since.as_nanos().try_into().ok()
}

/// The version of the object that a response is about.
fn stamp_of(response: &Response<Body>) -> io::Result<Stamp> {
    let size = match header(response, "content-range") {
        Some(range) => range.rsplit('/').next(),
        None => header(response, "content-length"),
    };
    let (size, tag) = size.zip(header(response, "etag")).ok_or_else(malformed)?;
    stamp(size, tag)
}

fn key(path: &Path) -> io::Result<&str> {
    let text = path.to_str().ok_or_else(|| io::Error::other("a key must be UTF-8"))?;
    Ok(text.trim_start_matches('/'))
}

fn prefix(folder: &Path) -> io::Result<String> {
    Ok(match key(folder)?.trim_end_matches('/') {
        "" => String::new(),
        name => format!("{name}/"),
    })
}
