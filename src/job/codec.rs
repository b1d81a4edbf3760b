//! The names of the compression formats. [`crate::format`] implements them.

use serde::{Deserialize, Serialize};

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Codec {
    /// gzip, with any number of members
    Gzip,
    /// One zlib stream, which Hadoop names `.deflate`
    Deflate,
    /// bzip2, with any number of streams
    Bzip2,
    /// Zstandard, with any number of frames
    Zstd,
    /// xz, with any number of streams
    Xz,
    /// LZ4's frame format, as the `lz4` command writes it
    Lz4,
    /// Raw LZ4 in Hadoop's blocks
    HadoopLz4,
    /// Raw Snappy in Hadoop's blocks
    Snappy,
}
