//! `job.split` and `job.splitmetainfo`: the splits of a submitted job.
//!
//! ```text
//! job.split         = "SPL" i32:1 { Text:class Text:path i64:start i64:length }*
//! job.splitmetainfo = "META-SPL" vint:1 vint:count { vint:hosts Text* vlong:offset vlong:length }*
//! ```

use bstr::BString;

use super::cursor::{Cursor, push_text};
use super::{Damaged, vint};
use crate::job::excerpt;

/// How every `job.split` starts.
pub const SPLIT_MAGIC: &[u8] = b"SPL\0\0\0\x01";
/// How every `job.splitmetainfo` starts.
pub const META_MAGIC: &[u8] = b"META-SPL\x01";

const OLD_API_CLASS: &[u8] = b"org.apache.hadoop.mapred.FileSplit";
const NEW_API_CLASS: &[u8] = b"org.apache.hadoop.mapreduce.lib.input.FileSplit";

/// A range of one file, and where it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileSplit {
    /// The file's URI.
    pub path: BString,
    /// The offset of the range.
    pub start: u64,
    /// The bytes in the range.
    pub length: u64,
    /// The hosts that hold it. `job.split` alone does not tell.
    pub hosts: Vec<BString>,
}

impl FileSplit {
    /// The size of its entry in `job.split`, which the counter `Input split bytes` adds up.
    pub fn stored_len(&self) -> u64 {
        let mut entry = Vec::new();
        self.push_entry(&mut entry);
        entry.len() as u64
    }

    fn push_entry(&self, out: &mut Vec<u8>) {
        push_text(out, OLD_API_CLASS);
        push_text(out, &self.path);
        out.extend(self.start.to_be_bytes());
        out.extend(self.length.to_be_bytes());
    }
}

/// What `job.splitmetainfo` says of one split.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitMeta {
    /// The hosts that hold its data.
    pub hosts: Vec<BString>,
    /// Where its entry starts in `job.split`.
    pub offset: u64,
    /// The bytes of input in it.
    pub length: u64,
}

/// The contents of the two files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitFiles {
    /// `job.split`
    pub split: Vec<u8>,
    /// `job.splitmetainfo`
    pub meta_info: Vec<u8>,
}

/// Lays out both files for `splits`, in the order given.
pub fn encode(splits: &[FileSplit]) -> SplitFiles {
    let (mut split, mut meta_info) = (SPLIT_MAGIC.to_vec(), META_MAGIC.to_vec());
    vint::push(&mut meta_info, splits.len() as i64);
    for entry in splits {
        vint::push(&mut meta_info, entry.hosts.len() as i64);
        for host in &entry.hosts {
            push_text(&mut meta_info, host);
        }
        vint::push(&mut meta_info, split.len() as i64);
        vint::push(&mut meta_info, entry.length as i64);
        entry.push_entry(&mut split);
    }
    SplitFiles { split, meta_info }
}

/// Gives `found` each entry of a `job.split` with its offset, up to any damage.
pub fn decode_splits(bytes: &[u8], mut found: impl FnMut(u64, FileSplit)) -> Result<(), Damaged> {
    let mut cursor = after_magic(bytes, SPLIT_MAGIC)?;
    while !cursor.is_empty() {
        let offset = cursor.offset() as u64;
        let class = cursor.text()?;
        if class != OLD_API_CLASS && class != NEW_API_CLASS {
            // An entry has no length, so there is no way past one of unknown layout.
            let class = excerpt(class);
            return Err(Damaged(format!(
                "the split at offset {offset} is a {class}; only FileSplit can be read"
            )));
        }
        let path = cursor.text()?.into();
        let range = (cursor.long()?.try_into(), cursor.long()?.try_into());
        let (Ok(start), Ok(length)) = range else {
            return Err(cursor.damaged("a negative range ends"));
        };
        let hosts = Vec::new();
        let split = FileSplit { path, start, length, hosts };
        found(offset, split);
    }
    Ok(())
}

/// Gives `found` each entry of a `job.splitmetainfo`, up to any damage.
pub fn decode_meta_info(bytes: &[u8], mut found: impl FnMut(SplitMeta)) -> Result<(), Damaged> {
    let mut cursor = after_magic(bytes, META_MAGIC)?;
    for _ in 0..cursor.count()? {
        let hosts = (0..cursor.count()?).map(|_| cursor.text().map(BString::from));
        found(SplitMeta {
            hosts: hosts.collect::<Result<_, _>>()?,
            offset: cursor.count()?,
            length: cursor.count()?,
        });
    }
    match cursor.is_empty() {
        true => Ok(()),
        false => Err(cursor.damaged("bytes follow the last split")),
    }
}

fn after_magic<'a>(bytes: &'a [u8], magic: &[u8]) -> Result<Cursor<'a>, Damaged> {
    let mut cursor = Cursor::new(bytes);
    if cursor.bytes(magic.len())? != magic {
        return Err(Damaged(format!("does not start with {}", excerpt(magic))));
    }
    Ok(cursor)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPLIT: &[u8] = include_bytes!("../../tests/data/hadoop-files/job-old-api/job.split");
    const META: &[u8] =
        include_bytes!("../../tests/data/hadoop-files/job-old-api/job.splitmetainfo");

    #[test]
    fn hadoops_files_are_written_back_byte_for_byte() {
        let (mut splits, mut hosts) = (Vec::new(), Vec::new());
        decode_meta_info(META, |meta| hosts.push(meta.hosts)).unwrap();
        let mut hosts = hosts.into_iter();
        decode_splits(SPLIT, |_, split| {
            let hosts = hosts.next().unwrap();
            splits.push(FileSplit { hosts, ..split });
        })
        .unwrap();
        let files = encode(&splits);
        assert_eq!((&*files.split, &*files.meta_info), (SPLIT, META));
        let entries: u64 = splits.iter().map(FileSplit::stored_len).sum();
        assert_eq!(entries as usize, SPLIT.len() - SPLIT_MAGIC.len());
    }

    #[test]
    fn every_truncation_of_the_meta_info_is_noticed() {
        for length in 0..META.len() {
            assert!(decode_meta_info(&META[..length], drop).is_err(), "{length}");
        }
    }

    #[test]
    fn entries_before_damage_are_still_given() {
        let mut whole = 0;
        assert!(decode_splits(&SPLIT[..SPLIT.len() - 1], |_, _| whole += 1).is_err());
        assert_eq!(whole, 4);
    }
}
