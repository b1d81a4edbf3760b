//! The body of a segment, from its stored bytes read in order.

use std::io::{self, BufReader, Read, Take};

use anyhow::{Result, ensure};
use byteorder::{BigEndian, ReadBytesExt};

use super::{CHECKSUM_LEN, Source};
use crate::format::Damaged;
use crate::format::index::Entry;
use crate::job::Codec;

/// The codecs that Hadoop may have compressed a segment with.
pub const SEGMENT_CODECS: [Codec; 6] =
    [Codec::Deflate, Codec::Gzip, Codec::Bzip2, Codec::Zstd, Codec::Snappy, Codec::HadoopLz4];

const CHUNK: usize = 64 << 10;
/// That of zstd at its highest level.
const MAX_WINDOW: usize = 128 << 20;

/// Decompresses a segment, and checks its checksum and its length on reaching the end.
pub struct Stream<'a> {
    body: Box<dyn Read + Send + 'a>,
    len: u64,
    expected_len: u64,
}

impl<'a> Stream<'a> {
    /// Reads the segment that `entry` describes from `stored`, which is at its first byte.
    pub fn new(stored: impl Read + Send + 'a, entry: Entry, codec: Option<Codec>) -> Result<Self> {
        let stored = stored.take(entry.stored_len.saturating_sub(CHECKSUM_LEN));
        let checked = Checked { stored, checksum: Some(crc32fast::Hasher::new()) };
        let body = match codec {
            Some(codec) => {
                codec.decoder_within(BufReader::with_capacity(CHUNK, checked), MAX_WINDOW)?
            }
            None => Box::new(checked),
        };
        Ok(Self { body, len: 0, expected_len: entry.raw_len })
    }
}

impl Source for Stream<'_> {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        let read = self.body.by_ref().take(CHUNK as u64).read_to_end(buffer);
        // The system's own failures are not damage; every other is the decoder's or the checksum's.
        let read = read.map_err(|error| match error.raw_os_error() {
            Some(_) => anyhow::Error::new(error),
            None => Damaged(error.to_string()).into(),
        })?;
        self.len += read as u64;
        ensure!(
            self.len == self.expected_len || read == CHUNK && self.len < self.expected_len,
            Damaged(format!(
                "the segment does not have the {} bytes that its index gives",
                self.expected_len
            ))
        );
        Ok(())
    }
}

/// Passes bytes on, and fails in place of the last ones unless the checksum after them is theirs.
struct Checked<R> {
    stored: Take<R>,
    checksum: Option<crc32fast::Hasher>,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cut_off = || io::Error::other("the segment is cut off");
        let read = self.stored.read(buffer)?;
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&buffer[..read]);
        }
        if self.stored.limit() > 0 {
            return if read == 0 && !buffer.is_empty() { Err(cut_off()) } else { Ok(read) };
        }
        if let Some(checksum) = self.checksum.take() {
            let stored = self.stored.get_mut().read_u32::<BigEndian>().map_err(|_| cut_off())?;
            if stored != checksum.finalize() {
                return Err(io::Error::other("the segment's checksum is wrong"));
            }
        }
        Ok(read)
    }
}

/// Finds the compression of a segment that has no sidecar, by trying each of Hadoop's on its start.
pub fn detect_codec<R: Read + Send>(entry: Entry, open: impl Fn() -> R) -> Result<Option<Codec>> {
    let decodes = |&codec: &Codec| {
        Stream::new(open(), entry, Some(codec))
            .is_ok_and(|mut stream| stream.fill(&mut Vec::new()).is_ok())
    };
    let codec = SEGMENT_CODECS.into_iter().find(decodes);
    ensure!(
        codec.is_some() || entry.stored_len == entry.raw_len + CHECKSUM_LEN,
        Damaged("the first segment is compressed, but none of Hadoop's codecs reads it".into())
    );
    Ok(codec)
}
