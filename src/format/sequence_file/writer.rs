//! Lays out a SequenceFile.

use anyhow::Result;

use super::{Compression, Header, MARK, Sync};
use crate::format::codec::Compressor;
use crate::format::cursor::push_text;
use crate::format::vint;
use crate::format::writable::{Datum, Writable};

/// The bytes between marks, and the raw bytes in a block. Both are Hadoop's defaults.
const MARK_INTERVAL: usize = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;

/// Appends a file's bytes to the caller's buffer, which may be emptied between calls.
pub struct Writer {
    header: Header,
    has_started: bool,
    compressor: Option<Compressor>,
    since_mark: usize,
    /// Key lengths, keys, value lengths and values that are not yet written.
    pending: [Vec<u8>; 4],
    pending_records: i64,
    stored: Vec<u8>,
}

impl Writer {
    /// Starts a file of these types.
    pub fn new(key: Writable, value: Writable, compression: Compression) -> Self {
        Self {
            header: Header {
                key_class: key.class().to_owned(),
                value_class: value.class().to_owned(),
                compression,
                metadata: Vec::new(),
                sync: Sync::default(),
            },
            has_started: false,
            compressor: match compression {
                Compression::None => None,
                Compression::Record(codec) | Compression::Block(codec) => Some(codec.compressor()),
            },
            since_mark: 0,
            pending: Default::default(),
            pending_records: 0,
            stored: Vec::new(),
        }
    }

    /// Adds a record of the file's types.
    pub fn push(&mut self, key: Datum, value: Datum, out: &mut Vec<u8>) -> Result<()> {
        let [key_lengths, keys, value_lengths, values] = &mut self.pending;
        for (datum, lengths, bytes) in [(key, key_lengths, keys), (value, value_lengths, values)] {
            let before = bytes.len();
            datum.push_serialised(bytes);
            vint::push(lengths, (bytes.len() - before) as i64);
        }
        self.pending_records += 1;
        self.start(out)?;
        let [_, keys, _, values] = &self.pending;
        match self.header.compression {
            Compression::Block(_) if keys.len() + values.len() < BLOCK_BYTES => Ok(()),
            Compression::Block(_) => self.write_block(out),
            _ => self.write_record(out),
        }
    }

    /// Ends the file.
    pub fn finish(mut self, out: &mut Vec<u8>) -> Result<()> {
        self.start(out)?;
        if self.pending_records > 0 {
            self.write_block(out)?;
        }
        Ok(())
    }

    /// Hadoop draws the sync value at random. A hash of the first record gives the same bytes on
    /// every run, yet differs from that of any SequenceFile that a value happens to hold.
    fn start(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if std::mem::replace(&mut self.has_started, true) {
            return Ok(());
        }
        let mut hasher = blake3::Hasher::new();
        for part in &self.pending {
            hasher.update(part);
        }
        hasher.finalize_xof().fill(&mut self.header.sync);
        self.header.push(out)
    }

    fn write_record(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.since_mark >= MARK_INTERVAL {
            self.write_mark(out);
        }
        let [_, key, _, value] = &self.pending;
        let value = compressed(&mut self.compressor, value, &mut self.stored)?;
        let before = out.len();
        out.extend(i32::try_from(key.len() + value.len())?.to_be_bytes());
        out.extend((key.len() as i32).to_be_bytes());
        out.extend_from_slice(key);
        out.extend_from_slice(value);
        self.since_mark += out.len() - before;
        self.clear_pending();
        Ok(())
    }

    fn write_block(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.write_mark(out);
        vint::push(out, self.pending_records);
        for part in &self.pending {
            push_text(out, compressed(&mut self.compressor, part, &mut self.stored)?);
        }
        self.clear_pending();
        Ok(())
    }

    fn write_mark(&mut self, out: &mut Vec<u8>) {
        out.extend(MARK.to_be_bytes());
        out.extend(self.header.sync);
        self.since_mark = 0;
    }

    fn clear_pending(&mut self) {
        self.pending.iter_mut().for_each(Vec::clear);
        self.pending_records = 0;
    }
}

/// `raw` as one whole codec stream, built in `stored`; or `raw` itself without a compressor.
fn compressed<'a>(
    compressor: &mut Option<Compressor>,
    raw: &'a [u8],
    stored: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let Some(compressor) = compressor else {
        return Ok(raw);
    };
    stored.clear();
    compressor.push(raw, stored)?;
    compressor.end_stream(stored)?;
    Ok(stored)
}
