//! This machine's file system.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Kind, Stamp, Status, Store};
use crate::job::BadData;

/// The files that this process can open.
#[derive(Clone, Copy, Debug)]
pub struct LocalStore;

impl Store for LocalStore {
    fn status(&self, path: &Path) -> io::Result<Status> {
        Ok(Status::from(&fs::metadata(path)?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, io::Result<Status>)>> {
        // An entry's own metadata is quicker to get, but describes a link and not its target.
        let status = |entry: &fs::DirEntry| match entry.metadata()? {
            metadata if metadata.is_symlink() => self.status(&entry.path()),
            metadata => Ok(Status::from(&metadata)),
        };
        fs::read_dir(folder)?
            .map(|entry| entry.map(|entry| (entry.file_name(), status(&entry))))
            .collect()
    }

    fn open(
        &self,
        path: &Path,
        stamp: Stamp,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let file = File::open(path)?;
        if stamp.size == 0 {
            stamp.verify(Stamp::from(&file.metadata()?))?;
            if file.read_at(&mut [0], 0)? > 0 {
                return Err(misreported_size());
            }
        }
        Ok(Box::new(FileRange { file, stamp, range }))
    }

    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        Some(path.to_owned())
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let seconds = metadata.mtime().wrapping_mul(1_000_000_000);
        Self { size: metadata.len(), modified: seconds.wrapping_add(metadata.mtime_nsec()) }
    }
}

impl From<&Metadata> for Status {
    fn from(metadata: &Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Folder,
            _ => Kind::Stream,
        };
        let stamp = Stamp::from(metadata);
        Self {
            kind,
            stamp,
            written: Some(stamp.modified),
            block_size: None,
            identity: Some((metadata.dev(), metadata.ino())),
        }
    }
}

/// Checks the stamp after every read, so no byte of another version is ever delivered.
struct FileRange {
    file: File,
    stamp: Stamp,
    range: Range<u64>,
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        let wanted = left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.file.read_at(&mut buffer[..wanted], self.range.start)?;
        self.stamp.verify(Stamp::from(&self.file.metadata()?))?;
        if count == 0 {
            return Err(misreported_size());
        }
        self.range.start += count as u64;
        Ok(count)
    }
}

/// Files under `/proc` and `/sys` do this.
fn misreported_size() -> io::Error {
    let message = "the file is not as long as it claims; pipe it in with cat";
    io::Error::new(ErrorKind::InvalidData, BadData(message.into()))
}
