//! Reads a range of one version of an object, across broken connections.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use ureq::BodyReader;
use ureq::http::{Method, StatusCode};

use super::client::{Client, Fault, Request};
use super::stamp_of;
use crate::job::BadData;
use crate::storage::Stamp;

pub struct Download {
    client: Arc<Client>,
    key: String,
    stamp: Stamp,
    /// What is still to be read.
    range: Range<u64>,
    body: Option<BodyReader<'static>>,
}

impl Download {
    pub fn new(client: Arc<Client>, key: String, stamp: Stamp, range: Range<u64>) -> Self {
        Self { client, key, stamp, range: range.start..range.end.min(stamp.size), body: None }
    }

    fn request_rest(&self) -> Result<BodyReader<'static>, Fault> {
        let range = Some(format!("bytes={}-{}", self.range.start, self.range.end - 1));
        let request = Request { range, ..Request::new(Method::GET, &self.key, &[]) };
        let response = self.client.try_once(&request).map_err(name_the_change)?;
        stamp_of(&response).and_then(|now| self.stamp.verify(now)).map_err(Fault::Lasting)?;
        if response.status() != StatusCode::PARTIAL_CONTENT && self.range.start > 0 {
            return Err(Fault::Lasting(io::Error::other("the server ignores ranges")));
        }
        Ok(response.into_body().into_reader())
    }

    fn try_read(&mut self, buffer: &mut [u8]) -> Result<usize, Fault> {
        let mut body = self.body.take().map_or_else(|| self.request_rest(), Ok)?;
        let count = body.read(buffer).map_err(Fault::Passing)?;
        if count == 0 {
            return Err(Fault::Passing(ErrorKind::UnexpectedEof.into()));
        }
        self.range.start += count as u64;
        if self.range.is_empty() {
            // Only a body that was read to its end gives its connection back for reuse.
            let _ = body.read(&mut [0]);
        }
        self.body = Some(body);
        Ok(count)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        match left.min(buffer.len() as u64) as usize {
            0 => Ok(0),
            wanted => Arc::clone(&self.client).persist(|| self.try_read(&mut buffer[..wanted])),
        }
    }
}

fn name_the_change(fault: Fault) -> Fault {
    let change = match &fault {
        Fault::Lasting(error) if error.kind() == ErrorKind::NotFound => "was removed",
        Fault::Lasting(error) if error.kind() == ErrorKind::UnexpectedEof => "shrank",
        _ => return fault,
    };
    let message = format!("the file changed while the job was running: it {change}");
    Fault::Lasting(io::Error::new(ErrorKind::InvalidData, BadData(message)))
}
