//! Finds the files that travel with a job.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::job::{Job, Program, Usage};
use crate::worker::{Shipment, ShippedFile};

/// A file or folder that tasks find in their working folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shipped {
    /// Where it is on the driver.
    pub source: PathBuf,
    /// What tasks call it: a relative path, which may start with `..`.
    pub name: PathBuf,
}

impl Shipped {
    /// As `--file` ships a path: under its last name, and if it is relative, under all of it.
    pub fn file(source: &Path) -> Result<Vec<Self>> {
        let last =
            source.file_name().with_context(|| Usage(format!("--file {source:?} has no name")))?;
        let names = [last.as_ref()].into_iter().chain(source.is_relative().then_some(source));
        Ok(names
            .map(|name: &Path| Self { source: source.to_owned(), name: name.to_owned() })
            .collect())
    }
}

/// The existing files that the job's commands name, other than those they redirect output to.
pub(super) fn named_files(job: &Job) -> Vec<PathBuf> {
    let programs = [&job.logic.mapper, &job.logic.combiner, &job.logic.reducer];
    let mut files: Vec<_> = (programs.into_iter().flatten())
        .flat_map(|program| match program {
            Program::Command(text) => words(text.as_bytes()),
            Program::Builtin(_) => Vec::new(),
        })
        .map(|word| PathBuf::from(OsStr::from_bytes(&word)))
        .filter(|path| {
            path.is_file() && !["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top))
        })
        .collect();
    files.sort();
    files.dedup();
    files
}

/// What might be a path in a command line: each word, and each stretch of one between operators.
fn words(command: &[u8]) -> Vec<Vec<u8>> {
    let is_operator = |byte: &u8| b"|&;<>()`=".contains(byte);
    let (mut found, mut is_target) = (Vec::new(), false);
    for word in shlex::bytes::Shlex::new(command) {
        if !is_target {
            found.push(word.clone());
        }
        for stretch in word.split_inclusive(is_operator) {
            let operator = stretch.last().copied().filter(is_operator);
            let text = &stretch[..stretch.len() - usize::from(operator.is_some())];
            if !is_target && !text.is_empty() {
                found.push(text.to_vec());
            }
            is_target = operator == Some(b'>');
        }
    }
    found
}

/// Every file and folder to ship, by its place in the tree.
pub(super) struct Manifest {
    shipment: Shipment,
    /// The source of each of the shipment's files.
    sources: Vec<PathBuf>,
}

impl Manifest {
    pub fn new(items: &[Shipped]) -> Result<Self> {
        // Deep enough for every `..`.
        let ups = |item: &Shipped| {
            item.name.components().filter(|part| *part == Component::ParentDir).count()
        };
        let working_folder: PathBuf =
            vec!["work"; items.iter().map(ups).max().unwrap_or(0)].iter().collect();
        let mut places = BTreeMap::new();
        for Shipped { source, name } in items {
            let real =
                fs::canonicalize(source).with_context(|| format!("cannot ship {source:?}"))?;
            match places.insert(place(&working_folder, name)?, real.clone()) {
                Some(other) if other != real => {
                    bail!(Usage(format!(
                        "{other:?} and {real:?} would both be shipped as {name:?}"
                    )))
                }
                _ => {}
            }
        }
        let items = places.keys().map(Into::into).collect();
        let shipment =
            Shipment { working_folder: working_folder.into(), items, ..Shipment::default() };
        let mut manifest = Self { shipment, sources: Vec::new() };
        for (place, source) in &places {
            if !place.ancestors().skip(1).any(|above| places.contains_key(above)) {
                manifest.add(source, place).with_context(|| format!("cannot ship {source:?}"))?;
            }
        }
        Ok(manifest)
    }

    fn add(&mut self, source: &Path, place: &Path) -> Result<()> {
        let found = fs::metadata(source).with_context(|| format!("{source:?}"))?;
        if found.is_dir() {
            self.shipment.folders.push(place.into());
            for entry in fs::read_dir(source)? {
                let name = entry?.file_name();
                // Python rewrites these when it likes, which would look like a changed job.
                if name != "__pycache__" {
                    self.add(&source.join(&name), &place.join(&name))?;
                }
            }
            return Ok(());
        }
        ensure!(found.is_file(), "{source:?} is neither a file nor a folder");
        let executable = found.mode() & 0o100 != 0;
        let hash = crate::worker::content_hash(fs::File::open(source)?)?;
        self.shipment.files.push(ShippedFile { path: place.into(), hash, executable });
        self.sources.push(source.to_owned());
        Ok(())
    }

    pub fn make_executable(&mut self) {
        self.shipment.files.iter_mut().for_each(|file| file.executable = true);
    }

    pub fn shipment(&self) -> &Shipment {
        &self.shipment
    }

    /// Copies the files to `tree`, so that every task sees them as they are now.
    pub fn snapshot(&self, tree: &Path) -> Result<()> {
        let _ = fs::remove_dir_all(tree);
        self.shipment
            .folders
            .iter()
            .try_for_each(|folder| fs::create_dir_all(tree.join(folder)))?;
        for (file, source) in self.shipment.files.iter().zip(&self.sources) {
            let hash = file
                .install(source, tree)
                .with_context(|| format!("cannot copy {source:?} to {tree:?}"))?;
            ensure!(hash == file.hash, "{source:?} changed while it was being shipped");
        }
        Ok(())
    }
}

/// Where `name` leads from the working folder, without `.` and `..`.
fn place(working_folder: &Path, name: &Path) -> Result<PathBuf> {
    let mut place = working_folder.to_owned();
    for part in name.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(place.pop()),
            Component::Normal(part) => place.push(part),
            _ => bail!(Usage(format!("a shipped file cannot be called {name:?}"))),
        }
    }
    ensure!(
        !working_folder.starts_with(&place),
        Usage(format!("a shipped file cannot be called {name:?}"))
    );
    Ok(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_among_operators_but_not_after_a_redirection_of_output() {
        let command = br#"./a|python3 'b c.py' --list=d <e 2>log >> out; cat "$(f)""#;
        let found = words(command);
        let has = |word: &str| found.contains(&word.as_bytes().to_vec());
        assert!(["./a", "b c.py", "d", "e", "f"].into_iter().all(has));
        assert!(!has("log") && !has("out"));
    }
}
