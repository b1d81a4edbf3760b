//! Compression: how each [`Codec`] is recognised, read and written.

mod bzip2_blocks;
mod compress;
mod decode;
mod hadoop_blocks;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use bzip2_blocks::Bzip2Blocks;
pub use compress::Compressor;

use crate::job::Codec;

const HADOOP_PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// The first class listed for a codec is the one that is written.
const HADOOP_CLASSES: &[(Codec, &str)] = &[
    (Codec::Deflate, "org.apache.hadoop.io.compress.DefaultCodec"),
    (Codec::Deflate, "org.apache.hadoop.io.compress.DeflateCodec"),
    (Codec::Gzip, "org.apache.hadoop.io.compress.GzipCodec"),
    (Codec::Bzip2, "org.apache.hadoop.io.compress.BZip2Codec"),
    (Codec::Zstd, "org.apache.hadoop.io.compress.ZStandardCodec"),
    (Codec::HadoopLz4, "org.apache.hadoop.io.compress.Lz4Codec"),
    (Codec::Snappy, "org.apache.hadoop.io.compress.SnappyCodec"),
];

impl Codec {
    /// The most bytes that [`from_magic`](Self::from_magic) looks at.
    pub const MAGIC_BYTES: usize = 10;

    /// The name that flags and messages use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Lz4 => "lz4",
            Self::HadoopLz4 => "hadoop-lz4",
            Self::Snappy => "snappy",
        }
    }

    /// How the names of such files end, with the dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Deflate => ".deflate",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Xz => ".xz",
            Self::Lz4 | Self::HadoopLz4 => ".lz4",
            Self::Snappy => ".snappy",
        }
    }

    /// The codec that a file's name promises. `head`, the file's first bytes, tells the two
    /// formats called `.lz4` apart.
    pub fn from_suffix(path: &Path, head: &[u8]) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        match extension.as_str() {
            "gz" | "bgz" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "bz2" => Some(Self::Bzip2),
            "zst" | "zstd" => Some(Self::Zstd),
            "xz" => Some(Self::Xz),
            "lz4" if Self::from_magic(head) == Some(Self::Lz4) => Some(Self::Lz4),
            "lz4" => Some(Self::HadoopLz4),
            "snappy" => Some(Self::Snappy),
            _ => None,
        }
    }

    /// The codec that a stream's first bytes announce. Hadoop's own three announce nothing.
    pub fn from_magic(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 0x08, ..] => Some(Self::Gzip),
            // Text may begin with "BZh", so the marker of a block or of the end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', marker @ ..]
                if marker.starts_with(b"1AY&SY") || marker.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            _ => None,
        }
    }

    /// The Java class that reads this format, if Hadoop has one.
    pub fn hadoop_class(self) -> Option<&'static str> {
        let row = HADOOP_CLASSES.iter().find(|&&(codec, _)| codec == self);
        row.map(|&(_, class)| class)
    }

    /// The codec of a Java class, named with or without its package.
    pub fn from_hadoop_class(name: &str) -> Option<Self> {
        let named = |class: &str| class == name || class.strip_prefix(HADOOP_PACKAGE) == Some(name);
        let row = HADOOP_CLASSES.iter().find(|(_, class)| named(class));
        row.map(|&(codec, _)| codec)
    }

    /// Whether streams that are not empty, laid end to end, decode as one in other tools too.
    pub fn concatenates(self) -> bool {
        self != Self::Deflate
    }
}
