//! The bytes of a part file: counted, and compressed if the job asks for that.
//!
//! Compression works on chunks of a fixed size, so its bytes do not depend on how the records were
//! written. Each chunk goes to a thread of its own, which hands back one complete stream.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use anyhow::Result;

use super::Attempt;
use crate::format::codec::Compressor;
use crate::job::{Codec, Counter, Monitor};
use crate::program::Pipeline;

const CHUNK_BYTES: usize = 2 << 20;

/// Writes one attempt's share of the result.
pub struct Part<'a> {
    out: &'a mut (dyn Write + Send),
    monitor: &'a Monitor,
    written: u64,
    codec: Option<Codec>,
    chunk: Vec<u8>,
    compressing: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
    threads: usize,
    /// For the codec whose file must be a single stream.
    single: Option<Compressor>,
}

impl<'a> Part<'a> {
    pub fn new(attempt: &'a Attempt, out: &'a mut (dyn Write + Send)) -> Self {
        let codec = attempt.job.output_codec;
        let single = codec.filter(|codec| !codec.concatenates()).map(Codec::compressor);
        let (monitor, threads) = (&**attempt.monitor(), attempt.threads);
        Self {
            out,
            monitor,
            written: 0,
            codec,
            chunk: Vec::new(),
            compressing: VecDeque::new(),
            threads,
            single,
        }
    }

    /// Writes what stands above the records, unless they have a format of their own.
    pub fn write_heading(&mut self, pipeline: &Pipeline) -> io::Result<()> {
        if pipeline.writer.is_some() {
            Ok(())
        } else {
            self.write_all(&pipeline.output_shape.heading())
        }
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(codec) = self.codec {
            self.compress_chunk(codec, true)?;
            self.write_compressed(0)?;
        }
        self.monitor.count(Counter::BytesWritten, self.written);
        Ok(self.out.flush()?)
    }

    fn compress_chunk(&mut self, codec: Codec, is_last: bool) -> io::Result<()> {
        let (chunk, mut stored) = (std::mem::take(&mut self.chunk), Vec::new());
        if let Some(single) = &mut self.single {
            single.push(&chunk, &mut stored)?;
            if is_last {
                single.end_stream(&mut stored)?;
            }
            return self.write_stored(&stored);
        }
        self.write_compressed(self.threads - 1)?;
        self.compressing.push_back(thread::Builder::new().spawn(move || {
            let mut compressor = codec.compressor();
            compressor.push(&chunk, &mut stored)?;
            compressor.end_stream(&mut stored).map(|()| stored)
        })?);
        Ok(())
    }

    /// Writes streams until only `left` are being compressed.
    fn write_compressed(&mut self, left: usize) -> io::Result<()> {
        while self.compressing.len() > left
            && let Some(thread) = self.compressing.pop_front()
        {
            self.write_stored(&thread.join().unwrap_or_else(|panic| resume_unwind(panic))?)?;
        }
        Ok(())
    }

    fn write_stored(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}

impl Write for Part<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(codec) = self.codec else {
            return self.write_stored(bytes).map(|()| bytes.len());
        };
        // Only once more is known to follow, so that the last stream is never an empty one.
        if self.chunk.len() == CHUNK_BYTES && !bytes.is_empty() {
            self.compress_chunk(codec, false)?;
        }
        self.chunk.write(&bytes[..bytes.len().min(CHUNK_BYTES - self.chunk.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
