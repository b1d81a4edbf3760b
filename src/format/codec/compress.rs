//! Compression from buffer to buffer, so that callers keep their own writers.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use liblzma::stream::{Check, Filters, LzmaOptions, Stream as XzStream};
use liblzma::write::XzEncoder;
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::hadoop_blocks::{BlockEncoder, Chunks};
use crate::job::Codec;

/// Streams are short, and the encoder takes eleven times this much memory.
const XZ_DICTIONARY: u32 = 1 << 20;

impl Codec {
    /// Compresses as hard as the format's own command does by default.
    pub fn compressor(self) -> Compressor {
        let level = match self {
            Self::Bzip2 => 9,
            Self::Zstd => 3,
            _ => 6,
        };
        Compressor::new(self, level)
    }

    /// Compresses as fast as the format can, for data that is soon read and deleted.
    pub fn fast_compressor(self) -> Compressor {
        Compressor::new(self, 1)
    }
}

/// Writes any number of compressed streams, one after another.
pub struct Compressor {
    codec: Codec,
    level: u32,
    stream: Option<Box<dyn Stream>>,
}

impl Compressor {
    fn new(codec: Codec, level: u32) -> Self {
        Self { codec, level, stream: None }
    }

    /// Takes `raw`, and appends to `out` whatever compressed bytes are ready.
    pub fn push(&mut self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let mut stream = self.current_stream()?;
        stream.write_all(raw)?;
        out.append(stream.ready());
        self.stream = Some(stream);
        Ok(())
    }

    /// Appends the rest of the stream, which may be empty, to `out`. A later push starts another.
    pub fn end_stream(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        out.append(&mut self.current_stream()?.end()?);
        Ok(())
    }

    fn current_stream(&mut self) -> io::Result<Box<dyn Stream>> {
        if let Some(stream) = self.stream.take() {
            return Ok(stream);
        }
        let (out, level) = (Vec::new(), self.level);
        Ok(match self.codec {
            Codec::Gzip => Box::new(GzEncoder::new(out, flate2::Compression::new(level))),
            Codec::Deflate => Box::new(ZlibEncoder::new(out, flate2::Compression::new(level))),
            Codec::Bzip2 => Box::new(BzEncoder::new(out, bzip2::Compression::new(level))),
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(out, level as i32)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            Codec::Xz => {
                let mut options = LzmaOptions::new_preset(level)?;
                let mut filters = Filters::new();
                filters.lzma2(options.dict_size(XZ_DICTIONARY));
                let stream = XzStream::new_stream_encoder(&filters, Check::Crc64)?;
                Box::new(XzEncoder::new_stream(out, stream))
            }
            Codec::Lz4 => {
                // Left to itself, the encoder picks a block size from the first push.
                let frame = FrameInfo::new().block_size(BlockSize::Max256KB);
                let frame = frame.content_checksum(true);
                Box::new(FrameEncoder::with_frame_info(frame, out))
            }
            Codec::HadoopLz4 => Box::new(BlockEncoder::new(Chunks::Lz4)),
            Codec::Snappy => Box::new(BlockEncoder::new(Chunks::Snappy)),
        })
    }
}

/// An encoder that writes into a vector of its own.
trait Stream: Write + Send {
    fn ready(&mut self) -> &mut Vec<u8>;
    fn end(self: Box<Self>) -> io::Result<Vec<u8>>;
}

/// The libraries' encoders have these methods by convention, but share no trait.
macro_rules! library_streams {
    ($($encoder:ty),*) => {$(
        impl Stream for $encoder {
            fn ready(&mut self) -> &mut Vec<u8> {
                self.get_mut()
            }

            fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
                (*self).finish().map_err(io::Error::from)
            }
        }
    )*};
}

library_streams!(
    GzEncoder<Vec<u8>>,
    ZlibEncoder<Vec<u8>>,
    BzEncoder<Vec<u8>>,
    zstd::Encoder<'static, Vec<u8>>,
    XzEncoder<Vec<u8>>,
    FrameEncoder<Vec<u8>>
);

impl Stream for BlockEncoder {
    fn ready(&mut self) -> &mut Vec<u8> {
        &mut self.stored
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}
