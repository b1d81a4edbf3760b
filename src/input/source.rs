//! The bytes of a split, decompressed, before anything is known of records.

use std::convert::identity;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};

use super::ahead::ReadAhead;
use super::members::Members;
use super::window::Window;
use super::{Split, bgzf};
use crate::job::{BadData, Codec, Compression};

/// Below this, copying a split is quicker than mapping it.
const MIN_MAPPED_BYTES: u64 = 512 << 10;

type Stream<'a> = Box<dyn Read + Send + 'a>;

/// A window on the decompressed bytes from the start of a split to the end of its file.
///
/// A reader goes past the [`limit`](Self::limit) only to finish its last record.
pub struct Source<'a> {
    name: String,
    window: Window<'a>,
    codec: Option<Codec>,
    position: u64,
    /// The split's stored length, at which progress stops.
    length: u64,
    progress: Arc<Progress>,
}

/// What the layers under a decoder tell the one above it.
#[derive(Default)]
pub(super) struct Progress {
    /// The stored bytes that have been fetched.
    pub(super) stored: AtomicU64,
    /// The length of the split's own bytes, once decompressed.
    pub(super) limit: OnceLock<u64>,
}

impl Source<'static> {
    /// Opens a split of a file.
    pub fn open(split: &Split, compression: Compression) -> Result<Self> {
        let name = split.location.to_string();
        Self::open_named(split, compression, name.clone()).map_err(|error| explain(&name, error))
    }

    fn open_named(split: &Split, compression: Compression, name: String) -> io::Result<Self> {
        let (path, size) = (split.location.path(), split.stamp.size);
        let store = split.location.store().map_err(io::Error::other)?;
        let mappable = (split.length >= MIN_MAPPED_BYTES).then(|| store.local_path(path)).flatten();
        if split.is_whole() && mappable.is_none() {
            return Self::of_whole_file(split, compression, name);
        }
        let mut head = Vec::new();
        split.read(0..size.min(Codec::MAGIC_BYTES as u64))?.read_to_end(&mut head)?;
        let codec = detect(compression, path, &head);
        if codec.is_some() && split.is_whole() {
            return Self::of_whole_file(split, compression, name);
        }
        let progress = Arc::<Progress>::default();
        let window = match (codec, mappable) {
            (Some(codec), _) => {
                Window::stream(Box::new(Members::new(split, codec, &progress)?), u64::MAX)
            }
            (None, Some(path)) => Window::mapped(&path, split.stamp, split.start)?,
            (None, None) => Window::stream(split.read(split.start..size)?, split.length.max(4096)),
        };
        if codec.is_none() && split.end() < size {
            progress.limit.get_or_init(|| split.length);
        }
        Ok(Self { name, window, codec, position: 0, length: split.length, progress })
    }

    fn of_whole_file(file: &Split, compression: Compression, name: String) -> io::Result<Self> {
        let (stored, path) = (file.read(0..file.length)?, file.location.path());
        let ahead = |decoder| Box::new(ReadAhead::new(decoder)) as _;
        Self::decoding(stored, file.length, path, compression, name, ahead)
    }
}

impl<'a> Source<'a> {
    /// Reads a stream to its end. The suffix of `name` may tell its compression.
    pub fn pipe(
        reader: impl Read + Send + 'a,
        name: &str,
        compression: Compression,
    ) -> Result<Self> {
        let (reader, path) = (Box::new(reader), Path::new(name));
        Self::decoding(reader, u64::MAX, path, compression, name.to_owned(), identity)
            .map_err(|error| explain(name, error))
    }

    /// If there is a decoder, it is read through `wrap`.
    fn decoding(
        reader: Stream<'a>,
        length: u64,
        path: &Path,
        compression: Compression,
        name: String,
        wrap: fn(Stream<'a>) -> Stream<'a>,
    ) -> io::Result<Self> {
        let progress = Arc::<Progress>::default();
        let mut window = Window::stream(reader, length);
        let codec = match compression {
            Compression::Given(codec) => codec,
            _ => detect(compression, path, window.peek(Codec::MAGIC_BYTES)?),
        };
        if codec == Some(Codec::Gzip) && bgzf::starts_block(window.peek(bgzf::HEADER_BYTES)?) {
            window = Window::stream(Box::new(bgzf::Complete::new(window)), length);
        }
        if let Some(codec) = codec {
            let stored = Metered { stored: window, progress: progress.clone() };
            window = Window::stream(wrap(codec.decoder(stored)?), length.saturating_mul(8));
        }
        Ok(Self { name, window, codec, position: 0, length, progress })
    }

    /// What messages call the input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The input's compression.
    pub fn codec(&self) -> Option<Codec> {
        self.codec
    }

    /// The bytes that have been fetched and not yet consumed.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.window.held()
    }

    /// Adds to [`bytes`](Self::bytes), or returns false at the end of the file.
    pub fn fill(&mut self) -> Result<bool> {
        self.window.fill().map_err(|error| explain(&self.name, error))
    }

    /// The first `len` of [`bytes`](Self::bytes), or all that the file has left.
    pub fn peek(&mut self, len: usize) -> Result<&[u8]> {
        self.window.peek(len).map_err(|error| explain(&self.name, error))
    }

    /// Drops the first `count` of [`bytes`](Self::bytes).
    pub fn consume(&mut self, count: usize) {
        self.window.consume(count);
        self.position += count as u64;
    }

    /// How many bytes have been consumed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The position at which the next split starts. In a compressed file it is unknown until
    /// [`bytes`](Self::bytes) reaches past it, and a file's last split has none.
    pub fn limit(&self) -> Option<u64> {
        self.progress.limit.get().copied()
    }

    /// How many of the split's stored bytes have been read.
    pub fn consumed(&self) -> u64 {
        let stored = self.codec.map_or(self.position, |_| self.progress.stored.load(Relaxed));
        stored.min(self.length)
    }

    /// Fails if the file has changed under the bytes seen so far. Call it after the last of them.
    pub fn verify(&self) -> Result<()> {
        self.window.verify().map_err(|error| explain(&self.name, error))
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.window.is_mapped()
    }

    /// Passes the remaining bytes through `filter`.
    pub(super) fn filtered<R: Read + Send + 'a>(
        self,
        filter: impl FnOnce(Window<'a>) -> R,
    ) -> Self {
        Self { window: Window::stream(Box::new(filter(self.window)), u64::MAX), ..self }
    }
}

impl Split {
    /// Streams any range of the split's file, wherever it is stored. A file that has changed since
    /// it was planned for is an error.
    pub fn read(&self, range: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        let store = self.location.store().map_err(io::Error::other)?;
        store.open(self.location.path(), self.stamp, range)
    }
}

fn detect(compression: Compression, path: &Path, head: &[u8]) -> Option<Codec> {
    match compression {
        Compression::Detect => Codec::from_suffix(path, head).or_else(|| Codec::from_magic(head)),
        Compression::BySuffix => Codec::from_suffix(path, head),
        Compression::Given(codec) => codec,
    }
}

/// Names the input, and keeps [`BadData`] where callers can find it.
pub(super) fn explain(name: &str, error: io::Error) -> anyhow::Error {
    if error.get_ref().is_some_and(|cause| cause.is::<BadData>()) {
        return anyhow!(BadData(format!("{name}: {error}")));
    }
    anyhow!(error).context(name.to_owned())
}

/// Counts the stored bytes that a decoder takes.
pub(super) struct Metered<R> {
    pub(super) stored: R,
    pub(super) progress: Arc<Progress>,
}

impl<R: BufRead> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: BufRead> BufRead for Metered<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.stored.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.stored.consume(count);
        self.progress.stored.fetch_add(count as u64, Relaxed);
    }
}
