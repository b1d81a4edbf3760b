//! The running program, packed to run on any Linux host with the same kind of processor.
//!
//! A static build travels alone. Any other takes its loader and libraries along, so the age of
//! the host's own libc does not matter.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use bstr::ByteSlice;

/// Leads to the running program even after a rebuild has replaced it.
const OWN_FILE: &str = "/proc/self/exe";
const LOADER: &str = "ld.so";
const PROGRAM: &str = "mrkit-agent";

/// The files to put in one folder of a host.
pub struct Bundle {
    /// The files, which must all be executable.
    pub files: Vec<BundledFile>,
    /// A name that changes with their contents.
    pub hash: String,
}

/// One file of a [`Bundle`].
pub struct BundledFile {
    /// Its name in the folder.
    pub name: String,
    /// Where it is on this machine.
    pub path: PathBuf,
    /// Its length in bytes.
    pub size: u64,
}

impl Bundle {
    /// The bundle of this process's program.
    pub fn own() -> Result<&'static Self> {
        static OWN: OnceLock<Result<Bundle>> = OnceLock::new();
        let own = OWN.get_or_init(Self::collect).as_ref();
        own.map_err(|error| anyhow!("cannot pack this program for other hosts: {error:#}"))
    }

    /// The words that start the program in `folder`. They include a `$`, which is no variable.
    pub fn command(&self, folder: &str) -> Vec<String> {
        let program = format!("{folder}/{PROGRAM}");
        if self.files.iter().any(|file| file.name == LOADER) {
            vec![format!("{folder}/{LOADER}"), "--library-path".into(), "$ORIGIN".into(), program]
        } else {
            vec![program]
        }
    }

    fn collect() -> Result<Self> {
        let mut paths = if cfg!(target_feature = "crt-static") { Vec::new() } else { libraries()? };
        paths.push((PROGRAM.into(), OWN_FILE.into()));
        let (mut files, mut hasher) = (Vec::new(), blake3::Hasher::new());
        for (name, path) in paths {
            let file = fs::File::open(&path).with_context(|| path.display().to_string())?;
            hasher.update(name.as_bytes()).update_reader(&file)?;
            files.push(BundledFile { name, path, size: file.metadata()?.len() });
        }
        Ok(Self { files, hash: hasher.finalize().to_hex()[..32].to_owned() })
    }
}

/// Asks the loader, as `ldd` does.
fn libraries() -> Result<Vec<(String, PathBuf)>> {
    let listing =
        Command::new(OWN_FILE).env_clear().env("LD_TRACE_LOADED_OBJECTS", "1").output()?;
    Ok(listing.stdout.lines().filter_map(library).collect())
}

/// Reads `NAME => PATH (ADDRESS)`, or the loader's `PATH (ADDRESS)`.
fn library(line: &[u8]) -> Option<(String, PathBuf)> {
    let (entry, _address) = line.trim_ascii().rsplit_once_str(" (")?;
    let (name, path) = entry.split_once_str(" => ").unwrap_or((LOADER.as_bytes(), entry));
    let path = Path::new(OsStr::from_bytes(path));
    path.is_absolute().then(|| (name.to_str_lossy().into_owned(), path.to_owned()))
}
