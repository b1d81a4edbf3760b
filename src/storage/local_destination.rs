//! An output folder on a mounted file system: drafts are files in `_temporary/JOB/ATTEMPT/`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use rustix::fs::{Advice, fadvise};

use super::{DISCARDED, Destination, Draft, Receipt, SUCCESS, TEMPORARY};
use crate::job::{AttemptId, JobId};

/// The disk is given this much at a time, so that little is left for the closing sync.
const WRITE_BEHIND: u64 = 16 << 20;

/// A folder that is committed by renaming.
#[derive(Debug)]
pub struct LocalDestination {
    folder: PathBuf,
    drafts: PathBuf,
    lock: OnceLock<File>,
}

impl LocalDestination {
    /// The output of `job` in `folder`.
    pub fn new(folder: &Path, job: JobId) -> Self {
        let drafts = folder.join(TEMPORARY).join(job.to_string());
        Self { folder: folder.to_owned(), drafts, lock: OnceLock::new() }
    }

    /// The folder of the job's drafts.
    pub fn drafts(&self) -> &Path {
        &self.drafts
    }

    fn path_of(&self, receipt: &Receipt) -> PathBuf {
        self.drafts.join(receipt.attempt.to_string()).join(&receipt.name)
    }

    /// Appends the later drafts to the first.
    fn join(&self, first: &Receipt, rest: &[Receipt]) -> io::Result<()> {
        let mut whole = File::options().write(true).open(self.path_of(first))?;
        whole.seek(SeekFrom::End(0))?;
        for receipt in rest {
            io::copy(&mut File::open(self.path_of(receipt))?, &mut whole)?;
            fs::remove_file(self.path_of(receipt))?;
        }
        whole.sync_all()
    }

    fn remove_earlier_output(&self) -> io::Result<()> {
        if remove(&self.folder.join(SUCCESS))? {
            sync(&self.folder)?;
        }
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name() != TEMPORARY {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }

    fn publish(&self, files: &[Vec<Receipt>], mark: bool) -> io::Result<()> {
        for drafts in files {
            if let [first, rest @ ..] = &drafts[..]
                && !rest.is_empty()
            {
                self.join(first, rest)?;
            }
        }
        self.remove_earlier_output()?;
        for first in files.iter().filter_map(|drafts| drafts.first()) {
            let path = self.folder.join(&first.name);
            let subfolders = || path.ancestors().skip(1).take_while(|&up| up != self.folder);
            subfolders().take(1).try_for_each(fs::create_dir_all)?;
            fs::rename(self.path_of(first), &path)?;
            subfolders().try_for_each(sync)?;
        }
        self.remove_drafts()?;
        sync(&self.folder)?;
        if mark {
            let success = self.folder.join(SUCCESS);
            File::create(&success)?;
            sync(&self.folder).inspect_err(|_| drop(fs::remove_file(success)))?;
        }
        Ok(())
    }

    /// Moves them aside first, since an attempt on a host that was cut off may still be writing.
    fn remove_drafts(&self) -> io::Result<()> {
        let (temporary, aside) = (self.folder.join(TEMPORARY), self.folder.join(DISCARDED));
        remove(&aside)?;
        match fs::rename(temporary, &aside) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            moved => moved.and_then(|()| fs::remove_dir_all(aside)),
        }
    }

    fn describe(&self, what: &str) -> String {
        format!("cannot {what} the output {}", self.folder.display())
    }
}

impl Destination for LocalDestination {
    fn prepare(&self) -> Result<()> {
        fs::create_dir_all(&self.folder).with_context(|| self.describe("create"))?;
        let folder = File::open(&self.folder).with_context(|| self.describe("open"))?;
        // Where folders cannot be locked, as on NFS, jobs still keep their drafts apart.
        if let Err(fs::TryLockError::WouldBlock) = folder.try_lock() {
            return Err(anyhow!("another job is writing it").context(self.describe("use")));
        }
        self.lock.get_or_init(|| folder);
        fs::create_dir_all(&self.drafts).with_context(|| self.describe("write in"))
    }

    fn create(&self, attempt: AttemptId, name: OsString) -> Result<Box<dyn Draft>> {
        let receipt = Receipt { attempt, name, size: 0, token: String::new() };
        let path = self.path_of(&receipt);
        let create = || {
            // Only folders below `drafts` are made, so a late attempt cannot bring that back.
            let below: Vec<_> =
                path.ancestors().skip(1).take_while(|&up| up != self.drafts).collect();
            for folder in below.into_iter().rev().filter(|folder| !folder.is_dir()) {
                fs::create_dir(folder)?;
            }
            File::create_new(&path)
        };
        let file = create().with_context(|| format!("cannot create {}", path.display()))?;
        let (file, checksum) = (BufWriter::with_capacity(64 << 10, file), Default::default());
        Ok(Box::new(LocalDraft { path, file, checksum, receipt, handed_over: 0 }))
    }

    fn holds(&self, receipt: &Receipt) -> bool {
        let found = File::open(self.path_of(receipt)).and_then(measure);
        found.is_ok_and(|(size, token)| size == receipt.size && token == receipt.token)
    }

    fn discard(&self, attempt: AttemptId) {
        let _ = fs::remove_dir_all(self.drafts.join(attempt.to_string()));
    }

    fn joins_drafts(&self) -> bool {
        true
    }

    fn commit(&self, files: &[Vec<Receipt>], mark: bool) -> Result<()> {
        self.publish(files, mark).with_context(|| self.describe("commit"))
    }

    fn abort(&self) -> Result<()> {
        self.remove_drafts().with_context(|| self.describe("clean"))?;
        // This fails, as it should, on a folder that holds an earlier output.
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }
}

struct LocalDraft {
    path: PathBuf,
    file: BufWriter<File>,
    checksum: crc32fast::Hasher,
    receipt: Receipt,
    /// How much the kernel has been asked to write out.
    handed_over: u64,
}

impl LocalDraft {
    fn blame(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
    }
}

impl Write for LocalDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).map_err(|error| self.blame(error))?;
        self.checksum.update(bytes);
        self.receipt.size += bytes.len() as u64;
        let pending = self.receipt.size - self.handed_over;
        if pending >= WRITE_BEHIND {
            let length = NonZeroU64::new(pending);
            // Only a hint, which Linux takes as "start writing".
            let _ = fadvise(self.file.get_ref(), self.handed_over, length, Advice::DontNeed);
            self.handed_over = self.receipt.size;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| self.blame(error))
    }
}

impl Draft for LocalDraft {
    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        self.flush()?;
        self.file.get_ref().sync_all().map_err(|error| self.blame(error))?;
        Ok(Receipt { token: token(self.checksum), ..self.receipt })
    }
}

fn token(checksum: crc32fast::Hasher) -> String {
    format!("{:08x}", checksum.finalize())
}

/// The size and the token of a file's bytes.
fn measure(mut file: File) -> io::Result<(u64, String)> {
    let (mut buffer, mut checksum, mut size) = (vec![0; 256 << 10], crc32fast::Hasher::new(), 0);
    loop {
        let count = file.read(&mut buffer)?;
        if count == 0 {
            return Ok((size, token(checksum)));
        }
        checksum.update(&buffer[..count]);
        size += count as u64;
    }
}

/// Removes a file or a tree, and returns whether there was one.
fn remove(path: &Path) -> io::Result<bool> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).map(|()| true),
        Ok(_) => fs::remove_file(path).map(|()| true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
