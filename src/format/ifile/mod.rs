//! Hadoop's IFile: the records of one partition, then an end marker, then a checksum.
//!
//! ```text
//! segment = stored  u32 CRC-32(stored)         stored = body, or codec(body)
//! body    = frame*  ff ff
//! frame   = vint key length, vint value length, key, value
//! ```

mod frame;
mod reader;
mod stream;

pub use frame::{Frame, KeyMark, Record, unmarked};
pub use reader::{Reader, Source};
pub use stream::{SEGMENT_CODECS, Stream, detect_codec};

/// What ends the body of a segment: two lengths of -1.
pub const END_MARKER: [u8; 2] = [0xff, 0xff];

/// The bytes of the checksum that ends a segment.
pub const CHECKSUM_LEN: u64 = 4;
