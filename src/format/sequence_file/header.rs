//! What a SequenceFile says of itself.

use std::io::BufRead;

use anyhow::{Result, bail, ensure};
use bstr::{BString, ByteSlice};

use super::Sync;
use super::source::Source;
use crate::format::Damaged;
use crate::format::cursor::push_text;
use crate::job::{Codec, excerpt};

/// How every SequenceFile starts, before its version.
const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;
/// Real headers take about a hundred bytes.
const MAX_HEADER_BYTES: usize = 1 << 20;

/// Whether a file that starts with `head` is a SequenceFile, and not text that starts with "SEQ".
pub fn is_start(head: &[u8]) -> bool {
    matches!(head.strip_prefix(MAGIC), Some([..=VERSION, ..]))
}

/// What is compressed, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Nothing is.
    None,
    /// Each value is, on its own.
    Record(Codec),
    /// Keys and values are, many at a time.
    Block(Codec),
}

/// The start of a SequenceFile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The Java class of the keys.
    pub key_class: String,
    /// The Java class of the values.
    pub value_class: String,
    /// What is compressed, and how.
    pub compression: Compression,
    /// The writer's own notes, as names and values.
    pub metadata: Vec<(BString, BString)>,
    pub(super) sync: Sync,
}

impl Header {
    /// Reads a header from the start of a file, and returns it with its length.
    pub fn read(bytes: &mut impl BufRead) -> Result<(Self, u64)> {
        let mut source = Source::new(bytes, 0, MAX_HEADER_BYTES);
        let [magic @ .., version] = source.array::<4>()?;
        ensure!(magic == MAGIC, Damaged("not a SequenceFile".into()));
        ensure!(
            version == VERSION,
            Damaged(format!("a SequenceFile of version {version}; only {VERSION} can be read"))
        );
        let key_class = text(&mut source)?.to_string();
        let value_class = text(&mut source)?.to_string();
        let compression = match source.array()? {
            [0, 0] => Compression::None,
            [1, 0] => Compression::Record(codec(&text(&mut source)?)?),
            [1, 1] => Compression::Block(codec(&text(&mut source)?)?),
            _ => bail!(source.damaged("impossible compression flags end")),
        };
        let mut metadata = Vec::new();
        for _ in 0..source.int()? {
            let is_modest = source.offset() < MAX_HEADER_BYTES as u64;
            ensure!(is_modest, source.damaged("the header still goes on"));
            metadata.push((text(&mut source)?, text(&mut source)?));
        }
        let sync = source.array()?;
        let header = Self { key_class, value_class, compression, metadata, sync };
        Ok((header, source.offset()))
    }

    pub(super) fn push(&self, out: &mut Vec<u8>) -> Result<()> {
        out.extend(MAGIC);
        out.push(VERSION);
        push_text(out, self.key_class.as_bytes());
        push_text(out, self.value_class.as_bytes());
        match self.compression {
            Compression::None => out.extend([0, 0]),
            Compression::Record(codec) | Compression::Block(codec) => {
                let Some(class) = codec.hadoop_class() else {
                    bail!("Hadoop has no codec for {codec:?}");
                };
                out.extend([1, u8::from(self.compression == Compression::Block(codec))]);
                push_text(out, class.as_bytes());
            }
        }
        out.extend((self.metadata.len() as i32).to_be_bytes());
        for (name, value) in &self.metadata {
            push_text(out, name);
            push_text(out, value);
        }
        out.extend(self.sync);
        Ok(())
    }
}

fn text(source: &mut Source<impl BufRead>) -> Result<BString> {
    let mut text = Vec::new();
    source.counted(&mut text)?;
    Ok(text.into())
}

fn codec(class: &[u8]) -> Result<Codec, Damaged> {
    Codec::from_hadoop_class(&class.to_str_lossy())
        .ok_or_else(|| Damaged(format!("compressed by {}, which mrkit lacks", excerpt(class))))
}
