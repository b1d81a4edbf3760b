//! An output folder in HDFS: drafts are files in `_temporary/JOB/ATTEMPT/`, committed by renaming.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hdfs_native::WriteOptions;
use hdfs_native::sync::FileWriter;

use super::{Hdfs, io_error, text};
use crate::job::{AttemptId, JobId};
use crate::storage::{Destination, Draft, Receipt, SUCCESS, Store, TEMPORARY};

/// The cluster's umask narrows it.
const FOLDER_MODE: u32 = 0o777;

pub struct Output {
    hdfs: Arc<Hdfs>,
    folder: PathBuf,
    /// It is there as long as this job owns the output.
    drafts: PathBuf,
}

impl Output {
    pub fn new(hdfs: Arc<Hdfs>, folder: &Path, job: JobId) -> Self {
        let drafts = folder.join(TEMPORARY).join(job.to_string());
        Self { hdfs, folder: folder.to_owned(), drafts }
    }

    fn path_of(&self, receipt: &Receipt) -> PathBuf {
        self.drafts.join(receipt.attempt.to_string()).join(&receipt.name)
    }

    fn make_folder(&self, path: &Path, with_parents: bool) -> io::Result<()> {
        self.hdfs.client.mkdirs(&text(path)?, FOLDER_MODE, with_parents).map_err(io_error)
    }

    fn create_file(&self, path: &Path) -> io::Result<FileWriter> {
        let options = WriteOptions::default().create_parent(false);
        self.hdfs.client.create(&text(path)?, options).map_err(io_error)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.hdfs.client.delete(&text(path)?, true).map(drop).map_err(io_error)
    }

    /// Removes all that `folder` holds, but for `kept`.
    fn clear(&self, folder: &Path, kept: &Path) -> io::Result<()> {
        let paths = self.hdfs.list(folder)?.into_iter().map(|(name, _)| folder.join(name));
        paths.filter(|path| path != kept).try_for_each(|path| self.remove(&path))
    }

    fn is_owner(&self) -> io::Result<bool> {
        match self.hdfs.status(&self.drafts) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    fn move_in(&self, files: &[Vec<Receipt>], mark: bool) -> io::Result<()> {
        for receipt in files.iter().flatten() {
            let path = self.folder.join(&receipt.name);
            if let Some(subfolder) = path.parent().filter(|&parent| parent != self.folder) {
                self.make_folder(subfolder, true)?;
            }
            let (from, to) = (text(&self.path_of(receipt))?, text(&path)?);
            self.hdfs.client.rename(&from, &to, false).map_err(io_error)?;
        }
        self.remove(&self.folder.join(TEMPORARY))?;
        if mark {
            self.create_file(&self.folder.join(SUCCESS))?.close().map_err(io_error)?;
        }
        Ok(())
    }

    fn publish(&self, files: &[Vec<Receipt>], mark: bool) -> io::Result<()> {
        let clear = || {
            self.remove(&self.folder.join(SUCCESS))?;
            self.clear(&self.folder, &self.folder.join(TEMPORARY))
        };
        clear()?;
        // The first error is the one to report.
        self.move_in(files, mark).inspect_err(|_| drop(clear()))
    }

    fn name(&self, path: &Path) -> String {
        format!("hdfs://{}{}", self.hdfs.authority, path.display())
    }

    fn describe(&self, what: &str) -> String {
        format!("cannot {what} the output {}", self.name(&self.folder))
    }
}

impl Destination for Output {
    fn prepare(&self) -> Result<()> {
        (self.make_folder(&self.drafts, true))
            .and_then(|()| self.clear(&self.folder.join(TEMPORARY), &self.drafts))
            .with_context(|| self.describe("write in"))
    }

    fn create(&self, attempt: AttemptId, name: OsString) -> Result<Box<dyn Draft>> {
        let receipt = Receipt { attempt, name, size: 0, token: String::new() };
        let path = self.path_of(&receipt);
        // Only folders below `drafts` are made, so a late attempt cannot bring that back.
        let below: Vec<_> = path.ancestors().skip(1).take_while(|&up| up != self.drafts).collect();
        let writer = (below.into_iter().rev().try_for_each(|up| self.make_folder(up, false)))
            .and_then(|()| self.create_file(&path))
            .with_context(|| self.describe("write in"))?;
        Ok(Box::new(DraftFile { writer, receipt, name: self.name(&path) }))
    }

    /// The size is enough: HDFS keeps checksums of its own, and a closed file is not written again.
    fn holds(&self, receipt: &Receipt) -> bool {
        self.hdfs.status(&self.path_of(receipt)).is_ok_and(|found| found.stamp.size == receipt.size)
    }

    fn discard(&self, attempt: AttemptId) {
        let _ = self.remove(&self.drafts.join(attempt.to_string()));
    }

    fn joins_drafts(&self) -> bool {
        false
    }

    fn commit(&self, files: &[Vec<Receipt>], mark: bool) -> Result<()> {
        ensure!(self.is_owner()?, "{}: another job has taken it over", self.describe("commit"));
        self.publish(files, mark).with_context(|| self.describe("commit"))
    }

    fn abort(&self) -> Result<()> {
        self.remove(&self.drafts).with_context(|| self.describe("clean"))?;
        for folder in [&self.folder.join(TEMPORARY), &self.folder] {
            // This fails, as it should, on a folder that holds another job's files.
            let _ = self.hdfs.client.delete(&text(folder)?, false);
        }
        Ok(())
    }
}

struct DraftFile {
    writer: FileWriter,
    receipt: Receipt,
    name: String,
}

impl DraftFile {
    fn blame(&self, error: hdfs_native::HdfsError) -> io::Error {
        io::Error::other(format!("cannot write {}: {}", self.name, io_error(error)))
    }
}

impl Write for DraftFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.writer.write_bytes(bytes.to_vec().into()).map_err(|e| self.blame(e))?;
        self.receipt.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for DraftFile {
    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        self.writer.hsync().and_then(|()| self.writer.close()).map_err(|e| self.blame(e))?;
        Ok(self.receipt)
    }
}
