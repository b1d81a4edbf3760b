//! Decoders that read every member of a stream and never mistake damage for its end.

use std::io::{self, BufRead, ErrorKind, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use liblzma::stream::{CONCATENATED, Stream};
use lz4_flex::frame::FrameDecoder;

use super::hadoop_blocks::{BlockDecoder, Chunks};
use crate::job::{BadData, Codec};

/// Lets `zstd --long=31` files through. A window is only allocated if a frame asks for it.
const MAX_WINDOW: usize = 1 << 31;

impl Codec {
    /// Reads the bytes that `stored` compresses.
    ///
    /// Input that is empty, cut short, damaged or followed by junk gives an error of the kind
    /// [`ErrorKind::InvalidData`].
    pub fn decoder<'a>(
        self,
        stored: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        self.decoder_within(stored, MAX_WINDOW)
    }

    /// As [`decoder`](Self::decoder), but data that asks for a longer `window` is an error.
    pub fn decoder_within<'a>(
        self,
        mut stored: impl BufRead + Send + 'a,
        window: usize,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        if stored.fill_buf()?.is_empty() {
            return Err(self.damaged("it is empty"));
        }
        let decoder: Box<dyn Read + Send + 'a> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Self::Deflate => Box::new(ZlibStreams(Some(ZlibDecoder::new(stored)))),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder.window_log_max(window.clamp(1 << 10, MAX_WINDOW).ilog2())?;
                Box::new(decoder)
            }
            Self::Xz => {
                let stream = Stream::new_auto_decoder(window as u64, CONCATENATED)?;
                Box::new(liblzma::bufread::XzDecoder::new_stream(stored, stream))
            }
            Self::Lz4 => Box::new(Lz4Frames(FrameDecoder::new(stored))),
            Self::HadoopLz4 => Box::new(BlockDecoder::new(Chunks::Lz4, stored)),
            Self::Snappy => Box::new(BlockDecoder::new(Chunks::Snappy, stored)),
        };
        Ok(Box::new(Explained { codec: self, decoder }))
    }

    /// The error for data that is not in this format.
    pub(crate) fn damaged(self, detail: impl std::fmt::Display) -> io::Error {
        let message = format!("truncated, damaged or not {} data: {detail}", self.name());
        io::Error::new(ErrorKind::InvalidData, BadData(message))
    }
}

/// Gives the libraries' assorted complaints one kind and one wording.
struct Explained<'a> {
    codec: Codec,
    decoder: Box<dyn Read + Send + 'a>,
}

impl Read for Explained<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};

        if buffer.is_empty() {
            return Ok(0);
        }
        self.decoder.read(buffer).map_err(|error| {
            let explained = error.get_ref().is_some_and(|cause| cause.is::<BadData>());
            match error.kind() {
                InvalidData | InvalidInput | Other | UnexpectedEof if !explained => {
                    self.codec.damaged(error)
                }
                _ => error,
            }
        })
    }
}

/// Goes on after the first zlib stream, where the library stops whatever follows.
struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(buffer)?;
            if count > 0 || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = (self.0.take()).map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Goes on after each LZ4 frame, whose end the library reports as the end of all.
struct Lz4Frames<R: Read>(FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let exhausted = self.0.get_mut().fill_buf()?.is_empty();
            let count = self.0.read(buffer)?;
            if count > 0 || exhausted {
                return Ok(count);
            }
        }
    }
}
