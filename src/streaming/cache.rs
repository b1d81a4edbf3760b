//! Hadoop's distributed cache: the files and archives that tasks find in their working folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::command::on_path;
use super::{archive, paths, words};
use crate::driver::Shipped;
use crate::format::properties::Properties;
use crate::job::Usage;
use crate::storage::{Kind, Location, Stamp, Volume};

/// What is to be shipped.
#[derive(Default)]
pub struct Cache {
    /// Each file or folder, under the name that tasks know.
    pub shipped: Vec<Shipped>,
    /// Holds what was unpacked or downloaded.
    copies: Vec<TempDir>,
}

impl Cache {
    /// Adds `PATH` or `PATH#NAME`. Unless it is a URI, the path is a local one.
    pub fn add(&mut self, properties: &Properties, item: &str, is_archive: bool) -> Result<()> {
        let (path, link) = item.split_once('#').unwrap_or((item, ""));
        let location = paths::resolve_locally(properties, path)?;
        let file_name =
            location.path().file_name().with_context(|| format!("{item:?} has no name"))?;
        let name = if link.is_empty() { file_name } else { link.as_ref() };
        let mut prepare = || {
            let mut source = location.path().to_owned();
            if location.volume != Volume::Local {
                source = self.new_folder()?.join(file_name);
                download(&location, &source)?;
            }
            fs::metadata(&source)?;
            if is_archive {
                let stored = std::mem::replace(&mut source, self.new_folder()?);
                archive::unpack(&stored, &file_name.to_string_lossy(), &source)?;
            }
            anyhow::Ok(source)
        };
        let source = prepare().with_context(|| format!("cannot ship {location}"))?;
        ensure!(
            Path::new(name).file_name() == Some(name),
            Usage(format!("{item:?}: what follows # must be a plain name"))
        );
        self.shipped.push(Shipped { source, name: name.into() });
        Ok(())
    }

    /// Adds the files that a command names by a relative path, as if it ran in this folder.
    /// Returns the versions of those that it names by an absolute one.
    pub fn add_named(&mut self, command: &str) -> Vec<(PathBuf, Stamp)> {
        let (words, mut absolute) = (words::split(command), Vec::new());
        // The argument of `sh -c` holds words of its own.
        let within = words.iter().flat_map(|word| word.split(|it| " |&;<>()=".contains(it)));
        for word in words.iter().map(String::as_str).chain(within) {
            let path = Path::new(word.trim_start_matches("./"));
            let Some(found) = fs::metadata(path).ok().filter(|it| it.is_file()) else { continue };
            if path.is_absolute() {
                absolute.push((path.to_owned(), Stamp::from(&found)));
            } else if !self.has(path) && (word != words[0] || on_path(word).is_none()) {
                self.shipped.push(Shipped { source: path.into(), name: path.into() });
            }
        }
        absolute
    }

    /// Whether tasks will find something at this relative path.
    pub fn has(&self, path: &Path) -> bool {
        self.shipped.iter().any(|item| path.starts_with(&item.name))
    }

    fn new_folder(&mut self) -> io::Result<PathBuf> {
        Ok(self.copies.push_mut(tempfile::tempdir()?).path().to_owned())
    }
}

fn download(location: &Location, to: &Path) -> Result<()> {
    let (store, path) = (location.store()?, location.path());
    let status = store.status(path)?;
    if status.kind != Kind::Folder {
        let mut bytes = store.open(path, status.stamp, 0..status.stamp.size)?;
        return Ok(io::copy(&mut bytes, &mut File::create(to)?).map(drop)?);
    }
    fs::create_dir(to)?;
    for (name, _) in store.list(path)? {
        ensure!(Path::new(&name).file_name() == Some(&name), "it holds the name {name:?}");
        download(&location.with_path(path.join(&name)), &to.join(name))?;
    }
    Ok(())
}
