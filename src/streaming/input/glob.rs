//! Hadoop's patterns for paths: `*`, `?`, `[a-c]`, `[^a]`, `[!a]`, `{a,b}` and the backslash.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::bytes::Regex;

use crate::storage::{Kind, Status, Store};

/// Braces multiply, so a short pattern could stand for more than memory holds.
const MAX_ALTERNATIVES: usize = 100_000;

/// Cuts a list at the commas that are neither escaped nor in braces.
pub fn split_list(list: &str) -> Vec<&str> {
    let ends = syntax(list).filter(|&(_, character, depth)| character == ',' && depth == 0);
    let mut start = 0;
    let item = |end| &list[std::mem::replace(&mut start, end + 1)..end];
    ends.map(|(at, ..)| at).chain([list.len()]).map(item).collect()
}

/// The offset of each character that is not escaped, and the number of braces around it.
fn syntax(pattern: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut characters, mut depth) = (pattern.char_indices(), 0_usize);
    std::iter::from_fn(move || {
        let (at, character) = characters.next()?;
        match character {
            '\\' => drop(characters.next()),
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        Some((at, character, depth - usize::from(character == '{')))
    })
}

/// The paths that match `pattern`, in order and each once. A relative one starts from `base`.
pub fn expand(store: &dyn Store, base: &Path, pattern: &str) -> Result<BTreeMap<PathBuf, Status>> {
    let mut matches = BTreeMap::new();
    for pattern in alternatives(pattern)? {
        let root = if pattern.starts_with('/') { Path::new("/") } else { base };
        let mut paths = vec![(root.to_owned(), None)];
        for component in pattern.split('/').filter(|it| !matches!(*it, "" | ".")) {
            let component = Component::parse(component)?;
            let found = paths.iter().map(|(folder, _)| component.find_in(store, folder));
            paths = found.collect::<Result<Vec<_>>>()?.concat();
        }
        for (path, listed) in paths {
            let status = if listed.is_some() { listed } else { status_if_any(store, &path)? };
            matches.extend(status.map(|status| (path, status)));
        }
    }
    Ok(matches)
}

/// The patterns without braces that `pattern` stands for.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = open.pop() {
        let outermost = |brace, from| {
            syntax(&pattern).find(|&(at, it, depth)| it == brace && depth == 0 && at >= from)
        };
        let Some((start, ..)) = outermost('{', 0) else {
            done.push(pattern);
            continue;
        };
        let (end, ..) = outermost('}', start).context("a { is not closed")?;
        let (before, after) = (&pattern[..start], &pattern[end + 1..]);
        let choices = split_list(&pattern[start + 1..end]).into_iter();
        open.extend(choices.map(|choice| format!("{before}{choice}{after}")));
        let count = open.len() + done.len();
        ensure!(count <= MAX_ALTERNATIVES, "its braces give more than {MAX_ALTERNATIVES} paths");
    }
    Ok(done)
}

/// What stands between two slashes.
enum Component {
    Name(String),
    Pattern(Regex),
}

impl Component {
    fn parse(text: &str) -> Result<Self> {
        let (mut name, mut regex) = (String::new(), String::from("(?s)^"));
        let (mut is_pattern, mut in_set) = (false, false);
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            is_pattern |= "*?[".contains(character);
            match (character, in_set) {
                ('*', false) => regex.push_str("(?-u:.)*"),
                ('?', false) => regex.push('.'),
                ('[', false) => {
                    let negated = characters.next_if(|it| "^!".contains(*it));
                    regex.push_str(if negated.is_some() { "[^" } else { "[" });
                    in_set = true;
                }
                (']' | '-', true) => {
                    regex.push(character);
                    in_set = character == '-';
                }
                _ => {
                    let escaped = if character == '\\' { characters.next() } else { None };
                    let literal = escaped.unwrap_or(character);
                    name.push(literal);
                    regex.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
                }
            }
        }
        if !is_pattern {
            return Ok(Self::Name(name));
        }
        match Regex::new(&(regex + "$")) {
            Ok(regex) => Ok(Self::Pattern(regex)),
            Err(_) => bail!("the brackets in {text:?} are not a set of characters"),
        }
    }

    /// The paths in `folder` that may match, each with its status if a listing gave that.
    fn find_in(&self, store: &dyn Store, folder: &Path) -> Result<Vec<(PathBuf, Option<Status>)>> {
        let regex = match self {
            // Hadoop resolves `..` in the text, before it looks at any link.
            Self::Name(name) if name == ".." => {
                return Ok(vec![(folder.parent().unwrap_or(folder).to_owned(), None)]);
            }
            Self::Name(name) => return Ok(vec![(folder.join(name), None)]),
            Self::Pattern(regex) => regex,
        };
        if status_if_any(store, folder)?.is_none_or(|status| status.kind != Kind::Folder) {
            return Ok(Vec::new());
        }
        let children = store.list(folder).with_context(|| format!("cannot list {folder:?}"))?;
        let matching = children.into_iter().filter(|(name, _)| regex.is_match(name.as_bytes()));
        Ok(matching.map(|(name, status)| (folder.join(name), status.ok())).collect())
    }
}

fn status_if_any(store: &dyn Store, path: &Path) -> Result<Option<Status>> {
    match store.status(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        status => status.map(Some).with_context(|| format!("{path:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::LocalStore;

    #[test]
    fn commas_in_braces_do_not_part_a_list() {
        assert_eq!(split_list("a,b{c,{d,e}},f\\,g"), ["a", "b{c,{d,e}}", "f\\,g"]);
    }

    #[test]
    fn each_kind_of_pattern_matches() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a/x1", "a/x2", "a/é", "b/x1", "b/*", "c"] {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        for (pattern, expected) in [
            ("*/x1", "a/x1 b/x1"),
            ("a/?", "a/é"),
            ("a/x[!1]", "a/x2"),
            ("[^b-c]/x[1-2]", "a/x1 a/x2"),
            ("{a/x{1,2},c,d}", "a/x1 a/x2 c"),
            ("b/{x*,*1}", "b/x1"),
            ("./a/../b/\\*", "b/*"),
            ("c/*", ""),
        ] {
            let matches = expand(&LocalStore, root.path(), pattern).unwrap();
            let names = matches.keys().map(|path| path.strip_prefix(&root).unwrap().to_str());
            assert_eq!(names.flatten().collect::<Vec<_>>().join(" "), expected, "{pattern}");
        }
        for pattern in ["{a", "[a", &"{a,b}".repeat(40)] {
            assert!(expand(&LocalStore, root.path(), pattern).is_err());
        }
    }
}
