//! What the first bytes of a text say about the rest.

use std::io::{self, BufRead, ErrorKind, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::job::BadData;

/// How many bytes [`foreign_kind`] wants to see.
pub(super) const HEAD_BYTES: usize = 272;

/// What the input is, and what to do about it, if it is no text that can be read.
pub(super) fn foreign_kind(head: &[u8], ends_at_nul: bool) -> Option<&'static str> {
    match head {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Some("UTF-32 text; convert it with iconv -f UTF-32 -t UTF-8")
        }
        [b'P', b'K', 3, 4, ..] => Some("a zip archive or a workbook; unpack it, or save it as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0, 0xa1, 0xb1, ..] => Some("an Office document; save it as CSV"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some("a Parquet file; export it as CSV"),
        [b'S', b'E', b'Q', 6, ..] => Some("a SequenceFile; mr-dump prints its records"),
        _ if is_tar(head) => Some("a tar archive; unpack it, or pipe it through tar -xO"),
        _ if ends_at_nul || Encoding::for_bom(head).is_some() => None,
        _ if looks_like_utf16(head, u16::from_le_bytes) => {
            Some("UTF-16 without a byte order mark; convert it with iconv -f UTF-16LE -t UTF-8")
        }
        _ if looks_like_utf16(head, u16::from_be_bytes) => {
            Some("UTF-16 without a byte order mark; convert it with iconv -f UTF-16BE -t UTF-8")
        }
        _ => None,
    }
}

fn is_tar(head: &[u8]) -> bool {
    matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"))
}

/// Text in any script has some ASCII, if only its line ends, and no control characters.
fn looks_like_utf16(head: &[u8], unit: fn([u8; 2]) -> u16) -> bool {
    let (pairs, odd) = head.as_chunks();
    let units = || pairs.iter().map(|&pair| unit(pair));
    let is_control = |unit: u16| unit < 0x20 && !matches!(unit as u8, b'\t' | b'\n' | b'\r');
    let ascii = units().filter(|&unit| unit < 0x80).count();
    let wide_lines = units().filter(|&unit| unit == u16::from(b'\n')).count();
    let line_feeds = head.iter().filter(|&&byte| byte == b'\n').count();
    let is_likely = match line_feeds {
        0 => ascii >= 8,
        _ => ascii >= 4 && 2 * wide_lines > line_feeds,
    };
    odd.is_empty() && is_likely && !units().any(is_control)
}

/// Turns UTF-16 into UTF-8, and refuses what is not UTF-16 rather than replace it.
pub(super) struct Transcoder<R> {
    encoded: R,
    decoder: Option<Decoder>,
    decoded: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Transcoder<R> {
    pub(super) fn new(encoded: R, encoding: &'static Encoding) -> Self {
        let decoder = Some(encoding.new_decoder_without_bom_handling());
        Self { encoded, decoder, decoded: io::Cursor::default() }
    }
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let encoded = self.encoded.fill_buf()?;
            let (is_last, decoded) = (encoded.is_empty(), self.decoded.get_mut());
            decoded.resize(2 * encoded.len() + 8, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(encoded, decoded, is_last);
            if let DecoderResult::Malformed(..) = result {
                let message = "it starts as UTF-16, but is truncated or is not UTF-16 throughout \
                               (--format raw takes the bytes as they are)";
                return Err(io::Error::new(ErrorKind::InvalidData, BadData(message.into())));
            }
            decoded.truncate(written);
            self.decoded.set_position(0);
            self.encoded.consume(read);
            if is_last {
                self.decoder = None;
            }
        }
        self.decoded.read(buffer)
    }
}
