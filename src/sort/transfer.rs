//! Moving a segment's stored bytes without decoding them.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result, bail, ensure};

use super::SegmentInfo;
use crate::format::Damaged;
use crate::format::ifile::CHECKSUM_LEN;

const CHUNK: u64 = 256 << 10;

impl SegmentInfo {
    /// Hands exactly this segment's bytes from `stored` to `write`, and checks their checksum.
    pub fn transfer(
        &self,
        stored: &mut dyn Read,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let damaged = |what| Damaged(format!("{}: {what}", self.name));
        let mut read = |bytes: &mut [u8]| match stored.read_exact(bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!(damaged("cut off")),
            result => result.with_context(|| format!("cannot read {}", self.name)),
        };
        let blocks = self.seekable.as_ref();
        let has_trailer = blocks.is_none_or(|blocks| blocks.reaches_end);
        let initial = blocks.map_or(0, |blocks| blocks.start.checksum);
        let mut hasher = crc32fast::Hasher::new_with_initial(initial);

        let mut left = self.stored_len.saturating_sub(if has_trailer { CHECKSUM_LEN } else { 0 });
        let mut buffer = vec![0; left.min(CHUNK) as usize];
        while left > 0 {
            let chunk = &mut buffer[..left.min(CHUNK) as usize];
            read(chunk)?;
            hasher.update(chunk);
            write(chunk)?;
            left -= chunk.len() as u64;
        }

        let checksum = hasher.finalize();
        let listed = blocks.map(|blocks| blocks.position(blocks.blocks.ends().len()).checksum);
        let mut trailer = checksum.to_be_bytes();
        if has_trailer {
            read(&mut trailer)?;
            write(&trailer)?;
        }
        ensure!(
            trailer == checksum.to_be_bytes() && listed.is_none_or(|listed| listed == checksum),
            damaged("the checksum is wrong")
        );
        Ok(())
    }
}
