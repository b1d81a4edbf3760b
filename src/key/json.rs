//! Finding dotted paths in a JSON record, in one pass that also checks all of it.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use jiter::{Jiter, JiterResult, Peek};

use super::Field;
use crate::job::{BadData, Usage, excerpt};

/// A set of paths, one bit each.
type PathSet = u64;

/// The paths that a job reads.
#[derive(Clone, Default)]
pub struct JsonPaths(Vec<String>);

impl JsonPaths {
    /// Adds a path and returns its index.
    pub fn add(&mut self, path: &str) -> Result<usize> {
        if let Some(index) = self.0.iter().position(|known| known == path) {
            return Ok(index);
        }
        let limit = PathSet::BITS as usize;
        ensure!(self.0.len() < limit, Usage(format!("at most {limit} JSON paths can be named")));
        self.0.push(path.to_owned());
        Ok(self.0.len() - 1)
    }

    /// Appends each path's value to `text` and notes its place in `spans`. Strings are unescaped,
    /// `null` is empty and anything else is as written. Returns a path that is missing, if any.
    pub fn extract(
        &self,
        record: &[u8],
        text: &mut Vec<u8>,
        spans: &mut [Range<usize>],
    ) -> Result<Option<Field>> {
        let all = !PathSet::MAX.unbounded_shl(self.0.len() as u32);
        let mut walk =
            Walk { paths: &self.0, parser: Jiter::new(record), text, spans, missing: all };
        let outcome = walk.parser.peek().and_then(|first| walk.descend(first, all, 0));
        if let Err(error) = outcome.and_then(|()| walk.parser.finish()) {
            let hint = match record.trim_ascii() {
                b"[" => " (each line must be a whole value; jq -c '.[]' makes such lines)",
                b"{" => " (each line must be a whole value; jq -c . makes such lines)",
                _ => "",
            };
            bail!(BadData(format!("{} is not JSON: {error}{hint}", excerpt(record))));
        }
        Ok(members(walk.missing).next().map(|index| Field::Path(self.0[index].clone())))
    }
}

struct Walk<'a> {
    paths: &'a [String],
    parser: Jiter<'a>,
    text: &'a mut Vec<u8>,
    spans: &'a mut [Range<usize>],
    missing: PathSet,
}

/// What the name of a member means for the paths that lead to it.
#[derive(Default)]
struct Step {
    /// The path that ends here.
    ends: Option<usize>,
    /// The paths that go on inside, and how many of their bytes are then matched.
    inside: (PathSet, usize),
}

impl Step {
    /// A name may itself hold dots, so it is compared with all that is left of each path.
    #[inline]
    fn new(name: &[u8], paths: &[String], candidates: PathSet, matched: usize) -> Self {
        let mut step = Self::default();
        for index in members(candidates) {
            // The byte after the name rules most paths out, without a call to compare.
            let (path, end) = (paths[index].as_bytes(), matched + name.len());
            let is_named = || path[matched..].starts_with(name);
            match path.get(end) {
                None if path.len() == end && is_named() => step.ends = Some(index),
                Some(b'.') if is_named() => step.inside = (step.inside.0 | 1 << index, end + 1),
                _ => {}
            }
        }
        step
    }
}

impl Walk<'_> {
    /// Passes over a value in which `candidates` continue after `matched` bytes.
    fn descend(&mut self, value: Peek, candidates: PathSet, matched: usize) -> JiterResult<()> {
        let paths = self.paths;
        let step = |name: &str| Step::new(name.as_bytes(), paths, candidates, matched);
        match value {
            Peek::Object if candidates != 0 => {
                let mut member = self.parser.known_object()?.map(step);
                while let Some(found) = member {
                    let value = self.parser.peek()?;
                    self.visit(value, found)?;
                    member = self.parser.next_key()?.map(step);
                }
            }
            Peek::Array if candidates != 0 => {
                let (mut item, mut index) = (self.parser.known_array()?, 0_usize);
                while let Some(value) = item {
                    self.visit(value, step(itoa::Buffer::new().format(index)))?;
                    (item, index) = (self.parser.array_step()?, index + 1);
                }
            }
            _ => self.parser.known_skip(value)?,
        }
        Ok(())
    }

    #[inline]
    fn visit(&mut self, value: Peek, step: Step) -> JiterResult<()> {
        let (candidates, matched) = step.inside;
        let Some(index) = step.ends else {
            return self.descend(value, candidates, matched);
        };
        let from = self.parser.current_index();
        let bytes = match value {
            Peek::String => self.parser.known_str()?.as_bytes(),
            Peek::Null => self.parser.known_null().map(|()| &[][..])?,
            _ => {
                self.descend(value, candidates, matched)?;
                self.parser.slice_to_current(from)
            }
        };
        self.spans[index] = self.text.len()..self.text.len() + bytes.len();
        self.text.extend_from_slice(bytes);
        self.missing &= !(1 << index);
        Ok(())
    }
}

fn members(mut set: PathSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = set.trailing_zeros() as usize;
        set &= set.checked_sub(1)?;
        Some(index)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extract(record: &str, path: &str) -> Result<Option<String>> {
        let mut paths = JsonPaths::default();
        paths.add("other")?;
        paths.add(path)?;
        let record = format!(r#"{{"other": 1, {record}"#);
        let (mut text, mut spans) = (Vec::new(), [0..0, 0..0]);
        let missing = paths.extract(record.as_bytes(), &mut text, &mut spans)?;
        Ok(missing.is_none().then(|| String::from_utf8_lossy(&text[spans[1].clone()]).into()))
    }

    #[test]
    fn paths_reach_members_items_and_dotted_names() {
        let record = r#""a": {"b": "x\u00e9", "c": [1.50, {"d": null}]}, "e.f": true}"#;
        for (path, expected) in [
            ("a.b", Some("xé")),
            ("a.c.0", Some("1.50")),
            ("a.c.1", Some(r#"{"d": null}"#)),
            ("a.c.1.d", Some("")),
            ("e.f", Some("true")),
            ("a.b.c", None),
            ("b", None),
        ] {
            assert_eq!(extract(record, path).unwrap().as_deref(), expected, "{path}");
        }
    }

    #[test]
    fn damage_after_the_wanted_value_is_an_error() {
        assert!(extract(r#""a": 1, "b": [1,"#, "a").is_err());
        assert!(extract(r#""a": 1} junk"#, "a").is_err());
        assert!(extract(&format!(r#""a": 1, "b": {}"#, "[".repeat(100_000)), "a").is_err());
    }
}
