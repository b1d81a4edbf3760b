//! From the names that users give to the files and pipes that they mean.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use glob::Pattern;

use super::Side;
use super::pipe::{STDIN, name_of};
use crate::storage::{Kind, Location, Stamp, Status, Store, Volume};

/// The inputs of a job, as the user named them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// Files, folders, globs and pipes; of a join, those of its left side.
    pub left: Vec<OsString>,
    /// Those of a join's right side.
    pub right: Vec<OsString>,
}

impl Inputs {
    /// The inputs of a job that is no join.
    pub fn new(names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { left: names.into_iter().map(Into::into).collect(), right: Vec::new() }
    }
}

/// A file or a pipe.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its absolute path. Standard input is `-`.
    pub location: Location,
    /// What its store knows of it.
    pub status: Status,
    /// The side of a join.
    pub side: Side,
}

/// Every file and pipe of `inputs` in order: left before right, then as named, and within a folder
/// by name.
pub fn list(inputs: &Inputs) -> Result<Vec<Input>> {
    let mut found = Vec::new();
    for (names, side) in [(&inputs.left, Side::Left), (&inputs.right, Side::Right)] {
        for name in names {
            expand(name, side, &mut found)?;
        }
    }
    refuse_repeats(&found)?;
    Ok(found)
}

fn expand(name: &OsStr, side: Side, found: &mut Vec<Input>) -> Result<()> {
    ensure!(!name.is_empty(), "an input's name is empty");
    if name == STDIN {
        let (kind, stamp) = (Kind::Stream, Stamp::default());
        let status = Status { kind, stamp, written: None, block_size: None, identity: None };
        found.push(Input { location: Location::local(STDIN), status, side });
        return Ok(());
    }
    let named = Location::parse(name);
    let store = named.store()?;
    let before = found.len();
    let mut walk = Walk { store: &*store, root: &named, side, found, ancestors: Vec::new() };
    match store.status(named.path()) {
        Ok(status) => {
            walk.visit(named.path(), status)?;
            ensure!(
                found.len() > before,
                "{named}: the folder holds no files (names that start with _ or . are skipped)"
            );
        }
        Err(error) if error.kind() == ErrorKind::NotFound && is_glob(name) => {
            let parts: Vec<&OsStr> = named.path().iter().collect();
            walk.glob(PathBuf::new(), &parts)?;
            ensure!(found.len() > before, "{named}: no file matches");
        }
        Err(error) if name.as_bytes().ends_with(b" ") => {
            return Err(anyhow!(error).context(format!("{named} (the name ends in a space)")));
        }
        Err(error) => return Err(anyhow!(error).context(named)),
    }
    Ok(())
}

fn is_glob(name: &OsStr) -> bool {
    name.as_bytes().iter().any(|byte| b"*?[".contains(byte))
}

fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_bytes(), [b'_' | b'.', ..])
}

/// A search for the files that one name means.
struct Walk<'a> {
    store: &'a dyn Store,
    root: &'a Location,
    side: Side,
    found: &'a mut Vec<Input>,
    /// The folders that the walk is in, which a link may lead back to.
    ancestors: Vec<(u64, u64)>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, mut status: Status) -> Result<()> {
        let location = self.root.with_path(path);
        if status.kind == Kind::Folder {
            return self.within(path, status, |walk| {
                for (name, status) in walk.entries(path)? {
                    if !is_hidden(&name) {
                        let path = path.join(name);
                        let status = status.with_context(|| walk.root.with_path(&path))?;
                        ensure!(
                            status.kind != Kind::Stream,
                            "{}: a pipe or device in a folder is only read if it is named itself",
                            walk.root.with_path(path)
                        );
                        walk.visit(&path, status)?;
                    }
                }
                Ok(())
            });
        }
        // These mean something else in every other process, or do not know their length.
        let is_private = ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|top| path.starts_with(top));
        match location.volume {
            Volume::Local if is_private => status.kind = Kind::Stream,
            Volume::Local => {}
            _ => ensure!(status.kind == Kind::File, "{location}: a pipe must be on this machine"),
        }
        self.found.push(Input { location: location.absolute()?, status, side: self.side });
        Ok(())
    }

    /// Visits what `parts` match under `folder`. `**` stands for any number of folders.
    fn glob(&mut self, folder: PathBuf, parts: &[&OsStr]) -> Result<()> {
        let plain = parts.iter().take_while(|part| !is_glob(part)).count();
        let path = parts[..plain].iter().fold(folder, |path, part| path.join(part));
        let status = match self.store.status(or_here(&path)) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(());
            }
            status => status.with_context(|| self.root.with_path(&path))?,
        };
        let (part, rest) = match &parts[plain..] {
            [] => return self.visit(&path, status),
            _ if status.kind != Kind::Folder => return Ok(()),
            [part] if *part == "**" => return self.visit(or_here(&path), status),
            [part, rest @ ..] => (*part, rest),
        };
        let entries = self.entries(&path)?;
        let shown = entries.into_iter().filter(|(name, _)| is_hidden(part) || !is_hidden(name));
        if part == "**" {
            self.glob(path.clone(), rest)?;
            return self.within(&path, status, |walk| {
                shown
                    .filter(|(_, status)| status.as_ref().is_ok_and(|it| it.kind == Kind::Folder))
                    .try_for_each(|(name, _)| walk.glob(path.join(name), &parts[plain..]))
            });
        }
        let pattern = Pattern::new(&part.to_string_lossy())
            .with_context(|| format!("{}: no such file, and not a valid glob", self.root))?;
        for (name, status) in shown.filter(|(name, _)| pattern.matches(&name.to_string_lossy())) {
            let path = path.join(name);
            match rest {
                [] => self.visit(&path, status.with_context(|| self.root.with_path(&path))?)?,
                _ => self.glob(path, rest)?,
            }
        }
        Ok(())
    }

    fn within(
        &mut self,
        folder: &Path,
        status: Status,
        search: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if status.identity.is_some_and(|identity| self.ancestors.contains(&identity)) {
            bail!("{}: a link leads back to a folder that holds it", self.root.with_path(folder));
        }
        let depth = self.ancestors.len();
        self.ancestors.extend(status.identity);
        search(self)?;
        self.ancestors.truncate(depth);
        Ok(())
    }

    fn entries(&self, folder: &Path) -> Result<Vec<(OsString, io::Result<Status>)>> {
        let listed = self.store.list(or_here(folder));
        let mut entries = listed.with_context(|| self.root.with_path(or_here(folder)))?;
        entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Ok(entries)
    }
}

fn or_here(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// Hard links count as different files, and a file may be on both sides of a join.
fn refuse_repeats(inputs: &[Input]) -> Result<()> {
    // Resolving a path is slow, so it is only done for files that have several.
    let mut sharing = HashMap::<_, usize>::new();
    for input in inputs {
        *sharing.entry(input.status.identity).or_default() += 1;
    }
    let mut seen = HashMap::new();
    for input in inputs.iter().filter(|input| sharing[&input.status.identity] > 1) {
        let Input { location, status, side } = input;
        let key = match status.kind {
            Kind::Stream => (location.clone(), Side::Left),
            _ => {
                let path = location.store()?.canonical(location.path());
                (location.with_path(path.with_context(|| location.clone())?), *side)
            }
        };
        match seen.entry(key) {
            Entry::Vacant(entry) => entry.insert(location),
            Entry::Occupied(first) if *first.get() == location => {
                bail!("{} is given twice", name_of(location))
            }
            Entry::Occupied(first) => bail!("{} is given twice, also as {location}", first.get()),
        };
    }
    Ok(())
}
