//! Commits output without copying it: the driver completes the winners' uploads.
//!
//! While a job runs, `_temporary/` holds empty objects: one named for the job that owns the output,
//! and under `names/` one for each file that has been started. Not every server can list the
//! uploads under a prefix, so these tell the driver where to look for the losers'.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use ureq::http::Method;

use super::client::{CONCURRENCY, Request};
use super::upload::{self, Ticket, Upload};
use super::{Bucket, Extent, key};
use crate::job::{AttemptId, JobId};
use crate::storage::{Destination, Draft, Receipt, SUCCESS, TEMPORARY};

pub struct Output {
    bucket: Arc<Bucket>,
    prefix: String,
    /// The key that is there as long as this job owns the output.
    claim: String,
    /// The prefix of the started files' names.
    names: String,
}

impl Output {
    pub fn new(bucket: Arc<Bucket>, prefix: String, job: JobId) -> Self {
        let temporary = |name: &str| format!("{prefix}{TEMPORARY}/{name}");
        Self { claim: temporary(&job.to_string()), names: temporary("names/"), bucket, prefix }
    }

    fn key(&self, name: impl AsRef<OsStr>) -> io::Result<String> {
        Ok(format!("{}{}", self.prefix, key(Path::new(&name))?))
    }

    fn keys_under(&self, prefix: &str) -> io::Result<Vec<String>> {
        Ok(self.bucket.entries(prefix, Extent::Tree)?.into_iter().map(|(key, _)| key).collect())
    }

    fn send(&self, method: Method, key: &str) -> io::Result<()> {
        self.bucket.client.send(&Request::new(method, key, &[])).map(drop)
    }

    fn delete(&self, keys: &[String]) -> io::Result<()> {
        concurrently(keys, |key| self.send(Method::DELETE, key))
    }

    fn is_owner(&self) -> io::Result<bool> {
        Ok(self.keys_under(&self.claim)?.contains(&self.claim))
    }

    /// Aborts the uploads that are still open, and empties `_temporary/`.
    fn sweep(&self) -> io::Result<()> {
        let client = &self.bucket.client;
        concurrently(&self.keys_under(&self.names)?, |note| {
            let key = self.key(note.strip_prefix(&self.names).unwrap_or(note))?;
            (upload::list_open(client, &key)?.iter())
                .try_for_each(|id| upload::abort(client, &key, id))?;
            self.send(Method::DELETE, note)
        })?;
        self.send(Method::DELETE, &self.claim)
    }

    fn publish(&self, files: &[(String, Ticket)], mark: bool) -> io::Result<()> {
        let (success, temporary) = (self.key(SUCCESS)?, self.key(format!("{TEMPORARY}/"))?);
        let mut earlier = self.keys_under(&self.prefix)?;
        earlier.retain(|key| !key.starts_with(&temporary));
        if earlier.contains(&success) {
            self.send(Method::DELETE, &success)?;
        }
        self.delete(&earlier)?;
        concurrently(files, |(key, ticket)| ticket.complete(&self.bucket.client, key))
            .and_then(|()| self.sweep())
            .and_then(|()| if mark { self.send(Method::PUT, &success) } else { Ok(()) })
            .inspect_err(|_| {
                let keys: Vec<_> = files.iter().map(|(key, _)| key.clone()).collect();
                // The first error is the one to report.
                let _ = self.send(Method::DELETE, &success).and_then(|()| self.delete(&keys));
            })
    }

    fn describe(&self, what: &str) -> String {
        format!("cannot {what} the output s3://{}/{}", self.bucket.client.bucket, self.prefix)
    }
}

impl Destination for Output {
    fn prepare(&self) -> Result<()> {
        let take_over = || {
            self.send(Method::PUT, &self.claim)?;
            let mut rivals = self.keys_under(&self.key(format!("{TEMPORARY}/job_"))?)?;
            rivals.retain(|claim| *claim != self.claim);
            self.delete(&rivals)
        };
        // The commit will need this right too, and the user should hear now if it is lacking.
        upload::list_open(&self.bucket.client, &self.claim)
            .and_then(|_| take_over())
            .with_context(|| self.describe("write in"))
    }

    fn create(&self, attempt: AttemptId, name: OsString) -> Result<Box<dyn Draft>> {
        // A worker that outlives its job must leave nothing behind.
        ensure!(self.is_owner()?, "{}: the job no longer owns it", self.describe("write in"));
        let start = || {
            self.send(Method::PUT, &format!("{}{}", self.names, key(Path::new(&name))?))?;
            let receipt = Receipt { attempt, name: name.clone(), size: 0, token: String::new() };
            Upload::start(&self.bucket.client, self.key(&name)?, receipt)
        };
        Ok(Box::new(start().with_context(|| self.describe("write in"))?))
    }

    fn holds(&self, receipt: &Receipt) -> bool {
        let open =
            self.key(&receipt.name).and_then(|key| upload::list_open(&self.bucket.client, &key));
        matches!((open, Ticket::of(receipt)), (Ok(open), Ok(ticket)) if open.contains(&ticket.id))
    }

    /// Does nothing, since an upload does not say which attempt started it.
    fn discard(&self, _: AttemptId) {}

    fn joins_drafts(&self) -> bool {
        false
    }

    fn commit(&self, files: &[Vec<Receipt>], mark: bool) -> Result<()> {
        ensure!(self.is_owner()?, "{}: another job has taken it over", self.describe("commit"));
        let files: Vec<_> = (files.iter().flatten())
            .map(|receipt| Ok((self.key(&receipt.name)?, Ticket::of(receipt)?)))
            .collect::<Result<_>>()?;
        self.publish(&files, mark).with_context(|| self.describe("commit"))
    }

    fn abort(&self) -> Result<()> {
        let clean = || if self.is_owner()? { self.sweep() } else { Ok(()) };
        clean().with_context(|| self.describe("clean"))
    }
}

/// These requests wait on the network, so they get more threads than there are cores.
fn concurrently<T: Sync>(
    items: &[T],
    request: impl Fn(&T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let pool = ThreadPoolBuilder::new().num_threads(items.len().clamp(1, CONCURRENCY)).build();
    pool.map_err(io::Error::other)?.install(|| items.par_iter().try_for_each(&request))
}
