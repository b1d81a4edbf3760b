//! Hadoop's index of a map output: three `i64` a partition, then their CRC-32 in eight bytes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use byteorder::{BigEndian, ByteOrder};
use serde::{Deserialize, Serialize};

use super::Damaged;
use super::ifile::{CHECKSUM_LEN, END_MARKER};

const ENTRY_LEN: usize = 24;
const TRAILER_LEN: usize = 8;

/// Where one partition's segment is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its first byte in the data file.
    pub offset: u64,
    /// The length of its body before compression.
    pub raw_len: u64,
    /// Its length in the data file, with the checksum.
    pub stored_len: u64,
}

/// The path of the index of the data file at `data`.
pub fn path(data: &Path) -> PathBuf {
    let mut path = OsString::from(data);
    path.push(".index");
    path.into()
}

/// The bytes of an index.
pub fn encode(entries: impl IntoIterator<Item = Entry>) -> Vec<u8> {
    let numbers =
        entries.into_iter().flat_map(|entry| [entry.offset, entry.raw_len, entry.stored_len]);
    let mut bytes: Vec<u8> = numbers.flat_map(u64::to_be_bytes).collect();
    bytes.extend(u64::from(crc32fast::hash(&bytes)).to_be_bytes());
    bytes
}

/// The entries of an index, which must be whole and describe segments laid end to end.
pub fn decode(bytes: &[u8]) -> Result<Vec<Entry>> {
    ensure!(
        bytes.len() > TRAILER_LEN && bytes.len() % ENTRY_LEN == TRAILER_LEN,
        Damaged(format!("an index cannot have {} bytes", bytes.len()))
    );
    let (body, trailer) = bytes.split_at(bytes.len() - TRAILER_LEN);
    ensure!(
        BigEndian::read_u64(trailer) == u64::from(crc32fast::hash(body)),
        Damaged("the index's checksum is wrong".into())
    );
    let mut end = 0;
    let entries = body.chunks(ENTRY_LEN).enumerate().map(|(partition, entry)| {
        let [offset, raw_len, stored_len] = [0, 8, 16].map(|at| BigEndian::read_u64(&entry[at..]));
        let lengths = |least| least..=i64::MAX as u64;
        ensure!(
            offset == end
                && lengths(END_MARKER.len() as u64).contains(&raw_len)
                && lengths(CHECKSUM_LEN).contains(&stored_len)
                && lengths(0).contains(&offset),
            Damaged(format!("the index's entry for partition {partition} is impossible"))
        );
        end = offset + stored_len;
        Ok(Entry { offset, raw_len, stored_len })
    });
    entries.collect()
}
