//! The files that a job's `-input` words mean.

use std::ffi::OsStr;

use anyhow::{Context, Result, bail, ensure};

use super::{InputFormat, glob};
use crate::format::properties::Properties;
use crate::input::{Input, Side};
use crate::storage::{Kind, Location, Status};
use crate::streaming::paths;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_FOLDERS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

/// Every file of `words`, each of which is a list of patterns. One named twice is listed twice.
pub fn list(properties: &Properties, format: &InputFormat, words: &[String]) -> Result<Vec<Input>> {
    let mut search = Search {
        is_recursive: properties.flag(RECURSIVE)?.unwrap_or(false),
        ignores_folders: properties.flag(IGNORE_FOLDERS)?.unwrap_or(false),
        reads_map_files: matches!(format, InputFormat::Sequence(_)),
        found: Vec::new(),
    };
    for pattern in patterns(words) {
        ensure!(!pattern.is_empty(), "an input path is empty");
        let (folder, relative) = paths::split(properties, pattern)?;
        let matches = glob::expand(&*folder.store()?, folder.path(), relative);
        let mut matches = matches.with_context(|| format!("the input {pattern:?}"))?;
        ensure!(!matches.is_empty(), "Input path does not exist: {pattern:?}");
        matches.retain(|path, _| !path.file_name().is_some_and(is_hidden));
        ensure!(!matches.is_empty(), "{pattern:?} matches only names that start with _ or a dot");
        for (path, status) in matches {
            search.add(folder.with_path(path), status)?;
        }
    }
    Ok(search.found)
}

/// The patterns in `words`.
pub fn patterns(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().flat_map(|word| glob::split_list(word))
}

fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

struct Search {
    is_recursive: bool,
    ignores_folders: bool,
    /// A MapFile is a folder whose `data` is a SequenceFile.
    reads_map_files: bool,
    found: Vec<Input>,
}

impl Search {
    fn add(&mut self, location: Location, status: Status) -> Result<()> {
        match status.kind {
            Kind::File => self.found.push(Input { location, status, side: Side::Left }),
            Kind::Folder => self.add_children(&location)?,
            Kind::Stream => bail!("{location} is a pipe or a device; mr-run reads those"),
        }
        Ok(())
    }

    fn add_children(&mut self, folder: &Location) -> Result<()> {
        let store = folder.store()?;
        let mut children =
            store.list(folder.path()).with_context(|| format!("cannot list {folder}"))?;
        children.sort_by(|left, right| left.0.cmp(&right.0));
        for (name, status) in children.into_iter().filter(|(name, _)| !is_hidden(name)) {
            let child = folder.with_path(folder.path().join(name));
            let (status, data) = (status.context(child.clone())?, child.path().join("data"));
            if status.kind != Kind::Folder || self.is_recursive {
                self.add(child, status)?;
            } else if self.reads_map_files
                && let Ok(status) = store.status(&data)
            {
                self.add(child.with_path(data), status)?;
            } else {
                ensure!(
                    self.ignores_folders,
                    "Not a file: {child}; to read folders, set {RECURSIVE}=true"
                );
            }
        }
        Ok(())
    }
}
