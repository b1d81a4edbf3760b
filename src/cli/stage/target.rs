//! The file that a stage's `-o` names. It appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{TempDir, TempPath};

use crate::job::Usage;

/// Where a result goes, and a folder beside it in which the result is made.
pub struct Target {
    drafts: TempDir,
    overwrite: bool,
}

impl Target {
    /// Checks that `paths`, which share a folder, may be written.
    pub fn new(paths: &[PathBuf], overwrite: bool) -> Result<Self> {
        for path in paths {
            let Ok(found) = fs::symlink_metadata(path) else { continue };
            ensure!(found.is_file(), Usage(format!("{path:?} exists and is not a plain file")));
            ensure!(overwrite, "{path:?} exists; --overwrite replaces it");
        }
        let parent = paths[0].parent().unwrap_or(Path::new("."));
        let drafts = fs::create_dir_all(parent)
            .and_then(|()| tempfile::Builder::new().prefix(".mrkit-").tempdir_in(parent))
            .with_context(|| format!("cannot write {:?}", paths[0]))?;
        Ok(Self { drafts, overwrite })
    }

    /// The folder for unfinished files. Dropping the target removes it.
    pub fn drafts(&self) -> &Path {
        self.drafts.path()
    }

    /// Moves a finished file to one of the paths.
    pub fn publish(&self, draft: &Path, path: &Path) -> Result<()> {
        let draft = TempPath::try_from_path(draft)?;
        let moved =
            if self.overwrite { draft.persist(path) } else { draft.persist_noclobber(path) };
        moved.map_err(|error| error.error).with_context(|| format!("cannot write {path:?}"))
    }
}
