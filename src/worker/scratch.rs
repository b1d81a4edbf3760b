//! A job's private folders for spills, and the expiry of those that nobody came back for.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// How long work is kept for `--resume`.
pub const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

const PREFIX: &str = "mrkit-";

/// One folder in each scratch root. Workers of one job that see the same root share the folder.
#[derive(Debug)]
pub struct Scratch {
    folders: Vec<PathBuf>,
    /// Locked, which tells other jobs that the folders are in use, however old.
    handles: Vec<File>,
    turn: AtomicUsize,
}

impl Scratch {
    /// Makes or reopens the folders called `mrkit-NAME`.
    pub fn open(roots: &[PathBuf], name: &str) -> Result<Self> {
        let (mut folders, mut handles) = (Vec::new(), Vec::new());
        for root in roots {
            let folder = std::path::absolute(root)?.join(format!("{PREFIX}{name}"));
            let blame = || format!("cannot use {root:?} for scratch; name another folder with -T");
            let handle = open_private(&folder).with_context(blame)?;
            // Without locks, as on some network file systems, age alone tells.
            let _ = handle.try_lock_shared();
            handles.push(handle);
            folders.push(folder);
        }
        Ok(Self { folders, handles, turn: AtomicUsize::new(0) })
    }

    /// The folders.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// A path called `name`, in each of the folders by turns.
    pub fn place(&self, name: &str) -> PathBuf {
        self.folders[self.turn.fetch_add(1, Relaxed) % self.folders.len()].join(name)
    }

    /// Everything in the folders.
    pub fn entries(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().flat_map(|folder| children(folder))
    }

    /// Starts the time for which the folders are kept. Empty ones go at once.
    pub fn keep(&self) {
        for (handle, folder) in self.handles.iter().zip(&self.folders) {
            let _ = (handle.set_modified(SystemTime::now()), fs::remove_dir(folder));
        }
    }

    /// Removes the folders. Freeing large files takes time, so all cores help.
    pub fn remove(&self) {
        let is_large =
            |file: &PathBuf| fs::symlink_metadata(file).is_ok_and(|it| it.len() > 1 << 20);
        let attempts = self.entries().filter(|entry| !entry.is_symlink());
        let large = Vec::from_iter(attempts.flat_map(|folder| children(&folder)).filter(is_large));
        if large.len() > 1 {
            large.par_iter().with_max_len(1).for_each(|file| drop(fs::remove_file(file)));
        }
        self.folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    }

    /// Removes, beside these folders, those of `obsolete` jobs and those that have expired.
    pub fn sweep(&self, obsolete: &[String]) {
        let obsolete: Vec<_> = obsolete.iter().map(|job| format!("{PREFIX}{job}")).collect();
        for path in self.folders.iter().filter_map(|folder| folder.parent()).flat_map(children) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_obsolete = || obsolete.iter().any(|start| name.starts_with(start));
            if name.starts_with("mrkit-job_") && (is_obsolete() || has_expired(&path)) {
                remove_unless_in_use(&path);
            }
        }
    }
}

/// The space in some folders.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Room {
    /// The bytes that are free.
    pub free: u64,
    /// Whether any of it is a file system in memory.
    pub in_memory: bool,
}

impl Room {
    /// Folders that are yet to be made count as those above them.
    pub fn of(folders: &[PathBuf]) -> Self {
        let (mut room, mut devices) = (Self::default(), HashSet::new());
        for folder in folders.iter().filter_map(|folder| std::path::absolute(folder).ok()) {
            let found = folder.ancestors().find_map(|path| Some((path, fs::metadata(path).ok()?)));
            if let Some((path, _)) = found.filter(|(_, found)| devices.insert(found.dev()))
                && let Ok(system) = rustix::fs::statfs(path)
            {
                room.free += system.f_bavail * system.f_frsize as u64;
                room.in_memory |= system.f_type as u64 == libc::TMPFS_MAGIC as u64;
            }
        }
        room
    }
}

/// Makes or opens a folder that only this user can enter.
pub fn open_private(folder: &Path) -> io::Result<File> {
    folder.parent().map(fs::create_dir_all).transpose()?;
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let found = fs::symlink_metadata(folder)?;
            if !found.is_dir() || !is_ours(&found) {
                return Err(io::Error::other(format!("{folder:?} is not this user's folder")));
            }
        }
        created => created?,
    }
    File::open(folder)
}

/// Whether `path` was last changed longer ago than work is kept.
pub fn has_expired(path: &Path) -> bool {
    let modified = fs::symlink_metadata(path).and_then(|found| found.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > KEPT_FOR))
}

/// What is in a folder, as far as it can be listed.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_ours(found: &fs::Metadata) -> bool {
    found.uid() == rustix::process::geteuid().as_raw()
}

/// Removes a scratch folder of this user's, unless a job has it open.
pub fn remove_unless_in_use(folder: &Path) {
    let ours = fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir() && is_ours(&found));
    let in_use = |handle: File| matches!(handle.try_lock(), Err(fs::TryLockError::WouldBlock));
    if ours && !File::open(folder).is_ok_and(in_use) {
        let _ = fs::remove_dir_all(folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_of_jobs_expire() {
        let root = tempfile::tempdir().unwrap();
        let open = |name| Scratch::open(&[root.path().into()], name).unwrap();
        let age = |scratch: &Scratch| {
            scratch.handles[0].set_modified(SystemTime::now() - 2 * KEPT_FOR).unwrap();
        };
        let (running, recent) = (open("job_1_0001"), open("job_2_0001").folders);
        age(&running);
        age(&open("job_3_0001"));
        age(&open("notes"));
        open("job_4_0001");

        running.sweep(&["job_4_0001".into()]);
        let mut left: Vec<_> = children(root.path()).collect();
        left.sort();
        assert_eq!(
            left,
            [&running.folders[0], &recent[0], &root.path().join("mrkit-notes")].map(PathBuf::clone)
        );
        assert_eq!(fs::metadata(&left[0]).unwrap().mode() & 0o777, 0o700);
    }
}
