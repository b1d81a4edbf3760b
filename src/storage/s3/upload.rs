//! A draft is a multipart upload that has not been completed.
//!
//! The writer fills one piece while a thread sends the one before, and then they swap buffers.

use std::io::{self, ErrorKind, Write};
use std::mem;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use super::client::{Client, Request, header};
use super::xml::malformed;
use crate::storage::{Draft, Receipt};

const FIRST_PIECE_BYTES: usize = 8 << 20;
/// An upload may have 10,000 pieces. Doubling this often makes room for 8 TB.
const PIECES_PER_DOUBLING: usize = 1000;

/// Gives a piece's tag, and its buffer back.
type Sender = JoinHandle<io::Result<(String, Vec<u8>)>>;

/// What the server calls an upload and its stored pieces.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    tags: Vec<String>,
}

impl Ticket {
    pub fn of(receipt: &Receipt) -> Result<Self> {
        Ok(serde_json::from_str(&receipt.token)?)
    }

    /// Turns the upload into the object `key`.
    pub fn complete(&self, client: &Client, key: &str) -> io::Result<()> {
        let pieces: String = (self.tags.iter().zip(1..))
            .map(|(tag, n)| format!("<Part><PartNumber>{n}</PartNumber><ETag>{tag}</ETag></Part>"))
            .collect();
        let body = format!("<CompleteMultipartUpload>{pieces}</CompleteMultipartUpload>");
        let query = [("uploadId", self.id.as_str())];
        let request = Request { body: body.as_bytes(), ..Request::new(Method::POST, key, &query) };
        client.query(&request)?.required("ETag").map(drop)
    }
}

pub struct Upload {
    client: Arc<Client>,
    key: String,
    ticket: Ticket,
    receipt: Receipt,
    filling: Vec<u8>,
    sending: Option<Sender>,
    started_pieces: usize,
    is_finished: bool,
}

impl Upload {
    pub fn start(client: &Arc<Client>, key: String, receipt: Receipt) -> io::Result<Self> {
        let answer = client.query(&Request::new(Method::POST, &key, &[("uploads", "")]))?;
        Ok(Self {
            client: Arc::clone(client),
            key,
            ticket: Ticket { id: answer.required("UploadId")?.to_owned(), tags: Vec::new() },
            receipt,
            filling: Vec::new(),
            sending: None,
            started_pieces: 0,
            is_finished: false,
        })
    }

    fn piece_bytes(&self) -> usize {
        FIRST_PIECE_BYTES << (self.started_pieces / PIECES_PER_DOUBLING)
    }

    /// Waits until all started pieces are stored, and gives an empty buffer.
    fn await_sent(&mut self) -> io::Result<Vec<u8>> {
        let blame = |cause: &dyn std::fmt::Display| {
            io::Error::other(format!(
                "cannot write s3://{}/{}: {cause}",
                self.client.bucket, self.key
            ))
        };
        let mut buffer = Vec::new();
        if let Some(thread) = self.sending.take() {
            let tag;
            (tag, buffer) =
                thread.join().expect("sending does not panic").map_err(|e| blame(&e))?;
            self.ticket.tags.push(tag);
            buffer.clear();
        }
        if self.ticket.tags.len() < self.started_pieces {
            return Err(blame(&"an earlier piece failed"));
        }
        Ok(buffer)
    }

    fn send_piece(&mut self) -> io::Result<()> {
        let empty = self.await_sent()?;
        let piece = mem::replace(&mut self.filling, empty);
        self.started_pieces += 1;
        let (client, key) = (Arc::clone(&self.client), self.key.clone());
        let (id, number) = (self.ticket.id.clone(), self.started_pieces.to_string());
        self.sending = Some(thread::spawn(move || {
            let query = [("partNumber", number.as_str()), ("uploadId", &id)];
            let request = Request { body: &piece, ..Request::new(Method::PUT, &key, &query) };
            let response = client.send(&request)?;
            Ok((header(&response, "etag").ok_or_else(malformed)?.to_owned(), piece))
        }));
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.len() == self.piece_bytes() {
            self.send_piece()?;
        }
        let count = bytes.len().min(self.piece_bytes() - self.filling.len());
        self.filling.extend_from_slice(&bytes[..count]);
        self.receipt.size += count as u64;
        Ok(count)
    }

    /// Does nothing, since only the last piece may be small.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Upload {
    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        self.send_piece()?;
        self.await_sent()?;
        self.is_finished = true;
        Ok(Receipt { token: serde_json::to_string(&self.ticket)?, ..self.receipt.clone() })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // A piece that arrives after the abort may be kept, and billed.
        drop(self.sending.take().map(JoinHandle::join));
        if !self.is_finished {
            // If this fails, the driver's sweep gets it.
            let _ = abort(&self.client, &self.key, &self.ticket.id);
        }
    }
}

/// Discards an upload, unless it is gone already.
pub fn abort(client: &Client, key: &str, id: &str) -> io::Result<()> {
    match client.send(&Request::new(Method::DELETE, key, &[("uploadId", id)])) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// The ids of the open uploads of `key`. They sort before any others that the prefix matches, and
/// a page holds a thousand, which is far more than a task has attempts.
pub fn list_open(client: &Client, key: &str) -> io::Result<Vec<String>> {
    let page = client.query(&Request::new(Method::GET, "", &[("uploads", ""), ("prefix", key)]))?;
    (page.all("Upload").filter(|upload| upload.text("Key") == key))
        .map(|upload| upload.required("UploadId").map(str::to_owned))
        .collect()
}
