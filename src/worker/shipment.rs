//! The files that travel with a job, and the private folder in which a task finds them.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::scratch::open_private;

/// What a task's working folder holds. Paths are relative to the top of a tree, in which the
/// working folder may lie some way down, so that a command can say `../map.py`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shipment {
    /// The working folder's place in the tree.
    pub working_folder: OsString,
    /// The files and folders that were shipped, a folder before anything in it.
    pub items: Vec<OsString>,
    /// The folders among and in those.
    pub folders: Vec<OsString>,
    /// The files among and in those.
    pub files: Vec<ShippedFile>,
}

/// One file of a [`Shipment`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShippedFile {
    /// Its place in the tree.
    pub path: OsString,
    /// The [`content_hash`] of its bytes.
    pub hash: String,
    /// Whether it can be run.
    pub executable: bool,
}

/// The name under which these bytes are cached.
pub fn content_hash(bytes: impl Read) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(bytes)?.finalize().to_hex().to_string())
}

impl ShippedFile {
    /// Copies `source` to this file's place in `tree`, and returns the hash of the copy.
    pub fn install(&self, source: &Path, tree: &Path) -> io::Result<String> {
        let path = tree.join(&self.path);
        path.parent().map(fs::create_dir_all).transpose()?;
        io::copy(&mut File::open(source)?, &mut File::create(&path)?)?;
        let mode = if self.executable { 0o700 } else { 0o600 };
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
        content_hash(File::open(path)?)
    }
}

impl Shipment {
    /// Builds the tree from `cache`, into which `download` brings what is missing or damaged.
    pub fn unpack(
        &self,
        tree: &Path,
        cache: &Path,
        download: impl Fn(usize, &mut File) -> io::Result<()>,
    ) -> Result<()> {
        self.folders.iter().try_for_each(|folder| fs::create_dir_all(tree.join(folder)))?;
        for (number, file) in self.files.iter().enumerate() {
            let cached = cache.join(&file.hash);
            let installed = || file.install(&cached, tree).map(|hash| hash == file.hash);
            let place = || {
                if !installed().unwrap_or(false) {
                    open_private(cache)?;
                    let mut draft = tempfile::NamedTempFile::new_in(cache)?;
                    download(number, draft.as_file_mut())?;
                    draft.persist(&cached)?;
                    ensure!(installed()?, "it arrived damaged");
                }
                Ok(File::open(&cached)?.set_modified(SystemTime::now())?)
            };
            place().with_context(|| format!("cannot ship {:?} by way of {cache:?}", file.path))?;
        }
        Ok(())
    }

    /// Makes a tree at `top` of links into `tree`, and returns its working folder.
    pub fn furnish(&self, tree: &Path, top: &Path) -> io::Result<PathBuf> {
        let working_folder = top.join(&self.working_folder);
        fs::create_dir_all(&working_folder)?;
        for item in &self.items {
            let link = top.join(item);
            if !link.exists() {
                link.parent().map(fs::create_dir_all).transpose()?;
                symlink(tree.join(item), link)?;
            }
        }
        Ok(working_folder)
    }
}
