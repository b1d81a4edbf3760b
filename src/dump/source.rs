//! A file to be shown, which can be read from any offset.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use crate::format::index;
use crate::input::{self, Input, Inputs};
use crate::storage::{Kind, Location, Volume};

const BUFFER_BYTES: usize = 32 << 10;

/// A file on this machine, or a copy of one that came from elsewhere.
pub struct Source {
    /// What the user called it.
    pub location: Location,
    /// Where its bytes are.
    pub path: PathBuf,
    /// How many there are.
    pub len: u64,
    /// The most that may be held at once.
    pub memory: usize,
    _copy: Option<TempPath>,
}

/// The files that `name` means. Among several, an index or a sidecar is read with its data.
pub fn files(name: &OsStr) -> Result<Vec<Input>> {
    let mut files = input::list(&Inputs::new([name]))?;
    let paths: HashSet<_> = files.iter().map(|file| file.location.path().to_owned()).collect();
    files.retain(|file| {
        let path = file.location.path();
        let is_side_file = path.extension().is_some_and(|it| it == "index" || it == "meta");
        !(is_side_file && paths.contains(&path.with_extension("")))
    });
    Ok(files)
}

impl Source {
    pub fn open(file: &Input, memory: usize) -> Result<Self> {
        let location = &file.location;
        let copy = stream(file)?.map(|mut stream| -> Result<_> {
            let mut copy = tempfile::NamedTempFile::new()?;
            io::copy(&mut stream, &mut copy)?;
            Ok(copy.into_temp_path())
        });
        let copy = copy.transpose()?;
        let path = copy.as_deref().unwrap_or(location.path()).to_owned();
        Ok(Self {
            location: location.clone(),
            len: path.metadata()?.len(),
            path,
            memory,
            _copy: copy,
        })
    }

    pub fn has_index(&self) -> bool {
        index::path(&self.path).exists()
    }

    pub fn read_from(&self, offset: u64) -> io::Result<BufReader<File>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset.min(self.len)))?;
        Ok(BufReader::with_capacity(BUFFER_BYTES, file))
    }

    /// All of this file, which must be a small one.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.sibling(&self.path)?.context("it is gone")
    }

    /// All of a small file that belongs with this one, if it exists.
    pub fn sibling(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        // What is parsed from such a file takes several times its size.
        let limit = self.memory as u64 / 16;
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| format!("{path:?}"))?,
        };
        let mut bytes = Vec::new();
        file.take(limit + 1).read_to_end(&mut bytes).with_context(|| format!("{path:?}"))?;
        ensure!(bytes.len() as u64 <= limit, "{path:?} has more than {limit} bytes; raise -S");
        Ok(Some(bytes))
    }

    /// Gives `found` each line of `text`, without its line feed.
    pub fn for_each_line(
        &self,
        text: impl Read,
        mut found: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut text, mut line) = (BufReader::with_capacity(BUFFER_BYTES, text), Vec::new());
        while text.by_ref().take(self.memory as u64).read_until(b'\n', &mut line)? > 0 {
            ensure!(line.len() < self.memory, "a line has {} bytes or more; raise -S", self.memory);
            found(line.strip_suffix(b"\n").unwrap_or(&line))?;
            line.clear();
        }
        Ok(())
    }
}

/// The bytes of anything but a plain file on this machine.
fn stream(Input { location, status, .. }: &Input) -> Result<Option<Box<dyn Read>>> {
    let (path, stamp) = (location.path(), status.stamp);
    Ok(match (&location.volume, status.kind) {
        (Volume::Local, Kind::File) => None,
        (Volume::Local, _) if path == "-" => Some(Box::new(io::stdin())),
        (Volume::Local, _) => Some(Box::new(File::open(path)?)),
        _ => Some(location.store()?.open(path, stamp, 0..stamp.size)?),
    })
}
