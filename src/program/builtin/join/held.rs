//! Records that are read many times, and may be too many for memory.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

use crate::format::cursor::{Cursor, push_text};
use crate::sort::Sorter;

/// A list of records whose start may be in a nameless scratch file.
pub struct Held<'a> {
    sorter: &'a Sorter,
    file: Option<File>,
    /// The length and the checksum of each piece of the file.
    pieces: Vec<(usize, u32)>,
    latest: Vec<u8>,
}

impl<'a> Held<'a> {
    pub fn new(sorter: &'a Sorter) -> Self {
        Self { sorter, file: None, pieces: Vec::new(), latest: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.file = None;
        self.pieces.clear();
        self.latest.clear();
    }

    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        push_text(&mut self.latest, record);
        // A piece is read back while another is held, and a vector may be twice its length.
        if self.latest.len() > self.sorter.memory / 4 {
            let folder = self.sorter.folder.path();
            self.write_piece()
                .with_context(|| format!("cannot write a join's group in {folder:?}"))?;
        }
        Ok(())
    }

    #[inline]
    pub fn for_each(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut each_in = |piece: &[u8]| {
            let mut cursor = Cursor::new(piece);
            while !cursor.is_empty() {
                each(cursor.text()?)?;
            }
            anyhow::Ok(())
        };
        if let Some(file) = &self.file {
            let (mut piece, mut offset) = (Vec::new(), 0);
            for &(len, checksum) in &self.pieces {
                piece.resize(len, 0);
                file.read_exact_at(&mut piece, offset)
                    .context("cannot read a join's group back")?;
                anyhow::ensure!(
                    crc32fast::hash(&piece) == checksum,
                    "a join's group was damaged in scratch"
                );
                each_in(&piece)?;
                offset += len as u64;
            }
        }
        each_in(&self.latest)
    }

    fn write_piece(&mut self) -> std::io::Result<()> {
        let mut file = self
            .file
            .take()
            .map_or_else(|| tempfile::tempfile_in(self.sorter.folder.path()), Ok)?;
        file.write_all(&self.latest)?;
        self.file = Some(file);
        self.pieces.push((self.latest.len(), crc32fast::hash(&self.latest)));
        self.latest.clear();
        Ok(())
    }
}
